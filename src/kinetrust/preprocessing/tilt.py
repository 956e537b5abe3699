"""Tests a gyroscope's scale: gravity's direction must move as the rotation says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrust.preprocessing.gravity import STILL_SHARE, blocks_of, lengths, middle
from kinetrust.runtime.arrays import Floats

_FEWEST_SECONDS = 3
_CLEAR_CORRELATION = 0.6


@dataclass(frozen=True)
class Tilt:
    """How a rotation compares with the movement of gravity. Scales are in counts per rad/s.

    Attributes
    ----------
    scale
        From the slope of dg/dt against -ω × g; None unless the two clearly correlate.
    rough_scale
        From their typical sizes, which needs neither shared axes nor an exactly shared clock.
    speed
        The typical size of ω × g, in the gyroscope's unit.
    offset
        The steady part of it while gravity stands still, which can only be a bias.
    """

    scale: float | None
    rough_scale: float
    speed: float
    offset: float


def measure_tilt(pairs: Sequence[tuple[Floats, Floats]], rate_hz: float) -> Tilt | None:
    """Judge (acceleration, rotation) pairs, each shaped (3, samples), second by second."""
    half = max(2, round(rate_hz / 2))
    acc, gyro = (
        np.concatenate([blocks_of(values, 2 * half) for values in sensor], axis=1)
        for sensor in zip(*pairs, strict=True)
    )
    before, after = acc[..., :half].mean(axis=2), acc[..., half:].mean(axis=2)
    known = (lengths(before) > 0) & (lengths(after) > 0)
    if known.sum() < _FEWEST_SECONDS:
        return None
    acc, gyro = acc[:, known], gyro[:, known]
    before, after = (mean[:, known] / lengths(mean[:, known]) for mean in (before, after))
    seen = (after - before) * (rate_hz / half)
    # The step from one half's mean to the next is the rotation under a triangular weight.
    weights = np.minimum(np.arange(2 * half) + 0.5, np.arange(2 * half)[::-1] + 0.5)
    said = np.cross((before + after) / 2, gyro @ (weights / weights.sum()), axis=0)
    speed = middle(lengths(said))
    still = lengths(acc.std(axis=2)) < STILL_SHARE * lengths(acc.mean(axis=2))
    offset = 0.0
    if still.sum() >= _FEWEST_SECONDS:
        bias = np.median(said[:, still], axis=1)
        is_steady = middle(lengths(said[:, still] - bias[:, None])) < lengths(bias) / 2
        offset = float(lengths(bias)) * bool(is_steady)
    return Tilt(_slope(seen, said), speed / max(middle(lengths(seen)), 1e-9), speed, offset)


def _slope(seen: Floats, said: Floats) -> float | None:
    """Centring takes out the bias. Few seconds need a higher correlation to rule out chance."""
    seen, said = (values - values.mean(axis=1, keepdims=True) for values in (seen, said))
    shared, power = float(np.sum(seen * said)), float(np.sum(said**2))
    needed = max(_CLEAR_CORRELATION, np.tanh(4 / np.sqrt(seen.shape[1] - 1)))
    # iOS reverses acceleration, which reverses both; some devices reverse only their rotation.
    is_clear = abs(shared) > needed * np.sqrt(power * np.sum(seen**2))
    return power / abs(shared) if is_clear else None
