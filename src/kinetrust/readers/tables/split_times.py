"""A time that is spread over columns for the hour, the minute and the second."""

import re
from dataclasses import replace

import polars as pl

from kinetrust.data.column_use import ColumnUse
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import (
    column_key,
    columns_for,
    ignored_columns,
)
from kinetrust.readers.tables.table import Table

# Each part's spellings, and the value that it stays below.
_PARTS = {
    "year": (r"years?|yr|yyyy", 2100),
    "month": (r"months?|mon", 13),
    "day": (r"days?|dd", 32),
    "hour": (r"hours?|hrs?|hh|h", 24),
    "minute": (r"minutes?|mins?|mm|m", 60),
    "second": (r"seconds?|secs?|ss|s", 60),
    "millisecond": (r"milli ?sec(?:ond)?s?|millis?|msecs?|ms", 10**3),
    "microsecond": (r"micro ?sec(?:ond)?s?|micros?|usecs?|us", 10**6),
}


def with_time_joined(table: Table, source: Source) -> Table:
    """Replace the parts by one column, unless the table has another clock."""
    parts = {} if source.options.time else _time_parts(table, source)
    rest = [name for name in table.frame.columns if name not in parts.values()]
    if not parts or columns_for("time", rest):
        return table
    value = {part: pl.lit(table.numbers(name)) for part, name in parts.items()}
    fraction = value.get("millisecond", 0) * 1e3 + value.get("microsecond", 0)
    micros = ((value["hour"] * 60 + value["minute"]) * 60 + value["second"]) * 1e6 + fraction
    since_midnight = pl.duration(microseconds=micros.round().cast(pl.Int64, strict=False))
    if {"year", "month", "day"} <= parts.keys():
        year = value["year"] + 2000 * (value["year"] < 100)
        digits = (year * 10**4 + value["month"] * 100 + value["day"]).cast(pl.Int64)
        time = digits.cast(pl.String).str.to_datetime("%Y%m%d", strict=False) + since_midnight
    else:
        time = (pl.datetime(2000, 1, 1) + since_midnight).dt.strftime("%T%.6f")
    source.tally.describe_columns(dict.fromkeys(parts.values(), ColumnUse("a part of the time")))
    frame = table.frame.drop(parts.values()).with_columns(time=time)
    return replace(table, frame=frame)


def _time_parts(table: Table, source: Source) -> dict[str, str]:
    names = table.frame.columns
    if not any(re.fullmatch(_PARTS["hour"][0], column_key(name)) for name in names):
        return {}
    ignored = ignored_columns(names, source.options)
    parts = {
        part: name
        for name in names
        for part, (spelling, limit) in _PARTS.items()
        if re.fullmatch(spelling, column_key(name))
        and name not in ignored
        and table.is_numeric(name)
        and table.numbers(name).is_between(0, limit, closed="left").all()
    }
    return parts if {"hour", "minute", "second"} <= parts.keys() else {}
