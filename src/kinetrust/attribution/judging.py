"""What both checks share: the rankings that they try, and the verdict on the outcome."""

import numpy as np

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.text import count
from kinetrust.core.verification import Verdict, Verification
from kinetrust.scoring.intervals import mean_over_people

FEWEST_GROUPS = 4
FEWEST_PEOPLE = 5


def rankings(most: Floats, least: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """Give (rows, 2 + draws, groups): `most` falling, `least` rising, then at random."""
    # Ties are broken at random, so equal values say nothing about the order.
    noise = rng.random((len(most), draws + 1, most.shape[1]))
    ranked = [np.lexsort((noise[:, 0], key), axis=1) for key in (-most, least)]
    return np.concatenate([np.stack(ranked, axis=1), noise[:, 1:].argsort(axis=2)], axis=1)


def judge(
    gaps: Floats, people: Ints, *, n_windows: int, n_groups: int, action: str, noun: str, seed: int
) -> Verification:
    """`gaps` is how far predictions moved, shaped (rows, `rankings`, steps)."""
    curves, n_people = gaps.mean(axis=0), len(np.unique(people))
    gains = gaps[:, 0].mean(axis=1) - gaps[:, 2:].mean(axis=(1, 2))
    advantage = mean_over_people(gains, people, seed)
    verdict: Verdict = "inconclusive"
    if n_groups < FEWEST_GROUPS:
        reason = (
            f"The check needs {FEWEST_GROUPS} groups of {noun}, and has {count(n_groups, 'group')}."
        )
    elif n_people < FEWEST_PEOPLE:
        reason = f"The check needs {FEWEST_PEOPLE} people, and has {n_people}."
    else:
        verdict = "supported" if advantage.low > 0 else "not-supported"
        reason = (
            f"{action.capitalize()} what the explanation ranks highest "
            f"{'changes' if advantage.low > 0 else 'does not reliably change'} the prediction more "
            f"than {action} {noun} at random."
        )
    return Verification(
        verdict,
        reason,
        pgi=curves[0],
        pgu=curves[1],
        random=curves[2:].mean(axis=0),
        random_band=np.quantile(curves[2:], [0.025, 0.975], axis=0),
        advantage=advantage,
        n_windows=n_windows,
        n_people=n_people,
        n_groups=n_groups,
        n_draws=gaps.shape[1] - 2,
    )
