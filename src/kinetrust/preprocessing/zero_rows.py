"""Rows of zeros, which a device writes while it sleeps or before its first reading."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import vector_rows
from kinetrust.preprocessing.epochs import epoch_ns
from kinetrust.preprocessing.gravity import FEWEST_COUNTS, USUAL_ROWS, lengths, measure_gravity
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.preprocessing.stillness import is_still
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.wear import STILL_MIN, stretches
from kinetrust.runtime.arrays import Bools, Floats, runs
from kinetrust.runtime.spill import allocate, is_spilled, rows_of

_JUDGED_ROWS = 2**16
_LEAST_IDLE_S = 10
# The movement that wakes a device has changed its reading by less than this share of gravity.
_WAKING_SHARE = 0.3


def blank_zero_rows(raw: RawRecording, tally: Tally) -> RawRecording:
    """Empty the rows in which an accelerometer that otherwise feels gravity reads exactly zero.

    Where it slept because it lay still, they repeat the last reading instead.
    """
    return replace(raw, streams=tuple(_blanked(stream, raw.name, tally) for stream in raw.streams))


def _blanked(stream: Stream, name: str, tally: Tally) -> Stream:
    channels, values = stream.channels, stream.values
    if values.all():
        return stream
    vectors = vector_rows(channels).values()
    for rows in vectors:
        first = channels[rows[0]]
        if first.quantity not in ("acc", "gravity", ""):
            continue
        asleep = _asleep(rows_of(stream.values, rows), is_named=bool(first.quantity))
        if asleep is None:
            continue
        if values is stream.values:
            values = allocate(values.shape, values.dtype, spill=is_spilled(values))
            values[:] = stream.values
        step_s = epoch_ns(stream) / NS_PER_S
        for start, stop in _idle(rows_of(stream.values, rows), asleep, step_s):
            values[rows, start:stop] = values[rows, start - 1, None]
            asleep[start:stop] = False
            tally.add("idle-sleep", name, (stop - start) * step_s)
        tally.add("zero-rows", f"{name} ({first.source})", int(asleep.sum()))
        # The device's other sensors slept too, where they are zero as well.
        for kin in (kin for kin in vectors if channels[kin[0]].device == first.device):
            blank = asleep & _all_zero(rows_of(stream.values, kin))
            for row in kin:
                values[row, blank] = np.nan
    return replace(stream, values=values)


def _idle(vector: Floats, asleep: Bools, step_s: float) -> Iterator[tuple[int, int]]:
    """Yield the runs that follow stillness and end in its position, or last as non-wear does."""
    for start, stop in stretches(asleep).tolist():
        seconds = (stop - start) * step_s
        if not start or seconds < _LEAST_IDLE_S:
            continue
        before = vector[:, max(0, start - USUAL_ROWS) : start]
        gravity = lengths(before.mean(axis=1))
        turned = lengths(vector[:, stop] - before[:, -1]) if stop < len(asleep) else 0
        was_still = is_still(before.std(axis=1) / gravity) and turned < _WAKING_SHARE * gravity
        if was_still or seconds >= 60 * STILL_MIN:
            yield start, stop


def _all_zero(vector: Floats) -> Bools:
    return np.asarray((vector[0] == 0) & (vector[1] == 0) & (vector[2] == 0))


def _asleep(vector: Floats, *, is_named: bool) -> Bools | None:
    if vector[0].all() or not (zero := _all_zero(vector)).any() or zero.all():
        return None
    first = zero.argmin()
    awake = vector[:, first + np.flatnonzero(~zero[first : first + _JUDGED_ROWS])]
    gravity = measure_gravity(awake, USUAL_ROWS)
    if not gravity.is_steady or not (gravity.unit or (is_named and gravity.length > FEWEST_COUNTS)):
        return None
    # Free fall reads zero too, but is reached gradually.
    starts, stops = runs(zero)
    beside = np.maximum(starts - 1, 0), np.minimum(stops, len(zero) - 1)
    is_sudden = np.fmax(*(lengths(vector[:, rows]) for rows in beside)) > gravity.length / 3
    asleep = zero & np.repeat(is_sudden, stops - starts)
    return asleep if asleep.any() else None
