"""A stack of signals, with the intermediate results that its measures share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kinetrust.features.operators import ascending, average, between, in_graph, pick, times
from kinetrust.features.sensor.fourier import fourier
from kinetrust.runtime.arrays import Floats

# An array of any library that follows the Array API standard.
Array = Any

# Added to variances and energies, so that a flat signal has finite logarithms and ratios.
FLOOR = 1e-12


class Block:
    """Signals shaped (windows, signals, samples). Each result is computed once, on first use."""

    def __init__(self, values: Array, rate_hz: float) -> None:
        self.values = values
        self.rate_hz = rate_hz
        self.xp = values.__array_namespace__()
        self.n_samples: int = values.shape[-1]
        self._correlations: dict[int, Array] = {}
        self._energies: dict[tuple[int, int], Array] = {}
        self._cross_spectra: dict[tuple[int, int], tuple[Array, Array]] = {}

    def constant(self, values: Floats) -> Array:
        return self.xp.asarray(values, dtype=self.values.dtype)

    def mean_product(self, first: Array, second: Array) -> Array:
        if in_graph(first) and first.shape[-1] == self.n_samples:
            return average(first * second)
        return self.xp.vecdot(first, second) / self.n_samples

    @cached_property
    def _from_first(self) -> tuple[Array, Array]:
        # Measured from its first sample, a flat signal is exactly zero at any level.
        shifted = self.values - between(self.values, 0, 1)
        return shifted, average(shifted)

    @cached_property
    def mean(self) -> Array:
        return pick(self.values, 0) + self._from_first[1]

    @cached_property
    def centred(self) -> Array:
        shifted, shift = self._from_first
        return shifted - shift[..., None]

    @cached_property
    def variance(self) -> Array:
        return self.mean_product(self.centred, self.centred)

    @cached_property
    def spread(self) -> Array:
        """The standard deviation, never zero."""
        return self.xp.sqrt(self.variance + FLOOR)

    @cached_property
    def standard(self) -> Array:
        return self.centred * (1 / self.spread)[..., None]

    @cached_property
    def standard_squared(self) -> Array:
        return self.standard * self.standard

    @cached_property
    def ordered(self) -> Array:
        """Shaped (samples, windows, signals), the lowest first."""
        return ascending(self.values)

    @cached_property
    def steps(self) -> Array:
        return between(self.values, 1) - between(self.values, 0, -1)

    @cached_property
    def step_sizes(self) -> Array:
        return self.xp.abs(self.steps)

    def lagged_correlation(self, lag: int) -> Array:
        """Entry (i, j) correlates signal i with signal j as it is `lag` samples later."""
        if lag not in self._correlations:
            early, late = (
                between(self.standard, 0, self.n_samples - lag),
                between(self.standard, lag),
            )
            self._correlations[lag] = times(early, self.xp.matrix_transpose(late)) / self.n_samples
        return self._correlations[lag]

    def band_energy(self, first_bin: int, stop_bin: int) -> Array:
        if (first_bin, stop_bin) not in self._energies:
            power = between(self.tapered.power, first_bin, stop_bin)
            self._energies[first_bin, stop_bin] = average(power) * (stop_bin - first_bin)
        return self._energies[first_bin, stop_bin]

    @cached_property
    def plain(self) -> "Spectrum":
        return Spectrum(self, *fourier(self.centred, tapered=False))

    @cached_property
    def tapered(self) -> "Spectrum":
        return Spectrum(self, *fourier(self.centred, tapered=True))

    def coherency(self, first_bin: int, stop_bin: int) -> tuple[Array, Array]:
        """Give the real and imaginary parts of the normalised cross-spectrum in one band."""
        if (first_bin, stop_bin) not in self._cross_spectra:
            xp, parts = self.xp, (self.tapered.real, self.tapered.imaginary)
            real, imaginary = (between(part, first_bin, stop_bin) for part in parts)
            energies = self.band_energy(first_bin, stop_bin)
            scale = (1 / xp.sqrt(energies + FLOOR**1.5))[..., None]
            real, imaginary = real * scale, imaginary * scale
            leads = times(imaginary, xp.matrix_transpose(real))
            both = xp.concat([real, imaginary], axis=-1)
            self._cross_spectra[first_bin, stop_bin] = (
                times(both, xp.matrix_transpose(both)),
                leads - xp.matrix_transpose(leads),
            )
        return self._cross_spectra[first_bin, stop_bin]

    def only(self, places: Sequence[int]) -> "Block":
        """Give some of the signals, with their part of the tapered spectrum."""
        chosen = self.xp.asarray(places, dtype=self.xp.int64)
        values, real, imaginary = (
            self.xp.take(part, chosen, axis=1)
            for part in (self.values, self.tapered.real, self.tapered.imaginary)
        )
        block = Block(values, self.rate_hz)
        block.tapered = Spectrum(block, real, imaginary)
        return block


class Spectrum:
    """The DFT of a block over its length, at `frequencies(...)`: every one above zero."""

    def __init__(self, block: Block, real: Array, imaginary: Array) -> None:
        self.xp, self.real, self.imaginary = block.xp, real, imaginary
        self.frequencies = block.constant(frequencies(block.n_samples, block.rate_hz))
        self.power = self.real * self.real + self.imaginary * self.imaginary

    @cached_property
    def total(self) -> Array:
        return average(self.power) * self.power.shape[-1]

    @cached_property
    def shares(self) -> Array:
        return self.power * (1 / (self.total + FLOOR**2))[..., None]

    @property
    def centroid(self) -> Array:
        return self.xp.vecdot(self.shares, self.frequencies)

    @property
    def entropy(self) -> Array:
        return -self.xp.vecdot(self.shares, self.xp.log(self.shares + FLOOR))


def frequencies(n_samples: int, rate_hz: float) -> Floats:
    return np.arange(1, n_samples // 2 + 1) * rate_hz / n_samples
