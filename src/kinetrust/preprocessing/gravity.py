"""Gravity in an accelerometer's signal: how long it is, where it is missing, and adding it back."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from kinetrust.data.recording import Recording
from kinetrust.data.units import conversion_factor
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.spill import rows_of

# The length of a second's mean in g: whatever a person does, and while the sensor is still.
MOVING_G, STILL_G = (0.6, 1.6), (0.85, 1.18)
# A second is still if it varies by less than this share of its mean.
STILL_SHARE = 0.05
# No accelerometer has fewer counts to a g.
FEWEST_COUNTS = 16
# Before rates are known, this many rows stand for a second.
USUAL_ROWS = 50
_FEWEST_SECONDS = 3
_MOST_BLOCKS = 256
_USUAL_UNITS = {unit: conversion_factor("acc", unit) or 1 for unit in ("g", "m/s²", "mg")}


@dataclass(frozen=True)
class Gravity:
    """What three axes show of gravity, in their own unit.

    Attributes
    ----------
    length
        The typical length of a second's mean.
    still_length
        The same while the sensor is still; None if it never is.
    is_steady
        Whether that length holds from second to second and stands out from the movement, as
        gravity does and the mean of gravity-free acceleration does not.
    """

    length: float
    still_length: float | None
    is_steady: bool

    @cached_property
    def unit(self) -> str:
        """The usual unit in which the length is near 1 g, if there is one."""
        low, high = MOVING_G
        return next((u for u, g in _USUAL_UNITS.items() if low < self.length * g < high), "")

    def is_one_g(self, unit: str) -> bool:
        low, high = STILL_G if self.still_length else MOVING_G
        factor = conversion_factor("acc", unit) or 0
        return low < (self.still_length or self.length) * factor < high


def blocks_of(values: Floats, size: int) -> Floats:
    """Give whole blocks from all over a signal, shaped (channels, blocks, size)."""
    n_blocks = values.shape[1] // size
    blocks = values[:, : n_blocks * size].reshape(len(values), n_blocks, size)
    # A fixed stride could keep step with the protocol, and see only one of its activities.
    if n_blocks > _MOST_BLOCKS:
        blocks = blocks[:, _some_blocks(n_blocks)]
    return blocks.astype(float, order="C")


@lru_cache(maxsize=64)
def _some_blocks(n_blocks: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(n_blocks, _MOST_BLOCKS, replace=False))


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.square(vectors, dtype=float).sum(axis=0)))


def middle(values: Floats) -> float:
    """The median, without the overhead that NumPy's has on short arrays."""
    return float(np.sort(values)[len(values) // 2])


def measure_gravity(values: Floats, rate_hz: float) -> Gravity:
    """Judge a signal shaped (3, samples). Seconds with an empty value do not count."""
    seconds = blocks_of(values, min(values.shape[1], max(1, round(rate_hz))))
    # A study may have thousands of short recordings, on which NumPy's statistics are all overhead.
    centres = np.add.reduce(seconds, axis=2) / seconds.shape[2]
    seconds -= centres[:, :, None]
    means = np.sqrt(np.einsum("ab,ab->b", centres, centres))
    spreads = np.sqrt(np.einsum("abc,abc->b", seconds, seconds) / seconds.shape[2])
    if not (known := means > 0).all():
        centres, means, spreads = centres[:, known], means[known], spreads[known]
    if not len(means):
        return Gravity(0, None, is_steady=False)
    ordered = sorted(means.tolist())
    low, length, high = (ordered[quarter * len(ordered) // 4] for quarter in (1, 2, 3))
    # A value that is only held says nothing about the sensor.
    still = means[(spreads < STILL_SHARE * means) & (spreads > 1e-6 * means)]
    # Swinging a limb shortens the means unevenly, but gravity then keeps a direction on the whole.
    overall = math.hypot(*np.add.reduce(centres, axis=1).tolist()) / len(means)
    allowed = 0.7 if overall > 0.3 * length else 0.25
    return Gravity(
        length,
        middle(still) if len(still) >= _FEWEST_SECONDS else None,
        is_steady=high - low < allowed * length and length > 0.4 * middle(spreads),
    )


def add_gravity(recordings: list[Recording]) -> list[Recording]:
    """Where a phone split acceleration into body and gravity, put the two together again."""
    table = list(recordings[0].channels)
    places = {(c.device, c.quantity, c.axis): row for row, c in enumerate(table)}
    pairs = {
        row: places[device, "gravity", axis]
        for (device, quantity, axis), row in places.items()
        if quantity == "body_acc"
        and (device, "gravity", axis) in places
        and (device, "acc", axis) not in places
    }
    if not pairs:
        return recordings
    for row in pairs:
        total = table[row].measuring("acc")
        table[row] = replace(total, name=f"{total.source}_{total.axis}")
    kept = [row for row in range(len(table)) if row not in pairs.values()]
    shared = tuple(table[row] for row in kept)
    for recording in recordings:
        for body, gravity in pairs.items():
            recording.samples[body] += recording.samples[gravity]
    return [replace(r, samples=rows_of(r.samples, kept), channels=shared) for r in recordings]
