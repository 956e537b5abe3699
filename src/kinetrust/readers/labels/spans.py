"""Labels that come as a table of start and end times."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kinetrust.data.options import Reading
from kinetrust.data.spelling import NO_VALUE, spelling_key
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_S, RawRecording, TimedLabels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.excluding import is_excluded
from kinetrust.readers.labels.owners import Recordings, with_owners
from kinetrust.readers.labels.span_table import SpanTable
from kinetrust.readers.labels.span_times import extent, on_clock
from kinetrust.readers.tables.clock_text import SWAPPABLE, date_order, is_clock_text
from kinetrust.readers.tables.columns import (
    NamedRole,
    column_key,
    columns_for,
    recognise,
    same_column,
)
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Bools, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

# The label of spans that have none, in a recording that has none.
EVENT = "event"
_OWNERS: tuple[NamedRole, ...] = ("subject", "recording", "file")
_Placing = Callable[[Table, str, str, RawRecording], tuple[Ints, Ints]]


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
    spans: SpanTable,
    options: Reading,
    tally: Tally,
    *,
    owners_known: bool = False,
) -> list[RawRecording]:
    """Label recordings. Subject, recording and file columns say which a row is about."""
    recordings = Recordings(raws)
    table = spans.table
    if spans.names:
        table = replace(table, frame=with_owners(spans, recordings))
    owners = owner_columns(table, options)
    table = _wanted_rows(table, spans.label, owners.get("file"), options)
    if not owners and not owners_known and len({r.subject for r in raws}) > 1:
        raise InputError(
            f"{table.name} does not say whose spans they are. Add a `subject` or `file` column."
        )
    rows, is_partial = recordings.rows_about(table, owners)
    edges, uses = _best_placed(replace(spans, table=table), raws, rows, options, tally)
    is_vague = is_partial | bool(spans.names or not owners.keys() - {"subject"})
    if not owners_known and (shared := (uses > 1) & is_vague).any():
        column = owners.get("file") or span_columns(table.frame.columns)[0]
        row = int(shared.argmax())
        problem = "which fits several recordings. Add a `date`, `recording` or `file` column."
        if "file" in owners:
            names = (raw.name for raw, about in zip(raws, rows, strict=True) if about[row])
            problem = (
                f"which fits several recordings: {listing(names, most=3)}. Give more of the path, "
                "or a `subject` column. If one of them should not be read, --exclude it."
            )
        raise table.fault(column, row, problem)
    _report_unused(table, uses > 0, next(iter(owners.values()), None), raws[0], tally)
    if not spans.label:
        return _narrowed(raws, edges, tally)
    labels = np.array(table.texts(spans.label))
    return [
        replace(raw, spans=TimedLabels(starts, stops, tuple(labels[about].tolist())))
        for raw, about, (starts, stops) in zip(raws, rows, edges, strict=True)
    ]


def owner_columns(table: Table, options: Reading) -> dict[str, str]:
    names, columns = table.frame.columns, dict[str, str]()
    for role in _OWNERS:
        wanted = getattr(options, role, None)
        if found := (same_column(wanted, names) if wanted else []) + columns_for(role, names):
            columns[role] = found[0]
    return columns


def _wanted_rows(table: Table, label: str | None, file: str | None, options: Reading) -> Table:
    if label:
        table = table.rows(table.codes(label, empty=NO_VALUE)[1] >= 0)
        if not len(table):
            raise InputError(f"{table.name}: the label column `{label}` is empty.")
    if not file or not options.exclude:
        return table
    globs = options.exclude
    kept = np.array([not any(is_excluded(f, glob) for glob in globs) for f in table.texts(file)])
    return table.rows(kept) if kept.any() else table


def _narrowed(
    raws: Sequence[RawRecording], edges: list[tuple[Ints, Ints]], tally: Tally
) -> list[RawRecording]:
    """Spans without labels say when a recording's own label holds, as in a trial with one fall."""
    pairs = [*zip(raws, edges, strict=True)]
    timed = {spelling_key(raw.label) for raw, (starts, _) in pairs if len(starts)}
    narrowed = []
    for raw, (starts, stops) in pairs:
        if len(starts) or not raw.label:
            labels = (raw.label or EVENT,) * len(starts)
            narrowed.append(replace(raw, spans=TimedLabels(starts, stops, labels)))
        elif spelling_key(raw.label) in timed:
            tally.add("spans-missing", raw.name)
        else:
            narrowed.append(raw)
    return narrowed


def _best_placed(
    spans: SpanTable,
    raws: Sequence[RawRecording],
    rows: list[Bools],
    options: Reading,
    tally: Tally,
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Place the spans with the order of day and month under which most fall in a recording."""
    table = spans.table
    place = partial(on_clock, zone=options.time_zone, may_count_rows=spans.may_count_rows)
    start, dates = span_columns(table.frame.columns)[0], columns_for("date", table.frame.columns)
    order = options.date_order or date_order(table, [start, *dates])
    # Where the recordings' dates could be swapped too, both are read alike.
    orders = ("dmy", "mdy") if order == SWAPPABLE and not tally.has("date-order") else (order,)
    *others, (edges, uses) = sorted(
        (_placed(replace(table, date_order=o), raws, rows, place) for o in orders),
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
    table: Table, raws: Sequence[RawRecording], rows: list[Bools], place: _Placing
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Give each recording's starts and stops, and at how many moments each span was laid."""
    start, end = span_columns(table.frame.columns)
    edges, moments = [], [set[object]() for _ in range(len(table))]
    restarts = np.zeros(len(table), int)
    for raw, about in zip(raws, rows, strict=True):
        first, last = extent(raw)
        spans = table.rows(about)
        starts, stops = place(spans, start, end, raw) if len(spans) else np.zeros((2, 0), int)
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
