"""Checks an explanation: replacing what it calls important must move the prediction most."""

import numpy as np
from scipy.special import softmax

from kinetrust.attribution.mixing import swap_in_turn
from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimate, Estimator
from kinetrust.core.explanation import Explanation, Verdict, Verification
from kinetrust.core.features import group_features
from kinetrust.core.parallel import in_threads
from kinetrust.core.text import count
from kinetrust.models.anatomy import affordable_predictions
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.models.predicting import for_all_classes, probabilities
from kinetrust.scoring.intervals import mean_over_people
from kinetrust.scoring.splits import sample_evenly

FEWEST_GROUPS = 4
FEWEST_PEOPLE = 5


def verify(
    why: Explanation,
    *,
    max_k: int = 10,
    draws: int = 30,
    max_windows: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> Verification:
    """Find out whether an explanation is true of the model.

    In each held-out window, 1 to `max_k` groups of features take their values from a random
    training window: the groups that most support the predicted class, those nearest to zero,
    and `draws` random sets. The explanation is ``supported`` when the 95% interval over people of
    the first area less the random area lies above zero.

    Parameters
    ----------
    max_k
        The most groups to replace; never more than half of them.
    max_windows
        By default 2,000 for the default linear model and at most 300 for any other, taken
        evenly from all people.
    seed
        By default, the evaluation's.
    """
    if not isinstance(why, Explanation):
        raise InputError(f"verify takes the result of kt.explain, not {type(why).__name__}.")
    if min(max_k, draws, 1 if max_windows is None else max_windows) < 1:
        raise InputError("max_k, draws and max_windows must be 1 or more.")
    result = why.evaluation
    seed = result.seed if seed is None else seed
    predictions, x = result.predictions[why.protocol], result.features.values
    groups, group_codes = group_features(result.features.features)
    n_steps = max(1, min(max_k, len(groups) // 2))
    affordable = affordable_predictions(predictions.folds[0].estimator) // ((2 + draws) * n_steps)
    is_linear = isinstance(result.model.estimator, LinearDiscriminant)
    limit = max_windows or (2000 if is_linear else min(300, max(60, affordable)))
    people = result.windows.person_codes[why.rows]
    chosen = sample_evenly(people, limit, np.random.default_rng(seed))
    fold_codes = predictions.fold_codes[np.searchsorted(predictions.rows, why.rows[chosen])]
    support = why.evidence[chosen] @ why.membership("group")[1]
    # For each window: the top groups, the bottom groups, then the random draws.
    gaps = np.empty((len(chosen), 2 + draws, n_steps))

    def fill(index: int) -> None:
        fold, rng = predictions.folds[index], np.random.default_rng([seed, index])
        places = np.flatnonzero(fold_codes == index)
        orders = _orders(support[places], draws, rng)[..., :n_steps]
        own, donors = x[why.rows[chosen[places]]], x[rng.choice(fold.train, len(places))]
        n_classes, predicted = len(result.windows.classes), why.predicted[chosen[places]]
        before = probabilities(fold.estimator, own, n_classes)[:, None, None]
        after = replaced_probabilities(fold.estimator, own, donors, orders, group_codes, n_classes)
        gaps[places] = np.abs(after - before)[np.arange(len(places)), :, :, predicted]

    indices = np.unique(fold_codes).tolist()
    list(in_threads(fill, indices, step="Checking the explanation", jobs=jobs))
    curves = gaps.mean(axis=0)
    gains = gaps[:, 0].mean(axis=1) - gaps[:, 2:].mean(axis=(1, 2))
    advantage = mean_over_people(gains, people[chosen], seed)
    n_people = len(np.unique(people[chosen]))
    return Verification(
        *_judge(advantage, len(groups), n_people),
        pgi=curves[0],
        pgu=curves[1],
        random=curves[2:].mean(axis=0),
        random_band=np.quantile(curves[2:], [0.025, 0.975], axis=0),
        advantage=advantage,
        n_windows=len(chosen),
        n_people=n_people,
        n_groups=len(groups),
        n_draws=draws,
    )


def _orders(support: Floats, draws: int, rng: np.random.Generator) -> Ints:
    # Ties are broken at random, so equal values say nothing about the order.
    noise = rng.random((len(support), draws + 1, support.shape[1]))
    ranked = [np.lexsort((noise[:, 0], key), axis=1) for key in (-support, np.abs(support))]
    return np.concatenate([np.stack(ranked, axis=1), noise[:, 1:].argsort(axis=2)], axis=1)


def replaced_probabilities(
    estimator: Estimator, x: Floats, donors: Floats, orders: Ints, group_codes: Ints, n_classes: int
) -> Floats:
    """For `orders` shaped (rows, trials, steps), give (rows, trials, steps, classes)."""
    n_rows, n_trials, n_steps = orders.shape
    if isinstance(estimator, LinearDiscriminant):
        # Each group shifts the scores by a fixed amount, so no row needs to be built.
        differences = donors.astype(float) - x
        members = (group_codes == group for group in range(group_codes.max() + 1))
        shifts = np.stack([differences[:, m] @ estimator.coef_[:, m].T for m in members], axis=1)
        moved = shifts[np.arange(n_rows)[:, None, None], orders].cumsum(axis=2)
        known = softmax(estimator.class_scores(x)[:, None, None] + moved, axis=-1)
        return for_all_classes(known, estimator.classes_, n_classes)
    return swap_in_turn(
        lambda mixed: probabilities(estimator, mixed, n_classes),
        np.repeat(x, n_trials, axis=0),
        np.repeat(donors, n_trials, axis=0),
        orders.reshape(-1, n_steps),
        group_codes,
    ).reshape(n_rows, n_trials, n_steps, n_classes)


def _judge(advantage: Estimate, n_groups: int, n_people: int) -> tuple[Verdict, str]:
    if n_groups < FEWEST_GROUPS:
        has = count(n_groups, "group")
        return "inconclusive", f"The check needs {FEWEST_GROUPS} groups of features, and has {has}."
    if n_people < FEWEST_PEOPLE:
        return "inconclusive", f"The check needs {FEWEST_PEOPLE} people, and has {n_people}."
    if advantage.low > 0:
        return "supported", (
            "Replacing what the explanation ranks highest changes the prediction more than "
            "replacing features at random."
        )
    return "not-supported", (
        "Replacing what the explanation ranks highest does not reliably change the prediction "
        "more than replacing features at random."
    )
