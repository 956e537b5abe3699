"""A table with one row a sample, for one recording or for a whole study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.core.arrays import Ints, rows_by_code
from kinetrust.core.channels import BARE_SOURCE, Channel, describe_channel, describe_channels
from kinetrust.core.errors import InputError
from kinetrust.core.settings import Reading
from kinetrust.core.text import listing
from kinetrust.readers.roles import Roles, assign_roles
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.readers.times import Times, read_times
from kinetrust.signal.raw import RawRecording, Stream, even_times
from kinetrust.signal.spelling import spelling_key
from kinetrust.signal.tally import Tally


def read_long_table(
    table: Table,
    options: Reading,
    tally: Tally,
    known: Mapping[str, str],
    roles: Roles | None = None,
) -> list[RawRecording]:
    """Give one recording for each subject and trial.

    `known` holds what a pattern or manifest says of the whole file: its subject, label or sensor.
    """
    roles = roles or assign_roles(table, options, tally, known.keys() - {"sensor"})
    if not roles.values:
        raise InputError(
            f"{table.name} has no column of sensor values"
            f"{' that --channels names' if options.channels else ''}. "
            f"Its columns are {listing(table.frame.columns, most=12)}."
        )
    values = table.floats(list(roles.values))
    if (blank := np.asarray(np.isnan(values).all(axis=0))).any():
        if blank.all():
            raise InputError(f"{table.name} has no values in {listing(roles.values)}.")
        tally.add("missing-values", table.name, int(blank.sum()))
        if roles.time:
            table, values = table.rows(~blank), values[:, ~blank]
    channels = _channels(table, roles, known.get("sensor", ""), tally)
    groups = list(group_rows(table, roles.subject, roles.recording))
    times = _times(table, roles, options, tally, max((rows for *_, rows in groups), key=len))
    classes, labels = table.codes(roles.label, empty=NO_VALUE) if roles.label else ((), None)
    whole = Stream(channels, values, times.ns, labels, classes, times.ns_per_tick)
    sensors, sensor_codes = combine_columns(table, roles.sensor)
    recordings = []
    for subject, trial, rows in groups:
        tally.add("rows-dropped", table.name, len(rows) - int(times.known[rows].sum()))
        if not (rows := rows[times.known[rows]]).size:
            continue
        stream = whole if len(rows) == len(whole) else whole.rows(rows)
        streams = (
            _split_sensors(stream, sensors, sensor_codes[rows]) if len(sensors) > 1 else [stream]
        )
        if not roles.time:
            assert options.rate
            streams = [replace(own, times=even_times(len(own), options.rate)) for own in streams]
        recordings.append(
            RawRecording(
                name=f"{table.name}: {trial}" if trial and known else trial or table.name,
                subject=known.get("subject", subject),
                streams=tuple(streams),
                label=known.get("label", ""),
                fields={"file": table.name, "recording": trial or known.get("recording", "")},
            )
        )
    return recordings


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


def _channels(table: Table, roles: Roles, sensor: str, tally: Tally) -> tuple[Channel, ...]:
    try:
        channels = describe_channels(roles.values.values())
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    if not sensor and (hinted := describe_channel(f"{_stem(table.name)} x").quantity):
        # Plain x, y and z in `gyro.csv` are the gyroscope's.
        channels = tuple(with_sensor(c, hinted) if c.source == BARE_SOURCE else c for c in channels)
    channels = tuple(with_sensor(channel, sensor) for channel in channels) if sensor else channels
    for column, channel in zip(roles.values, channels, strict=True):
        meaning = f"{channel.source_in_words} {channel.axis}" if channel.axis else "a signal"
        shown = f"{column} ({channel.source})" if column != channel.name else column
        tally.columns[shown] = f"channel: {meaning}"
    return channels


def _stem(name: str) -> str:
    """Give a file's bare name without lone letters, which could pass for an axis."""
    stem = name.rpartition("/")[2].rpartition(".")[0]
    return " ".join(word for word in stem.replace("-", "_").split("_") if len(word) > 1)


def with_sensor(channel: Channel, sensor: str) -> Channel:
    """Make a channel that of a named sensor or device, such as `gyro` or `left wrist`."""
    named = describe_channel(f"{sensor} x")
    device = "" if channel.source == BARE_SOURCE else channel.device
    if not named.axis or (
        named.quantity and not named.device and (channel.quantity or not channel.axis)
    ):
        return (
            channel
            if named.axis
            else replace(
                channel, name=f"{sensor} {channel.name}", source=f"{sensor}_{channel.source}"
            )
        )
    quantity = channel.quantity or (named.quantity if channel.axis else "")
    source = "_".join(filter(None, dict.fromkeys([named.device, device, quantity])))
    name = f"{source}_{channel.axis}".rstrip("_")
    return replace(channel, name=name, source=source, quantity=quantity)


def _times(table: Table, roles: Roles, options: Reading, tally: Tally, typical: Ints) -> Times:
    if roles.time:
        times = read_times(
            table,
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
            f"{listing(table.frame.columns, most=12)}. Name it with --time, or give the sampling "
            "rate with --rate. If the rows are ready features, say --kind features."
        )
    return Times(np.arange(len(table)), np.ones(len(table), dtype=bool), "")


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
