"""Reads one path as recordings, in whichever format it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from kinetrust.core.errors import InputError
from kinetrust.core.settings import Reading
from kinetrust.readers.actigraph import is_actigraph, read_actigraph
from kinetrust.readers.apps import is_app_export, read_app_export
from kinetrust.readers.columns import is_known
from kinetrust.readers.files import as_folder, is_zip, read_utf8
from kinetrust.readers.shoaib import is_shoaib, read_shoaib
from kinetrust.readers.table import Table
from kinetrust.readers.tables import read_table, read_text_table
from kinetrust.readers.wisdm import is_wisdm, read_wisdm
from kinetrust.signal.raw import RawRecording
from kinetrust.signal.tally import Tally

_TYPED_SUFFIXES = (".parquet", ".xlsx", ".arff")
_OWN_LAYOUTS = [(is_actigraph, read_actigraph), (is_wisdm, read_wisdm), (is_shoaib, read_shoaib)]


@dataclass(frozen=True)
class Entry:
    """A file or an app's export, with what a pattern or manifest says about it.

    Entries with the same `trial` and different channels are one recording.
    """

    path: Path
    name: str
    known: Mapping[str, str]
    trial: tuple[str, ...] = ()
    offset_ns: int = 0
    rate_hz: float | None = None


def open_file(entry: Entry, options: Reading, tally: Tally) -> Table | list[RawRecording]:
    """Give the recordings of a format that has its own reader, or else the file's table."""
    path, name = entry.path, entry.name
    if path.is_dir() or is_zip(path):
        with as_folder(path, name) as folder:
            inner = next(
                (f for f in [folder, *sorted(folder.iterdir())] if f.is_dir() and is_app_export(f)),
                None,
            )
            if inner is None:
                raise InputError(f"{name} is not an export of Sensor Logger or phyphox.")
            return [read_app_export(inner, name, options, tally, entry.known)]
    if path.suffix.casefold() in _TYPED_SUFFIXES:
        return read_table(path, name)
    data = read_utf8(path, name)
    for recognises, read in _OWN_LAYOUTS:
        if recognises(data):
            return read(data, name, options, tally, entry.known)
    return read_text_table(data, name)


def read_plain_csv(entry: Entry) -> bytes | None:
    """Give a file's text if it is a CSV with one row a line, and a header that Kinetrust knows."""
    if entry.path.suffix.casefold() not in (".csv", ".txt") or not entry.path.is_file():
        return None
    data = read_utf8(entry.path, entry.name)
    header = data[: data.find(b"\n") + 1]
    if b'"' in data or not _is_plain_header(header):
        return None
    return data if data.endswith(b"\n") else data + b"\n"


@lru_cache(maxsize=64)
def _is_plain_header(header: bytes) -> bool:
    names = header.decode().split(",")
    return not set(header) & set(b";\t|") and sum(map(is_known, names)) > max(1, len(names) / 2)
