"""Chooses the channels that all recordings will share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.amounts import are_measured
from kinetrust.data.channels import Channel, describe_channels
from kinetrust.data.locations import LOCATION, find_locations
from kinetrust.preprocessing.counters import channel_counts
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.traces import label_varies
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key

Key = tuple[str, str]
# Recordings must have a channel in common in this share, or they are not one study. An accessory,
# such as a temperature beside an accelerometer, is not worth skipping more of them either.
_COMMON_SHARE = 0.8
# A sensor is kept, and the recordings without it are skipped, if each class keeps this share.
_CLASS_SHARE = 0.5


def with_distinct_channels(raw: RawRecording, tally: Tally) -> RawRecording:
    """Number the sensors that would land on the channels of an earlier one."""
    keys = raw.channel_keys
    if len(set(keys)) == len(keys):
        return raw
    uses: Counter[Key] = Counter()

    def distinct(channel: Channel) -> Channel:
        uses[channel.key] += 1
        if (number := uses[channel.key]) == 1:
            return channel
        source = "_".join(filter(None, [channel.device, str(number), channel.quantity]))
        name = f"{source}_{channel.axis}".rstrip("_")
        where = f"{channel.name} as {name}"
        tally.add("channel-repeated", where, not tally.has("channel-repeated", where))
        return replace(channel, name=name, source=source)

    streams = [replace(s, channels=tuple(map(distinct, s.channels))) for s in raw.streams]
    return replace(raw, streams=tuple(streams))


def select_channels(
    raws: Sequence[RawRecording], tally: Tally, *, named_by_user: bool
) -> tuple[list[RawRecording], list[Key]]:
    """Give the recordings with only the shared channels, and the order of those channels."""
    channels: dict[Key, Channel] = {}
    for stream in (stream for raw in raws for stream in raw.streams):
        for channel in stream.channels:
            channels.setdefault(channel.key, channel)
    if not named_by_user:
        for key, reason in _non_signals(raws).items():
            tally.ignore_column(channels.pop(key).name, reason)
    keys = [set(raw.channel_keys) & channels.keys() for raw in raws]
    common = _worth_keeping(raws, keys, list(channels), named_by_user=named_by_user)
    kept = [
        replace(raw, setup=raw.setup.with_facts({"the set of channels": _lack(channels, present)}))
        for raw, present in zip(raws, keys, strict=True)
        if common <= present
    ]
    if not common or not kept:
        found = listing(channel.name for channel in channels.values()) or "none"
        raise InputError(
            f"{listing(dict.fromkeys(raw.name for raw in raws), most=2)}: no channel of signal is "
            f"common to the recordings (found: {found}). If each sensor has its own file, put "
            "{sensor} in --pattern; to choose columns yourself, use --channels; for ready "
            "features, say --kind features."
        )
    for key in channels.keys() - common:
        tally.add("channel-dropped", channels[key].name)
    for raw, present in zip(raws, keys, strict=True):
        if not common <= present:
            tally.add("recording-skipped", raw.name)
    describe_channels(channels[key] for key in common)
    # A fixed order makes the result independent of how files arrange their columns.
    order = sorted(common, key=lambda key: (not key[1], natural_key(key[0]), key[1]))
    return [only_channels(raw, common) for raw in kept], order


def _worth_keeping(
    raws: Sequence[RawRecording],
    keys: Sequence[set[Key]],
    channels: Sequence[Key],
    *,
    named_by_user: bool,
) -> set[Key]:
    """Choose between losing a channel for everyone, and skipping the recordings without it."""
    uses = Counter(key for present in keys for key in present)
    if max(uses.values(), default=0) < _COMMON_SHARE * len(raws):
        return set()
    if min(uses.values()) == len(raws) or (named_by_user and max(map(len, keys)) == len(channels)):
        return set(channels)
    members = _by_class(raws)
    people = np.unique([raw.subject for raw in raws], return_inverse=True)[1]
    has_axes = any(axis for _, axis in channels)
    common, kept = set[Key](), np.ones(len(raws), dtype=bool)
    for key in sorted(channels, key=lambda key: (not key[1], -uses[key], key)):
        left = kept & np.array([key in present for present in keys])
        is_accessory = has_axes and not key[1]
        if (
            all(left[places].mean() >= _CLASS_SHARE for places in members)
            # Nobody would be left to test on.
            and len(set(people[left])) >= min(2, len(set(people)))
            and not (is_accessory and left.sum() < _COMMON_SHARE * kept.sum())
        ):
            common.add(key)
            kept = left
    # Some class may lack even the commonest channel.
    return common or {key for key in channels if uses[key] >= _COMMON_SHARE * len(raws)}


def _by_class(raws: Sequence[RawRecording]) -> list[list[int]]:
    """Give the places of all recordings, and of those of each class."""
    members: dict[str, list[int]] = {"": list(range(len(raws)))}
    for place, raw in enumerate(raws):
        for label in raw.labels_used | {raw.person_label} - {""}:
            members.setdefault(label, []).append(place)
    return [members[""]] if are_measured([*members][1:]) else [*members.values()]


def _lack(channels: Mapping[Key, Channel], present: set[Key]) -> str:
    absent = sorted({channels[key].source for key in channels.keys() - present}, key=natural_key)
    return f"without {listing(absent)}" if absent else "complete"


def only_channels(raw: RawRecording, keys: set[Key]) -> RawRecording:
    places = ([i for i, c in enumerate(s.channels) if c.key in keys] for s in raw.streams)
    streams = tuple(s.only(rows) for s, rows in zip(raw.streams, places, strict=True) if rows)
    return replace(raw, streams=streams)


def _non_signals(raws: Sequence[RawRecording]) -> dict[Key, str]:
    """Find columns that only count, say where someone is, or hold a fact about person or label.

    As channels, these would hand the model the answer or the order of the protocol.
    """
    streams = [stream for raw in raws for stream in raw.streams if not stream.layout]
    lone: dict[Key, list[tuple[Stream, int]]] = {}
    located: Counter[Key] = Counter()
    for stream in streams:
        names = [channel.name for channel in stream.channels]
        places = find_locations(dict(zip(names, stream.values, strict=True)))
        for row, channel in enumerate(stream.channels):
            located[channel.key] += 1 if channel.name in places else -1
            if not channel.axis:
                lone.setdefault(channel.key, []).append((stream, row))
    reasons = {key: _why_no_signal(columns) for key, columns in lone.items()}
    reasons |= {key: LOCATION for key, votes in located.items() if votes >= 0}
    return {key: reason for key, reason in reasons.items() if reason}


def _why_no_signal(columns: Sequence[tuple[Stream, int]]) -> str:
    steps, seconds, rises, falls = [], [], False, False
    for stream, row in columns:
        labels = None if label_varies(stream) else stream.labels
        within = slice(None) if labels is None else labels[1:] == labels[:-1]
        steps.append(np.diff(stream.values[row])[within])
        rises, falls = rises or (steps[-1] > 0).any(), falls or (steps[-1] < 0).any()
        if rises and falls:
            return ""
        seconds.append(np.diff(stream.times)[within].sum() / NS_PER_S)
    if not rises and not falls:
        return "it never changes within a label"
    counts = channel_counts(stream.channels[row].name, steps, seconds)
    return "it only counts up or down" if counts else ""
