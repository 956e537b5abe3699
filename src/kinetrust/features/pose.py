"""What networks read: the signal as it is, or a skeleton's pose over a fixed number of frames."""

from collections.abc import Sequence

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.features import Feature
from kinetrust.data.layout import Layout
from kinetrust.features.operators import times
from kinetrust.features.sensor.block import Array
from kinetrust.features.skeleton.body import (
    as_points,
    frame_numbers,
    mean_seen,
    prepare,
    side_by_side,
)
from kinetrust.runtime.arrays import Ints

_POSE_HZ = 14
_FEWEST_FRAMES, _MOST_FRAMES, _MOST_FULL_FRAMES = 16, 128, 300


class RawSignal:
    """Leaves (windows, channels, samples) as it is. Each channel counts as one feature."""

    def __init__(self, channels: Sequence[Channel], n_samples: int) -> None:
        self.n_samples = n_samples
        self.features = tuple(
            Feature(channel.name, phrase, (channel.source,), phrase, "signal")
            for channel in channels
            for phrase in [f"{channel.source_in_words} {channel.axis}".strip()]
        )

    def __call__(self, x: Array) -> Array:
        return x


class Pose(RawSignal):
    """Positions in trunk lengths, seen from the front, with every clip stretched to one length.

    A hidden joint stays at its usual place in the clip, or without one, at the centre.
    """

    def __init__(self, channels: Sequence[Channel], n_frames: int, anchors: Layout) -> None:
        super().__init__(channels, n_frames)
        self.anchors = anchors

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        body = prepare(as_points(x, self.anchors), self.anchors)
        places = body.joints + body.path
        places = xp.where(xp.isnan(places), mean_seen(places, axis=1), places)
        places = xp.where(xp.isnan(places), 0.0, places)
        # Interpolate linearly, and average the frames that would be skipped.
        frames = xp.astype(frame_numbers(places), x.dtype)
        moments = xp.asarray(np.linspace(0, 1, self.n_samples), dtype=x.dtype) * frames[-1]
        width = xp.clip(frames[-1] / (self.n_samples - 1), min=1.0)
        weights = xp.clip(1 - xp.abs(frames[:, None] - moments) / width, min=0.0)
        flat = times(xp.matrix_transpose(side_by_side(places)), weights / xp.sum(weights, axis=0))
        return xp.reshape(flat, (-1, x.shape[1], self.n_samples))


def pose_frames(lengths: Ints, rate_hz: float, *, full: bool) -> int:
    """Give about 14 frames a second of a typical clip, or in `full`, all frames of the longest."""
    if full:
        return int(np.clip(lengths.max(), _FEWEST_FRAMES, _MOST_FULL_FRAMES))
    typical = np.median(lengths) * min(1, _POSE_HZ / rate_hz)
    return int(np.clip(8 * np.ceil(typical / 8), _FEWEST_FRAMES, _MOST_FRAMES))
