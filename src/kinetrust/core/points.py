"""Key points that are missing: told from the origin, and filled where the hole is short."""

import numpy as np

from kinetrust.core.arrays import Floats, runs

LONGEST_HOLE_S = 0.5


def mend_points(values: Floats, n_dimensions: int, seconds: Floats) -> tuple[Floats, int, int]:
    """Mend coordinates shaped (joints x dimensions, frames).

    A point at exactly zero, or with any coordinate missing, is missing. Returns the coordinates,
    with NaN for what stays missing, and the numbers of points that were filled and that were not.
    """
    points = values.reshape(-1, n_dimensions, values.shape[1])
    missing = np.asarray(~np.isfinite(points).all(axis=1) | ~points.any(axis=1))
    if not missing.any():
        return values, 0, 0
    points, n_filled = np.where(missing[:, None], np.nan, points), 0
    for joint in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        absent = missing[joint]
        starts, stops = runs(absent)
        widths = seconds[stops.clip(max=len(seconds) - 1)] - seconds[(starts - 1).clip(min=0)]
        short = absent & np.repeat(widths <= LONGEST_HOLE_S, stops - starts)
        for axis in points[joint]:
            axis[short] = np.interp(seconds[short], seconds[~absent], axis[~absent])
        n_filled += int(short.sum())
    return points.reshape(values.shape), n_filled, int(missing.sum()) - n_filled
