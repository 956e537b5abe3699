"""Lays a table's start and end times on a recording's clock."""

from dataclasses import replace

import numpy as np
import polars as pl

from kinetrust.preprocessing.raw import DATED_NS, NS_PER_DAY, NS_PER_S, RawRecording
from kinetrust.readers.labels.zones import conversion, utc_offset
from kinetrust.readers.tables.clock_text import is_clock_text
from kinetrust.readers.tables.columns import columns_for, recognise
from kinetrust.readers.tables.table import Table
from kinetrust.readers.tables.time_units import SPREADSHEET_1970, UNITS, stated_unit
from kinetrust.readers.tables.times import (
    NS_PER_UNIT,
    read_clock_times,
    read_times,
    ticks_as_ns,
)
from kinetrust.runtime.arrays import Bools, Ints

_HALF_HOURS = np.setdiff1d(range(-28, 29), 0) * 1800 * NS_PER_S
_SPREADSHEET_DAYS = (36_000, 55_000)
_HOURS_AND_MINUTES = r"(?i)((?:^|[ T])\d{1,2}:\d{2})(\s*[AP]M)?\s*$"


def extent(raw: RawRecording) -> tuple[int, int]:
    return min(int(s.times.min()) for s in raw.streams), max(
        int(s.times.max()) for s in raw.streams
    )


def on_clock(
    table: Table, start: str, end: str, raw: RawRecording, *, zone: str | None, may_count_rows: bool
) -> tuple[Ints, Ints]:
    """Read spans on the recording's own clock or from its start, whichever fits it better."""
    first, last = extent(raw)
    by_row = _row_readings(table, start, end, raw) if may_count_rows else []
    if first > DATED_NS[0] and not is_clock_text(table, start):
        dates = (
            _as_dates(table, column, raw) for column in (start, end) if table.is_numeric(column)
        )
        table = replace(table, frame=table.frame.with_columns(dates))
    if is_clock_text(table, start):
        to_wall = raw.streams[0].to_wall_ns
        dated = raw.shifted(to_wall) if to_wall else raw
        known, readings = _clock_readings(table, start, end, dated, zone)
        readings = [edges - to_wall for edges in readings]
    else:
        known, readings = _number_readings(table, start, end, raw)
    if not known.all() or not readings:
        raise table.fault(
            start, int(known.argmin()), "but every span needs a start and an end time."
        )
    if (backward := readings[0][1] < readings[0][0]).any():
        raise table.fault(end, int(backward.argmax()), "which is before the span's start.")

    def fit(edges: Ints) -> float:
        low, high = int(edges.min()), int(edges.max())
        return max(0, min(high, last) - max(low, first)) / (max(high, last) - min(low, first) or 1)

    readings += by_row
    best = max(map(fit, readings))
    starts, stops = next(edges for edges in readings if fit(edges) >= 0.9 * best)
    return starts, stops


def _row_readings(table: Table, start: str, end: str, raw: RawRecording) -> list[Ints]:
    rows = np.stack([table.numbers(column).to_numpy() for column in (start, end)])
    stream = raw.streams[0]
    return [np.asarray(stream.times)[rows]] if rows.max() < len(stream) else []


def _as_dates(table: Table, column: str, raw: RawRecording) -> pl.Series:
    """Give numbers as dates, where they are on another clock than the recording's."""
    numbers = table.numbers(column).alias(column)
    # A spreadsheet that lost a date's format shows days since 1900, and their fractions.
    if (
        numbers.is_between(*_SPREADSHEET_DAYS).all()
        and (numbers % 1).sum()
        and not stated_unit(column)
    ):
        milliseconds = (numbers - SPREADSHEET_1970) * (NS_PER_DAY / 1e6)
        return milliseconds.round().cast(pl.Int64).cast(pl.Datetime("ms"))
    for ns in NS_PER_UNIT.values() if raw.streams[0].utc_offset_s is None else ():
        if (stamps := numbers.cast(pl.Float64) * ns).is_between(*DATED_NS).all():
            return (stamps / 1e3).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    return numbers


def _clock_readings(
    table: Table, start: str, end: str, raw: RawRecording, zone: str | None
) -> tuple[Bools, list[Ints]]:
    first, date = extent(raw)[0], next(iter(columns_for("date", table.frame.columns)), None)
    # In a diary, 10:05 is a time of day. Without a date it may also be minutes and seconds.
    texts = [name for name in (start, end) if table.frame[name].dtype == pl.String]
    whole = table.frame.with_columns(
        pl.col(name).str.replace(_HOURS_AND_MINUTES, "${1}:00${2}") for name in texts
    )
    undated = not date and all(table.frame[name].str.len_chars().le(5).all() for name in texts)
    labels_offset = utc_offset(replace(table, frame=whole), start)
    convert = conversion(labels_offset, raw.streams[0].utc_offset_s, zone)
    on_samples = convert or (lambda ns: ns)
    midnight = (2 * first - int(on_samples(np.array([first]))[0])) // NS_PER_DAY * NS_PER_DAY
    readings = []
    for spans in [replace(table, frame=whole), *([table] if undated else [])]:
        starts = read_clock_times(spans, start, date)
        if recognise(end)[0] == "duration" and not is_clock_text(spans, end):
            if not stated_unit(end) and not (starts.ns % NS_PER_UNIT["min"]).any():
                raise table.fault(
                    end, 0, "in seconds or minutes. Name it `duration (min)` or `duration (s)`."
                )
            ends = read_times(spans, end, unit=UNITS[stated_unit(end) or "s"])
        else:
            ends = read_clock_times(spans, end, None if recognise(end)[0] == "duration" else date)
        edges = np.stack([starts.ns, ends.ns + starts.ns * (recognise(end)[0] == "duration")])
        if edges.max() < 2 * NS_PER_DAY:
            readings += [edges, on_samples(edges + midnight), edges + first]
        else:
            readings.append(on_samples(edges))
    if not convert and (starts.known & ends.known).all() and _fits_another_zone(readings, raw):
        raise table.fault(
            start,
            0,
            f"and of that and {raw.name}, only one has a time zone. Give the other's with "
            "--time-zone, such as Europe/Berlin or UTC.",
        )
    return starts.known & ends.known, readings


def _fits_another_zone(readings: list[Ints], raw: RawRecording) -> bool:
    """Whether times of day lie in the recording as well when moved as they do in UTC."""

    def covered(edges: Ints) -> int:
        return int(np.diff(edges.clip(*extent(raw)), axis=0).sum())

    moved = max(covered(readings[len(readings) > 1] + shift) for shift in _HALF_HOURS)
    return moved > 0 and moved >= max(map(covered, readings))


def _number_readings(
    table: Table, start: str, end: str, raw: RawRecording
) -> tuple[Bools, list[Ints]]:
    columns = [table.numbers(column) for column in (start, end)]
    known = (columns[0].is_finite() & columns[1].is_finite()).fill_null(False).to_numpy()
    ticks = np.stack([column.fill_null(0).to_numpy() for column in columns])
    unit, largest = stated_unit(start), np.abs(ticks.astype(float)).max()
    scales: list[float] = [NS_PER_UNIT[unit]] if unit else [raw.streams[0].ns_per_tick, NS_PER_S]
    if not unit and largest >= 1e9:
        scales += NS_PER_UNIT.values()
    readings = []
    for scale in (scale for scale in scales if largest * scale < 2**61):
        starts, ends = ticks_as_ns(ticks, scale)
        if recognise(end)[0] == "duration":
            ends = starts + ticks_as_ns(ticks[1], NS_PER_UNIT.get(stated_unit(end), scale))
        readings.append(np.stack([starts, ends]))
    # Counted from the start, seconds are likelier than the clock's own unit.
    return known, [*readings, *(edges + extent(raw)[0] for edges in readings[:2][::-1])]
