"""Time zones, which matter only where labels and samples come from different clocks."""

import math
import re
from collections.abc import Callable

import numpy as np
import polars as pl

from kinetrust.preprocessing.raw import NS_PER_S
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError

# From a table's clock to a recording's.
Conversion = Callable[[Ints], Ints]
_ZONE = re.compile(
    r"(?i):\d\d(?:[.,]\d+)?\s*(?:[AP]M\s*)?(?=[ZUG+-])(?:Z|UTC|GMT)?\s*(?:([-+])(\d\d):?(\d\d)?)?\s*$"
)


def utc_offset(table: Table, column: str) -> float | None:
    """Give the seconds by which written times lead UTC, or None for times without a zone.

    It is NaN for times in UTC itself or in several zones, which do not show the local time.
    """
    series = table.frame[column].drop_nulls()
    ends = series.gather([0, -1]).to_list() if len(series) else []
    if series.dtype == pl.String:
        found = [zone.groups(0) for cell in ends if (zone := _ZONE.search(cell))]
        offsets = {(-60 if sign == "-" else 60) * (60 * int(h) + int(m)) for sign, h, m in found}
    else:
        offsets = {end.utcoffset().total_seconds() for end in ends if getattr(end, "tzinfo", None)}
    if not offsets:
        return None
    return offsets.pop() or math.nan if len(offsets) == 1 else math.nan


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
