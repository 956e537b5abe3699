"""Timestamps in any usual form, as whole nanoseconds."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from kinetrust.data.channels import split_unit
from kinetrust.preprocessing.raw import NS_PER_DAY, NS_PER_S
from kinetrust.readers.tables.clock_text import LARGEST_NS, is_clock_text, parse_stamps
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import words

NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "min": 60 * 10**9, "h": 3600 * 10**9}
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
# Units are a thousand times apart, so exactly one of them gives a rate in this range.
_PLAUSIBLE_HZ = (1.8, 1800)
_JUDGED_ROWS = 2500
_UNIX_S = (1.0e9, 2.5e9)
SPREADSHEET_DAYS = (36_000, 55_000)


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
    known = (sizes < LARGEST_NS) & (series.is_not_null().to_numpy() if series.has_nulls() else True)
    if like:
        ns_per_tick, meaning = like.ns_per_tick, like.meaning
    elif rate_hz and "frame" in words(column) and "time" not in words(column):
        ns_per_tick, meaning = NS_PER_S / rate_hz, f"a count of frames at {rate_hz:g} Hz"
    elif unit := unit or stated_unit(column):
        ns_per_tick, meaning = float(NS_PER_UNIT[unit]), _UNIT_NAMES[unit]
    else:
        sample = ticks[known] if typical_rows is None else ticks[typical_rows[known[typical_rows]]]
        ns_per_tick, meaning = _judge_unit(sample, rate_hz, f"{table.name}: `{column}`")
    known &= sizes < LARGEST_NS / ns_per_tick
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
        far = (series.dt.epoch("ms").abs() >= LARGEST_NS // 10**6).fill_null(True)
        ns = series.set(far, None).dt.epoch("ns")
    elif series.dtype == pl.Duration:
        ns = series.dt.total_nanoseconds()
    else:
        ns = parse_stamps(table, column, date_column)
    return Times(ns.fill_null(0).to_numpy(), ns.is_not_null().to_numpy(), "date and time")
