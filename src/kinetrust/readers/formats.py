"""Reads one path as recordings, in whichever format it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrust.core.channels import QUANTITIES, describe_channel
from kinetrust.core.errors import InputError
from kinetrust.core.parallel import in_threads
from kinetrust.core.settings import Reading
from kinetrust.core.text import words
from kinetrust.readers.actigraph import is_actigraph, read_actigraph
from kinetrust.readers.apps import is_app_export, read_app_export
from kinetrust.readers.files import as_folder, is_zip, read_utf8
from kinetrust.readers.long_table import read_long_table
from kinetrust.readers.shoaib import is_shoaib, read_shoaib
from kinetrust.readers.table import EmptyTableError, Table
from kinetrust.readers.tables import read_table, read_text_table
from kinetrust.readers.wisdm import is_wisdm, read_wisdm
from kinetrust.signal.raw import RawRecording, channel_key
from kinetrust.signal.tally import Tally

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
    if path.suffix.casefold() in (".parquet", ".xlsx", ".arff"):
        return read_table(path, name)
    data = read_utf8(path, name)
    for recognises, read in _OWN_LAYOUTS:
        if recognises(data):
            return read(data, name, options, tally, entry.known)
    return read_text_table(data, name)


def read_entries(entries: Sequence[Entry], options: Reading, tally: Tally) -> list[RawRecording]:
    """Read many files, and join the sensors that were saved apart."""

    def read(entry: Entry) -> list[RawRecording]:
        own = replace(options, rate=entry.rate_hz) if entry.rate_hz else options
        try:
            content = open_file(entry, own, tally)
        except EmptyTableError:
            if len(entries) == 1:
                raise
            tally.add("empty-file", entry.name)
            return []
        if isinstance(content, Table):
            content = read_long_table(content, own, tally, {"file": entry.name, **entry.known})
        return [_shifted(raw, entry.offset_ns) for raw in content] if entry.offset_ns else content

    # The first file goes alone, so that its columns are listed first and in their order.
    contents = [read(entries[0]), *in_threads(read, entries[1:], step="Reading files", jobs=None)]
    trials: dict[tuple[str, ...], list[RawRecording]] = {}
    for entry, raws in zip(entries, contents, strict=True):
        for raw in raws:
            trials.setdefault((*entry.trial, raw.subject, raw.fields["recording"]), []).append(raw)
    if not trials:
        raise InputError(f"All {len(entries):,} files are empty, such as {entries[0].name}.")
    return [raw for raws in trials.values() for raw in _join(raws)]


def _shifted(raw: RawRecording, offset_ns: int) -> RawRecording:
    return replace(raw, streams=tuple(replace(s, times=s.times + offset_ns) for s in raw.streams))


def _join(raws: list[RawRecording]) -> list[RawRecording]:
    """Join all, if each has its own sensors; else those whose paths differ only in the sensor."""
    if len(raws) == 1:
        return raws
    if _have_own_sensors(raws):
        return [_joined(raws)]
    alike: dict[tuple[str, ...], list[RawRecording]] = {}
    for raw in raws:
        rest = (
            w
            for w in words(raw.name)
            if len(w) < 3 or describe_channel(f"{w} x").quantity not in QUANTITIES
        )
        alike.setdefault(tuple(rest), []).append(raw)
    return [
        raw for own in alike.values() for raw in ([_joined(own)] if _have_own_sensors(own) else own)
    ]


def _have_own_sensors(raws: list[RawRecording]) -> bool:
    keys = [raw.channel_keys for raw in raws]
    axes = [[key for key in own if key[1]] or own for own in keys]
    return len({key for own in axes for key in own}) == sum(map(len, axes))


def _joined(raws: list[RawRecording]) -> RawRecording:
    seen: set[tuple[str, str]] = set()
    streams = []
    for stream in (stream for raw in raws for stream in raw.streams):
        # A column that several files repeat, such as a temperature, is taken from the first.
        keys = [channel_key(channel) for channel in stream.channels]
        if fresh := [place for place, key in enumerate(keys) if key not in seen]:
            streams.append(stream.only(fresh))
        seen.update(keys)
    files = "\n".join(raw.fields["file"] for raw in raws)
    return replace(raws[0], streams=tuple(streams), fields={**raws[0].fields, "file": files})
