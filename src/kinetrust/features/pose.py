"""What networks read: the signal as it is, or a skeleton's pose over a fixed number of frames."""

from collections.abc import Sequence

import numpy as np

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.channels import Channel
from kinetrust.core.features import Feature
from kinetrust.core.layout import Layout
from kinetrust.features.block import Array
from kinetrust.features.body import as_points, mean_seen, prepare

_POSE_HZ = 20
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
        places = xp.where(xp.isnan(places), xp.zeros_like(places), places)
        flat = xp.reshape(xp.permute_dims(places, (0, 2, 3, 1)), (-1, *x.shape[1:]))
        return flat @ xp.asarray(stretching(x.shape[2], self.n_samples), dtype=x.dtype)


def pose_frames(lengths: Ints, rate_hz: float, *, full: bool) -> int:
    """Give about 20 frames a second of a typical clip, or in `full`, all frames of the longest."""
    if full:
        return int(np.clip(lengths.max(), _FEWEST_FRAMES, _MOST_FULL_FRAMES))
    typical = np.median(lengths) * min(1, _POSE_HZ / rate_hz)
    return int(np.clip(8 * np.ceil(typical / 8), _FEWEST_FRAMES, _MOST_FRAMES))


def stretching(n_from: int, n_to: int) -> Floats:
    """Give the matrix that interpolates linearly, and averages the frames that it would skip."""
    moments = np.linspace(0, n_from - 1, n_to)
    width = max(1, (n_from - 1) / (n_to - 1))
    weights = np.maximum(0, 1 - np.abs(np.arange(n_from)[:, None] - moments) / width)
    return weights / weights.sum(axis=0)
