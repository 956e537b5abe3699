"""Intervals that resample people, since one person's windows are not independent."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from scipy.special import ndtr, stdtrit

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimate

Name = TypeVar("Name")
RESAMPLES = 2000


def estimate_over_people(
    sums: Floats | Ints, statistics: Callable[[Floats], Mapping[Name, Floats]], seed: int
) -> dict[Name, Estimate]:
    """Give statistics of the total of `sums`, which has one row a person, with 95% intervals.

    Plain bootstrap percentiles are too narrow with few people. They are widened as Student's t
    widens a normal interval (the expanded percentile interval).
    """
    n_people = len(sums)
    values = statistics(sums.sum(axis=0, keepdims=True, dtype=float))
    if n_people < 2:
        return {name: Estimate(float(value[0]), np.nan, np.nan) for name, value in values.items()}
    rng = np.random.default_rng(seed)
    weights = rng.multinomial(n_people, np.full(n_people, 1 / n_people), RESAMPLES).astype(float)
    resampled = statistics(np.tensordot(weights, sums, axes=1))
    tail = ndtr(np.sqrt(n_people / (n_people - 1)) * stdtrit(n_people - 1, 0.025))
    return {
        name: Estimate(float(value[0]), *_bounds(resampled[name], tail))
        for name, value in values.items()
    }


def _bounds(resampled: Floats, tail: float) -> list[float]:
    """A statistic may be undefined in a resample, as sensitivity is without a positive person."""
    defined = resampled[~np.isnan(resampled)]
    return np.quantile(defined, [tail, 1 - tail]).tolist() if defined.size else [np.nan, np.nan]


def mean_over_people(values: Floats, person_codes: Ints, seed: int) -> Estimate:
    """Give the mean of one value a window, with its interval over people."""
    sums = np.column_stack([np.bincount(person_codes, values), np.bincount(person_codes)])
    present = sums[sums[:, 1] > 0]
    return estimate_over_people(present, lambda s: {"mean": s[:, 0] / s[:, 1]}, seed)["mean"]
