"""Gives a channel the sensor that its file's name, or a column, says it belongs to."""

import re
from dataclasses import replace
from functools import lru_cache

from kinetrust.data.channels import (
    BARE_SOURCE,
    Channel,
    describe_channel,
    split_unit,
)
from kinetrust.data.units import conversion_factor
from kinetrust.runtime.text import words


@lru_cache(maxsize=4096)
def is_bare(channel: Channel) -> bool:
    """Whether a column's name gives no more than an axis, and perhaps a unit."""
    return describe_channel(split_unit(channel.name)[0]).source == BARE_SOURCE


def as_quantity(channel: Channel, quantity: str) -> Channel:
    """`X (m/s^2)` may be with or without gravity, and `X [G]` in g or in gauss."""
    if not channel.quantity:
        return with_sensor(channel, quantity)
    if quantity == channel.quantity or not conversion_factor(quantity, channel.unit):
        return channel
    return replace(channel.measuring(quantity), name=f"{quantity}_{channel.axis}")


def quantity_in_name(name: str) -> str:
    """Plain x, y and z in `gyro.csv` are the gyroscope's."""
    stem = name.rpartition("/")[2].rpartition(".")[0]
    # `Acceleration with gravity` is acceleration, and `user1_acc` is no user acceleration.
    stem = re.sub(r"(?i)(?:with|including)[ _-]?gravity|user(?=[ _-]?\d)", " ", stem)
    stem = re.sub(r"(?i)(?:without|no)[ _-]?g(?:ravity)?\b", " linear ", stem)
    return describe_channel(
        " ".join([*(word for word in words(stem) if len(word) > 2), "x"])
    ).quantity


def with_sensor(channel: Channel, sensor: str) -> Channel:
    """Make a channel that of a named sensor or device, such as `gyro` or `left wrist`."""
    named = describe_channel(f"{sensor} x")
    if named.quantity and not named.device and (channel.quantity or not channel.axis):
        return channel
    quantity = channel.quantity or (named.quantity if channel.axis else "")
    devices = [named.device if named.axis else sensor, channel.device]
    parts = [*(device for device in dict.fromkeys(devices) if device != BARE_SOURCE), quantity]
    source = "_".join(filter(None, parts)) or sensor
    return replace(
        channel, name=f"{source}_{channel.axis}".rstrip("_"), source=source, quantity=quantity
    )
