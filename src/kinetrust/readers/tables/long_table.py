"""A table with one row a sample, for one recording or for a whole study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import BARE_SOURCE, Channel, describe_channel, describe_channels
from kinetrust.data.features import are_statistics
from kinetrust.data.layout import Layout
from kinetrust.data.options import Reading
from kinetrust.data.windows import SHORTEST_WINDOW
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_DAY, RawRecording, Stream, even_times
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.zones import utc_offset
from kinetrust.readers.tables.clock_text import DATE_AND_TIME, SWAPPABLE, date_order
from kinetrust.readers.tables.columns import columns_for
from kinetrust.readers.tables.roles import Roles, assign_roles
from kinetrust.readers.tables.setup_columns import SetupColumns
from kinetrust.readers.tables.table import NO_VALUE, EmptyTableError, Table
from kinetrust.readers.tables.times import Times, read_times
from kinetrust.runtime.arrays import Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, words


class ReadyFeaturesError(InputError):
    """A file among several holds features where samples were expected."""

    def __init__(self, name: str, names_subjects: bool) -> None:
        super().__init__(
            f"{name} holds ready features, which a manifest cannot list. Give their folder with a "
            "--pattern, or if they are samples, say --kind signal."
        )
        self.names_subjects = names_subjects


def read_long_table(
    table: Table, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """Give one recording for each subject and trial.

    `known` holds what a pattern or manifest says of the whole file: its subject, label or sensor.
    """
    roles = assign_roles(table, options, tally, known)
    return LongTable(table, roles, options, tally).recordings(table.name, known)


class LongTable:
    """The columns of one file, or of several laid end to end, converted once."""

    def __init__(
        self,
        table: Table,
        roles: Roles,
        options: Reading,
        tally: Tally,
        layout: Layout | None = None,
    ) -> None:
        if not roles.values:
            raise InputError(
                f"{table.name} has no column of sensor values"
                f"{' that --channels names' if options.channels else ''}. "
                f"Its columns are {listing(table.frame.columns, most=12)}."
                + " If it holds labelled stretches, give it with --spans."
                * bool(columns_for("start", table.frame.columns))
            )
        if options.kind == "features" or (
            not options.kind and are_statistics([*roles.values.values()])
        ):
            raise ReadyFeaturesError(table.name, bool(roles.subject))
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
        self.layout = layout
        # A skeleton's frames with nobody are counted later.
        self.blank = np.asarray(np.isnan(self.values).all(axis=0) & (layout is None))
        self.classes: tuple[str, ...]
        self.labels: Ints | None
        self.classes, self.labels = (
            table.codes(roles.label, empty=NO_VALUE) if roles.label else ((), None)
        )

    def recordings(
        self, name: str, known: Mapping[str, str], rows: slice = slice(None)
    ) -> list[RawRecording]:
        """Give the recordings of the file that lies in `rows`."""
        roles, table, blank = (
            self.roles,
            replace(self.table.rows(rows), name=name),
            self.blank[rows],
        )
        channels = self._channels(name, known.get("sensor", ""))
        labels = None if self.labels is None else self.labels[rows]
        whole = Stream(
            channels,
            self.values[:, rows],
            np.arange(len(table)),
            labels,
            self.classes,
            layout=self.layout,
        )
        if blank.all():
            raise EmptyTableError(name)
        if roles.time and blank.any():
            self.tally.add("missing-values", name, int(blank.sum()))
            table, whole = table.rows(~blank), whole.rows(~blank)
        groups = list(group_rows(table, roles.subject, roles.recording))
        if not roles.time and not roles.sensor:
            groups = [(who, trial, block) for who, trial, own in groups for block in _blocks(own)]
        times = self.times(table, max((own for *_, own in groups), key=len))
        whole = replace(whole, times=times.ns, ns_per_tick=times.ns_per_tick)
        if roles.time and times.meaning == DATE_AND_TIME:
            whole = replace(whole, utc_offset_s=utc_offset(table, roles.time))
        elif DATED_NS[0] < times.ns[times.known.argmax()] and times.ns_per_tick != NS_PER_DAY:
            whole = replace(whole, utc_offset_s=np.nan)
        sensors, sensor_codes = combine_columns(table, roles.sensor)
        recordings, setups = [], SetupColumns(table, roles.setup)
        for subject, trial, members in groups:
            timed = members[times.known[members]]
            self.tally.add("rows-dropped", name, len(members) - len(timed))
            if not timed.size:
                continue
            streams = [whole if len(timed) == len(whole) else whole.rows(timed)]
            setup = setups.of(timed, streams[0].labels, self.classes)
            if len(sensors) > 1:
                streams = _split_sensors(streams[0], sensors, sensor_codes[timed])
            if not roles.time and (rate_hz := self.options.rate):
                streams = [replace(own, times=even_times(len(own), rate_hz)) for own in streams]
            recordings.append(
                RawRecording(
                    name=f"{name}: {trial}" if trial and known else trial or name,
                    subject=known.get("subject", subject),
                    streams=tuple(streams),
                    label=known.get("label", ""),
                    files=(name,),
                    trial=trial or known.get("recording", ""),
                    setup=setup,
                )
            )
        return recordings

    def times(self, table: Table, typical: Ints) -> Times:
        roles, options, tally = self.roles, self.options, self.tally
        if roles.time:
            order = options.date_order or date_order(table, [roles.time, roles.date])
            tally.add("date-order", table.name, order == SWAPPABLE)
            times = read_times(
                replace(table, date_order=order),
                roles.time,
                date_column=roles.date,
                unit=options.time_unit,
                rate_hz=options.rate,
                typical_rows=typical,
            )
            tally.describe_clock(roles.time, times.meaning)
            return times
        if not options.rate:
            raise InputError(
                f"{table.name} has no time column that Kinetrust recognises; its columns are "
                f"{listing(table.frame.columns, most=12)}. Name it with --time, or give the "
                "sampling rate with --rate. If the rows are ready features, say --kind features; "
                "if it has one row a person, give it with --participants."
            )
        return Times(np.arange(len(table)), np.ones(len(table), dtype=bool), "")

    def _channels(self, name: str, sensor: str) -> tuple[Channel, ...]:
        channels = self.channels
        if sensor and not self.layout:
            channels = tuple(with_sensor(channel, sensor) for channel in channels)
        elif any(c.source == BARE_SOURCE for c in channels) and (hint := _sensor_in(name)):
            channels = tuple(
                with_sensor(c, hint) if c.source == BARE_SOURCE else c for c in channels
            )
        for column, channel in zip(self.roles.values, channels, strict=True):
            shown = f"{column} ({channel.source})" if column != channel.name else column
            if shown not in self.tally.columns:
                meaning = (
                    f"{channel.source_in_words} {channel.axis}" if channel.axis else "a signal"
                )
                self.tally.columns[shown] = f"channel: {meaning}"
        return channels


def group_rows(
    table: Table, subject: str | None, recording: Sequence[str]
) -> Iterator[tuple[str, str, Ints]]:
    """Yield the subject, the trial and the rows of each recording."""
    if not subject and not recording:
        yield "", "", np.arange(len(table))
        return
    people, person = combine_columns(table, [subject] if subject else [])
    if subject and "" in people:
        row = int(np.argmax(person == people.index("")))
        raise table.fault(subject, row, "but every row needs its subject. Fill in the column.")
    trials, trial = combine_columns(table, recording)
    for rows in rows_by_code(person * len(trials) + trial):
        yield people[person[rows[0]]], trials[trial[rows[0]]], rows


def _blocks(rows: Ints) -> list[Ints]:
    """Without a clock, rows that lie apart in the file are not known to follow each other."""
    blocks = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return blocks if len(blocks) * SHORTEST_WINDOW <= len(rows) else [rows]


def combine_columns(table: Table, columns: Sequence[str]) -> tuple[list[str], Ints]:
    """Name each combination of some columns' values. Spellings of one value count as one."""
    names, combined = [""], np.zeros(len(table), dtype=np.int64)
    for column in columns:
        texts, codes = table.codes(column)
        usual: dict[str, int] = {}
        # The code of an empty cell, -1, picks the last entry.
        spelled = [*(text.strip() for text in texts), ""]
        merged = np.array(
            [usual.setdefault(spelling_key(text), i) for i, text in enumerate(spelled)]
        )
        pairs, combined = np.unique(combined * len(spelled) + merged[codes], return_inverse=True)
        parts = (divmod(pair, len(spelled)) for pair in pairs.tolist())
        names = [f"{names[earlier]} {spelled[own]}".strip() for earlier, own in parts]
    return names, combined


def _sensor_in(name: str) -> str:
    """Plain x, y and z in `gyro.csv` are the gyroscope's."""
    stem = name.rpartition("/")[2].rpartition(".")[0]
    return describe_channel(
        " ".join([*(word for word in words(stem) if len(word) > 2), "x"])
    ).quantity


def with_sensor(channel: Channel, sensor: str) -> Channel:
    """Make a channel that of a named sensor or device, such as `gyro` or `left wrist`."""
    named = describe_channel(f"{sensor} x")
    if named.quantity and not named.device and (channel.quantity or not channel.axis):
        return channel
    quantity = channel.quantity or (named.quantity if channel.axis else "")
    devices = [named.device if named.axis else sensor, channel.device]
    parts = [*(device for device in dict.fromkeys(devices) if device != BARE_SOURCE), quantity]
    source = "_".join(filter(None, parts)) or sensor
    return replace(
        channel, name=f"{source}_{channel.axis}".rstrip("_"), source=source, quantity=quantity
    )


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
