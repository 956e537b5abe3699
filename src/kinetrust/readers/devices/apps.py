"""Exports of the phone apps Sensor Logger and phyphox: a folder or zip with one CSV a sensor."""

from dataclasses import replace
from typing import Literal

import numpy as np

from kinetrust.data.channels import AXES, describe_channel
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.readers.files import list_files
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import wanted_rows
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError

# Sensor Logger's files, with the source and unit of each. Its Accelerometer is free of gravity.
_LOGGER_SENSORS = {
    "totalacceleration.csv": ("acc", "m/s²"),
    "accelerometer.csv": ("body_acc", "m/s²"),
    "gravity.csv": ("gravity", "m/s²"),
    "gyroscope.csv": ("gyro", "rad/s"),
    "magnetometer.csv": ("mag", "µT"),
}
_LOGGER_OPTIONAL = ("speed", "bearing")


def is_phyphox(folder: Source) -> bool:
    paths = {path.name.casefold(): path for path in folder.path.iterdir()}
    return "raw data.csv" in paths or ("meta" in paths and (paths["meta"] / "device.csv").exists())


def is_logger(folder: Source) -> bool:
    return any(_is_logger_file(folder.file(path.name)) for path in folder.path.iterdir())


def is_part_of_logger(source: Source) -> bool:
    return (
        not source.is_study
        and _is_logger_file(source)
        and source.path.with_name("Metadata.csv").exists()
    )


def _is_logger_file(source: Source) -> bool:
    is_sensor = source.path.name.casefold() in _LOGGER_SENSORS
    return is_sensor and b"seconds_elapsed" in source.head[:200].partition(b"\n")[0].lower()


class _Export:
    """A folder's tables, by their names in lower case. Those that nothing opens are reported."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.unread = {file.casefold(): file for file in list_files(source.path) if "/" not in file}

    def table(self, key: str) -> Table | None:
        if not (file := self.unread.pop(key, None)):
            return None
        name = f"{self.source.name}/{file}"
        try:
            return read_table(self.source.path / file, name)
        except EmptyTableError:
            self.source.tally.add("empty-file", name)
            return None

    def streams(self, table: Table, channels: list[str], unit: Literal["s", "ns"]) -> list[Stream]:
        options = Reading(channels=channels, time_unit=unit)
        file = self.source.file(table.name, options=options)
        return [raw.streams[0] for raw in read_long_table(table, file)] if channels else []

    def recordings(self, streams: list[Stream]) -> list[RawRecording]:
        source = self.source
        streams = [
            stream.only(rows)
            for stream in streams
            if (rows := wanted_rows([c.name for c in stream.channels], source.options))
        ]
        if not streams:
            raise InputError(
                f"{source.name} has no samples of an accelerometer, gyroscope or magnetometer."
            )
        for file in self.unread.values():
            source.tally.add("file-not-read", file)
        return [source.of_streams(streams)]


def read_phyphox(source: Source) -> list[RawRecording]:
    export, streams = _Export(source), []
    for key in [key for key in export.unread if key.endswith((".csv", ".tsv"))]:
        if table := export.table(key):
            described = map(describe_channel, table.frame.columns)
            streams += export.streams(table, [c.name for c in described if c.quantity], "s")
    return export.recordings(streams)


def read_logger(source: Source) -> list[RawRecording]:
    export = _Export(source)
    tables = {key: table for key in _LOGGER_SENSORS if (table := export.table(key))}
    if "totalacceleration.csv" in tables:
        # The same as the sum of these two, which is all that iOS offers.
        tables.pop("accelerometer.csv", None)
        tables.pop("gravity.csv", None)
    streams, sign = [], _logger_sign(export)
    for key, table in tables.items():
        sensor, unit = _LOGGER_SENSORS[key]
        table = replace(table, frame=table.frame.drop("seconds_elapsed", strict=False))
        for stream in export.streams(table, [f"{sensor}_{axis}={axis}" for axis in AXES], "ns"):
            channels = tuple(replace(channel, unit=unit) for channel in stream.channels)
            values = stream.values * (sign if unit == "m/s²" else 1)
            streams.append(replace(stream, channels=channels, values=values))
    streams = _with_gravity(streams)
    if source.options.channels and (location := export.table("location.csv")):
        for stream in export.streams(location, list(_LOGGER_OPTIONAL), "ns"):
            values = np.where(stream.values < 0, np.nan, stream.values)
            streams.append(replace(stream, values=values))
    return export.recordings(streams)


def _logger_sign(export: _Export) -> int:
    """iOS reports acceleration with the opposite sign, unless the app standardised it."""
    if (metadata := export.table("metadata.csv")) is None:
        raise InputError(
            f"{export.source.name} lacks Sensor Logger's Metadata.csv, which says whether the "
            "phone reverses the sign of acceleration. Give the whole export."
        )
    facts = {name.casefold(): metadata.texts(name)[0].casefold() for name in metadata.frame.columns}
    return -1 if facts.get("platform") == "ios" and facts.get("standardisation") != "true" else 1


def _with_gravity(streams: list[Stream]) -> list[Stream]:
    """Add gravity at once, so that an iPhone's channels are those of an Android phone."""
    by_source = {stream.channels[0].source: stream for stream in streams}
    body, gravity = by_source.get("body_acc"), by_source.get("gravity")
    if body is None or gravity is None or not len(body.channels) == len(gravity.channels) == 3:
        return streams
    order = np.argsort(gravity.times, kind="stable")
    at, known = (times - body.times[0] for times in (body.times, gravity.times[order]))
    # Gravity changes slowly, so straight lines between its samples are enough.
    pull = {
        c.axis: np.interp(at, known, row[order], np.nan, np.nan)
        for c, row in zip(gravity.channels, gravity.values, strict=True)
    }
    values = body.values + np.array(
        [pull[channel.axis] for channel in body.channels], dtype=np.float32
    )
    channels = tuple(
        replace(c, name=f"acc_{c.axis}", source="acc", quantity="acc") for c in body.channels
    )
    return [
        replace(body, channels=channels, values=values),
        *(s for s in streams if s not in (body, gravity)),
    ]
