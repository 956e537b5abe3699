"""Federated standardising, in two passes of sums: for the means, then for the spreads."""

from collections.abc import Sequence

import numpy as np

from kinetrust.federation.messages import MIN_ROWS
from kinetrust.runtime.arrays import Floats


def local_sums(x: Floats, centre: Floats, power: int) -> tuple[Floats, Floats]:
    """Give each feature's sum of `(x - centre) ** power` and its count, without empty cells."""
    deviations = x - centre.astype(float)
    empty = np.isnan(deviations)
    counts = len(x) - empty.sum(axis=0, dtype=float)
    deviations[empty] = 0
    sums = deviations.sum(axis=0) if power == 1 else np.einsum("ij,ij->j", deviations, deviations)
    # A feature that is nearly always empty would show its few values.
    hidden = counts >= MIN_ROWS
    return sums * hidden, counts * hidden


def pooled_average(replies: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Give NaN for a feature that no client could sum."""
    sums, counts = np.sum(replies, axis=0)
    return sums / np.where(counts > 0, counts, np.nan)


def usable_spread(spread: Floats, centre: Floats) -> Floats:
    """A feature that only varies by rounding is left unscaled, and an unknown one is silenced."""
    usable = np.where(spread <= 1e-6 * np.abs(centre) + 1e-12, 1, spread)
    return np.nan_to_num(usable, nan=1e18).astype(np.float32)
