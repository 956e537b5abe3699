"""Statistics of acceleration over blocks of ten seconds, which serve wear and calibration alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinetrust.data.channels import Channel, vector_rows
from kinetrust.data.units import conversion_factor
from kinetrust.runtime.arrays import Bools, Floats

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

    `sway` is the variance of the seconds' means at the pace of breathing, less that of the noise.
    """

    size: int
    means: Floats
    spreads: Floats
    sway: Floats

    @classmethod
    def of(cls, axes: Floats, rate_hz: float) -> Self:
        """Measure a signal shaped (3, samples), in one pass over memory."""
        second = max(1, round(rate_hz))
        n_blocks, step = axes.shape[1] // (second * BLOCK_S), _CACHED_SAMPLES // second + 1
        seconds = axes[:, : n_blocks * BLOCK_S * second].reshape(3, -1, second)
        sums, ones = np.empty((2, *seconds.shape[:2])), np.ones(second, axes.dtype)
        for first in range(0, seconds.shape[1], step):
            part = seconds[:, first : first + step]
            sums[:, :, first : first + step] = part @ ones, np.einsum("ast,ast->as", part, part)
        means, squares = (sums / second).reshape(2, 3, n_blocks, BLOCK_S)
        variances = (squares.mean(axis=2) - means.mean(axis=2) ** 2).clip(0)
        # Two seconds are half a breath, and too short for a sensor's drift.
        sway = np.square(means[..., 2:] - means[..., :-2]).mean(axis=2) / 2
        sway -= _NOISE_MARGIN * variances / second
        return cls(second * BLOCK_S, means.mean(axis=2), np.sqrt(variances), sway)

    def scaled(self, factor: float) -> Self:
        return type(self)(
            self.size, self.means * factor, self.spreads * factor, self.sway * factor**2
        )

    @property
    def still(self) -> Bools:
        """Two axes show only noise, as van Hees asks, and the third little more."""
        _, second, largest = np.sort(self.spreads, axis=0)
        return np.asarray((second < STILL_G) & (largest < 2 * STILL_G))

    @property
    def swaying(self) -> Bools:
        return np.asarray(self.sway.max(axis=0) > _BREATH_G**2)


def accelerometers(channels: Sequence[Channel]) -> list[list[int]]:
    """Give the rows of each accelerometer, with or without gravity."""
    vectors = vector_rows(channels).values()
    return [rows for rows in vectors if channels[rows[0]].quantity in ("acc", "body_acc")]


def factor_to_g(channel: Channel, blocks: Blocks) -> float | None:
    """Where the unit is unknown, gravity gives it, if the signal has any."""
    if factor := conversion_factor("acc", channel.unit):
        return factor
    length = float(np.median(np.linalg.norm(blocks.means, axis=0)))
    return 1 / length if channel.quantity == "acc" and length > 0 else None
