"""Puts logged rows in order: repeats merged, and a restarted clock told from a shuffled file."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinetrust.preprocessing.clock import longest_step_ns
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import columns_of

# Fewer rows than this in the wrong place are strays, not another take.
_SHORTEST_TAKE = 16
_BLOCK_ROWS = 2**18


def put_in_order(raw: RawRecording, tally: Tally) -> list[RawRecording]:
    """Give one recording for each run of the clock, with times that never decrease."""
    takes = [_ordered_takes(stream, raw.name, tally) for stream in raw.streams]
    if len({len(parts) for parts in takes}) > 1:
        raise InputError(
            f"{raw.name}: the clock restarts in one sensor but not in another, so they cannot be "
            "joined. Split the files by trial, or add a `recording` column."
        )
    tally.add("clock-restart", raw.name, len(takes[0]) - 1)
    return [
        replace(raw, name=raw.name if number == 1 else f"{raw.name} ({number})", streams=streams)
        for number, streams in enumerate(zip(*takes, strict=True), start=1)
    ]


def _ordered_takes(stream: Stream, name: str, tally: Tally) -> list[Stream]:
    if isinstance(stream.times, EvenTimes):
        if stream.times.is_increasing:
            return [stream]
        # Where the clock runs twice over the same times, they tell no temperature.
        stream = replace(stream, times=np.asarray(stream.times), temperature=None)
    early, late = stream.times[:-1], stream.times[1:]
    if (n_ahead := np.count_nonzero(late > early)) == len(late):
        return [stream]
    n_back = np.count_nonzero(late < early)
    if n_back > 0.9 * (n_back + n_ahead):
        tally.add("rows-reordered", name, len(stream))
        stream = stream.rows(slice(None, None, -1))
    if (repeats := _repeated_rows(stream)).size:
        tally.add("rows-repeated", name, len(repeats))
        kept = np.ones(len(stream), dtype=bool)
        kept[repeats] = False
        stream = stream.rows(kept)
    takes = []
    for start, stop in pairwise([0, *(_restarts(stream.times) if n_back else []), len(stream)]):
        take = stream.rows(slice(start, stop))
        if n_back and (n_late := int(np.count_nonzero(take.times[1:] < take.times[:-1]))):
            tally.add("rows-reordered", name, n_late)
            take = take.rows(np.argsort(take.times, kind="stable"))
        takes += _unweave_labels(take)
    return takes


def _repeated_rows(stream: Stream) -> Ints:
    """Give the rows that equal an earlier one in time, label and every value."""
    order = np.argsort(stream.times, kind="stable")
    times = columns_of(np.asarray(stream.times), order)
    # Blocks begin where the time changes, so equal rows stay together.
    blocks = np.split(order, np.searchsorted(times, times[_BLOCK_ROWS::_BLOCK_ROWS]))
    return np.concatenate([_repeats_among(stream, rows) for rows in blocks if len(rows)])


def _repeats_among(stream: Stream, order: Ints) -> Ints:
    tied = np.diff(stream.times[order]) == 0
    suspects = order[np.append(tied, False) | np.append(False, tied)]
    columns = [stream.times[suspects], *stream.values[:, suspects].astype(float)]
    if stream.labels is not None:
        columns.append(stream.labels[suspects].astype(np.int64))
    keys = np.stack([column.view(np.int64) for column in columns], axis=1)
    firsts = np.unique(keys.view(f"V{keys.shape[1] * 8}"), return_index=True)[1]
    return np.delete(suspects, firsts)


def _restarts(times: Ints | EvenTimes) -> list[int]:
    """Give the rows from which the clock runs again over time that it has already covered."""
    longest = longest_step_ns(np.ediff1d(np.sort(times)))
    steps = np.diff(times)
    edges = np.r_[0, np.flatnonzero(np.abs(steps) > longest) + 1, len(times)]
    restarts: list[int] = []
    covered = np.empty((0, 2), dtype=np.int64)
    for piece in np.flatnonzero(np.diff(edges) >= _SHORTEST_TAKE):
        start, stop = edges[piece : piece + 2]
        if np.mean(steps[start : stop - 1] < 0) > 0.2:
            continue
        first, last = times[start], times[stop - 1]
        if (np.minimum(covered[:, 1], last) - np.maximum(covered[:, 0], first) > longest).any():
            restarts.append(int(start))
            covered = covered[:0]
        covered = np.vstack([covered, [first, last]])
    return restarts


def _unweave_labels(stream: Stream) -> list[Stream]:
    """Split by label where each label has its own clock, which sorting has woven together."""
    if stream.labels is None or len(stream) < _SHORTEST_TAKE:
        return [stream]
    labelled = stream.labels[stream.labels >= 0]
    if (labelled[1:] != labelled[:-1]).sum() < 0.3 * len(stream):
        return [stream]
    return [stream.rows(rows) for rows in rows_by_code(stream.labels)]
