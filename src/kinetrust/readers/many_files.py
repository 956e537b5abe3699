"""Reads many files, and joins the sensors that were saved apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from kinetrust.data.channels import QUANTITIES, describe_channel
from kinetrust.data.options import Reading
from kinetrust.preprocessing.model_input import current_target
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.devices.apps import is_part_of_export
from kinetrust.readers.formats import Entry, open_file, read_rows
from kinetrust.readers.mocap.kinect import is_kinect_gait, read_kinect_walks
from kinetrust.readers.tables.batched_csv import read_plain, read_together
from kinetrust.readers.tables.long_files import read_long_file
from kinetrust.readers.tables.setup_columns import names_device
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime import spill
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import words

_BATCH_BYTES = 2**23
_Content = list[RawRecording]


def read_entries(entries: Sequence[Entry], options: Reading, tally: Tally) -> list[RawRecording]:
    for entry in entries:
        if is_part_of_export(entry.path):
            raise InputError(
                f"{entry.name} is one file of a Sensor Logger export, which needs its others to be "
                "read rightly. Let the pattern or manifest name the folder instead."
            )

    entries = _with_devices_as_setup(entries)
    sizes = [entry.path.stat().st_size for entry in entries]
    is_large = sum(sizes) >= spill.LARGE_BYTES

    def read(batch: list[Entry]) -> tuple[list[_Content], Tally]:
        own = Tally()
        found = [
            [raw.shifted(entry.offset_ns) if entry.offset_ns else raw for raw in raws]
            for entry, raws in zip(batch, _read_batch(batch, options, own), strict=True)
        ]
        return [[raw.spilled() for raw in raws] for raws in found] if is_large else found, own

    contents: list[_Content] = []
    # Merged in order, the counts do not depend on which thread finished first.
    for found, counted in in_threads(
        read, _batches(entries, sizes), step="Reading files", jobs=None
    ):
        contents += found
        tally.absorb(counted)
    trials: dict[tuple[str, ...], _Content] = {}
    for entry, raws in zip(entries, contents, strict=True):
        for raw in raws:
            key = (*entry.trial, raw.subject, raw.trial)
            described = replace(raw, setup=raw.setup.with_facts(entry.setup))
            trials.setdefault(key, []).append(described)
    if not trials:
        raise EmptyTableError(entries[0].name + (", like every other file," if entries[1:] else ""))
    return [raw for raws in trials.values() for raw in _join(raws)]


def _with_devices_as_setup(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Where each trial used one of several devices, the device does not name the channels.

    Otherwise no two devices would have a channel in common.
    """
    by_trial: dict[tuple[str, ...], set[str]] = {}
    for entry in entries:
        sensor = entry.known.get("sensor", "")
        if not any(names_device(name) and text == sensor for name, text in entry.setup.items()):
            return entries
        by_trial.setdefault(entry.trial, set()).add(sensor)
    devices, target = set[str]().union(*by_trial.values()), current_target()
    are_alike = not any(c.device for c in target.channels) if target else len(devices) > 1
    if (
        not are_alike
        or any(len(used) > 1 for used in by_trial.values())
        or any(describe_channel(f"{device} x").quantity for device in devices)
    ):
        return entries
    return [
        replace(entry, known={role: text for role, text in entry.known.items() if role != "sensor"})
        for entry in entries
    ]


def _batches(entries: Sequence[Entry], sizes: list[int]) -> list[list[Entry]]:
    batches: list[list[Entry]] = []
    filled = _BATCH_BYTES
    for entry, size in zip(entries, sizes, strict=True):
        if filled + size > _BATCH_BYTES or not batches:
            batches.append([])
            filled = 0
        batches[-1].append(entry)
        filled += size
    return batches


def _read_batch(batch: list[Entry], options: Reading, tally: Tally) -> Iterator[_Content]:
    """Parse neighbours of one dialect as one table, which costs far less for small files."""
    if walks := _read_walks_together(batch):
        yield from walks[0]
        tally.absorb(walks[1])
        return
    plains = map(read_plain, batch) if len(batch) > 1 else [None]
    for dialect, group in groupby(zip(batch, plains, strict=True), lambda f: f[1] and f[1].dialect):
        entries, texts = zip(*group, strict=True)
        own = replace(options, rate=entries[0].rate_hz or options.rate)
        if dialect and (together := read_together(entries, texts, own)):
            yield from together[0]
            tally.absorb(together[1])
        else:
            yield from (_read_alone(entry, options, tally) for entry in entries)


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
        known = {"file": entry.name, **entry.known}
        content = read_long_file(entry, options, tally, known) or open_file(entry, options, tally)
        if isinstance(content, Table):
            return read_rows(content, options, tally, known)
    except EmptyTableError:
        tally.add("empty-file", entry.name)
        return []
    return content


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
    values: dict[str, set[str]] = {}
    for name, value in (fact for raw in raws for fact in raw.setup.facts.items()):
        values.setdefault(name, set()).add(value)
    setup = raws[0].setup.with_facts({name: " + ".join(sorted(v)) for name, v in values.items()})
    return replace(raws[0], streams=tuple(streams), files=files, setup=setup)
