"""The time zones that a table's times show, and moving labels from one clock to another."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from kinetrust.preprocessing.local_time import HOUR_S, written_offset_s, zone_offset_s
from kinetrust.preprocessing.raw import NS_PER_S
from kinetrust.readers.tables.clock_text import in_usual_order
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError

# From a table's clock to a recording's.
Conversion = Callable[[Ints], Ints]
_JUDGED_ROWS = 2000
_ZONE = re.compile(
    r"(?i):\d\d(?:[.,]\d+)?\s*(?:[AP]M\s*)?(?=[ZUG+-])(?:Z|UTC|GMT)?\s*(?:([-+])(\d\d):?(\d\d)?)?\s*$"
)


def utc_offset(table: Table, column: str) -> float | None:
    """Give the seconds by which written times lead UTC, or None for times without a zone.

    It is NaN for times in UTC itself or in several zones, which do not show the local time.
    """
    series = table.frame[column].drop_nulls()
    ends = series.gather([0, -1]) if len(series) else series
    offsets = {offset for offset in _offsets_s(ends) if offset is not None}
    if not offsets:
        return None
    return offsets.pop() or math.nan if len(offsets) == 1 else math.nan


def changing_zone(table: Table, column: str, ns: Ints) -> str | None:
    """Where written offsets change, give a zone whose clocks change at the same times."""
    # Clocks change at night, so an hour's recording hardly spans that.
    if utc_offset(table, column) is None or np.ptp(ns) < HOUR_S * NS_PER_S:
        return None
    rows = np.r_[0 : len(ns) : len(ns) // _JUDGED_ROWS + 1, len(ns) - 1]
    cells = zip(ns[rows].tolist(), _offsets_s(table.frame[column].gather(rows)), strict=True)
    offsets = {stamp / NS_PER_S: offset for stamp, offset in cells if offset is not None}
    if len(set(offsets.values())) < 2:
        return None
    for name in sorted(available_timezones()):
        zone = ZoneInfo(name)
        if all(zone_offset_s(zone, utc_s) == offset for utc_s, offset in offsets.items()):
            return name
    return None


def _offsets_s(cells: pl.Series) -> list[float | None]:
    return [*map(_offset_s, in_usual_order(cells) if cells.dtype == pl.String else cells)]


def _offset_s(cell: object) -> float | None:
    if isinstance(cell, str) and (zone := _ZONE.search(cell)):
        return written_offset_s(*zone.groups(""))
    offset = cell.utcoffset() if isinstance(cell, datetime) else None
    return None if offset is None else offset.total_seconds()


def conversion(labels: float | None, samples: float | None, zone: str | None) -> Conversion | None:
    """Take the `utc_offset` of both. Give nothing if the clocks differ by an unknown amount."""
    if (labels is None) == (samples is None):
        return lambda ns: ns
    if zone:
        return lambda ns: _in_zone(ns, *((zone, "UTC") if labels is None else ("UTC", zone)))
    offset = labels or -(samples or 0)
    return None if math.isnan(offset) else lambda ns: ns + round(offset) * NS_PER_S


def _in_zone(ns: Ints, source: str, target: str) -> Ints:
    stamps = pl.Series(np.ravel(ns)).cast(pl.Datetime("ns"))
    try:
        moved = stamps.dt.replace_time_zone(source, ambiguous="earliest").dt.convert_time_zone(
            target
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-zone cannot be applied: {str(error).splitlines()[0]}") from None
    return moved.dt.replace_time_zone(None).dt.epoch("ns").to_numpy().reshape(np.shape(ns))
