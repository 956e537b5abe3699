"""Key points that are missing: told from the origin, and filled where the hole is short."""

import numpy as np

from kinetrust.data.layout import Layout
from kinetrust.data.options import Reading
from kinetrust.runtime.arrays import Bools, Floats, runs

LONGEST_HOLE_S = 0.5
MIN_CONFIDENCE = 0.3
# How far the origin may lie from between the neighbours of a joint, as a share of the body's size.
_MARGIN = 0.1
# No true frame is this many times larger, smaller or further away than the usual one.
_ABSURD = 1000
# Nor does a joint leap this many body sizes within a few frames.
_LEAP, _FEW_FRAMES = 5, 5


def least_confidence(options: Reading) -> float:
    return MIN_CONFIDENCE if options.min_confidence is None else options.min_confidence


def absurd_frames(values: Floats, layout: Layout) -> Bools:
    """Mark the frames that no body can make, such as a tracker's uninitialised memory."""
    points = values.reshape(len(layout.joints), -1, values.shape[1])
    points = np.where(points.any(axis=1, keepdims=True), points, np.nan)
    low, high = (extreme.reduce(points).astype(float) for extreme in (np.fmin, np.fmax))
    sizes, distances = np.fmax.reduce(high - low), np.fmax.reduce(np.fmax(high, -low))
    if not (is_body := sizes > 0).any():
        return is_body
    size, distance = (np.sort(v[is_body])[is_body.sum() // 2] for v in (sizes, distances))
    absurd = np.asarray((distances > _ABSURD * max(size, distance)) | (distances < size / _ABSURD))
    # Memory is mostly zeros, and a stray number among them is a point on an axis.
    n_axes = (np.abs(points) > size / _ABSURD).sum(axis=1)
    absurd |= (n_axes == 1).any(axis=0) & ((n_axes == 0).mean(axis=0) > 0.5) & (points.shape[1] > 2)
    is_usual = (sizes > size / 3) & (sizes < 3 * size) & ~absurd
    usual, odd = np.flatnonzero(is_usual), np.flatnonzero(~is_usual)
    if usual.size and odd.size:
        # A body that fills the picture, or shows only a hand, is still where it just was.
        nearest = usual[np.rint(np.interp(odd, usual, np.arange(len(usual)))).astype(int)]
        leaps = np.fmax(high[:, odd] - high[:, nearest], low[:, nearest] - low[:, odd])
        absurd[odd] |= (np.fmax.reduce(leaps) > _LEAP * size) & (abs(odd - nearest) <= _FEW_FRAMES)
    return absurd


def missing_points(values: Floats, layout: Layout) -> Bools:
    """Mark, shaped (joints, frames), the points that lack a coordinate or are exactly zero.

    Trackers write zeros for what they lose. But where a skeleton was centred on a joint, zero is
    that joint's place: it lies between its neighbours.
    """
    points = values.reshape(len(layout.joints), -1, values.shape[1])
    zero = np.asarray(~points.any(axis=1))
    missing = np.asarray(zero | ~np.isfinite(points).all(axis=1))
    anybody = ~missing.all(axis=0)
    if not zero[:, anybody].any():
        return missing
    seen = np.where(missing[:, None], np.nan, points)
    margin = _MARGIN * (np.fmax.reduce(seen) - np.fmin.reduce(seen)).max(axis=0)
    for joint in np.flatnonzero(zero.any(axis=1)).tolist():
        part = layout.parts[joint]
        if part.endswith("trunk") or (zero[joint, anybody].all() and not part.endswith("arm")):
            neighbours = [sum(limb) - joint for limb in layout.limbs if joint in limb]
            around = seen[neighbours] if neighbours else seen
            between = (np.fmin.reduce(around) < margin) & (np.fmax.reduce(around) > -margin)
            missing[joint] &= ~(zero[joint] & between.all(axis=0))
    return missing


def fill_missing_points(values: Floats, layout: Layout, seconds: Floats) -> tuple[Floats, int, int]:
    """Fill the short holes in coordinates shaped (joints x dimensions, frames).

    Returns the coordinates, with NaN for what stays missing, and the numbers of points that were
    filled and that were not.
    """
    points = values.reshape(len(layout.joints), -1, values.shape[1])
    missing = missing_points(values, layout)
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
