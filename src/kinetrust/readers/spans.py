"""Labels that come as a table of start and end times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from kinetrust.core.arrays import Bools, Ints, Texts
from kinetrust.core.errors import InputError
from kinetrust.core.text import listing
from kinetrust.readers.columns import columns_for
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.readers.times import (
    NS_PER_UNIT,
    is_clock_text,
    read_clock_times,
    stated_unit,
    ticks_as_ns,
)
from kinetrust.signal.raw import NS_PER_S, RawRecording, TimedLabels
from kinetrust.signal.spelling import spelling_key
from kinetrust.signal.tally import Tally

_DAY_NS = 86_400 * NS_PER_S


def apply_spans(
    raws: Sequence[RawRecording], table: Table, tally: Tally, *, owners_known: bool = False
) -> list[RawRecording]:
    """Label recordings. Subject, recording and file columns say which a row is about."""
    names = table.frame.columns
    found = {role: columns_for(role, names) for role in ("start", "end", "label")}
    found["end"] = found["end"] or columns_for("offset", names)
    if missing := [role for role, columns in found.items() if not columns]:
        raise InputError(
            f"{table.name} has no {listing(missing, last='or')} column. A table of labelled spans "
            f"needs start, end and label; its columns are {listing(names, most=12)}."
        )
    start, end, label = (columns[0] for columns in found.values())
    table = table.rows(table.codes(label, empty=NO_VALUE)[1] >= 0)
    if not len(table):
        raise InputError(f"{table.name}: the label column `{label}` is empty.")
    labels = np.array(table.texts(label))
    owners = {
        role: np.array([_key(role, text) for text in table.texts(columns[0])])
        for role in ("subject", "recording", "file")
        if (columns := columns_for(role, names))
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
    if is_clock_text(table, start):
        times = [read_clock_times(table, column) for column in (start, end)]
        blank, edges = ~(times[0].known & times[1].known), np.stack([own.ns for own in times])
        readings = [edges]
        if edges.max() < 2 * _DAY_NS:
            readings += [edges + first // _DAY_NS * _DAY_NS, edges + first]
    else:
        columns = [table.numbers(column) for column in (start, end)]
        blank = ~(columns[0].is_finite() & columns[1].is_finite()).fill_null(False).to_numpy()
        ticks = np.stack([column.fill_null(0).to_numpy() for column in columns])
        unit = stated_unit(start)
        scales: list[float] = (
            [NS_PER_UNIT[unit]] if unit else [raw.streams[0].ns_per_tick, NS_PER_S]
        )
        if not unit and ticks.max() >= 1e9:
            scales += NS_PER_UNIT.values()
        largest = np.abs(ticks.astype(float)).max()
        scaled = [ticks_as_ns(ticks, scale) for scale in scales if largest * scale < 2**62]
        readings = [*scaled, *(edges + first for edges in scaled)]
    if blank.any() or not readings:
        raise table.fault(
            start, int(blank.argmax()), "but every span needs a start and an end time."
        )
    if (backward := readings[0][1] < readings[0][0]).any():
        raise table.fault(end, int(backward.argmax()), "which is before the span's start.")

    def fit(edges: Ints) -> float:
        low, high = int(edges.min()), int(edges.max())
        return max(0, min(high, last) - max(low, first)) / (max(high, last) - min(low, first) or 1)

    best = max(map(fit, readings))
    starts, stops = next(edges for edges in readings if fit(edges) >= 0.9 * best)
    return starts, stops
