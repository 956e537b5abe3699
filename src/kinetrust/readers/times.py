"""Timestamps in any usual form, as whole nanoseconds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from kinetrust.core.arrays import Bools, Floats, Ints
from kinetrust.core.channels import split_unit
from kinetrust.core.errors import InputError
from kinetrust.core.text import words
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.signal.raw import NS_PER_DAY, NS_PER_S

NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "min": 60 * 10**9, "h": 3600 * 10**9}
DATE_AND_TIME, SWAPPABLE = "date and time", "either"
_DAY_AND_MONTH = r"^\s*(\d{1,2})[-./ ](\d{1,2})[-./ ]\d{2}"
_UNIT_WORDS = {
    "ns": r"ns|nsecs?|nano(?:s|secs?|seconds?)?",
    "us": r"[uµμ]s|[uµμ]secs?|micro(?:s|secs?|seconds?)?",
    "ms": r"ms|msecs?|milli(?:s|secs?|seconds?)?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
}
_UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "min": "minutes",
    "h": "hours",
}
# Any two times within this range have a difference that fits 64 bits: 146 years each way.
_LARGEST_NS = 2**62
# Units are a thousand times apart, so exactly one of them gives a rate in this range.
_PLAUSIBLE_HZ = (1.8, 1800)
_JUDGED_ROWS = 2500
_UNIX_S = (1.0e9, 2.5e9)
SPREADSHEET_DAYS = (36_000, 55_000)
_STAMP = (
    r"(?i)^(?:(?P<date>.*?)[T\s_,]+)??(?:(?P<hour>\d{1,2}):)?(?P<minute>\d{1,2}):(?P<second>\d{2})"
    r"(?:[.,:](?P<fraction>\d+))?\s*(?P<half>[AP]M)?\s*(?:Z|UTC|GMT)?"
    r"\s*(?:(?P<sign>[-+])(?P<zone_hour>\d{2}):?(?P<zone_minute>\d{2})?)?$"
)
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d"),
)


@dataclass(frozen=True, eq=False)
class Times:
    """One time a row, zero where not `known`, with how they were read."""

    ns: Ints
    known: Bools
    meaning: str
    ns_per_tick: float = NS_PER_S


def stated_unit(column: str) -> str:
    """Give the unit that a name such as `time_ms` or `Time (s)` states, if any."""
    stem, unit = split_unit(column)
    parts = words(unit) + words(stem)
    return next((u for u, p in _UNIT_WORDS.items() if any(re.fullmatch(p, w) for w in parts)), "")


def is_clock_text(table: Table, column: str) -> bool:
    series = table.frame[column]
    if series.dtype == pl.String:
        return any(":" in (cell or "") for cell in series.head(20).to_list())
    return series.dtype.is_temporal()


def date_order(table: Table, columns: Iterable[str | None]) -> str:
    """Give ``dmy`` or ``mdy`` where the dates show it, or `SWAPPABLE` where they would differ."""
    texts = [table.frame[own] for own in columns if own and table.frame[own].dtype == pl.String]
    for text in texts:
        if text.drop_nulls().head(20).str.contains(_DAY_AND_MONTH).any():
            pairs = text.str.head(12).unique().str.extract_groups(_DAY_AND_MONTH).struct.unnest()
            first, second = pairs.drop_nulls().cast(pl.Int32).to_numpy().T
            if max(first.max(), second.max()) > 12:
                return "dmy" if first.max() > 12 else "mdy"
            return SWAPPABLE * bool((first != second).any())
    return ""


def read_times(
    table: Table,
    column: str,
    *,
    date_column: str | None = None,
    unit: str | None = None,
    rate_hz: float | None = None,
    typical_rows: Ints | None = None,
    like: Times | None = None,
) -> Times:
    """Read a time column. An unstated unit is judged on `typical_rows`: one recording's.

    `like` is an earlier part of the same column, whose unit holds.
    """
    if is_clock_text(table, column):
        return read_clock_times(table, column, date_column)
    series = table.numbers(column)
    ticks = series.fill_null(0).to_numpy() if series.has_nulls() else series.to_numpy()
    sizes = np.abs(ticks.astype(float))
    known = (sizes < _LARGEST_NS) & (
        series.is_not_null().to_numpy() if series.has_nulls() else True
    )
    if like:
        ns_per_tick, meaning = like.ns_per_tick, like.meaning
    elif rate_hz and "frame" in words(column) and "time" not in words(column):
        ns_per_tick, meaning = NS_PER_S / rate_hz, f"a count of frames at {rate_hz:g} Hz"
    elif unit := unit or stated_unit(column):
        ns_per_tick, meaning = float(NS_PER_UNIT[unit]), _UNIT_NAMES[unit]
    else:
        sample = ticks[known] if typical_rows is None else ticks[typical_rows[known[typical_rows]]]
        ns_per_tick, meaning = _judge_unit(sample, rate_hz, f"{table.name}: `{column}`")
    known &= sizes < _LARGEST_NS / ns_per_tick
    if not known.any():
        raise table.fault(
            column, 0, f"which is no time in {meaning}. Check --time and --time-unit."
        )
    return Times(ticks_as_ns(np.where(known, ticks, 0), ns_per_tick), known, meaning, ns_per_tick)


def ticks_as_ns(ticks: Floats | Ints, ns_per_tick: float) -> Ints:
    if ticks.dtype.kind != "f" and ns_per_tick == int(ns_per_tick):
        return ticks.astype(np.int64) * int(ns_per_tick)
    if ns_per_tick != int(ns_per_tick):
        return np.rint(ticks * ns_per_tick).astype(np.int64)
    whole = np.floor(ticks.astype(float))
    # A float of seconds since 1970 is only good to a quarter of a microsecond; the rest is noise.
    grain = 1000 if np.spacing(np.abs(whole).max(initial=0)) * ns_per_tick > 10 else 1
    rest = np.rint((ticks - whole) * (ns_per_tick / grain)).astype(np.int64) * grain
    return whole.astype(np.int64) * int(ns_per_tick) + rest


def _judge_unit(ticks: Floats | Ints, rate_hz: float | None, place: str) -> tuple[float, str]:
    middle = len(ticks) // 2
    ordered = np.sort(ticks)[max(0, middle - _JUDGED_ROWS) : middle + _JUDGED_ROWS]
    steps = np.diff(ordered).astype(float)
    forward = np.sort(steps[steps > 1e-12])
    if not forward.size:
        return 1, "an unknown unit"
    usual, size = forward[(len(forward) - 1) // 2], float(ordered[len(ordered) // 2])
    # Bursts make the usual step short, so the mean step leaves out only the longest few.
    step = steps[steps <= 5 * forward[(len(forward) - 1) * 9 // 10]].mean()
    for unit, ns in NS_PER_UNIT.items():
        if _UNIX_S[0] < size * ns / NS_PER_S < _UNIX_S[1] and step * ns < 1.1 * NS_PER_S:
            return ns, f"{_UNIT_NAMES[unit]} since 1970 (inferred)"
    if SPREADSHEET_DAYS[0] < size < SPREADSHEET_DAYS[1] and step < 1e-5:
        return NS_PER_DAY, "a spreadsheet's days (inferred)"
    if usual == 1 and step >= 0.5 and np.mean(forward == 1) > 0.9:
        if rate_hz:
            return NS_PER_S / rate_hz, f"a count of samples at {rate_hz:g} Hz"
        raise InputError(
            f"{place} goes up by 1, which may be seconds, milliseconds or a count of samples. "
            "Give --time-unit, or the sampling rate with --rate."
        )
    for unit, ns in NS_PER_UNIT.items():
        if _PLAUSIBLE_HZ[0] <= NS_PER_S / (step * ns) < _PLAUSIBLE_HZ[1]:
            return ns, f"{_UNIT_NAMES[unit]} (inferred)"
    if step < 1:
        return NS_PER_S, "seconds (inferred)"
    raise InputError(f"{place} has steps of {step:.3g}, too long for any unit. Give --time-unit.")


def read_clock_times(table: Table, column: str, date_column: str | None = None) -> Times:
    """Read dates with times, or times of day. A time without a zone is taken as UTC."""
    series = table.frame[column]
    if series.dtype == pl.Datetime:
        far = (series.dt.epoch("ms").abs() >= _LARGEST_NS // 10**6).fill_null(True)
        ns = series.set(far, None).dt.epoch("ns")
    elif series.dtype == pl.Duration:
        ns = series.dt.total_nanoseconds()
    else:
        ns = _parse_stamps(table, column, date_column)
    return Times(ns.fill_null(0).to_numpy(), ns.is_not_null().to_numpy(), DATE_AND_TIME)


def _parse_stamps(table: Table, column: str, date_column: str | None) -> pl.Series:
    text = table.frame[column].cast(pl.String).str.strip_chars()
    text = text.set(text.str.to_lowercase().is_in(NO_VALUE).fill_null(False), None)
    for layout in ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"):
        # Plain ISO text is the commonest, and several times faster this way.
        if text.head(1).str.to_datetime(layout, strict=False).count():
            stamps = text.str.to_datetime(layout, time_unit="ns", strict=False, cache=False)
            if stamps.count() == text.count():
                return stamps.dt.epoch("ns")
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    if (unread := parts["second"].is_null() & text.is_not_null()).any():
        problem = "which is not a time. Write times as numbers, or as 2024-05-31 14:05:09.250."
        raise table.fault(column, int(unread.arg_max() or 0), problem)
    if parts["date"].count() and not parts["hour"].count():
        raise table.fault(column, 0, "which has no seconds. A spreadsheet may have cut them off.")

    def number(name: str) -> pl.Series:
        return parts[name].cast(pl.Int64, strict=False).fill_null(0)

    half = parts["half"].str.to_lowercase()
    hours = (number("hour") % 12 + 12 * (half == "pm").cast(pl.Int64)).zip_with(
        half.is_not_null(), number("hour")
    )
    zone = (number("zone_hour") * 60 + number("zone_minute")) * (
        1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Int64)
    )
    fraction = (
        parts["fraction"].str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False).fill_null(0)
    )
    ns = ((hours * 60 + number("minute") - zone) * 60 + number("second")) * NS_PER_S + fraction
    ns = ns.set(text.is_null(), None)
    if parts["date"].count():
        return ns + _days(table, column, parts["date"]) * NS_PER_DAY
    if date_column:
        dates = table.frame[date_column].cast(pl.String).str.replace(r"[T ]\d+:.*", "")
        return ns + _days(table, date_column, dates) * NS_PER_DAY
    # Without dates, a jump from just before midnight to just after it is the next day.
    cycle = NS_PER_DAY if parts["hour"].count() else NS_PER_DAY // 24
    steps = ns.fill_null(strategy="forward").diff().fill_null(0)
    turns = (steps < -0.9 * cycle).cast(pl.Int64) - (steps > 0.9 * cycle).cast(pl.Int64)
    return ns + turns.cum_sum() * cycle


def _days(table: Table, column: str, dates: pl.Series) -> pl.Series:
    """Give days since 1970.

    Only which days follow each other matters, so where day and month could be swapped, the
    reading that keeps the dates closest together gives the right recordings either way.
    """
    distinct = dates.drop_nulls().unique(maintain_order=True).to_list()
    if distinct and all(re.fullmatch(r"\d{1,4} days?", date) for date in distinct):
        return dates.str.extract(r"(\d+)").cast(pl.Int64)
    readings, furthest = [], 0
    ruled_out = {"dmy": "%m %d", "mdy": "%d %m"}.get(table.date_order)
    for layout in (own for own in _DATE_FORMATS if own[:5] != ruled_out):
        days = []
        try:
            for date in distinct:
                spaced = " ".join(re.findall(r"[^\W_]+", date))
                days.append((datetime.strptime(spaced, layout) - datetime(1970, 1, 1)).days)
        except ValueError:
            furthest = max(furthest, len(days))
            continue
        if days and max(map(abs, days)) < _LARGEST_NS // NS_PER_DAY - 2:
            readings.append(days)
    if not readings:
        row = int((dates == distinct[furthest]).arg_max() or 0) if distinct else 0
        raise table.fault(column, row, "whose date is not readable. Write dates as 2024-05-31.")
    closest = min(readings, key=lambda days: max(days) - min(days))
    return dates.replace_strict(distinct, closest, default=None, return_dtype=pl.Int64)
