"""An accelerometer's gain and offset, from still blocks, which should feel 1 g (van Hees 2014)."""

from typing import NamedTuple

import numpy as np

from kinetrust.runtime.arrays import Floats

# Each axis must feel this much of gravity in both directions.
_SPAN_G = 0.3
# A mean further than this from 1 g is not gravity alone.
_FURTHEST_G = 0.25
# Means within a cell count once, so that a night in one position does not outweigh the rest.
_CELL_G = 0.05
# The least singular value of the Jacobian: an error of 1 mg in the means moves no gain or offset
# by more than 5 mg.
_LEAST_LEVERAGE = 0.2
# Larger errors are weighted down. A fit that leaves more than the second is not believed, and one
# that gains less than the third is not worth applying.
_USUAL_ERROR_G, _WORST_ERROR_G, _LEAST_GAIN_G = 0.002, 0.01, 0.001
_ITERATIONS = 30


class GravityFit(NamedTuple):
    """The true acceleration is ``gain * measured + offset``, axis by axis and in g.

    `before` and `after` are the still means' typical distance from 1 g.
    """

    gain: Floats
    offset: Floats
    before: float
    after: float

    @property
    def helps(self) -> bool:
        return self.before - self.after > _LEAST_GAIN_G


def fit_gravity(means: Floats) -> GravityFit | None:
    """Fit still means, shaped (3, blocks), to the unit sphere, if they span it."""
    points = _one_a_cell(means[:, np.abs(np.linalg.norm(means, axis=0) - 1) < _FURTHEST_G].T)
    if len(points) < 6 or min(points.max(axis=0).min(), -points.min(axis=0).max()) < _SPAN_G:
        return None
    gain, offset = np.ones(3), np.zeros(3)
    for _ in range(_ITERATIONS):
        # Gauss-Newton steps, with Huber's weights.
        corrected = gain * points + offset
        lengths = np.linalg.norm(corrected, axis=1, keepdims=True)
        weights = np.sqrt(_USUAL_ERROR_G / np.abs(lengths - 1).clip(_USUAL_ERROR_G))
        jacobian = np.hstack([corrected * points, corrected]) / lengths
        step = np.linalg.lstsq(weights * jacobian, (weights * (1 - lengths))[:, 0])[0]
        gain, offset = gain + step[:3], offset + step[3:]
    fit = GravityFit(gain, offset, _error(points), _error(gain * points + offset))
    is_fixed = np.linalg.svd(weights * jacobian, compute_uv=False)[-1] > _LEAST_LEVERAGE
    is_plausible = np.abs([gain - 1, offset]).max() < _FURTHEST_G
    return fit if is_fixed and is_plausible and fit.after < _WORST_ERROR_G else None


def _one_a_cell(points: Floats) -> Floats:
    keys = np.rint(points / _CELL_G) @ [1, 2**8, 2**16]
    _, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(cells, axis) / sizes for axis in points.T])


def _error(points: Floats) -> float:
    return float(np.abs(np.linalg.norm(points, axis=1) - 1).mean())
