"""Reads a long table of samples piece by piece, so that it is never in memory as a whole."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import UNLABELLED, RawRecording, Stream, even_times
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import as_utf8
from kinetrust.readers.tables.clock_text import DATE_AND_TIME, is_clock_text
from kinetrust.readers.tables.loading import read_text_table
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import Roles, assign_roles
from kinetrust.readers.tables.table import Table
from kinetrust.readers.tables.times import Times, read_times
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.progress import track
from kinetrust.runtime.spill import spilled

PIECE_BYTES = 2**24
_MOST_QUOTED_LINES = 100


class UnevenError(Exception):
    """The pieces of a file would not add up to what it gives as a whole."""


def text_pieces(path: Path, name: str) -> Iterator[bytes]:
    """Yield whole rows, in UTF-8."""
    with path.open("rb") as file:
        sizes = range(0, path.stat().st_size, PIECE_BYTES)
        for _ in track(sizes, "Reading a long file", len(sizes)):
            piece = file.read(PIECE_BYTES) + file.readline()
            for _ in range(_MOST_QUOTED_LINES):
                if b'"' not in piece or piece.count(b'"') % 2 == 0:
                    break
                piece += file.readline()
            # UTF-16 cannot be cut at a byte.
            if b"\0" in piece[:4096]:
                raise UnevenError
            if piece:
                yield as_utf8(piece, name)


def text_tables(pieces: Iterable[bytes], name: str) -> Iterator[Table]:
    """Read every piece under the first one's header, with the line numbers of the whole file."""
    header, n_lines = None, 0
    for piece in pieces:
        if header is not None and not piece.strip():
            continue
        table = read_text_table((header or b"") + piece, name)
        yield replace(table, lines=table.lines + n_lines)
        if header is None:
            lines = piece.split(b"\n", int(table.lines[0]) - 1)
            header, n_lines = piece[: len(piece) - len(lines[-1])], 1 - len(lines)
        n_lines += piece.count(b"\n")


def read_pieces(
    tables: Iterable[Table], options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """Give what `read_long_table` gives for the whole, with the samples in temporary files."""
    pieces = iter(tables)
    first, clock = next(pieces), _Clock()
    roles = assign_roles(first, options, tally, known)
    found: dict[tuple[str, str], list[RawRecording]] = {}
    for table in chain([first], pieces):
        if table.frame.columns != first.frame.columns or not (
            assign_roles(table, options, Tally(), known).values.keys() <= roles.values.keys()
        ):
            raise UnevenError
        raws = _Piece(table, roles, options, tally, clock).recordings(table.name, known)
        for raw in raws:
            key = spelling_key(raw.subject), spelling_key(raw.trial)
            found.setdefault(key, []).append(raw.spilled())
        # Without a clock, only the whole file shows which rows follow each other.
        if not roles.time and (len(raws) > 1 or len(found) > 1):
            raise UnevenError
    rate_hz = None if roles.time else options.rate
    return [_joined(found.pop(key), rate_hz) for key in [*found]]


class _Clock:
    """What the earlier pieces showed: the unit of time, and the last row that had one."""

    first: Times | None = None
    last_row: pl.DataFrame
    last_ns: int


class _Piece(LongTable):
    def __init__(
        self, table: Table, roles: Roles, options: Reading, tally: Tally, clock: _Clock
    ) -> None:
        super().__init__(table, roles, options, tally)
        self.clock = clock

    def times(self, table: Table, typical: Ints) -> Times:
        clock, column, date = self.clock, self.roles.time, self.roles.date
        if not column:
            return super().times(table, typical)
        columns = table.frame.select(filter(None, [column, date]))
        if not clock.first:
            times = clock.first = super().times(table, typical)
        elif is_clock_text(table, column) != (clock.first.meaning == DATE_AND_TIME):
            raise UnevenError
        elif not is_clock_text(table, column):
            return read_times(table, column, like=clock.first)
        else:
            # The same row in both pieces carries midnights, and the order of day and month, across.
            frame = pl.concat([clock.last_row, columns], how="vertical_relaxed")
            order = self.options.date_order or ""
            longer = replace(table, frame=frame, lines=np.r_[0, table.lines], date_order=order)
            own = read_times(longer, column, date_column=date)
            times = replace(own, ns=own.ns[1:] + (clock.last_ns - own.ns[0]), known=own.known[1:])
        if not times.known.any():
            raise UnevenError
        last = int(np.flatnonzero(times.known)[-1])
        clock.last_row, clock.last_ns = columns[last], int(times.ns[last])
        return times


def _joined(parts: list[RawRecording], rate_hz: float | None) -> RawRecording:
    streams: dict[object, list[Stream]] = {}
    for stream in (stream for part in parts for stream in part.streams):
        streams.setdefault(stream.channels, []).append(stream)
    if any(len(part.streams) != len(streams) for part in parts):
        raise UnevenError
    joined = tuple(_end_to_end(pieces, rate_hz) for pieces in streams.values())
    by_label = {
        label: part.setup.by_label.get(label, part.setup.facts)
        for part in parts
        if part.setup != parts[0].setup or part.setup.by_label
        for label in part.labels_used
    }
    return replace(parts[0], streams=joined, setup=replace(parts[0].setup, by_label=by_label))


def _end_to_end(parts: list[Stream], rate_hz: float | None) -> Stream:
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    places = {name: place for place, name in enumerate(classes)}
    labels = [
        np.array([*map(places.get, part.classes), UNLABELLED], dtype=np.int32)[part.labels]
        for part in parts
        if part.labels is not None
    ]
    times = [even_times(sum(map(len, parts)), rate_hz)] if rate_hz else [p.times for p in parts]
    return replace(
        parts[0],
        values=spilled(*(part.values for part in parts)),
        times=spilled(*times),
        labels=spilled(*labels) if labels else None,
        classes=classes,
    )
