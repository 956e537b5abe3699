"""Values at evenly spaced times."""

import numpy as np

from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.parallel import for_each
from kinetrust.runtime.spill import allocate, is_spilled

# Times within this share of a step of the grid are taken to be on it: rounded, not uneven.
ON_GRID = 0.12
# A signal is low-passed first when it is this much faster than the grid.
_FASTER = 1.02
# The low-pass keeps this share of the new Nyquist frequency, and reaches this many steps each way.
_PASS_BAND = 0.85
_REACH = 12
_BLOCK_VALUES = 2**18


def on_grid(seconds: Floats, grid: Floats, rate_hz: float) -> slice | None:
    """Give the rows that already lie on the grid, if there are such."""
    first = int(np.searchsorted(seconds, grid[0] - ON_GRID / rate_hz))
    rows = slice(first, first + len(grid))
    if len(seconds[rows]) != len(grid):
        return None
    blocks = (slice(at, at + _BLOCK_VALUES) for at in range(0, len(grid), _BLOCK_VALUES))
    errors = (np.abs(seconds[rows][block] - grid[block]).max() for block in blocks)
    return rows if all(error < ON_GRID / rate_hz for error in errors) else None


def rows_reached(ratio: float) -> int:
    """Give how many rows on each side bear on a value, if there are `ratio` rows to a step."""
    return int(np.ceil(_REACH * ratio)) + 3


def resample(values: Floats, seconds: Floats, grid: Floats, rate_hz: float) -> Floats:
    """Give `values`, shaped (channels, rows) and timed by `seconds`, at the times of `grid`."""
    step = (seconds[-1] - seconds[0]) / (len(seconds) - 1)
    ratio = 1 / (step * rate_hz)
    result = allocate((len(values), len(grid)), values.dtype, spill=is_spilled(values))
    size = max(64, int(_BLOCK_VALUES / len(values) / max(ratio, 1)))

    def fill(first: int) -> None:
        at, signal, times = grid[first : first + size], values, seconds
        if ratio > _FASTER:
            # The filter needs evenly spaced rows, and some of them beyond the block.
            reach = rows_reached(ratio)
            low, high = ((at[[0, -1]] - seconds[0]) / step).astype(int)
            times = seconds[0] + step * np.arange(
                max(0, low - reach), min(len(seconds), high + reach)
            )
            signal = _low_pass(_interpolate(values, seconds, times), ratio)
        result[:, first : first + size] = _interpolate(signal, times, at)

    for_each(fill, range(0, len(grid), size))
    return result


def _interpolate(values: Floats, seconds: Floats, at: Floats) -> Floats:
    """Cubic Hermite interpolation. Straight lines would dull a slower device's signal."""
    low, high = np.searchsorted(seconds, at[[0, -1]])
    near = slice(max(0, low - 3), high + 3)
    values, seconds = np.ascontiguousarray(values[:, near]), seconds[near]
    last = len(seconds) - 1
    # The place of each time among the rows; interp is quick on sorted input.
    place = np.interp(at, seconds, np.arange(last + 1.0))
    left = np.minimum(place.astype(np.intp), last - 1)
    before, right, after = np.maximum(left - 1, 0), left + 1, np.minimum(left + 2, last)
    share = place - left
    t_before, t_left, t_right, t_after = (seconds[rows] for rows in (before, left, right, after))
    bulge = share * (1 - share) * (t_right - t_left)
    weights = (
        share * share * (3 - 2 * share),
        bulge * (1 - share) / np.maximum(t_right - t_before, 1e-12),
        -bulge * share / np.maximum(t_after - t_left, 1e-12),
    )
    rise, entering, leaving = (weight.astype(values.dtype) for weight in weights)
    y_before, y_left, y_right, y_after = (
        # In any other mode, `take` checks each index.
        values.take(rows, axis=1, mode="clip")
        for rows in (before, left, right, after)
    )
    # Written in differences, so that a flat signal stays exactly flat, and in place for speed.
    np.subtract(y_right, y_before, out=y_before)
    y_right -= y_left
    y_after -= y_left
    for difference, weight in [(y_right, rise), (y_before, entering), (y_after, leaving)]:
        difference *= weight
        y_left += difference
    return y_left


def _low_pass(values: Floats, ratio: float) -> Floats:
    """Filter with a windowed sinc, which shifts nothing in time."""
    reach = int(np.ceil(_REACH * ratio))
    kernel = np.sinc(np.arange(-reach, reach + 1) * _PASS_BAND / ratio) * np.hamming(2 * reach + 1)
    kernel = (kernel / kernel.sum()).astype(values.dtype)
    level = np.nan_to_num(values[:, :1])
    padded = np.pad(values - level, [(0, 0), (reach, reach)], mode="reflect", reflect_type="odd")
    return level + np.stack([np.convolve(channel, kernel, mode="valid") for channel in padded])
