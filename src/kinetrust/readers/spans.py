"""Labels that come as a table of start and end times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from kinetrust.core.arrays import Bools, Texts
from kinetrust.core.errors import InputError
from kinetrust.core.settings import Reading
from kinetrust.core.text import listing
from kinetrust.readers.columns import column_key, columns_for, recognise
from kinetrust.readers.span_times import extent, on_clock
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.readers.times import (
    SWAPPABLE,
    date_order,
    is_clock_text,
)
from kinetrust.signal.raw import DATED_NS, NS_PER_S, RawRecording, TimedLabels
from kinetrust.signal.spelling import spelling_key
from kinetrust.signal.tally import Tally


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
            on_clock(table.rows(own), start, end, raw, options.time_zone)
            if own.any()
            else np.zeros((2, 0), int)
        )
        labelled.append(replace(raw, spans=TimedLabels(starts, stops, tuple(labels[own].tolist()))))
        used[own] |= (stops > extent(raw)[0]) & (starts < extent(raw)[1])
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
    return labelled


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
