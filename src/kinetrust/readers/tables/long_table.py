"""A table with one row a sample, for one recording or for a whole study."""

from dataclasses import replace

import numpy as np

from kinetrust.data.channels import (
    Channel,
    describe_channel,
    describe_channels,
)
from kinetrust.data.column_use import channel_use
from kinetrust.data.layout import Layout
from kinetrust.data.spelling import NO_VALUE
from kinetrust.data.windows import SHORTEST_WINDOW
from kinetrust.preprocessing.raw import RawRecording, Stream, even_times
from kinetrust.readers.source import Source
from kinetrust.readers.tables.clock_columns import falling_clock, sensor_clocks
from kinetrust.readers.tables.columns import columns_for
from kinetrust.readers.tables.grouping import combine_columns, group_rows
from kinetrust.readers.tables.roles import Roles, assign_roles
from kinetrust.readers.tables.row_times import on_clock, read_clock, runs_beside, with_wall_clock
from kinetrust.readers.tables.sensor_names import (
    as_quantity,
    is_bare,
    quantity_in_name,
    with_sensor,
)
from kinetrust.readers.tables.setup_columns import SetupColumns, holds_split
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.readers.tables.times import Times
from kinetrust.runtime.arrays import Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


def read_long_table(table: Table, source: Source) -> list[RawRecording]:
    """Give one recording for each subject and trial."""
    return LongTable(table, assign_roles(table, source), source).recordings(source)


class LongTable:
    """The columns of one file, or of several laid end to end, converted once."""

    def __init__(
        self, table: Table, roles: Roles, source: Source, layout: Layout | None = None
    ) -> None:
        options, tally = source.options, source.tally
        if not roles.values:
            raise InputError(
                f"{table.name} has no column of sensor values"
                f"{' that --channels names' if options.channels else ''}. "
                f"Its columns are {listing(table.frame.columns, most=12)}."
                + " If it holds labelled stretches, give it with --spans."
                * bool(columns_for("start", table.frame.columns))
            )
        tally.describe_columns(roles.uses)
        self.table, self.roles, self.options, self.tally = table, roles, options, tally
        try:
            self.channels = (
                layout.channels(len(roles.values) // len(layout.joints))
                if layout
                else describe_channels(roles.values.values())
            )
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
        self.values = table.floats(list(roles.values))
        self.layout, self.has_bare_axes = layout, any(map(is_bare, self.channels))
        self.sensor_clocks = (
            {} if layout or roles.sensor else sensor_clocks(table, roles.clocks, [*roles.values])
        )
        # A skeleton's frames with nobody are counted later.
        self.blank = np.asarray(np.isnan(self.values).all(axis=0) & (layout is None))
        self.classes: tuple[str, ...]
        self.labels: Ints | None
        self.classes, self.labels = (
            table.codes(roles.label, empty=NO_VALUE) if roles.label else ((), None)
        )

    def recordings(self, source: Source, rows: slice = slice(None)) -> list[RawRecording]:
        """Give the recordings of the file that lies in `rows`."""
        roles, name, known = self.roles, source.name, source.known
        table, whole = self._samples(source, rows)
        groups = self._groups(table)
        typical = max((members for *_, members in groups), key=len)
        times = self.times(table, typical)
        whole = on_clock(whole, table, roles, times)
        sensor_times = self._sensor_times(table, typical)
        all_times = (times, *sensor_times.values())
        sensors, sensor_codes = combine_columns(table, roles.sensor)
        recordings, setups = [], SetupColumns(table, roles.setup, roles.metadata)
        for subject, trial, members in groups:
            timed = members if times.known.all() else members[times.known[members]]
            if len(timed) < len(members):
                has_time = np.logical_or.reduce([clock.known[members] for clock in all_times])
                self.tally.add("rows-dropped", name, len(members) - int(has_time.sum()))
            if not timed.size:
                continue
            stream = whole if len(timed) == len(whole) else whole.rows(timed)
            if roles.clocks.wall:
                stream = with_wall_clock(stream, table, timed, roles)
            streams = (
                self._by_clock(stream, whole, members, sensor_times, name)
                if sensor_times
                else self._streams(stream, sensors, sensor_codes[timed])
            )
            recordings.append(
                RawRecording(
                    name=f"{name}: {trial}" if trial and not source.is_study else trial or name,
                    subject=known.get("subject", subject),
                    streams=streams,
                    label=known.get("label", ""),
                    files=(name,),
                    trial=trial or known.get("recording", ""),
                    setup=setups.of(timed, stream.labels, self.classes),
                )
            )
        return recordings

    def _groups(self, table: Table) -> list[tuple[str, str, Ints]]:
        """Give each recording's subject, trial and rows."""
        roles, name = self.roles, table.name
        sides = [column for column in roles.metadata if holds_split(table, column)]
        groups = list(group_rows(table, roles.subject, [*roles.recording, *sides]))
        if roles.recording and len(groups) == len(table) > 1:
            raise InputError(
                f"In {name}, {listing(roles.recording)} makes every row a recording of its own. If "
                "the rows follow each other in time, --ignore it; if not, say --kind features."
            )
        if not roles.time and not roles.sensor:
            groups = [(who, trial, block) for who, trial, at in groups for block in _blocks(at)]
            n_blocks = len(groups)
            groups = [
                (who, trial, p) for who, trial, at in groups for p in _captures(at, table.lines)
            ]
            self.tally.add("rows-apart", name, len(groups) - n_blocks)
        return groups

    def _samples(self, source: Source, rows: slice) -> tuple[Table, Stream]:
        """Give a file's rows, without the blank ones where a clock shows where they were."""
        table, blank = self.table.rows(rows, name=source.name), self.blank[rows]
        if blank.all():
            raise EmptyTableError(source.name)
        channels = self._channels(source.name, source.known.get("sensor", ""))
        labels = None if self.labels is None else self.labels[rows]
        values, places = self.values[:, rows], np.arange(len(table))
        stream = Stream(
            channels,
            values,
            places,
            labels,
            self.classes,
            layout=self.layout,
            has_names=table.has_names,
        )
        if not self.roles.time or not blank.any():
            return table, stream
        self.tally.add("missing-values", source.name, int(blank.sum()))
        return table.rows(~blank), stream.rows(~blank)

    def _sensor_times(self, table: Table, typical: Ints) -> dict[str, Times]:
        return {
            column: read_clock(table, column, self.roles, typical, self.options, self.tally)
            for column in dict.fromkeys(self.sensor_clocks.values())
        }

    def _by_clock(
        self, main: Stream, whole: Stream, members: Ints, sensor_times: dict[str, Times], name: str
    ) -> tuple[Stream, ...]:
        """Give a stream for each clock. `main` has a recording's rows on the main one."""
        clocks = [self.sensor_clocks.get(column) for column in self.roles.values]
        streams, left = [], [*range(len(clocks))]
        for column, times in sensor_times.items():
            rows = members[times.known[members]]
            place = f"{name}: the clocks `{self.roles.time}` and `{column}`"
            if rows.size and runs_beside(times.ns[rows], np.asarray(main.times), place):
                places = [i for i, clock in enumerate(clocks) if clock == column]
                part = replace(whole, times=times.ns).only(places).rows(rows)
                streams.append(replace(part, labels=None) if len(places) < len(left) else part)
                left = [i for i in left if i not in places]
        return (main.only(left), *streams) if left else (*streams,)

    def _streams(self, stream: Stream, sensors: list[str], codes: Ints) -> tuple[Stream, ...]:
        streams = _split_sensors(stream, sensors, codes) if len(sensors) > 1 else [stream]
        if not self.roles.time and (rate_hz := self.options.rate_hz):
            streams = [replace(part, times=even_times(len(part), rate_hz)) for part in streams]
        return tuple(streams)

    def times(self, table: Table, typical: Ints) -> Times:
        roles, options, tally = self.roles, self.options, self.tally
        if roles.time:
            return read_clock(table, roles.time, roles, typical, options, tally)
        if roles.clocks.strided:
            tally.add("counter-skips", f"{table.name} (`{roles.clocks.strided}`)")
        if not options.rate_hz and (falling := falling_clock(table)):
            raise InputError(
                f"In {table.name}, `{falling}` falls steadily. If it is the time, with the newest "
                "row first, name it with --time. If not, give the sampling rate with --rate."
            )
        if not options.rate_hz:
            raise InputError(
                f"{table.name} has no time column: none is named so, or rises steadily. Its "
                f"columns are {listing(table.frame.columns, most=12)}. Name it with --time, or "
                "give the sampling rate with --rate. If the rows are ready features, say --kind "
                "features; if it has one row a person, give it with --participants."
            )
        return Times(np.arange(len(table)), np.ones(len(table), dtype=bool))

    def _channels(self, name: str, sensor: str) -> tuple[Channel, ...]:
        channels = self.channels
        if sensor and not self.layout:
            hint = describe_channel(f"{sensor} x").quantity
            channels = tuple(
                with_sensor(as_quantity(c, hint) if c.quantity and is_bare(c) else c, sensor)
                for c in channels
            )
        elif self.has_bare_axes and (hint := quantity_in_name(name)):
            channels = tuple(as_quantity(c, hint) if is_bare(c) else c for c in channels)
        for column, channel in zip(self.roles.values, channels, strict=True):
            shown = f"{column} ({channel.source})" if column != channel.name else column
            if shown not in self.tally.columns:
                self.tally.columns[shown] = channel_use(channel)
        return channels


def _blocks(rows: Ints) -> list[Ints]:
    """Without a clock, rows that lie apart in the file are not known to follow each other."""
    if rows[-1] - rows[0] < len(rows):
        return [rows]
    blocks = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return blocks if len(blocks) * SHORTEST_WINDOW <= len(rows) else [rows]


def _captures(rows: Ints, lines: Ints) -> list[Ints]:
    """A blank line or a comment ends a capture, unless the file is simply double-spaced."""
    if not (breaks := np.flatnonzero(np.diff(lines[rows]) > 1) + 1).size:
        return [rows]
    sizes = np.diff(breaks, prepend=0, append=len(rows))
    return np.split(rows, breaks) if np.median(sizes) >= SHORTEST_WINDOW else [rows]


def _split_sensors(stream: Stream, names: list[str], codes: Ints) -> list[Stream]:
    """Where a column says which sensor a row is from, make a stream of each that ran at once."""
    parts = rows_by_code(codes)
    starts, stops = (
        [extreme(stream.times[rows]) for rows in parts] for extreme in (np.min, np.max)
    )
    if len(parts) == 1 or max(starts) >= min(stops):
        return [stream]
    streams = []
    for rows in parts:
        channels = tuple(with_sensor(c, names[codes[rows[0]]] or "other") for c in stream.channels)
        streams.append(replace(stream.rows(rows), channels=channels))
    return streams
