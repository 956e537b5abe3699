"""Reads many files, and joins the sensors that were saved apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest

import numpy as np

from kinetrust.data.channels import QUANTITIES, describe_channel
from kinetrust.preprocessing.raw import DATED_NS, RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import TEXT_SUFFIXES
from kinetrust.readers.registry import find_reader, read_source
from kinetrust.readers.source import Source
from kinetrust.readers.tables.setup_columns import names_device
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime import spill
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import words

_BATCH_BYTES, _SMALL_BYTES = 2**23, 2**18
_Content = Sequence[RawRecording | Table]


def read_recordings(sources: Sequence[Source], tally: Tally) -> list[RawRecording]:
    raws, features = read_sources(sources, tally)
    if features:
        raise InputError(
            f"{features[0][1].name} holds ready features, which a manifest cannot list. Give their "
            "folder with a --pattern, or if they are samples, say --kind signal."
        )
    return raws


def read_sources(
    sources: Sequence[Source], tally: Tally
) -> tuple[list[RawRecording], list[tuple[Source, Table]]]:
    """Give the recordings, or else the tables of ready features."""
    sources = _with_devices_as_setup(sources)
    sizes = [source.path.stat().st_size for source in sources]
    read = partial(_read_batch, is_large=sum(sizes) >= spill.LARGE_BYTES)
    contents: list[_Content] = []
    batches = _batches(sources, sizes)
    # Small text files are parsed together, on Polars' threads. What is left to do for each is
    # Python's work, for which more threads would only contend.
    are_small = sum(sizes) < _SMALL_BYTES * len(sizes) and sources[0].path.suffix in TEXT_SUFFIXES
    jobs = 1 if are_small else None
    # Merged in order, the counts do not depend on which thread finished first.
    for found, counted in in_threads(read, batches, step="Reading files", jobs=jobs):
        contents += found
        tally.absorb(counted)
    trials: dict[tuple[str, ...], list[RawRecording]] = {}
    features = []
    for source, content in zip(sources, contents, strict=True):
        for item in content:
            if isinstance(item, Table):
                features.append((source, item))
            else:
                key = (*source.trial, item.subject, item.trial)
                trials.setdefault(key, []).append(_described(item, source))
    raws = [raw for trial in trials.values() for raw in _join(trial)]
    if raws and features:
        raise InputError(
            f"{features[0][1].name} holds ready features, and {raws[0].name} samples. Load one "
            "kind at a time, or say what both are with --kind."
        )
    if not raws and not features:
        raise EmptyTableError(sources[0].name + (", like every other file," if sources[1:] else ""))
    return raws, features


def _described(raw: RawRecording, source: Source) -> RawRecording:
    setup = replace(
        raw.setup,
        facts={**raw.setup.facts, **source.setup},
        fields={**raw.setup.fields, **source.fields},
    )
    return replace(raw, setup=setup)


def _with_devices_as_setup(sources: Sequence[Source]) -> Sequence[Source]:
    """Where each trial used one of several devices, the device does not name the channels.

    Otherwise no two devices would have a channel in common.
    """
    by_trial: dict[tuple[str, ...], set[str]] = {}
    for source in sources:
        sensor = source.known.get("sensor", "")
        if not any(names_device(name) and text == sensor for name, text in source.setup.items()):
            return sources
        by_trial.setdefault(source.trial, set()).add(sensor)
    devices, target = set[str]().union(*by_trial.values()), sources[0].target
    are_alike = not any(c.device for c in target.channels) if target else len(devices) > 1
    if (
        not are_alike
        or any(len(used) > 1 for used in by_trial.values())
        or any(describe_channel(f"{device} x").quantity for device in devices)
    ):
        return sources
    return [
        replace(
            source, known={role: text for role, text in source.known.items() if role != "sensor"}
        )
        for source in sources
    ]


def _batches(sources: Sequence[Source], sizes: list[int]) -> list[list[Source]]:
    batches: list[list[Source]] = []
    filled = _BATCH_BYTES
    for source, size in zip(sources, sizes, strict=True):
        if filled + size > _BATCH_BYTES or not batches:
            batches.append([])
            filled = 0
        batches[-1].append(source)
        filled += size
    return batches


def _read_batch(batch: list[Source], *, is_large: bool) -> tuple[list[_Content], Tally]:
    tally, contents = Tally(), list[_Content]()
    for reader, group in groupby((replace(source, tally=tally) for source in batch), find_reader):
        sources = list(group)
        together = reader.read_many(sources) if reader and reader.read_many and sources[1:] else []
        for source, raws in zip_longest(sources, together):
            try:
                items = read_source(source, reader) if raws is None else raws
                contents.append([_placed(item, source.offset_ns, is_large) for item in items])
            except EmptyTableError:
                tally.add("empty-file", source.name)
                contents.append([])
    return contents, tally


def _placed(item: RawRecording | Table, offset_ns: int, is_large: bool) -> RawRecording | Table:
    if isinstance(item, Table):
        return item
    raw = item.shifted(offset_ns) if offset_ns else item
    return raw.spilled() if is_large else raw


def _join(raws: list[RawRecording]) -> list[RawRecording]:
    """Join all, if each has other sensors; else those named alike, or recorded at one time."""
    if len(raws) == 1:
        return raws
    if _sensors_differ(raws):
        return [_joined(raws)]
    alike: dict[tuple[str, ...], list[RawRecording]] = {}
    for raw in raws:
        rest = (
            w
            for w in words(raw.name)
            if len(w) < 3 or describe_channel(f"{w} x").quantity not in QUANTITIES
        )
        alike.setdefault(tuple(rest), []).append(raw)
    return _join_each(_simultaneous(_join_each(alike.values())))


def _join_each(groups: Iterable[list[RawRecording]]) -> list[RawRecording]:
    return [
        raw
        for group in groups
        for raw in ([_joined(group)] if group[1:] and _sensors_differ(group) else group)
    ]


def _simultaneous(raws: list[RawRecording]) -> list[list[RawRecording]]:
    """Group the recordings that mostly overlap on the world's clock, and leave others single."""
    if len({frozenset(raw.channel_keys) for raw in raws}) == 1:
        return [[raw] for raw in raws]
    ends = [np.asarray(raw.streams[0].times)[[0, -1]].tolist() for raw in raws]
    groups: list[list[int]] = []
    for place in sorted(range(len(raws)), key=ends.__getitem__):
        start, stop = ends[place]
        first, last = ends[groups[-1][0]] if groups else (0, 0)
        if first > DATED_NS[0] and min(stop, last) - start > min(stop - start, last - first) / 2:
            groups[-1].append(place)
        else:
            groups.append([place])
    return [[raws[place] for place in group] for group in sorted(map(sorted, groups))]


def _sensors_differ(raws: list[RawRecording]) -> bool:
    keys = [raw.channel_keys for raw in raws]
    axes = [[key for key in present if key[1]] or present for present in keys]
    return len(set().union(*axes)) == sum(map(len, axes))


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
