"""Poses to draw: a typical one for importance, and the frames of a clip to play."""

import numpy as np

from kinetrust.attribution.explanation import Explanation
from kinetrust.data.layout import Layout
from kinetrust.data.windows import Windows
from kinetrust.features.skeleton.body import as_points, mean_seen, prepare
from kinetrust.reporting.packing import Json
from kinetrust.runtime.arrays import Floats

_MOST_FRAMES = 150
_POSE_SAMPLE = 40


def skeleton_view(why: Explanation, layout: Layout) -> Json:
    windows, importance = why.evaluation.windows, why.importance("source")
    rows = why.rows[:: len(why.rows) // _POSE_SAMPLE + 1]
    poses = np.concatenate([_upright_points(windows, row, layout)[:1] for row in rows])
    shares = dict(zip(importance.names, (100 * importance.parts).round(3).tolist(), strict=True))
    return {
        "joints": [joint.replace("_", " ") for joint in layout.joints],
        "limbs": layout.limbs,
        "pose": _hundredths(mean_seen(poses, axis=0)[0]),
        "shares": [shares.get(joint, [0] * why.values.shape[2]) for joint in layout.joints],
    }


def clip_view(why: Explanation, place: int, layout: Layout) -> Json:
    windows = why.evaluation.windows
    assert windows.signal
    points = _upright_points(windows, why.rows[place], layout)
    # A long clip keeps 10 frames a second, and is shown up to where the frames run out.
    stride = min(-(-len(points) // _MOST_FRAMES), max(1, round(windows.signal.rate_hz / 10)))
    names, shares = why.membership("source")
    values = why.contrast(place, why.rival_of(place)).values
    pushes = dict(zip(names, (values @ shares).tolist(), strict=True))
    return {
        "frames": _hundredths(points[::stride][:_MOST_FRAMES]),
        "n_frames": len(points),
        "stride": stride,
        "step_s": stride / windows.signal.rate_hz,
        "pushes": [float(f"{pushes.get(joint, 0):.3g}") for joint in layout.joints],
    }


def _upright_points(windows: Windows, row: int, layout: Layout) -> Floats:
    body = prepare(as_points(windows.take([row]), layout), layout)
    points = (body.joints + body.path * (windows.lengths[row] < _MOST_FRAMES))[0]
    # In an image y runs down, so flat skeletons are turned over unless the head is already on top.
    head = layout.find("head", "nose", "neck")
    if points.shape[2] == 2 and not (head and np.nansum(body.joints[0, :, head[0], 1]) > 0):
        points[..., 1] *= -1
    return points


def _hundredths(points: Floats) -> list[object]:
    whole = np.nan_to_num(100 * points).round().astype(int).astype(object)
    whole[np.isnan(points)] = None
    return whole.tolist()
