"""Reads many files, and joins the sensors that were saved apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from kinetrust.core.channels import QUANTITIES, describe_channel
from kinetrust.core.errors import InputError
from kinetrust.core.parallel import in_threads
from kinetrust.core.settings import Reading
from kinetrust.core.text import words
from kinetrust.readers.apps import is_part_of_export
from kinetrust.readers.delimited import read_delimited
from kinetrust.readers.formats import Entry, open_file, read_plain_csv, read_rows
from kinetrust.readers.kinect import is_kinect_gait, read_kinect_walks
from kinetrust.readers.long_table import LongTable
from kinetrust.readers.roles import assign_roles
from kinetrust.readers.table import EmptyTableError, Table
from kinetrust.signal.raw import RawRecording
from kinetrust.signal.tally import Tally

_BATCH_BYTES = 2**23
_Content = list[RawRecording]


def read_entries(entries: Sequence[Entry], options: Reading, tally: Tally) -> list[RawRecording]:
    for entry in entries:
        if is_part_of_export(entry.path):
            raise InputError(
                f"{entry.name} is one file of a Sensor Logger export, which needs its others to be "
                "read rightly. Let the pattern or manifest name the folder instead."
            )

    def read(batch: list[Entry]) -> tuple[list[_Content], Tally]:
        own = Tally()
        return list(_read_batch(batch, options, own)), own

    contents: list[_Content] = []
    # Merged in order, the counts do not depend on which thread finished first.
    for found, counted in in_threads(read, _batches(entries), step="Reading files", jobs=None):
        contents += found
        tally.absorb(counted)
    trials: dict[tuple[str, ...], _Content] = {}
    for entry, raws in zip(entries, contents, strict=True):
        for raw in raws:
            key = (*entry.trial, raw.subject, raw.trial)
            trials.setdefault(key, []).append(
                _shifted(raw, entry.offset_ns) if entry.offset_ns else raw
            )
    if not trials:
        raise EmptyTableError(entries[0].name + (", like every other file," if entries[1:] else ""))
    return [raw for raws in trials.values() for raw in _join(raws)]


def _batches(entries: Sequence[Entry]) -> list[list[Entry]]:
    batches: list[list[Entry]] = []
    filled = _BATCH_BYTES
    for entry in entries:
        size = entry.path.stat().st_size
        if filled + size > _BATCH_BYTES or not batches:
            batches.append([])
            filled = 0
        batches[-1].append(entry)
        filled += size
    return batches


def _read_batch(batch: list[Entry], options: Reading, tally: Tally) -> Iterator[_Content]:
    """Parse neighbours with the same header as one table, which costs far less for small files."""

    if walks := _read_walks_together(batch):
        yield from walks[0]
        tally.absorb(walks[1])
        return

    def layout(file: tuple[Entry, bytes | None]) -> object:
        entry, text = file
        return text and (text[: text.find(b"\n")], entry.known.keys(), entry.rate_hz)

    texts = (
        map(read_plain_csv, batch)
        if len(batch) > 1 and not (options.layout or options.kind)
        else [None] * len(batch)
    )
    for plain, group in groupby(zip(batch, texts, strict=True), layout):
        files = list(group)
        own = replace(options, rate=files[0][0].rate_hz or options.rate)
        if plain and (together := _read_together([(e, t) for e, t in files if t], own)):
            yield from together[0]
            tally.absorb(together[1])
        else:
            yield from (_read_alone(entry, options, tally) for entry, _ in files)


def _read_together(
    files: list[tuple[Entry, bytes]], options: Reading
) -> tuple[list[_Content], Tally] | None:
    """Give nothing if any file is unusual. Read alone, it gets its own treatment or message."""
    (first, text), tally = files[0], Tally()
    header_length = text.find(b"\n") + 1
    bodies = [memoryview(text)[header_length:] for _, text in files]
    n_lines = [np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) for body in bodies]
    first_lines = 2 + np.cumsum([0, *n_lines])
    try:
        table = read_delimited(b"".join([text[:header_length], *bodies]), first.name)
        if table.lines[0] != first_lines[0]:
            return None
        rows = LongTable(table, assign_roles(table, options, tally, first.known), options, tally)
        edges = np.searchsorted(table.lines, first_lines).tolist()
        return [
            rows.recordings(
                entry.name, {"file": entry.name, **entry.known}, slice(*edges[i : i + 2])
            )
            for i, (entry, _) in enumerate(files)
        ], tally
    except InputError:
        return None


def _read_walks_together(batch: list[Entry]) -> tuple[list[_Content], Tally] | None:
    files, tally = [], Tally()
    for entry in batch:
        is_text = entry.path.suffix == ".txt" and entry.path.stat().st_size < _BATCH_BYTES
        if not is_text or not is_kinect_gait(data := entry.path.read_bytes()):
            return None
        files.append((data, entry.name, entry.known))
    try:
        return [[walk] for walk in read_kinect_walks(files, tally)], tally
    except InputError:
        return None


def _read_alone(entry: Entry, options: Reading, tally: Tally) -> _Content:
    options = replace(options, rate=entry.rate_hz or options.rate)
    try:
        content = open_file(entry, options, tally)
        if isinstance(content, Table):
            return read_rows(content, options, tally, {"file": entry.name, **entry.known})
    except EmptyTableError:
        tally.add("empty-file", entry.name)
        return []
    return content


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
        keys = [channel.key for channel in stream.channels]
        if fresh := [place for place, key in enumerate(keys) if key not in seen]:
            streams.append(stream.only(fresh))
        seen.update(keys)
    files = tuple(file for raw in raws for file in raw.files)
    return replace(raws[0], streams=tuple(streams), files=files)
