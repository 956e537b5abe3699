"""Labels that come as a table of start and end times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from kinetrust.core.arrays import Bools, Ints, Texts
from kinetrust.core.errors import InputError
from kinetrust.core.settings import Reading
from kinetrust.core.text import listing
from kinetrust.readers.columns import column_key, columns_for, recognise
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.readers.times import (
    NS_PER_UNIT,
    SWAPPABLE,
    date_order,
    is_clock_text,
    read_clock_times,
    read_times,
    stated_unit,
    ticks_as_ns,
)
from kinetrust.signal.raw import NS_PER_DAY, NS_PER_S, RawRecording, TimedLabels
from kinetrust.signal.spelling import spelling_key
from kinetrust.signal.tally import Tally

_HOURS_AND_MINUTES = r"(?i)((?:^|[ T])\d{1,2}:\d{2})(\s*[AP]M)?\s*$"


def span_columns(names: list[str]) -> list[str]:
    """Give the columns of a span's start, and of its end or duration, if there are both."""
    starts = columns_for("start", names)
    ends = [name for role in ("end", "duration", "offset") for name in columns_for(role, names)]
    if (
        starts
        and ends
        and (recognise(ends[0])[0] != "offset" or column_key(starts[0]).startswith("onset"))
    ):
        return [starts[0], ends[0]]
    return []


def apply_spans(
    raws: Sequence[RawRecording],
    table: Table,
    options: Reading,
    tally: Tally,
    *,
    owners_known: bool = False,
) -> list[RawRecording]:
    """Label recordings. Subject, recording and file columns say which a row is about."""
    names = table.frame.columns

    def columns_with(role: str) -> list[str]:
        wanted = column_key(getattr(options, role, None) or "")
        return [name for name in names if wanted and column_key(name) == wanted] + columns_for(
            role, names
        )

    if not span_columns(names) or not columns_with("label"):
        raise InputError(
            f"{table.name}: a table of labelled spans needs the columns start, end (or duration) "
            f"and label. Its columns are {listing(names, most=12)}."
        )
    (start, end), label = span_columns(names), columns_with("label")[0]
    table = table.rows(table.codes(label, empty=NO_VALUE)[1] >= 0)
    if not len(table):
        raise InputError(f"{table.name}: the label column `{label}` is empty.")
    order = options.date_order or date_order(table, [start, *columns_for("date", names)])
    table, labels = replace(table, date_order=order), np.array(table.texts(label))
    owners = {
        role: np.array([_key(role, text) for text in table.texts(columns[0])])
        for role in ("subject", "recording", "file")
        if (columns := columns_with(role))
    }
    if not owners and not owners_known and len({r.subject for r in raws}) > 1:
        raise InputError(
            f"{table.name} does not say whose spans they are. Add a `subject` or `file` column."
        )
    labelled, used = [], np.zeros(len(table), dtype=bool)
    for raw in raws:
        own = _rows_about(raw, owners, len(table))
        starts, stops = (
            _on_clock(table.rows(own), start, end, raw) if own.any() else np.zeros((2, 0), int)
        )
        labelled.append(replace(raw, spans=TimedLabels(starts, stops, tuple(labels[own].tolist()))))
        used[own] |= (stops > _extent(raw)[0]) & (starts < _extent(raw)[1])
    if (
        not used.all()
        and is_clock_text(table, start)
        and (order == SWAPPABLE or tally.has("date-order"))
    ):
        raise table.fault(
            start,
            int(used.argmin()),
            "which falls in no recording, perhaps because day and month were swapped. Give "
            "--date-order dmy or mdy.",
        )
    if not used.any():
        raise InputError(
            f"No span in {table.name} falls inside a recording. Check that its subjects and files "
            "are spelled as in the data, and that its times are on the data's clock or in seconds "
            "from each recording's start."
        )
    tally.add("spans-unused", table.name, int((~used).sum()))
    return labelled


def _key(role: str, text: str) -> str:
    return spelling_key(text.replace("\\", "/").removeprefix("./") if role == "file" else text)


def _rows_about(raw: RawRecording, owners: dict[str, Texts], n_rows: int) -> Bools:
    files = [PurePosixPath(name) for name in raw.files]
    known = {
        "subject": [raw.subject] if raw.subject else [],
        "file": [text for file in files for text in (str(file), file.name, file.stem)],
    }
    known["recording"] = [raw.trial, raw.name, *known["file"]]
    own = np.ones(n_rows, dtype=bool)
    for role, keys in owners.items():
        if known[role]:
            own &= np.isin(keys, [_key(role, text) for text in known[role]])
    return own


def _extent(raw: RawRecording) -> tuple[int, int]:
    return min(int(s.times.min()) for s in raw.streams), max(
        int(s.times.max()) for s in raw.streams
    )


def _on_clock(table: Table, start: str, end: str, raw: RawRecording) -> tuple[Ints, Ints]:
    """Read spans on the recording's own clock or from its start, whichever fits it better."""
    first, last = _extent(raw)
    read = _clock_readings if is_clock_text(table, start) else _number_readings
    known, readings = read(table, start, end, raw)
    if not known.all() or not readings:
        raise table.fault(
            start, int(known.argmin()), "but every span needs a start and an end time."
        )
    if (backward := readings[0][1] < readings[0][0]).any():
        raise table.fault(end, int(backward.argmax()), "which is before the span's start.")

    def fit(edges: Ints) -> float:
        low, high = int(edges.min()), int(edges.max())
        return max(0, min(high, last) - max(low, first)) / (max(high, last) - min(low, first) or 1)

    best = max(map(fit, readings))
    starts, stops = next(edges for edges in readings if fit(edges) >= 0.9 * best)
    return starts, stops


def _clock_readings(
    table: Table, start: str, end: str, raw: RawRecording
) -> tuple[Bools, list[Ints]]:
    first, date = _extent(raw)[0], next(iter(columns_for("date", table.frame.columns)), None)
    # In a diary, 10:05 is a time of day. Without a date it may also be minutes and seconds.
    texts = [name for name in (start, end) if table.frame[name].dtype == pl.String]
    whole = table.frame.with_columns(
        pl.col(name).str.replace(_HOURS_AND_MINUTES, "${1}:00${2}") for name in texts
    )
    undated = not date and all(table.frame[name].str.len_chars().le(5).all() for name in texts)
    readings = []
    for own in [replace(table, frame=whole), *([table] if undated else [])]:
        starts = read_clock_times(own, start, date)
        if recognise(end)[0] == "duration" and not is_clock_text(own, end):
            ends = read_times(own, end, unit=stated_unit(end) or "s")
        else:
            ends = read_clock_times(own, end, None if recognise(end)[0] == "duration" else date)
        edges = np.stack([starts.ns, ends.ns + starts.ns * (recognise(end)[0] == "duration")])
        readings.append(edges)
        if edges.max() < 2 * NS_PER_DAY:
            readings += [edges + first // NS_PER_DAY * NS_PER_DAY, edges + first]
    return starts.known & ends.known, readings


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
    return known, [*readings, *(edges + _extent(raw)[0] for edges in readings[:2][::-1])]
