"""Local time: changes of daylight-saving time, and the zone of a clock that counts in UTC."""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from kinetrust.data.recording import Recording
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_DAY, NS_PER_S, Stream
from kinetrust.runtime.arrays import Bools, Ints
from kinetrust.runtime.errors import InputError

HOUR_S = 3600
_HOUR_NS = HOUR_S * NS_PER_S
_MONTHS = (3, 4, 9, 10, 11)


def daylight_saving_changes(stream: Stream, steps: Ints) -> Ints:
    """Give the steps of a local clock that are an hour off, on a night when clocks are changed."""
    if stream.utc_offset_s is not None or not DATED_NS[0] < stream.times[0] < DATED_NS[1]:
        return np.empty(0, dtype=int)
    far = np.flatnonzero((steps < 0) | (steps > _HOUR_NS))
    usual = float(np.median(steps[:1000]))
    # Stamps may be cut to the second.
    slack = usual / 2 or 1.5 * NS_PER_S
    far = far[np.abs(np.abs(steps[far] - usual) - _HOUR_NS) < slack]
    return far[is_time_of_change(np.asarray(stream.times)[far + 1], usual + slack)]


def is_time_of_change(local_ns: Ints | int, slack_ns: float) -> Bools:
    """Whether a clock can show these times within `slack_ns` of being changed."""
    after = np.asarray(local_ns)
    months = after.astype("datetime64[ns]").astype("datetime64[M]").astype(int) % 12 + 1
    # Clocks change on the hour, between Friday and Sunday. 1970 began on a Thursday.
    is_weekend = np.isin(after // NS_PER_DAY % 7, (1, 2, 3))
    is_night = (after % NS_PER_DAY < 5 * _HOUR_NS) & (after % _HOUR_NS < slack_ns)
    return np.asarray(np.isin(months, _MONTHS) & is_weekend & is_night)


def in_zone(recording: Recording, name: str | None) -> Recording:
    """Give a dated recording its zone, and one on UTC the offset that it had when it began."""
    if not name or not recording.is_dated:
        return recording
    try:
        zone = ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(f"--time-zone {name!r} is no zone such as Europe/Berlin.") from None
    origin_s, offset_s = (recording.origin_ns or 0) / NS_PER_S, recording.utc_offset_s
    if offset_s is not None and math.isnan(offset_s):
        offset_s = zone_offset_s(zone, origin_s + recording.start / recording.rate_hz)
    # A zone that contradicts the file's offset is that of the labels alone.
    elif offset_s not in (None, zone_offset_s(zone, origin_s)):
        return recording
    return replace(recording, utc_offset_s=offset_s, time_zone=name)


def zone_offset_s(zone: ZoneInfo, utc_s: float) -> float:
    return (datetime.fromtimestamp(utc_s, zone).utcoffset() or timedelta()).total_seconds()


def written_offset_s(sign: str, hours: str, minutes: str) -> int:
    """Read the parts of an offset such as `-05:30`. Any may be empty."""
    return (-60 if sign == "-" else 60) * (60 * int(hours or 0) + int(minutes or 0))
