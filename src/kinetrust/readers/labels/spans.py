"""Labels that come as a table of start and end times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from kinetrust.data.options import Reading
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_S, RawRecording, TimedLabels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.span_times import extent, on_clock
from kinetrust.readers.tables.clock_text import SWAPPABLE, date_order, is_clock_text
from kinetrust.readers.tables.columns import (
    NamedRole,
    column_key,
    columns_for,
    recognise,
    same_column,
)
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
    columns = {
        role: found[0]
        for role in ("label", "subject", "recording", "file")
        if (found := _columns_with(role, names, options))
    }
    if not span_columns(names) or not (label := columns.pop("label", None)):
        raise InputError(
            f"{table.name}: a table of labelled spans needs the columns start, end (or duration) "
            f"and label. Its columns are {listing(names, most=12)}."
        )
    table = table.rows(table.codes(label, empty=NO_VALUE)[1] >= 0)
    if not len(table):
        raise InputError(f"{table.name}: the label column `{label}` is empty.")
    owners = {
        role: np.array([_key(role, text) for text in table.texts(column)])
        for role, column in columns.items()
    }
    if not owners and not owners_known and len({r.subject for r in raws}) > 1:
        raise InputError(
            f"{table.name} does not say whose spans they are. Add a `subject` or `file` column."
        )
    rows = [_rows_about(raw, owners, len(table)) for raw in raws]
    edges, uses = _best_placed(table, raws, rows, options, tally)
    if uses.max() > 1 and not owners_known and not owners.keys() - {"subject"}:
        problem = "which fits several recordings. Add a `date`, `recording` or `file` column."
        raise table.fault(span_columns(names)[0], int(uses.argmax()), problem)
    _report_unused(table, uses > 0, next(iter(columns.values()), None), raws[0], tally)
    labels = np.array(table.texts(label))
    return [
        replace(raw, spans=TimedLabels(starts, stops, tuple(labels[about].tolist())))
        for raw, about, (starts, stops) in zip(raws, rows, edges, strict=True)
    ]


def _columns_with(role: NamedRole, names: list[str], options: Reading) -> list[str]:
    wanted = getattr(options, role, None)
    return (same_column(wanted, names) if wanted else []) + columns_for(role, names)


def _best_placed(
    table: Table, raws: Sequence[RawRecording], rows: list[Bools], options: Reading, tally: Tally
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Place the spans with the order of day and month under which most fall in a recording."""
    start, dates = span_columns(table.frame.columns)[0], columns_for("date", table.frame.columns)
    order = options.date_order or date_order(table, [start, *dates])
    # Where the recordings' dates could be swapped too, both are read alike.
    orders = ("dmy", "mdy") if order == SWAPPABLE and not tally.has("date-order") else (order,)
    *others, (edges, uses) = sorted(
        (_placed(replace(table, date_order=o), raws, rows, options.time_zone) for o in orders),
        key=lambda placed: np.count_nonzero(placed[1]),
    )
    used = uses > 0
    is_tie = any(np.count_nonzero(other) == used.sum() > 0 for _, other in others)
    if is_tie or (tally.has("date-order") and not used.all() and is_clock_text(table, start)):
        problem = (
            "where day and month may be swapped, here or in the data. Give --date-order dmy or mdy."
        )
        raise table.fault(start, int(used.argmin()), problem)
    return edges, uses


def _report_unused(
    table: Table, used: Bools, owner: str | None, example: RawRecording, tally: Tally
) -> None:
    if not used.any():
        shown = filter(None, [owner, *span_columns(table.frame.columns)])
        first = ", ".join(str(table.frame[column][0]) for column in shown)
        raise InputError(
            f"No span in {table.name} falls inside a recording. Its first is {first}, and "
            f"{_described(example)}. Spell subjects and files alike, and give times on the data's "
            "clock or in seconds from each recording's start."
        )
    for whose in np.array(table.texts(owner) if owner else [""] * len(table))[~used]:
        tally.add("spans-unused", f"{table.name} ({whose})" if whose else table.name)


def _placed(
    table: Table, raws: Sequence[RawRecording], rows: list[Bools], zone: str | None
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Give each recording's starts and stops, and at how many moments each span was laid."""
    start, end = span_columns(table.frame.columns)
    edges, moments = [], [set[object]() for _ in range(len(table))]
    restarts = np.zeros(len(table), int)
    for raw, about in zip(raws, rows, strict=True):
        first, last = extent(raw)
        spans = table.rows(about)
        starts, stops = (
            on_clock(spans, start, end, raw, zone) if len(spans) else np.zeros((2, 0), int)
        )
        edges.append((starts, stops))
        inside = (stops > first) & (starts < last)
        for row, moment in zip(np.flatnonzero(about)[inside], starts[inside], strict=True):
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
    about = np.ones(n_rows, dtype=bool)
    for role, keys in owners.items():
        if known[role]:
            about &= np.isin(keys, [_key(role, text) for text in known[role]])
    return about
