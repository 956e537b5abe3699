"""Chooses among the channels of a format that names its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from kinetrust.data.channels import Channel, describe_channel, describe_channels
from kinetrust.data.column_use import LEFT_OUT, channel_use
from kinetrust.preprocessing.raw import Stream
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import matches, split_renaming, wanted_rows
from kinetrust.readers.tables.sensor_names import with_sensor
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


def channel_in(name: str, unit: str) -> Channel:
    """Describe a channel whose unit the file states apart from its name."""
    channel = describe_channel(f"{name} ({unit})" if unit else name)
    if channel.quantity == "mag" and unit.startswith("N"):
        # A force plate's `Mx` is a moment.
        return Channel(name, name, unit=unit)
    return replace(channel, name=name)


def unique_names(names: Sequence[str], keys: Sequence[str] | None = None) -> list[str]:
    """Number the names that are empty, or whose key repeats that of an earlier one."""
    seen: set[str] = set()
    apart = []
    for number, (name, key) in enumerate(zip(names, keys or names, strict=True), start=1):
        apart.append(name if name and key not in seen else f"{name or 'channel'} {number}")
        seen.add(key)
    return apart


def chosen_channels(
    source: Source, channels: Sequence[Channel], *, usual: Collection[int] = ()
) -> dict[int, Channel]:
    """Give the channels to read, by their rows, under the names that the options give them.

    If there are `usual` rows, others are read only for --channels or for a model that needs them.
    """
    options, sensor = source.options, source.known.get("sensor")
    names = [channel.name for channel in channels]
    entries = [split_renaming(entry, names) for entry in options.channels or []]
    rows = wanted_rows(names, replace(options, channels=[glob for _, glob in entries]))
    needed = {channel.key for channel in source.target.channels} if source.target else set()
    chosen = {}
    for row, channel in enumerate(channels):
        if row not in rows:
            source.tally.columns[names[row]] = LEFT_OUT
            continue
        channel = _renamed(channel, entries, sensor)
        if usual and not (entries or row in usual or channel.key in needed):
            source.tally.ignore_column(names[row], "it is no motion sensor's")
        else:
            source.tally.columns[names[row]], chosen[row] = channel_use(channel), channel
    if not chosen:
        raise InputError(
            f"{source.name} has no channel that the options ask for. "
            f"It has {listing(names, most=12) or 'none'}."
        )
    return dict(zip(chosen, describe_channels(chosen.values()), strict=True))


def _renamed(channel: Channel, entries: list[tuple[str, str]], sensor: str | None) -> Channel:
    """Apply the first `new=old` of --channels that fits, and the file's sensor."""
    new_names = (new for new, glob in entries if new and matches(channel.name, glob))
    if name := next(new_names, ""):
        channel = channel_in(name, describe_channel(name).unit or channel.unit)
    return with_sensor(channel, sensor) if sensor else channel


def motion_rows(channels: Sequence[Channel]) -> set[int]:
    return {row for row, channel in enumerate(channels) if channel.quantity}


def as_chosen(source: Source, stream: Stream) -> Stream:
    chosen = chosen_channels(source, stream.channels)
    return replace(stream.only([*chosen]), channels=tuple(chosen.values()))
