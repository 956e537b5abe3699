"""Labels that come as a table of start and end times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_S, RawRecording, TimedLabels
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.span_times import extent, on_clock
from kinetrust.readers.tables.clock_text import SWAPPABLE, date_order, is_clock_text
from kinetrust.readers.tables.columns import column_key, columns_for, recognise
from kinetrust.readers.tables.table import NO_VALUE, Table
from kinetrust.runtime.arrays import Bools, Ints, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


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
    owners = {
        role: np.array([_key(role, text) for text in table.texts(columns[0])])
        for role in ("subject", "recording", "file")
        if (columns := columns_with(role))
    }
    if not owners and not owners_known and len({r.subject for r in raws}) > 1:
        raise InputError(
            f"{table.name} does not say whose spans they are. Add a `subject` or `file` column."
        )
    rows = [_rows_about(raw, owners, len(table)) for raw in raws]
    order = options.date_order or date_order(table, [start, *columns_for("date", names)])
    # Where the recordings' dates could be swapped too, both are read alike.
    orders = ("dmy", "mdy") if order == SWAPPABLE and not tally.has("date-order") else (order,)
    *others, (edges, uses) = sorted(
        (_placed(replace(table, date_order=own), raws, rows, options.time_zone) for own in orders),
        key=lambda placed: np.count_nonzero(placed[1]),
    )
    used = uses > 0
    is_tie = any(np.count_nonzero(other) == used.sum() > 0 for _, other in others)
    if is_tie or (tally.has("date-order") and not used.all() and is_clock_text(table, start)):
        problem = (
            "where day and month may be swapped, here or in the data. Give --date-order dmy or mdy."
        )
        raise table.fault(start, int(used.argmin()), problem)
    if uses.max() > 1 and not owners_known and not owners.keys() - {"subject"}:
        raise table.fault(
            start,
            int(uses.argmax()),
            "which fits several recordings. Add a `date`, `recording` or `file` column.",
        )
    whose_column = next((columns_with(role)[0] for role in owners), None)
    if not used.any():
        example = ", ".join(str(table.frame[own][0]) for own in (whose_column, start, end) if own)
        raise InputError(
            f"No span in {table.name} falls inside a recording. Its first is {example}, and "
            f"{_described(raws[0])}. Spell subjects and files alike, and give times on the data's "
            "clock or in seconds from each recording's start."
        )
    for whose in np.array(table.texts(whose_column) if whose_column else [""] * len(table))[~used]:
        tally.add("spans-unused", f"{table.name} ({whose})" if whose else table.name)
    labels = np.array(table.texts(label))
    return [
        replace(raw, spans=TimedLabels(starts, stops, tuple(labels[own].tolist())))
        for raw, own, (starts, stops) in zip(raws, rows, edges, strict=True)
    ]


def _placed(
    table: Table, raws: Sequence[RawRecording], rows: list[Bools], zone: str | None
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Give each recording's starts and stops, and at how many moments each span was laid."""
    start, end = span_columns(table.frame.columns)
    edges, moments = [], [set[object]() for _ in range(len(table))]
    restarts = np.zeros(len(table), int)
    for raw, own in zip(raws, rows, strict=True):
        first, last = extent(raw)
        starts, stops = (
            on_clock(table.rows(own), start, end, raw, zone) if own.any() else np.zeros((2, 0), int)
        )
        edges.append((starts, stops))
        inside = (stops > first) & (starts < last)
        for row, moment in zip(np.flatnonzero(own)[inside], starts[inside], strict=True):
            moments[row].add(moment)
            # Clocks that all begin at zero show the same time at different moments.
            restarts[row] += first < NS_PER_S
    return edges, np.maximum([*map(len, moments)], restarts)


def _described(raw: RawRecording) -> str:
    first, last = (
        np.datetime64(ns // NS_PER_S, "s") if ns > DATED_NS[0] else f"{ns / NS_PER_S:g} s"
        for ns in extent(raw)
    )
    return f"{raw.name}{f', of {raw.subject},' * bool(raw.subject)} runs from {first} to {last}"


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
