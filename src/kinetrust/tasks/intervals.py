"""95% intervals over people, since one person's windows are not independent.

They come from a Bayesian bootstrap of the people, to whom one unseen person is added: a worse one
for the lower bound, and a better one for the upper. A few people can all miss the one for whom a
model fails, and no resampling of them alone would show it. Where each person is simply right or
wrong, this is the exact interval of Clopper and Pearson.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from scipy.special import betaincinv

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.text import json_numbers

Name = TypeVar("Name")
Scale = Literal["share", "coefficient", "amount"]

RESAMPLES = 4000
_RAREST_CLASSES = 3
_NUDGE = 1e-4
_MANY_PEOPLE, _WEIGHTS_AT_ONCE = 200, 2**20


class Estimate(NamedTuple):
    """A value and its 95% interval over people. With one person, the interval is NaN."""

    value: float
    low: float
    high: float


class PersonSums(NamedTuple):
    """One row of `sums` a person, how much is scored of each, and `statistics` of such rows.

    A person counts as `worth` independent ones.
    """

    sums: Floats
    sizes: Floats | Ints
    statistics: Callable[[Floats], Mapping[str, Floats]]
    worth: float = 1.0

    def influences(self, name: str) -> tuple[float, Floats]:
        """Give a statistic of the total, and its derivative by each person's weight."""
        total = self.sums.sum(axis=0, keepdims=True)
        value, more, less = (
            self.statistics(total + step * self.sums)[name] for step in (0, _NUDGE, -_NUDGE)
        )
        return float(value[0]), (more - less) / (2 * _NUDGE)


def estimate_json(estimate: Estimate) -> dict[str, object]:
    value, *interval = json_numbers(estimate)
    return {"value": value, "interval": interval}


def estimate_over_people(
    sums: Floats | Ints,
    unseen: Floats,
    statistics: Callable[[Floats], Mapping[Name, Floats]],
    seed: int,
    worth: float = 1.0,
) -> dict[Name, Estimate]:
    """Give statistics of the total of `sums`, which has one row a person, with their intervals.

    Each row of `unseen` is someone who might have been recorded, and each resample takes the worst
    and the best of them. A statistic must not change when the total is scaled. A person counts as
    `worth` independent ones.
    """
    n_people = len(sums)
    values = statistics(sums.sum(axis=0, keepdims=True, dtype=float))
    if n_people < 2:
        return {name: Estimate(float(value[0]), np.nan, np.nan) for name, value in values.items()}
    seen = _resampled_means(sums, worth, seed)
    # The unseen person's share is Beta(1, people). Its quantiles are steadier than draws.
    odds = ((np.arange(RESAMPLES) + 0.5) / RESAMPLES) ** (-1 / (worth * n_people)) - 1
    resampled = [statistics(seen + np.multiply.outer(odds, person)) for person in unseen]
    estimates = {}
    for name, value in values.items():
        draws = [outcome[name] for outcome in resampled]
        low, high = (
            np.quantile(np.min(draws, axis=0), 0.025),
            np.quantile(np.max(draws, axis=0), 0.975),
        )
        estimates[name] = Estimate(*map(float, (value[0], min(low, *value), max(high, *value))))
    return estimates


def _resampled_means(sums: Floats | Ints, worth: float, seed: int) -> Floats:
    rows, counts = np.asarray(sums, float), np.ones(len(sums), int)
    if len(rows) > _MANY_PEOPLE:
        # Dirichlet weights add up to one of the same kind, so people who are alike take one draw.
        rows, counts = np.unique(rows, axis=0, return_counts=True)
    rng, size = np.random.default_rng(seed), _WEIGHTS_AT_ONCE // len(rows) + 1
    sizes = np.diff([*range(0, RESAMPLES, size), RESAMPLES])
    return np.concatenate([np.tensordot(rng.dirichlet(worth * counts, n), rows, 1) for n in sizes])


def mean_over_people(values: Floats, person_codes: Ints, seed: int) -> Estimate:
    """Give the mean of one value a window, on a scale of which nothing is known."""
    totals, sizes = _by_person(values, person_codes)
    return _mean(totals, sizes, _spread(totals, sizes), (-np.inf, np.inf), seed)


def rate_over_people(counts: Ints, times: Floats, seed: int) -> Estimate:
    """Give a count for each unit of time, from each person's.

    The worse unseen person has one more than the spread suggests, so zero gets an upper bound.
    """
    reach = _spread(counts.astype(float), times) + 1 / times.mean()
    return _mean(counts.astype(float), times, reach, (0, np.inf), seed)


def median_over_people(values: Floats, person_codes: Ints, seed: int) -> Estimate:
    """Give the median of all values. The unseen person has only the least, or the greatest."""
    steps = np.unique(np.quantile(values, np.linspace(0, 1, 201)))
    people, person = np.unique(person_codes, return_inverse=True)
    counts = np.zeros((len(people), len(steps)))
    np.add.at(counts, (person, np.searchsorted(steps, values)), 1)

    def median(sums: Floats) -> dict[str, Floats]:
        below = sums.cumsum(axis=1)
        return {"median": steps[(below >= below[:, -1:] / 2).argmax(axis=1)]}

    unseen = np.eye(len(steps))[[0, -1]] * len(values) / len(people)
    _, low, high = estimate_over_people(counts, unseen, median, seed)["median"]
    value = float(np.median(values))
    return Estimate(value, float(np.minimum(low, value)), float(np.maximum(high, value)))


def is_reliable_gain(gains: Floats, person_codes: Ints, seed: int) -> bool:
    gain = mean_over_people(gains, person_codes, seed)
    # One tested person gives no interval.
    return bool(np.fmin(gain.low, gain.value) > 0)


def share_over_people(
    hits: Floats, person_codes: Ints, seed: int, *, one_label_each: bool, worth: float = 1.0
) -> Estimate:
    """Give the share of windows that are right."""
    totals, sizes = _by_person(hits, person_codes)
    return share_of_people(totals, sizes, seed, one_label_each=one_label_each, worth=worth)


def share_of_people(
    totals: Floats, sizes: Floats, seed: int, *, one_label_each: bool, worth: float = 1.0
) -> Estimate:
    """Give the share that is right, from how many of each person's windows are."""
    if (
        len(sizes) > 1
        and not np.ptp(sizes)
        and one_label_each
        and np.isin(totals / sizes, [0, 1]).all()
    ):
        right, wrong = worth * np.count_nonzero(totals), worth * np.count_nonzero(totals == 0)
        return Estimate(float(totals.sum() / sizes.sum()), *exact_bounds(right, wrong))
    return _mean(totals, sizes, _reach(totals, sizes, one_label_each), (0, 1), seed, worth)


def exact_bounds(right: float, wrong: float) -> tuple[float, float]:
    """Give the interval of Clopper and Pearson."""
    low = betaincinv(right, wrong + 1, 0.025) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.975) if wrong else 1)


def share_of_totals(hits: Floats, sizes: Floats, person_codes: Ints, seed: int) -> Estimate:
    """Give the share that is right of stretches that differ in size, counted in windows."""
    is_seen = np.bincount(person_codes, sizes) > 0
    right, totals = (np.bincount(person_codes, x)[is_seen].astype(float) for x in (hits, sizes))
    return _mean(right, totals, _reach(right, totals, False), (0, 1), seed)


def with_one_more_person(hits: Floats, person_codes: Ints) -> Floats:
    """Give the share that is right, had the worse or the better unseen person been recorded."""
    totals, sizes = _by_person(hits, person_codes)
    share, reach = totals.sum() / sizes.sum(), _reach(totals, sizes, False)
    return (len(sizes) * share + np.clip([share - reach, share + reach], 0, 1)) / (len(sizes) + 1)


def gain_over_people(
    gains: Floats, person_codes: Ints, seed: int, *, one_label_each: bool
) -> Estimate:
    """Give the difference between two shares, from its value in each window."""
    totals, sizes = _by_person(gains, person_codes)
    return _mean(totals, sizes, _reach(totals, sizes, one_label_each), (-1, 1), seed)


def difference_over_people(
    first: PersonSums,
    second: PersonSums,
    name: str,
    seed: int,
    *,
    scale: Scale,
    one_label_each: bool,
) -> Estimate:
    """Give a statistic of `first` less that of `second`, which may score other windows of each.

    The difference is written as a mean of what each person adds to it. For a mean over the same
    windows that is exact, and the interval is that of `gain_over_people` or `mean_over_people`.
    """
    (value, pulls), (other, other_pulls) = first.influences(name), second.influences(name)
    if np.isnan(value - other):
        return Estimate(np.nan, np.nan, np.nan)
    sizes = (first.sizes + second.sizes) / 2
    totals = sizes * (value - other) + sizes.sum() * (pulls - other_pulls)
    totals, sizes, worth = totals[sizes > 0], sizes[sizes > 0], min(first.worth, second.worth)
    if scale == "share":
        reach, limit = _reach(totals, sizes, one_label_each), 1.0
    else:
        # Kappa and its like are about as large as a share, but have no lower limit.
        reach = _spread(totals, sizes) if scale == "amount" else _reach(totals, sizes, False)
        limit = np.inf
    found = _mean(totals, sizes, reach, (-limit, limit), seed, worth)
    return found._replace(value=value - other)


def unseen_people(hits: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """From the people's hits and windows by class, give those of people who might be unseen.

    Where each has one label, a rare class rests on few of them, so it gets its own candidates.
    """
    n_people = np.count_nonzero(counts, axis=0)
    one_label_each = n_people.sum() == len(counts)
    sizes = [counts.mean(axis=0)]
    if one_label_each:
        rarest = [c for c in np.argsort(n_people, kind="stable") if n_people[c]][:_RAREST_CLASSES]
        sizes += [np.eye(len(n_people))[c] * counts[:, c].sum() / n_people[c] for c in rarest]
    rates = hits.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    reach = _reach(hits.sum(axis=1), counts.sum(axis=1), one_label_each)
    extremes = np.clip([rates - reach, rates + reach], 0, 1)
    return np.concatenate(extremes[:, None] * sizes), np.concatenate([sizes, sizes])


def _by_person(values: Floats, person_codes: Ints) -> tuple[Floats, Floats]:
    sizes = np.bincount(person_codes)
    return np.bincount(person_codes, values)[sizes > 0].astype(float), sizes[sizes > 0].astype(
        float
    )


def _mean(
    totals: Floats,
    sizes: Floats,
    reach: float,
    bounds: tuple[float, float],
    seed: int,
    worth: float = 1.0,
) -> Estimate:
    extremes = np.clip(totals.sum() / sizes.sum() + np.array([-reach, reach]), *bounds)
    unseen = np.column_stack([extremes, [1, 1]]) * sizes.mean()
    sums = np.column_stack([totals, sizes])
    return estimate_over_people(sums, unseen, lambda s: {"mean": s[:, 0] / s[:, 1]}, seed, worth)[
        "mean"
    ]


def _spread(totals: Floats, sizes: Floats) -> float:
    """Go beyond the most unusual person, and the further the fewer there are, as t does."""
    # Someone with a few windows is far from the mean by chance, and moves it little.
    distances = np.abs(totals - sizes * totals.sum() / sizes.sum()) / np.maximum(
        sizes, sizes.mean()
    )
    return float(distances.max() * (1 + 4 / len(sizes)))


def _reach(totals: Floats, sizes: Floats, one_label_each: bool) -> float:
    """Give how far an unseen person's share may lie from the mean.

    A model can be wholly wrong about a diagnosis. Otherwise it is at least one window, and with few
    people far more: 53 points with 5, 15 with 20, and 7 with 30. benchmarks/honesty.py checks it.
    """
    if one_label_each:
        return np.inf
    return max(_spread(totals, sizes), 0.8 * 0.92 ** len(sizes), 1 / sizes.mean())
