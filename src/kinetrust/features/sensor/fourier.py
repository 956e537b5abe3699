"""The discrete Fourier transform, in the fastest way that an array library has for each length."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from kinetrust.features.operators import times
from kinetrust.runtime.arrays import Floats

# Up to this length one matrix product is the fastest in a graph, or for a large prime factor.
_LONGEST_MATRIX = 512


def fourier(signals: Any, *, tapered: bool) -> tuple[Any, Any]:
    """For (windows, signals, samples), give the real and imaginary parts above frequency zero."""
    xp, (_, n_signals, n_samples) = signals.__array_namespace__(), signals.shape
    is_short = n_samples <= _LONGEST_MATRIX
    if isinstance(signals, np.ndarray):
        from scipy.fft import next_fast_len, rfft

        if not is_short or next_fast_len(n_samples, real=True) == n_samples:
            weighted = signals * _weights(n_samples, tapered).astype(signals.dtype)
            transform = rfft(weighted)[..., 1:]
            return transform.real.copy(), transform.imag.copy()
    if is_short:
        # One large product is faster than a small one for each window.
        flat = xp.reshape(signals, (-1, n_samples))
        matrices = _matrices(n_samples, tapered, signals.dtype == xp.float32)
        parts = [times(flat, xp.asarray(matrix, dtype=signals.dtype)) for matrix in matrices]
    else:
        weighted = signals * xp.asarray(_weights(n_samples, tapered), dtype=signals.dtype)
        parts = [part[:, 1 : n_samples // 2 + 1] for part in _in_two_steps(weighted)]
    real, imaginary = (xp.reshape(part, (-1, n_signals, n_samples // 2)) for part in parts)
    return real, imaginary


def _in_two_steps(signals: Any) -> list[Any]:
    """One step of Cooley and Tukey, for a graph: ONNX Runtime's own DFT is slow and inexact.

    The samples are laid out as a grid, which is transformed along one side and then the other.
    """
    xp, n = signals.__array_namespace__(), signals.shape[-1]
    short = max(size for size in range(1, math.isqrt(n) + 1) if not n % size)
    long, n_kept = n // short, n // short // 2 + 1

    def waves(n_rows: int, n_columns: int, period: int) -> list[Any]:
        matrix = _waves(np.arange(n_rows), np.arange(n_columns), period)
        return [xp.asarray(part, dtype=signals.dtype) for part in (matrix.real, matrix.imag)]

    grid = xp.reshape(xp.matrix_transpose(xp.reshape(signals, (-1, short, long))), (-1, short))
    a, b = (xp.reshape(times(grid, wave), (-1, long, short)) for wave in waves(short, short, short))
    cos, sin = waves(long, short, n)
    a, b = a * cos - b * sin, a * sin + b * cos
    cos, sin = waves(n_kept, long, long)
    parts = times(cos, a) - times(sin, b), times(sin, a) + times(cos, b)
    return [xp.reshape(part, (-1, n_kept * short)) for part in parts]


def _waves(rows: Any, columns: Any, period: int) -> Any:
    return np.exp(-2j * np.pi * np.outer(rows, columns) / period)


def _weights(n_samples: int, tapered: bool) -> Floats:
    taper = np.hanning(n_samples + 2)[1:-1] if tapered else np.ones(n_samples)
    return taper / n_samples


@lru_cache(maxsize=8)
def _matrices(n_samples: int, tapered: bool, single: bool) -> tuple[Floats, Floats]:
    waves = _waves(np.arange(n_samples), np.arange(1, n_samples // 2 + 1), n_samples)
    waves *= _weights(n_samples, tapered)[:, None]
    dtype = np.float32 if single else np.float64
    return waves.real.astype(dtype), waves.imag.astype(dtype)
