"""Reads one path as recordings, in whichever format it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.devices.actigraph import is_actigraph, read_actigraph
from kinetrust.readers.devices.apps import is_app_export, read_app_export
from kinetrust.readers.devices.shoaib import is_shoaib, read_shoaib
from kinetrust.readers.devices.wisdm import is_wisdm, read_wisdm
from kinetrust.readers.files import as_folder, is_table, is_zip, read_utf8
from kinetrust.readers.mocap.kinect import is_kinect_gait, read_kinect_gait, read_ntu, read_utd_mhad
from kinetrust.readers.mocap.openpose import is_openpose, read_openpose
from kinetrust.readers.mocap.pose_table import (
    holds_skeleton,
    is_deeplabcut,
    read_deeplabcut,
    read_pose_table,
)
from kinetrust.readers.registry import find_reader, readers_for
from kinetrust.readers.source import Source
from kinetrust.readers.tables.loading import read_table, read_text_table
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import readable_name

_TYPED_SUFFIXES = (".parquet", ".xlsx", ".arff")
_OWN_FORMATS = [
    (is_actigraph, read_actigraph),
    (is_wisdm, read_wisdm),
    (is_shoaib, read_shoaib),
    (is_kinect_gait, read_kinect_gait),
    (is_deeplabcut, read_deeplabcut),
]


@dataclass(frozen=True)
class Entry:
    """A file or an app's export, with what a pattern or manifest says about it.

    Entries with the same `trial` and different channels are one recording. `setup` holds its site
    and device.
    """

    path: Path
    name: str
    known: Mapping[str, str]
    trial: tuple[str, ...] = ()
    offset_ns: int = 0
    rate_hz: float | None = None
    setup: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = {role: readable_name(text) for role, text in self.known.items()}
        object.__setattr__(self, "name", readable_name(self.name))
        object.__setattr__(self, "known", known)


def is_one_recording(folder: Path) -> bool:
    return is_app_export(folder) or is_openpose(folder)


def is_readable(name: str) -> bool:
    return (
        bool(readers_for(name))
        or is_table(name)
        or name.casefold().endswith((".zip", ".mat", ".skeleton"))
    )


def open_file(entry: Entry, options: Reading, tally: Tally) -> Table | list[RawRecording]:
    """Give the recordings of a format that has its own reader, or else the file's table."""
    path, name = entry.path, entry.name
    source = Source(path, name, options, tally, known=entry.known)
    if reader := find_reader(source):
        if not reader.read:
            raise InputError(f"{name} is {reader.name}. {reader.advice}")
        return [raw for raw in reader.read(source) if isinstance(raw, RawRecording)]
    if path.is_dir() or is_zip(path):
        with as_folder(path, name) as folder:
            inner = next(
                (
                    f
                    for f in [folder, *sorted(folder.iterdir())]
                    if f.is_dir() and is_one_recording(f)
                ),
                None,
            )
            if inner is None:
                raise InputError(f"{name} is not an export of Sensor Logger, phyphox or OpenPose.")
            read_folder = read_openpose if is_openpose(inner) else read_app_export
            return [read_folder(inner, name, options, tally, entry.known)]
    if path.suffix.casefold() == ".json":
        raise InputError(
            f"{name} is JSON. For OpenPose, name the folder that holds a clip's frames."
        )
    if path.suffix.casefold() == ".mat":
        return read_utd_mhad(path, name, entry.known)
    if path.suffix.casefold() == ".skeleton":
        return read_ntu(path, name, options, tally, entry.known)
    if path.suffix.casefold() in _TYPED_SUFFIXES:
        return read_table(path, name)
    data = read_utf8(path, name)
    for recognises, read in _OWN_FORMATS:
        if recognises(data):
            return read(data, name, options, tally, entry.known)
    return read_text_table(data, name)


def is_text_table(path: Path) -> bool:
    return is_table(path.name) and path.suffix.casefold() not in _TYPED_SUFFIXES


def has_own_reader(data: bytes) -> bool:
    return any(recognises(data) for recognises, _ in _OWN_FORMATS)


def read_rows(
    table: Table, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """Read a table of a skeleton's frames, or of sensors' samples."""
    read = read_pose_table if holds_skeleton(table.frame.columns, options) else read_long_table
    return read(table, options, tally, known)
