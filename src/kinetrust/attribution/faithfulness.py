"""What both checks share: the rankings that they try, and the verdict on the outcome."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import stdtrit

from kinetrust.attribution.verification import EdgeCheck, Measure, Verdict, Verification
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.parallel import for_each
from kinetrust.runtime.text import count
from kinetrust.tasks.intervals import Estimate

FEWEST_GROUPS = 4
FEWEST_PEOPLE = 5
# So few windows' sums stay in the cache.
_BLOCK_ROWS = 64


def split_draws(draws: int) -> tuple[int, int]:
    """Give how many shuffles go across features, and how many across windows."""
    return max(1, draws - max(1, draws // 3)), max(1, draws // 3)


def group_evidence(
    values: Floats, contrasts: Floats, shares: Floats, draws: int, rng: np.random.Generator
) -> Floats:
    """Sum the evidence by group, for the explanation and then for shuffled copies of it.

    A uniformly random ranking is too easy to beat. Any values, summed, favour large groups, and so
    do values shuffled across features. Any window's values favour the groups that always matter,
    and so do values shuffled across windows.

    Parameters
    ----------
    values, contrasts, shares
        SHAP values (rows, features, classes), each class's weight in a row's evidence (rows,
        classes), and each feature's share in each group (features, groups).

    Returns
    -------
    Sums shaped (rows, 1 + shuffles, groups), with the shuffles in the order of `split_draws`.
    """
    across_features, across_windows = split_draws(draws)
    (n_rows, n_features, n_classes), members = values.shape, csr_array(shares)
    # One shuffle serves all windows, since a ranking that is lucky once may be lucky for everyone.
    shuffled = [members[_derangement(n_features, rng)] for _ in range(across_features)]
    summing = hstack([members, *shuffled]).T.tocsr()
    donors = np.array([_derangement(n_rows, rng) for _ in range(across_windows)]).T
    dtype = np.result_type(values, contrasts, members.dtype)
    sums = np.empty((n_rows, 1 + across_features + across_windows, members.shape[1]), dtype)
    by_class = np.empty((n_rows, n_classes, members.shape[1]), dtype)

    def within_windows(rows: slice) -> None:
        evidence = np.einsum("rfc,rc->fr", values[rows], contrasts[rows], order="C")
        found = (summing @ evidence).reshape(1 + across_features, members.shape[1], -1)
        sums[rows, : 1 + across_features] = found.transpose(2, 0, 1)
        flat = values[rows].transpose(1, 0, 2).reshape(n_features, -1)
        by_class[rows] = (members.T @ flat).T.reshape(by_class[rows].shape)

    def between_windows(rows: slice) -> None:
        others = by_class[donors[rows]]
        sums[rows, 1 + across_features :] = np.einsum("rdcg,rc->rdg", others, contrasts[rows])

    for step in (within_windows, between_windows):
        for_each(step, _blocks(n_rows))
    return sums


def _blocks(n_rows: int) -> list[slice]:
    return [slice(first, first + _BLOCK_ROWS) for first in range(0, n_rows, _BLOCK_ROWS)]


def _derangement(size: int, rng: np.random.Generator) -> Ints:
    """Give a random permutation that leaves nothing in its place."""
    cycle = rng.permutation(size)
    return np.roll(cycle, 1)[cycle.argsort()]


def rankings(evidence: Floats, least: Floats, n_steps: int, rng: np.random.Generator) -> Ints:
    """Give (rows, 2 + shuffles, steps): the explanation falling, `least` rising, the shuffles."""
    # Ties fall at random, but alike in every ranking, so equal values give no advantage.
    mixed = rng.random(least.shape)
    orders = np.empty((len(evidence), 1 + evidence.shape[1], n_steps), int)

    def rank(rows: slice) -> None:
        own, shuffles, places = evidence[rows, :1], evidence[rows, 1:], mixed[rows].argsort(axis=1)
        keys = np.concatenate([-own, least[rows, None], -shuffles], axis=1)
        keys = np.stack([row.take(order, axis=1) for row, order in zip(keys, places, strict=True)])
        # Picking the first few is several times as fast as sorting all.
        for step in range(n_steps):
            firsts = keys.argmin(axis=2)
            orders[rows, :, step] = np.take_along_axis(places, firsts, axis=1)
            np.put_along_axis(keys, firsts[..., None], np.inf, axis=2)

    for_each(rank, _blocks(len(evidence)))
    return orders


def mean_by_person(values: Floats, people: Ints) -> Floats:
    return np.stack([values[rows].mean(axis=0) for rows in rows_by_code(people)])


def assess_faithfulness(
    falls: Floats,
    people: Ints,
    *,
    n_windows: int,
    n_groups: int,
    action: str,
    noun: str,
    measure: Measure = "probability",
) -> Verification:
    """`falls` is how far the class's output fell, shaped (rows, `rankings`, steps)."""
    by_person = mean_by_person(falls, people)
    curves, n_people = by_person.mean(axis=0), len(by_person)
    advantage = _advantage(by_person.mean(axis=2))
    verdict: Verdict = "inconclusive"
    if n_groups < FEWEST_GROUPS:
        reason = (
            f"The check needs {FEWEST_GROUPS} groups of {noun}, and has {count(n_groups, 'group')}."
        )
    elif n_people < FEWEST_PEOPLE:
        reason = f"The check needs {FEWEST_PEOPLE} people, and has {n_people}."
    else:
        verdict = "supported" if advantage.low > 0 else "not-supported"
        effect = "weakens" if advantage.low > 0 else "does not reliably weaken"
        effect += " the prediction more"
        if measure == "amount":
            effect = "pulls" if advantage.low > 0 else "does not reliably pull"
            effect += " the estimate back toward the average more"
        reason = (
            f"{action.capitalize()} the {noun} that the explanation ranks highest {effect} than "
            f"{action} those that shuffled explanations rank highest."
        )
    if verdict == "inconclusive":
        advantage = Estimate(advantage.value, np.nan, np.nan)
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
        n_draws=falls.shape[1] - 2,
        measure=measure,
    )


def with_edges(check: Verification, edges: EdgeCheck) -> Verification:
    """Add the check by edges, which cannot refute what replacing the inputs has shown."""
    if (check.verdict, edges.check.verdict) == ("supported", "not-supported"):
        reason = (
            "The key points that the explanation ranks highest matter as inputs, but not reliably "
            "through their own edges. They also reach the output through neighbours and shortcuts."
        )
        edges = replace(edges, check=replace(edges.check, verdict="inconclusive", reason=reason))
    return replace(check, edges=edges)


def _advantage(areas: Floats) -> Estimate:
    """Compare the explanation with its shuffles, from mean falls shaped (people, `rankings`).

    The interval spans the paired t intervals against every shuffle, so it lies above zero only if
    the explanation beats them all. Its low end also counts against changing nothing: to raise the
    output less than the shuffles do is no support.
    """
    n_people = len(areas)
    leads = areas[:, :1] - np.column_stack([areas[:, 2:], np.zeros(n_people)])
    means = leads.mean(axis=0)
    if n_people < 2:
        return Estimate(float(means[:-1].mean()), np.nan, np.nan)
    margins = stdtrit(n_people - 1, 0.975) * leads.std(axis=0, ddof=1) / np.sqrt(n_people)
    # Many people make these narrow, and the best of 20 shuffles is then beaten once in 21 times by
    # luck. So the margin is never less than the spread among the shuffles across features.
    across_features = slice(split_draws(len(means) - 1)[0])
    margins[across_features] = np.maximum(margins[across_features], means[across_features].std())
    low, high = (means - margins).min(), (means + margins)[:-1].max()
    return Estimate(float(means[:-1].mean()), float(low), float(high))
