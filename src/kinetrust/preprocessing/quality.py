"""Signs of a faulty sensor: a signal that is flat, or clipped."""

import numpy as np

from kinetrust.data.channels import rows_by_source
from kinetrust.preprocessing.clock import Track
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Bools, Floats, runs
from kinetrust.runtime.spill import rows_of

_FLAT_S = 2.0
# A channel counts as clipped when this share of its samples is held at its highest or lowest value.
_CLIPPED_SHARE = 0.002
_FEWEST_CLIPPED = 5
_CHUNK_ROWS = 2**16


def check_sensors(track: Track, name: str, tally: Tally) -> None:
    values, channels, times = track.stream.values, track.stream.channels, track.stream.times
    # A reader that resamples has counted the clipped samples before.
    is_resampled = isinstance(times, EvenTimes) and times.measured_hz
    # Both faults repeat a value, so one pass clears most sensors of a short recording.
    repeats, at_peak = _count_held(values) if values.shape[1] <= _CHUNK_ROWS else ([], [])
    n_flat = _FLAT_S * track.rate_hz
    fewest = min(_FEWEST_CLIPPED, n_flat)
    for source, rows in rows_by_source(channels).items():
        if not channels[rows[0]].axis or (repeats and max(repeats[row] for row in rows) < fewest):
            continue
        # Parts that fit the processor's cache, each with the last sample of the one before.
        sensor, firsts = rows_of(values, rows), range(0, values.shape[1] - 1, _CHUNK_ROWS)
        parts = [sensor[:, first : first + _CHUNK_ROWS + 1] for first in firsts]
        can_be_flat = not repeats or min(repeats[row] for row in rows) + 1 > n_flat
        if can_be_flat and any(_may_be_flat(part, track.rate_hz) for part in parts):
            still = np.hstack([_held(part).all(axis=0) for part in parts])
            tally.add("flat", f"{name} ({source})", _seconds_flat(still, track))
        for axis in range(0 if is_resampled else len(rows)):
            if not repeats or is_clipped(at_peak[rows[axis]], values.shape[1] - 1):
                n_clipped = _count_clipped([part[axis] for part in parts])
                tally.add("clipped", f"{name} ({source})", n_clipped)


def is_clipped(n_at_limit: int, n_samples: int) -> bool:
    return n_at_limit >= max(_FEWEST_CLIPPED, _CLIPPED_SHARE * n_samples)


def _held(values: Floats) -> Bools:
    return values[..., 1:] == values[..., :-1]


def _count_held(values: Floats) -> tuple[list[int], list[int]]:
    """Count each channel's samples that repeat the one before, and those of them at its peak."""
    held = _held(values)
    repeats = held.sum(axis=1).tolist()
    if not is_clipped(max(repeats), values.shape[1] - 1):
        return repeats, repeats
    sizes = np.abs(values[:, 1:])
    return repeats, (held & (sizes == sizes.max(axis=1, keepdims=True))).sum(axis=1).tolist()


def _may_be_flat(part: Floats, rate_hz: float) -> bool:
    """Wherever a flat stretch lies, it covers a whole piece of a quarter of its length."""
    size = max(1, int(_FLAT_S * rate_hz / 4))
    n_pieces = (part.shape[1] - 1) // size
    pieces = np.flatnonzero(_held(part[0, : n_pieces * size + 1 : size]))
    for axis in part:
        inside = axis[: n_pieces * size].reshape(n_pieces, size)[pieces]
        pieces = pieces[np.all(inside == inside[:, :1], axis=1)]
    return bool(pieces.size)


def _count_clipped(parts: list[Floats]) -> int:
    """Count the samples of one axis that are held at its largest size, if they are enough."""
    n_steps = sum(len(part) - 1 for part in parts)
    n_held = sum(int(np.count_nonzero(_held(part))) for part in parts)
    # A channel that mostly stands still is coarse or flat, not clipped.
    if not is_clipped(n_held, n_steps) or n_held >= 0.8 * n_steps:
        return 0
    lows, highs = np.array([(part[1:].min(), part[1:].max()) for part in parts]).T
    peak = (peaks := np.maximum(highs, -lows)).max()
    reaching = [part for part, size in zip(parts, peaks, strict=True) if size == peak]
    stuck = sum(int(np.count_nonzero(_held(p) & (np.abs(p[1:]) == peak))) for p in reaching)
    # At rest, gravity's axis sits near its largest value too, but hardly moves.
    moves = highs.max() - lows.min() > 0.25 * peak
    is_stuck = moves and is_clipped(stuck, n_steps) and _piles_up(np.abs(reaching[0]), peak)
    return stuck if is_stuck else 0


def _piles_up(sizes: Floats, peak: float) -> bool:
    """A coarse sensor holds its rounded peaks too, but the next value down nearly as often.

    Two equal samples may also lie either side of a smooth peak, so three must occur.
    """
    at_peak = sizes == peak
    if not (at_peak[2:] & at_peak[1:-1] & at_peak[:-2]).any():
        return False
    n_below = np.count_nonzero(sizes == sizes.max(where=sizes < peak, initial=0))
    return bool(np.count_nonzero(at_peak) > 3 * n_below)


def _seconds_flat(held: Bools, track: Track) -> float:
    starts, stops = runs(held)
    durations = (stops - starts)[held[starts]] / track.rate_hz
    return float(durations[durations >= _FLAT_S].sum())
