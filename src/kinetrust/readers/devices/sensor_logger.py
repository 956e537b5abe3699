"""Sensor Logger's export: a folder or zip with one CSV for each sensor of a phone or watch."""

from dataclasses import replace

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.readers.devices.export_folder import ExportFolder
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError

# Each file's quantity and unit. Accelerometer is free of gravity.
_SENSORS = {
    "totalacceleration.csv": ("acc", "m/s²"),
    "accelerometer.csv": ("body_acc", "m/s²"),
    "gravity.csv": ("gravity", "m/s²"),
    "gyroscope.csv": ("gyro", "rad/s"),
    "magnetometer.csv": ("mag", "µT"),
}
# A Wear OS watch has the phone's files under a prefix, and an Apple Watch has one of its own.
_DEVICES = {"": "", "watch": "wrist_"}
_APPLE_WATCH = "wristmotion.csv"
_APPLE_COLUMNS = {
    "acceleration": "body_acc",
    "gravity": "gravity",
    "rotationrate": "gyro",
    "rotation": "gyro",
}
_FILES = {prefix + file for prefix in _DEVICES for file in _SENSORS} | {_APPLE_WATCH}
_OPTIONAL = ("speed", "bearing")


def is_folder(folder: Source) -> bool:
    files = [file for path in folder.path.iterdir() if _is_sensor(file := folder.file(path.name))]
    # The watch's file is whole in itself, and is often passed on alone.
    return any(file.name.casefold() != _APPLE_WATCH or _has_metadata(file) for file in files)


def is_part(source: Source) -> bool:
    return not source.is_study and _is_sensor(source) and _has_metadata(source)


def is_watch_file(source: Source) -> bool:
    is_named = source.path.name.casefold() == _APPLE_WATCH
    return is_named and _is_sensor(source) and _has_metadata(source)


def _has_metadata(source: Source) -> bool:
    return source.path.with_name("Metadata.csv").exists()


def _is_sensor(source: Source) -> bool:
    is_named = source.path.name.casefold() in _FILES
    return is_named and b"seconds_elapsed" in source.head[:400].partition(b"\n")[0].lower()


def read_folder(source: Source) -> list[RawRecording]:
    return _read(ExportFolder(source))


def read_watch_file(source: Source) -> list[RawRecording]:
    export = ExportFolder(replace(source, path=source.path.parent))
    export.unread = {k: v for k, v in export.unread.items() if k in (_APPLE_WATCH, "metadata.csv")}
    return _read(export)


def _read(export: ExportFolder) -> list[RawRecording]:
    streams, sign = [], _logger_sign(export)
    for prefix, device in _DEVICES.items():
        streams += _device_streams(export, prefix, device)
    if table := export.table(_APPLE_WATCH):
        streams += _apple_streams(export, table)
    streams = [
        replace(stream, values=stream.values * sign)
        if stream.channels[0].quantity in ("acc", "body_acc", "gravity")
        else stream
        for stream in streams
    ]
    for device in _DEVICES.values():
        streams = _with_gravity(streams, device)
    if export.source.options.channels and (location := export.table("location.csv")):
        for stream in export.streams(location, list(_OPTIONAL), "ns"):
            values = np.where(stream.values < 0, np.nan, stream.values)
            streams.append(replace(stream, values=values))
    return export.recordings(streams)


def _vector(
    export: ExportFolder, table: Table, columns: str, source: str, unit: str
) -> list[Stream]:
    """Read the x, y and z whose names start with `columns`."""
    table = replace(table, frame=table.frame.drop("seconds_elapsed", strict=False))
    names = {name.casefold(): name for name in table.frame.columns}
    entries = [f"{source}_{a}={names[columns + a]}" for a in AXES if columns + a in names]
    return [
        replace(stream, channels=tuple(replace(channel, unit=unit) for channel in stream.channels))
        for stream in export.streams(table, entries, "ns")
    ]


def _device_streams(export: ExportFolder, prefix: str, device: str) -> list[Stream]:
    tables = {file: table for file in _SENSORS if (table := export.table(prefix + file))}
    if "totalacceleration.csv" in tables:
        # The same as the sum of these two, which is all that iOS offers.
        tables.pop("accelerometer.csv", None)
        tables.pop("gravity.csv", None)
    streams = []
    for file, table in tables.items():
        quantity, unit = _SENSORS[file]
        streams += _vector(export, table, "", device + quantity, unit)
    return streams


def _apple_streams(export: ExportFolder, table: Table) -> list[Stream]:
    streams = []
    for columns, quantity in _APPLE_COLUMNS.items():
        # Whether standardising turns the watch's g into m/s² is not documented, so gravity decides.
        unit = "rad/s" if quantity == "gyro" else ""
        streams += _vector(export, table, columns, f"wrist_{quantity}", unit)
    return streams


def _logger_sign(export: ExportFolder) -> int:
    """iOS reports acceleration with the opposite sign, unless the app standardised it."""
    if (metadata := export.table("metadata.csv")) is None:
        raise InputError(
            f"{export.source.name} lacks Sensor Logger's Metadata.csv, which says whether the "
            "phone reverses the sign of acceleration. Give the whole export."
        )
    facts = {name.casefold(): metadata.texts(name)[0].casefold() for name in metadata.frame.columns}
    return -1 if facts.get("platform") == "ios" and facts.get("standardisation") != "true" else 1


def _with_gravity(streams: list[Stream], device: str) -> list[Stream]:
    """Add gravity at once, so that an iPhone's channels are those of an Android phone."""
    by_source = {stream.channels[0].source: stream for stream in streams}
    body, gravity = by_source.get(f"{device}body_acc"), by_source.get(f"{device}gravity")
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
        replace(c.measuring("acc"), name=f"{device}acc_{c.axis}") for c in body.channels
    )
    return [
        replace(body, channels=channels, values=values),
        *(s for s in streams if s not in (body, gravity)),
    ]
