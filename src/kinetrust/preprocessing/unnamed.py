"""Recognises an accelerometer whose columns do not say what they measure."""

from collections.abc import Sequence
from dataclasses import replace

from kinetrust.data.channels import BARE_SOURCE, Channel, vector_rows
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.preprocessing.unit_inference import unit_shown_by_gravity
from kinetrust.runtime.spill import rows_of

# Rates are not known yet, so gravity is looked for in means over this many rows.
_ROWS_A_MEAN = 50


def name_accelerometers(raws: Sequence[RawRecording], options: Reading) -> list[RawRecording]:
    """Take `x, y, z` or `wrist_x, ...` for acceleration where most recordings show gravity."""
    votes: dict[str, list[bool]] = {}
    for raw in raws:
        taken = {source for source, _ in raw.channel_keys}
        for stream in raw.streams:
            for source, rows in vector_rows(stream.channels).items():
                first = stream.channels[rows[0]]
                if not first.quantity and not first.unit:
                    shown = options.acc_unit or unit_shown_by_gravity(
                        rows_of(stream.values, rows), _ROWS_A_MEAN
                    )
                    votes.setdefault(source, []).append(
                        bool(shown) and _as_acc(first).source not in taken
                    )
    found = {source for source, cast in votes.items() if 2 * sum(cast) > len(cast)}

    def renamed(stream: Stream) -> Stream:
        channels = tuple(_as_acc(c) if c.source in found else c for c in stream.channels)
        return replace(stream, channels=channels)

    return (
        [replace(raw, streams=tuple(map(renamed, raw.streams))) for raw in raws]
        if found
        else [*raws]
    )


def _as_acc(channel: Channel) -> Channel:
    source = "acc" if channel.source == BARE_SOURCE else f"{channel.source}_acc"
    return replace(channel, source=source, quantity="acc")
