"""Empatica E4's export: one file a signal, whose first rows are its start and its rate."""

import re
from datetime import UTC, datetime

import numpy as np

from kinetrust.data.channels import AXES, Channel
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream, even_times
from kinetrust.readers.devices.export_folder import ExportFolder
from kinetrust.readers.named_channels import as_chosen
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import matches
from kinetrust.readers.tables.loading import read_text_table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import words

_ACC = tuple(Channel(f"acc_{axis}", "acc", axis, "1/64 g", "acc") for axis in AXES)
_UNITS = {"eda": "µS", "bvp": "", "temp": "°C", "hr": "bpm"}
# Each of the two rows repeats its value for every column.
_HEAD = re.compile(
    rb"(1\d{9}(?:\.\d+)?|20\d\d-\d\d-\d\d \d\d:\d\d:\d\d)(?:([,;]) ?\1\2 ?\1)?\r?\n"
    rb"([1-9]\d{0,2})(?:\.0+)?(?(2)(?:\2 ?\3(?:\.0+)?){2})\r?\n"
)


def is_file(source: Source) -> bool:
    return bool(_HEAD.match(source.text_head))


def is_folder(folder: Source) -> bool:
    return (folder.path / "ACC.csv").is_file() and is_file(folder.file("ACC.csv"))


def read_file(source: Source) -> list[RawRecording]:
    return [source.of_streams([as_chosen(source, _stream(source))])]


def read_folder(source: Source) -> list[RawRecording]:
    """Signals other than acceleration are read for --channels, or for a model that needs them."""
    export = ExportFolder(source)
    needed = [channel.name for channel in source.target.channels] if source.target else []
    asked = [*(source.options.channels or ()), *needed]
    signals = ["acc", *(name for name in _UNITS if any(matches(name, glob) for glob in asked))]
    files = filter(None, [export.file(f"{signal}.csv") for signal in signals])
    every_channel = {"channels": None, "ignore": None}
    streams = [as_chosen(file.with_options(**every_channel), _stream(file)) for file in files]
    return export.recordings(streams)


def _stream(source: Source) -> Stream:
    text = source.text()
    if not (head := _HEAD.match(text)):
        raise InputError(f"{source.name} does not begin with its start and rate, as Empatica's do.")
    start, separator, rate_hz = head.groups()
    signal = next((word for word in words(source.path.stem) if word in _UNITS), "signal")
    channels = _ACC if separator else (Channel(signal, signal, unit=_UNITS.get(signal, "")),)
    header = (separator or b"").join(channel.name.encode() for channel in channels)
    table = read_text_table(b"\n%s\n%s" % (header, text[head.end() :]), source.name)
    times = _start_ns(start.decode(), source.name) + even_times(len(table), float(rate_hz))
    return Stream(channels, table.floats(table.frame.columns), times, utc_offset_s=np.nan)


def _start_ns(start: str, name: str) -> int:
    if "-" not in start:
        return round(float(start) * 1e6) * 1000
    try:
        return int(datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()) * NS_PER_S
    except ValueError:
        raise InputError(f"{name}, line 1: {start!r} is no date and time.") from None
