"""phyphox's export: one table a sensor, or `Raw Data.csv`, and a folder `meta`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrust.data.channels import describe_channel, split_unit
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.readers.devices.export_folder import ExportFolder
from kinetrust.readers.source import Source
from kinetrust.readers.tables.contents import read_table_file
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_EVENTS = Path("meta", "time.csv")
_EVENT_COLUMNS = ("event", "experiment time", "system time")


def is_folder(folder: Source) -> bool:
    paths = {path.name.casefold(): path for path in folder.path.iterdir()}
    has_meta = "meta" in paths and (paths["meta"] / "device.csv").exists()
    return "raw data.csv" in paths or has_meta or _has_events(folder.path)


def is_file(source: Source) -> bool:
    return b"Time (s)" in source.head[:16] and _has_events(source.path.parent)


def _has_events(folder: Path) -> bool:
    if not (path := folder / _EVENTS).is_file():
        return False
    with path.open("rb") as file:
        return b"experiment time" in file.readline(200)


def read_folder(source: Source) -> list[RawRecording]:
    export, streams = ExportFolder(source), []
    for key in [key for key in export.unread if key.endswith((".csv", ".tsv"))]:
        if table := export.table(key):
            described = map(describe_channel, table.frame.columns)
            streams += export.streams(table, [c.name for c in described if c.quantity], "s")
    return [_with_pauses(raw, source.path) for raw in export.recordings([*map(_named, streams)])]


def read_file(source: Source) -> list[RawRecording | Table]:
    return [
        item if isinstance(item, Table) else _with_pauses(item, source.path.parent)
        for item in read_table_file(source)
    ]


def _named(stream: Stream) -> Stream:
    """On iOS, the columns of every sensor are called X, Y and Z."""
    channels = tuple(
        replace(c, name=f"{c.source}_{c.axis}") if len(split_unit(c.name)[0]) == 1 else c
        for c in stream.channels
    )
    return replace(stream, channels=channels)


def _with_pauses(raw: RawRecording, folder: Path) -> RawRecording:
    """The experiment's clock stops during a pause, which would splice the parts together."""
    if not _has_events(folder):
        return raw
    try:
        table = read_table(folder / _EVENTS, f"{raw.name}'s {_EVENTS.as_posix()}")
    except EmptyTableError:
        return raw
    if lacking := [name for name in _EVENT_COLUMNS if name not in table.frame]:
        raise InputError(f"{table.name} lacks {listing(lacking)}. Export the experiment again.")
    event, *clocks = _EVENT_COLUMNS
    starts = table.rows(np.array(table.texts(event)) == "START")
    if len(starts) < 2:
        return raw
    experiment, system = (starts.numbers(name).to_numpy().astype(float) for name in clocks)
    paused = (system - system[0]) - (experiment - experiment[0])
    if not (np.abs([paused, experiment]) < 1e9).all():
        raise InputError(f"{table.name} has a START without a time. Export the experiment again.")
    resumed_ns, paused_ns = (np.rint(s * NS_PER_S).astype(np.int64) for s in (experiment, paused))
    streams = []
    for stream in raw.streams:
        times = np.asarray(stream.times)
        part = np.searchsorted(resumed_ns[1:], times, side="right")
        streams.append(replace(stream, times=times + paused_ns[part]))
    return replace(raw, streams=tuple(streams))
