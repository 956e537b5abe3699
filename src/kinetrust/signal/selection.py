"""Chooses the channels that all recordings will share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrust.core.channels import Channel, describe_channels
from kinetrust.core.errors import InputError
from kinetrust.core.locations import LOCATION, find_locations
from kinetrust.core.text import listing, natural_key
from kinetrust.signal.counters import channel_counts
from kinetrust.signal.raw import NS_PER_S, RawRecording, Stream
from kinetrust.signal.tally import Tally

Key = tuple[str, str]
# A channel is kept, and the recordings without it are skipped, when this share has it.
_COMMON_SHARE = 0.8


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
    uses = Counter(key for raw in raws for key in raw.channel_keys)
    common = {key for key in channels if uses[key] >= _COMMON_SHARE * len(raws)}
    kept = [raw for raw in raws if common <= set(raw.channel_keys)]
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
    for raw in raws:
        if not common <= set(raw.channel_keys):
            tally.add("recording-skipped", raw.name)
    describe_channels(channels[key] for key in common)
    # A fixed order makes the result independent of how files arrange their columns.
    order = sorted(common, key=lambda key: (not key[1], natural_key(key[0]), key[1]))
    return [only_channels(raw, common) for raw in kept], order


def only_channels(raw: RawRecording, keys: set[Key]) -> RawRecording:
    places = ([i for i, c in enumerate(s.channels) if c.key in keys] for s in raw.streams)
    streams = tuple(s.only(own) for s, own in zip(raw.streams, places, strict=True) if own)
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
        labels = stream.labels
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
