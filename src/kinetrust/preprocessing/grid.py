"""Lays a track's values on the even times that a recording will have."""

import math
from bisect import bisect_right
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrust.preprocessing.clock import Track
from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.raw import Stream
from kinetrust.preprocessing.resampling import ON_GRID, on_grid, resample, rows_reached
from kinetrust.preprocessing.turns import is_bearing
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.spill import allocate, is_spilled

_CHUNK_ROWS = 2**20
_BLOCK_COLUMNS = 32
_CACHED_VALUES = 2**16


class Grid(NamedTuple):
    """Even times, from `start` seconds after a recording's origin."""

    start: float
    n_samples: int
    rate_hz: float

    @classmethod
    def covering(cls, start: float, stop: float, rate_hz: float) -> Self:
        # A last timestamp that was rounded down still belongs to the grid.
        return cls(start, int((stop - start) * rate_hz + 0.1) + 1, rate_hz)

    def seconds(self) -> Floats:
        # In place, since a week's take 240 MB.
        seconds = np.arange(self.n_samples, dtype=float)
        seconds /= self.rate_hz
        seconds += self.start
        return seconds


def values_on_grid(track: Track, grid: Grid) -> tuple[Floats, bool]:
    """Give the values on a grid within one of the track's stretches, and whether they lay on it."""
    stretch = bisect_right(track.extents, (grid.start, math.inf)) - 1
    stream, rows = track.stream, slice(*track.stretches[stretch])
    values = stream.values[:, rows]
    if isinstance(stream.times, EvenTimes):
        logged = Grid(track.extents[stretch][0], values.shape[1], track.rate_hz)
        return _from_even(stream, values, logged, grid)
    seconds, at = track.seconds(rows), grid.seconds()
    if exact := on_grid(seconds, at, grid.rate_hz):
        return values[:, exact], True
    return _resampled(stream, values, seconds, at, grid.rate_hz), False


def _from_even(stream: Stream, values: Floats, logged: Grid, grid: Grid) -> tuple[Floats, bool]:
    """Time is counted in rows here, and spelled out for one part at a time."""
    first, ratio = (grid.start - logged.start) * logged.rate_hz, logged.rate_hz / grid.rate_hz
    same = values[:, round(first) :][:, : grid.n_samples]
    worst = abs(first - round(first)) + abs(ratio - 1) * grid.n_samples
    if worst < ON_GRID and same.shape[1] == grid.n_samples:
        return same, True
    result = allocate((len(values), grid.n_samples), np.float32, spill=is_spilled(values))
    size, margin = math.ceil(_CHUNK_ROWS / max(ratio, 1)), rows_reached(ratio) + 1
    is_linear = not any(map(is_bearing, stream.channels))
    done = _fill_by_matrix(result, values, first, ratio) if is_linear else range(0)
    for rest in (range(done.start), range(done.stop, grid.n_samples)):
        for column in rest[::size]:
            stop = min(column + size, rest.stop)
            at = first + np.arange(column, stop) * ratio
            low = max(0, int(at[0]) - margin)
            part = values[:, low : int(at[-1]) + margin + 1]
            rows = low + np.arange(float(part.shape[1]))
            result[:, column:stop] = _resampled(stream, part, rows, at, 1 / ratio)
    return result, False


def _fill_by_matrix(result: Floats, values: Floats, first: float, ratio: float) -> range:
    """Fill the columns away from both ends, if the rates allow it, and give them.

    Column 0 lies at row `first`. With rates as simple as 10 to 3, `resample` weighs the rows of
    every block alike, so one matrix does its work several times faster.
    """
    simple = Fraction(ratio).limit_denominator(_BLOCK_COLUMNS)
    drift = abs(simple - ratio) * result.shape[1]
    if values.shape[1] < _CHUNK_ROWS or drift > 1e-3 or ratio > _BLOCK_COLUMNS:
        return range(0)
    n_columns = _BLOCK_COLUMNS // simple.denominator * simple.denominator
    n_rows, margin = int(n_columns * simple), rows_reached(ratio) + 1
    width, skipped = n_rows + 2 * margin, -(-margin // n_rows)
    at = margin + first % 1 + np.arange(n_columns) * ratio
    weights = resample(np.eye(width, dtype=np.float32), np.arange(float(width)), at, 1 / ratio)
    inner = values[:, math.floor(first) + skipped * n_rows - margin :]
    if inner.shape[1] < width:
        return range(0)
    blocks = sliding_window_view(inner, width, axis=1)[:, ::n_rows]
    n_blocks = min(blocks.shape[1], result.shape[1] // n_columns - skipped)
    filled = range(skipped * n_columns, (skipped + max(n_blocks, 0)) * n_columns)
    step = _CACHED_VALUES // width + 1
    for channel, out in zip(
        blocks[:, :n_blocks], result[:, filled.start : filled.stop], strict=True
    ):
        for block in range(0, n_blocks, step):
            # In differences, so that a flat signal stays exactly flat.
            rows = channel[block : block + step]
            level = rows[:, margin, None]
            part = (rows - level) @ weights + level
            out[block * n_columns :][: part.size] = part.ravel()
    return filled


def _resampled(
    stream: Stream, values: Floats, seconds: Floats, at: Floats, rate_hz: float
) -> Floats:
    result = resample(values, seconds, at, rate_hz)
    for row, channel in enumerate(stream.channels):
        # From 359 to 0 is one degree, not a sweep through south.
        if is_bearing(channel):
            unwrapped = np.unwrap(values[row : row + 1], period=360)
            result[row] = resample(unwrapped, seconds, at, rate_hz)[0] % 360
    return result


def temperature_on_grid(stream: Stream, grid: Grid, origin_ns: int) -> Floats | None:
    """Give a value for each second."""
    if not stream.temperature:
        return None
    at = grid.start + np.arange(grid.n_samples / grid.rate_hz)
    times, celsius = stream.temperature.times, stream.temperature.celsius
    low, high = np.searchsorted(times, origin_ns + (at[[0, -1]] * NS_PER_S).astype(np.int64))
    near = slice(max(low - 1, 0), high + 1)
    return np.interp(at, (times[near] - origin_ns) / NS_PER_S, celsius[near]).astype(np.float32)
