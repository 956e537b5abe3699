"""Finds arrays that are others with fewer decimals, even where rounding removed all their noise."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.kept import fetch

_PROBES = 12
_MOST_DECIMALS = 4
_FEWEST_CHANGES = 16


def find_rounded(arrays: Sequence[Floats]) -> Iterator[tuple[int, int]]:
    """Give the places of each original and its rounded copy, both shaped (channels, samples)."""
    shares = np.arange(1, _PROBES + 1) * 0.618034 % 1
    places = {
        shape: np.unravel_index((shares * math.prod(shape)).astype(int), shape)
        for shape in {array.shape for array in arrays}
    }
    pieces = [(array, places[array.shape]) for array in arrays]
    probes = np.array(fetch(pieces), dtype=float)
    probes = np.nan_to_num(probes, posinf=0, neginf=0)
    decimals = np.full(len(arrays), _MOST_DECIMALS + 1)
    for n in range(_MOST_DECIMALS, -1, -1):
        decimals[(np.abs(probes - probes.round(n)) <= 2e-7 * np.abs(probes)).all(axis=1)] = n
    points = np.column_stack([probes, [array.size for array in arrays]])
    for n in np.unique(decimals)[:-1].tolist():
        coarse, fine = np.flatnonzero(decimals == n), np.flatnonzero(decimals > n)
        # Data of one precision, as most is, never gets here and is spared this import.
        from scipy.spatial import KDTree

        half_step = 0.51 * 10.0**-n
        nearest = KDTree(points[fine]).query(
            points[coarse], p=np.inf, distance_upper_bound=half_step
        )[1]
        found = nearest < len(fine)
        for original, copy in zip(
            fine[nearest[found]].tolist(), coarse[found].tolist(), strict=True
        ):
            a, b = np.nan_to_num(arrays[original]), np.nan_to_num(arrays[copy])
            if np.abs(a - b).max() <= half_step and np.count_nonzero(np.diff(b)) >= _FEWEST_CHANGES:
                yield original, copy
