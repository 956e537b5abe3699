"""Statistics of acceleration over blocks of ten seconds, which serve wear and calibration alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinetrust.data.channels import Channel, vector_rows
from kinetrust.data.recording import Recording
from kinetrust.data.units import conversion_factor
from kinetrust.preprocessing.gravity import measure_gravity
from kinetrust.runtime.arrays import Bools, Floats
from kinetrust.runtime.spill import rows_of

BLOCK_S = 10
# The noise of an accelerometer on a bench stays under this standard deviation (van Hees 2013).
STILL_G = 0.013
# Breathing moves the seconds' means by more than this, and by more than this many times the
# variance that white noise leaves in them.
_BREATH_G, _NOISE_MARGIN = 0.0015, 4
_CACHED_SAMPLES = 2**16


@dataclass(frozen=True, eq=False)
class Blocks:
    """One accelerometer's whole blocks, each of `size` samples. Arrays are shaped (3, blocks).

    They are in g, to which `factor` brings the samples. `sway` is the variance of the seconds'
    means at the pace of breathing, less that of the noise.
    """

    size: int
    factor: float
    means: Floats
    spreads: Floats
    sway: Floats

    @classmethod
    def of(
        cls, axes: Floats, rate_hz: float, factor: float, measured_hz: float | None = None
    ) -> Self:
        """Measure a signal shaped (3, samples), in one pass over memory.

        Samples that were interpolated from a lower `measured_hz` do not average its noise away.
        """
        second = max(1, round(rate_hz))
        n_blocks, step = axes.shape[1] // (second * BLOCK_S), _CACHED_SAMPLES // second + 1
        seconds = axes[:, : n_blocks * BLOCK_S * second].reshape(3, -1, second)
        sums, ones = np.empty((2, *seconds.shape[:2])), np.ones(second, axes.dtype)
        for first in range(0, seconds.shape[1], step):
            part = seconds[:, first : first + step]
            sums[:, :, first : first + step] = part @ ones, np.einsum("ast,ast->as", part, part)
        means = sums[0].reshape(3, n_blocks, BLOCK_S) * (factor / second)
        squares = sums[1].reshape(3, n_blocks, BLOCK_S) * (factor**2 / second)
        variances = (squares.mean(axis=2) - means.mean(axis=2) ** 2).clip(0)
        # Two seconds are half a breath, and too short for a sensor's drift.
        sway = np.square(means[..., 2:] - means[..., :-2]).mean(axis=2) / 2
        sway -= _NOISE_MARGIN * variances / min(second, measured_hz or second)
        return cls(second * BLOCK_S, factor, means.mean(axis=2), np.sqrt(variances), sway)

    def followed_by(self, later: Self, most: int) -> Self:
        """Join the two, and keep the last `most` blocks."""
        pairs = [self.means, later.means], [self.spreads, later.spreads], [self.sway, later.sway]
        return type(self)(self.size, self.factor, *(np.hstack(pair)[:, -most:] for pair in pairs))

    @property
    def still(self) -> Bools:
        return is_still(self.spreads)

    @property
    def swaying(self) -> Bools:
        return np.asarray(self.sway.max(axis=0) > _BREATH_G**2)


# A recording's blocks, by the rows of their accelerometer.
BlocksBySensor = dict[tuple[int, ...], Blocks]


def accelerometers(channels: Sequence[Channel]) -> list[list[int]]:
    """Give the rows of each accelerometer, with or without gravity."""
    vectors = vector_rows(channels).values()
    return [rows for rows in vectors if channels[rows[0]].quantity in ("acc", "body_acc")]


def measure_blocks(recording: Recording, rows: list[int]) -> Blocks | None:
    """Where the unit is unknown, gravity gives the scale, if the signal has any."""
    channel, axes = recording.channels[rows[0]], rows_of(recording.samples, rows)
    if not (factor := conversion_factor("acc", channel.unit)):
        if not (gravity := measure_gravity(axes, recording.rate_hz)).is_steady:
            return None
        factor = 1 / gravity.length
    return Blocks.of(axes, recording.rate_hz, factor, recording.measured_hz)


def is_still(spreads: Floats) -> Bools:
    """Two axes show only noise, as van Hees asks, and the third little more."""
    _, second, largest = np.sort(spreads, axis=0)
    return np.asarray((second < STILL_G) & (largest < 2 * STILL_G))
