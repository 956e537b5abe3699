"""Puts logged rows in order: repeats merged, and a restarted clock told from a shuffled file."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinetrust.preprocessing.clock import longest_step_ns
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.local_time import daylight_saving_changes
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.traces import label_varies
from kinetrust.runtime.arrays import Ints, rows_by_code, runs
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import columns_of

# Fewer rows than this in the wrong place are strays, not another take.
_SHORTEST_TAKE = 16
_BLOCK_ROWS = 2**18
_BRIEF_NS = 5 * NS_PER_S
_MOST_SET_BACKS = 100
_NEAR_ROWS = 5000
_SMALLEST_BATCH = 4
_MIXER = 0x1E3779B97F4A7C15


def put_in_order(raw: RawRecording, tally: Tally) -> list[RawRecording]:
    """Give one recording for each run of the clock, with times that never decrease."""
    takes, n_changes = [], 0
    for stream in raw.streams:
        seasons = _split_at_winter_time(stream)
        takes.append([take for part in seasons for take in _ordered_takes(part, raw.name, tally)])
        n_changes = len(seasons) - 1
    if len({len(parts) for parts in takes}) > 1:
        raise InputError(
            f"{raw.name}: the clock restarts in one sensor but not in another, so they cannot be "
            "joined. Split the files by trial, or add a `recording` column."
        )
    tally.add("daylight-saving", raw.name, n_changes)
    tally.add("clock-restart", raw.name, len(takes[0]) - 1 - n_changes)
    return [
        replace(raw, name=raw.name if number == 1 else f"{raw.name} ({number})", streams=streams)
        for number, streams in enumerate(zip(*takes, strict=True), start=1)
    ]


def _split_at_winter_time(stream: Stream) -> list[Stream]:
    """The hour that a local clock repeats in autumn holds new samples."""
    if isinstance(stream.times, EvenTimes) or (stream.times[1:] >= stream.times[:-1]).all():
        return [stream]
    steps = np.diff(stream.times)
    if np.mean(steps < 0) > 0.1:
        return [stream]
    changes = daylight_saving_changes(stream, steps)
    edges = [0, *(int(row) + 1 for row in changes if steps[row] <= 0), len(stream)]
    return [stream.rows(slice(*ends)) for ends in pairwise(edges)]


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
    repeats = _repeated_rows(stream, is_ordered=not n_back)
    if repeats.size and n_back and (starts := _fresh_starts(np.asarray(stream.times), repeats)):
        parts = (stream.rows(slice(*ends)) for ends in pairwise([0, *starts, len(stream)]))
        return [take for part in parts for take in _ordered_takes(part, name, tally)]
    if repeats.size:
        tally.add("rows-repeated", name, len(repeats))
        kept = np.ones(len(stream), dtype=bool)
        kept[repeats] = False
        stream = stream.rows(kept)
    takes = []
    for start, stop in pairwise([0, *(_restarts(stream.times) if n_back else []), len(stream)]):
        take = stream.rows(slice(start, stop))
        if n_back and (n_late := int(np.count_nonzero(take.times[1:] < take.times[:-1]))):
            take = _sorted(take, n_late, name, tally)
        takes += _split_interleaved_labels(take)
    return takes


def _fresh_starts(times: Ints, repeats: Ints) -> list[int]:
    """Give the restarts whose rows equal earlier ones only by chance, as zero counts often do."""
    is_repeat = np.zeros(len(times), dtype=bool)
    is_repeat[repeats] = True
    reached = np.maximum.accumulate(times)
    return [
        start
        for start, stop in pairwise([*_restarts(times), len(times)])
        if np.mean(is_repeat[start:stop][times[start:stop] <= reached[start - 1]]) < 0.98
    ]


def _sorted(take: Stream, n_late: int, name: str, tally: Tally) -> Stream:
    """Late rows fill a hole when they are sorted. Where there is none, the clock was set back."""
    times = np.array(take.times)
    steps = np.diff(times)
    for row in np.flatnonzero(steps < 0) if n_late <= _MOST_SET_BACKS else ():
        pace = _pace_if_set_back(times, int(row))
        if pace:
            times[row + 1 :] += pace - steps[row]
            tally.add("clock-set-back", name)
            n_late -= 1
    order = np.argsort(times, kind="stable")
    is_scrambled = n_late > 0.1 * len(times)
    if is_scrambled and _roughness(take, order) > 2 * _roughness(take, slice(None)):
        raise InputError(
            f"{name}: the time column goes up and down while the signal runs on smoothly, so it is "
            "no clock. Name the clock with --time, or leave this one out with --ignore and give "
            "--rate."
        )
    tally.add("rows-reordered", name, n_late)
    return replace(take, times=times).rows(order)


def _pace_if_set_back(times: Ints, row: int) -> int:
    """Give the step between samples, if the times after `row` are crowded with earlier rows."""
    low, high = int(times[row + 1]), int(times[row])
    if not 0 < high - low <= _BRIEF_NS:
        return 0
    near = times[max(0, row - _NEAR_ROWS) : row + _NEAR_ROWS]
    steps = np.diff(near)
    pace = steps[np.abs(steps) < _BRIEF_NS].clip(min=0).sum() / len(steps)
    before, after = times[max(0, row - _NEAR_ROWS) : row + 1], times[row + 1 : row + _NEAR_ROWS]
    # Each side covers the stretch alone, at the usual pace.
    fewest = min(np.sum(before >= low), np.sum(after <= high))
    is_crowded = fewest >= 3 and fewest * pace > 0.75 * (high - low)
    return round(float(np.median(steps))) if is_crowded and np.median(steps) > pace / 2 else 0


def _roughness(stream: Stream, order: Ints | slice) -> float:
    rows = np.arange(len(stream))[order][:_BLOCK_ROWS]
    steps = np.abs(np.diff(stream.values[:, rows], axis=1))
    return float(np.nansum(steps))


def _repeated_rows(stream: Stream, *, is_ordered: bool) -> Ints:
    """Give the rows that equal an earlier one in time, label and every value."""
    times = np.asarray(stream.times)
    order = None if is_ordered else np.argsort(times, kind="stable")
    times = times if order is None else columns_of(times, order)
    # Blocks begin where the time changes, so equal rows stay together.
    edges = np.unique([0, *np.searchsorted(times, times[_BLOCK_ROWS::_BLOCK_ROWS]), len(times)])
    blocks = (np.arange(a, b) if order is None else order[a:b] for a, b in pairwise(edges))
    return np.concatenate([_repeats_among(stream, rows) for rows in blocks])


def _repeats_among(stream: Stream, order: Ints) -> Ints:
    tied = np.diff(stream.times[order]) == 0
    is_tied = np.zeros(len(order), dtype=bool)
    is_tied[1:] = tied
    is_tied[:-1] |= tied
    suspects = order[is_tied]
    # Mostly, the time and a value or two already tell all rows apart.
    bits = stream.values[:2, suspects].astype(np.float32).view(np.uint32)
    hashes = np.sort(stream.times[suspects] * _MIXER + (bits[0].astype(np.int64) << 32) + bits[-1])
    if (hashes[1:] != hashes[:-1]).all():
        return suspects[:0]
    columns = [stream.times[suspects], *stream.values[:, suspects].astype(float)]
    if stream.labels is not None:
        columns.append(stream.labels[suspects].astype(np.int64))
    keys = np.stack([column.view(np.int64) for column in columns], axis=1)
    firsts = np.unique(keys.view(f"V{keys.shape[1] * 8}"), return_index=True)[1]
    return _beyond_batch(stream.times[order], stream.times, np.delete(suspects, firsts))


def _beyond_batch(ordered: Ints, times: Ints | EvenTimes, repeats: Ints) -> Ints:
    """A still sensor repeats its values within a batch, so only an overfull one has copies."""
    starts, stops = runs(ordered)
    # The median is slow, and less than twice the mean.
    if len(ordered) < 2 * len(starts) or (usual := np.median(stops - starts)) < _SMALLEST_BATCH:
        return repeats
    sizes = (stops - starts)[np.searchsorted(ordered[starts], times[repeats])]
    # If nearly every second row is a repeat, the whole file was saved twice.
    is_doubled = abs(len(repeats) / len(ordered) - 0.5) < 0.001
    # A logger that outruns its sensor writes each sample, with its time, until the next comes.
    is_held = len(repeats) > 0.98 * (len(ordered) - len(starts))
    return repeats if is_doubled or is_held else repeats[sizes > usual + 1]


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
        overlaps = np.minimum(covered[:, 1], last) - np.maximum(covered[:, 0], first)
        # A step back by a moment, far from where the clock began, is no new start.
        is_brief = overlaps.max(initial=0) <= _BRIEF_NS and first - covered[:, 0].min(
            initial=first
        ) > min(longest, overlaps.max(initial=0) / 4)
        if (overlaps > longest).any() and not is_brief:
            restarts.append(int(start))
            covered = covered[:0]
        covered = np.vstack([covered, [first, last]])
    return restarts


def _split_interleaved_labels(stream: Stream) -> list[Stream]:
    """Split by label where each label has its own clock, which sorting has woven together."""
    if stream.labels is None or len(stream) < _SHORTEST_TAKE or label_varies(stream):
        return [stream]
    labelled = stream.labels[stream.labels >= 0]
    if (labelled[1:] != labelled[:-1]).sum() < 0.3 * len(stream):
        return [stream]
    return [stream.rows(rows) for rows in rows_by_code(stream.labels)]
