"""Local time: changes of daylight-saving time, and the zone of a clock that counts in UTC."""

import math
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from kinetrust.data.recording import Recording
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_DAY, NS_PER_S, Stream
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError

_HOUR_NS = 3600 * NS_PER_S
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
    after = np.asarray(stream.times)[far + 1]
    months = after.astype("datetime64[ns]").astype("datetime64[M]").astype(int) % 12 + 1
    # Clocks change on the hour, between Friday and Sunday. 1970 began on a Thursday.
    is_weekend = np.isin(after // NS_PER_DAY % 7, (1, 2, 3))
    is_night = (after % NS_PER_DAY < 5 * _HOUR_NS) & (after % _HOUR_NS < usual + slack)
    return far[np.isin(months, _MONTHS) & is_weekend & is_night]


def in_zone(recording: Recording, zone: str | None) -> Recording:
    """Give a recording on UTC the offset that the zone had when it began."""
    if not zone or recording.origin_ns is None or not math.isnan(recording.utc_offset_s or 0):
        return recording
    start_s = recording.origin_ns / NS_PER_S + recording.start / recording.rate_hz
    try:
        offset = datetime.fromtimestamp(start_s, ZoneInfo(zone)).utcoffset()
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(f"--time-zone {zone!r} is no zone such as Europe/Berlin.") from None
    return replace(recording, utc_offset_s=offset.total_seconds() if offset else 0.0)
