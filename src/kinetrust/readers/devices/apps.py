"""Exports of the phone apps Sensor Logger and phyphox: a folder or zip with one CSV a sensor."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from kinetrust.data.channels import AXES, describe_channel
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import list_files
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


def is_app_export(folder: Path) -> bool:
    names = {path.name.casefold(): path for path in folder.iterdir()}
    if "raw data.csv" in names or ("meta" in names and (names["meta"] / "device.csv").exists()):
        return True
    return any(_is_logger_file(path) for name, path in names.items() if name in _LOGGER_SENSORS)


def is_part_of_export(path: Path) -> bool:
    is_sensor = path.name.casefold() in _LOGGER_SENSORS and path.is_file()
    return is_sensor and _is_logger_file(path) and path.with_name("Metadata.csv").exists()


def _is_logger_file(path: Path) -> bool:
    with path.open("rb") as file:
        return b"seconds_elapsed" in file.readline(200).lower()


def read_app_export(
    folder: Path, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> RawRecording:
    files = {file.casefold(): file for file in list_files(folder) if "/" not in file}
    export = _Export(folder, name, files, options, tally)
    is_logger = any(_is_logger_file(folder / files[key]) for key in files.keys() & _LOGGER_SENSORS)
    streams = export.sensor_logger() if is_logger else export.phyphox()
    streams = [
        stream.only(rows)
        for stream in streams
        if (rows := wanted_rows([c.name for c in stream.channels], options))
    ]
    if not streams:
        raise InputError(f"{name} has no samples of an accelerometer, gyroscope or magnetometer.")
    for key, file in files.items():
        if key not in export.opened:
            tally.add("file-not-read", file)
    return RawRecording(
        name,
        known.get("subject", ""),
        tuple(streams),
        known.get("label", ""),
        files=(name,),
        trial=known.get("recording", ""),
    )


class _Export:
    def __init__(
        self, folder: Path, name: str, files: dict[str, str], options: Reading, tally: Tally
    ) -> None:
        self.folder, self.name, self.files = folder, name, files
        self.options, self.tally = options, tally
        self.opened: set[str] = set()

    def table(self, key: str) -> Table | None:
        if key not in self.files:
            return None
        self.opened.add(key)
        try:
            return read_table(self.folder / self.files[key], f"{self.name}/{self.files[key]}")
        except EmptyTableError:
            self.tally.add("empty-file", f"{self.name}/{self.files[key]}")
            return None

    def stream(
        self, table: Table, channels: list[str], time_unit: Literal["s", "ns"]
    ) -> list[Stream]:
        if not channels:
            return []
        options = Reading(channels=channels, time_unit=time_unit)
        return [raw.streams[0] for raw in read_long_table(table, options, self.tally, {})]

    def sensor_logger(self) -> list[Stream]:
        tables = {key: table for key in _LOGGER_SENSORS if (table := self.table(key))}
        if "totalacceleration.csv" in tables:
            # The same as the sum of these two, which is all that iOS offers.
            tables.pop("accelerometer.csv", None)
            tables.pop("gravity.csv", None)
        streams, sign = [], self._logger_sign()
        for key, table in tables.items():
            source, unit = _LOGGER_SENSORS[key]
            table = replace(table, frame=table.frame.drop("seconds_elapsed", strict=False))
            for stream in self.stream(table, [f"{source}_{axis}={axis}" for axis in AXES], "ns"):
                channels = tuple(replace(channel, unit=unit) for channel in stream.channels)
                values = stream.values * (sign if unit == "m/s²" else 1)
                streams.append(replace(stream, channels=channels, values=values))
        streams = _with_gravity(streams)
        if self.options.channels and (location := self.table("location.csv")):
            for stream in self.stream(location, list(_LOGGER_OPTIONAL), "ns"):
                streams.append(
                    replace(stream, values=np.where(stream.values < 0, np.nan, stream.values))
                )
        return streams

    def _logger_sign(self) -> int:
        """iOS reports acceleration with the opposite sign, unless the app standardised it."""
        metadata = self.table("metadata.csv")
        if metadata is None:
            raise InputError(
                f"{self.name} lacks Sensor Logger's Metadata.csv, which says whether the phone "
                "reverses the sign of acceleration. Give the whole export."
            )
        facts = {
            name.casefold(): metadata.texts(name)[0].casefold() for name in metadata.frame.columns
        }
        return (
            -1 if facts.get("platform") == "ios" and facts.get("standardisation") != "true" else 1
        )

    def phyphox(self) -> list[Stream]:
        streams = []
        for key in [key for key in self.files if key.endswith((".csv", ".tsv"))]:
            if table := self.table(key):
                described = map(describe_channel, table.frame.columns)
                streams += self.stream(table, [c.name for c in described if c.quantity], "s")
        return streams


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
