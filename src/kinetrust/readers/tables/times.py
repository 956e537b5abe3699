"""Timestamps in any usual form, as whole nanoseconds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kinetrust.preprocessing.raw import NS_PER_S
from kinetrust.readers.tables.clock_text import LARGEST_NS, is_clock_text, parse_stamps
from kinetrust.readers.tables.table import Table
from kinetrust.readers.tables.time_units import (
    UNITS,
    ClockEvidence,
    TimeUnit,
    judge_unit,
    stated_unit,
)
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError

NS_PER_UNIT = {name: int(unit.ns) for name, unit in UNITS.items()}
_WRITTEN_OUT = TimeUnit(NS_PER_S, "date and time")
_PACKED = TimeUnit(NS_PER_S, "the digits of a date and time", is_local=True)
_PACKED_TIMES = [
    TimeUnit(NS_PER_S // size, "the digits of a time of day", is_local=True) for size in (1, 1000)
]
_LAST_HHMMSS = 240_000
_JUDGED_ROWS = 5000
# Where clocks start again from zero: a register is full, also if it was divided before it was
# saved, or it is midnight, or a clock shows only the seconds of its minute.
_MINUTE = 60
_CYCLES = (_MINUTE, 2**8, 2**16, 2**24, 2**31, 2**32, 2**32 / 1e3, 2**32 / 1e6, 86_400, 86_400_000)


@dataclass(frozen=True, eq=False)
class Times:
    """One time a row, zero where not `known`, with how they were read."""

    ns: Ints
    known: Bools
    unit: TimeUnit = _WRITTEN_OUT
    n_wraps: int = 0


def read_times(
    table: Table,
    column: str,
    *,
    date_column: str | None = None,
    unit: TimeUnit | None = None,
    rate_hz: float | None = None,
    typical_rows: Ints | None = None,
    evidence: Callable[[Ints], ClockEvidence] = lambda rows: ClockEvidence(),
) -> Times:
    """Read a time column. An unstated unit is judged on `typical_rows`: one recording's."""
    if is_clock_text(table, column):
        return read_clock_times(table, column, date_column)
    ticks, known = read_ticks(table, column)
    rows = np.arange(len(ticks)) if typical_rows is None else typical_rows
    rows = rows if known.all() else rows[known[rows]]
    rows = rows[max(0, (len(rows) - _JUDGED_ROWS) // 2) :][:_JUDGED_ROWS]
    _check_not_rounded(table, column, ticks[rows])
    if typical_rows is not None:
        _check_advances(table, column, ticks[rows])
    if unit in (None, _PACKED) and (packed := _packed_dates(ticks, known)):
        return packed
    unit = unit or UNITS.get(stated_unit(column))
    unit = unit or next((u for u in _PACKED_TIMES if _skips_to_minutes(ticks, known, u)), None)
    if unit and unit in _PACKED_TIMES:
        ticks = _since_midnight(ticks, int(NS_PER_S // unit.ns))
    ticks, n_wraps = unwrap(ticks, known)
    unit = unit or judge_unit(ticks[rows], rate_hz, evidence(rows), f"{table.name}: `{column}`")
    ticks = ticks - unit.zero if unit.zero else ticks
    known &= _within(ticks, LARGEST_NS / unit.ns)
    if not known.any():
        raise table.fault(
            column, 0, f"which is no time in {unit.meaning}. Check --time and --time-unit."
        )
    ticks = ticks if known.all() else np.where(known, ticks, 0)
    return Times(ticks_as_ns(ticks, unit.ns), known, unit, n_wraps)


def read_ticks(table: Table, column: str) -> tuple[Floats | Ints, Bools]:
    """Give a clock's numbers, and which rows have one. A word in its place is no time."""
    try:
        series = table.numbers(column)
    except InputError:
        cells = table.frame[column].cast(pl.String, strict=False)
        cells = cells.set(~cells.str.contains(r"\d").fill_null(True), None)
        if not cells.count():
            raise
        series = replace(table, frame=cells.to_frame()).numbers(column)
    ticks = series.fill_null(0).to_numpy() if series.has_nulls() else series.to_numpy()
    known = _within(ticks, LARGEST_NS)
    # A narrow type would overflow in differences.
    ticks = ticks.astype(float if ticks.dtype.kind == "f" else np.int64, copy=False)
    return ticks, known & series.is_not_null().to_numpy() if series.has_nulls() else known


def _within(ticks: Floats | Ints, limit: float) -> Bools:
    # NumPy compares whole numbers of any size exactly, and without a copy.
    bound = np.float64(limit) if ticks.dtype.kind == "f" else int(limit)
    return np.asarray((ticks < bound) & (ticks > -bound))


def _packed_dates(ticks: Floats | Ints, known: Bools) -> Times | None:
    """Read 20240514100509, with milliseconds or without. Other clocks soon give no valid date."""
    first = ticks[known.argmax()]
    per_second = next((size for size in (1, 1000) if 1.99e13 < first / size < 2.1e13), None)
    if not per_second:
        return None
    seconds, rest = np.divmod(np.where(known, ticks, first), per_second)
    digits = pl.Series(seconds.astype(np.int64)).cast(pl.String)
    stamps = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="ns", strict=False)
    if stamps.has_nulls():
        return None
    ns = stamps.dt.epoch("ns").to_numpy() + np.rint(rest * (NS_PER_S / per_second)).astype(np.int64)
    return Times(ns * known, known, _PACKED)


def _skips_to_minutes(ticks: Floats | Ints, known: Bools, unit: TimeUnit) -> bool:
    """Whether numbers are HHMMSS: they go from 59 to the next hundred, and never lie between."""
    per_second = NS_PER_S // unit.ns
    if not known.any() or ticks[known.argmax()] >= _LAST_HHMMSS * per_second:
        return False
    seconds = ticks[known][:: len(ticks) // 10**6 + 1] // per_second
    if not 0 <= seconds.min() <= seconds.max() < _LAST_HHMMSS:
        return False
    within = seconds % 100
    turns = (within[:-1] == 59) & (within[1:] == 0)
    return bool(turns.any() and within.max() < 60 and (seconds // 100 % 100).max() < 60)


def _since_midnight(ticks: Floats | Ints, per_second: int) -> Floats | Ints:
    hours, rest = np.divmod(ticks, 10**4 * per_second)
    minutes, rest = np.divmod(rest, 100 * per_second)
    return np.asarray((60 * hours + minutes) * 60 * per_second + rest)


def unwrap(ticks: Floats | Ints, known: Bools) -> tuple[Floats | Ints, int]:
    """Carry on a clock that overflows, and count how often it did.

    A restart also jumps back, but does not land one step past a full cycle.
    """
    present = ticks if known.all() else ticks[known]
    steps = np.diff(present)
    back = steps[steps < -min(_CYCLES) / 2]
    if not back.size or len(back) > 0.1 * len(steps) or not (steps > 0).any():
        return ticks, 0
    reach = 10 * np.quantile(steps[steps > 0], 0.9)
    # Trials of one minute each start from zero too, the first included.
    for cycle in _CYCLES[bool(present[0] <= reach) :]:
        lands = (back + cycle > 0) & (back + cycle <= min(max(reach, cycle / 1000), cycle / 8))
        if np.ptp(present) < cycle and lands.any():
            turns = np.r_[0, np.cumsum(-np.rint(steps / cycle).astype(np.int64))]
            # A long pause must not undo a turn; only a row from just before the overflow can.
            pauses = (steps > cycle / 2) & (steps < cycle - reach)
            turns += np.r_[0, np.cumsum(pauses)]
            unwrapped = ticks.astype(np.result_type(ticks, cycle))
            unwrapped[known] += turns * cycle
            return unwrapped, int(turns.max())
    return ticks, 0


def _check_not_rounded(table: Table, column: str, ticks: Floats | Ints) -> None:
    distinct = sorted({*ticks[:: len(ticks) // 100 + 1].tolist()})
    if (
        len(ticks) >= 16
        and 0 < len(distinct) <= 3
        and all(tick > 1e9 and tick == float(f"{tick:.5E}") for tick in distinct)
    ):
        raise InputError(
            f"{table.name}: all {len(table):,} timestamps in `{column}` are like "
            f"{distinct[0]:.5E}, as a spreadsheet rounds them, so they no longer tell rows apart. "
            f'Use the original file, or give --ignore "{column}" and the sampling rate with --rate.'
        )


def _check_advances(table: Table, column: str, ticks: Floats | Ints) -> None:
    """The time since the last sample stays about the same, and sorting by it would pass unseen."""
    steps = np.diff(ticks)
    n_up, n_down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(n_up, n_down) < max(8, (n_up + n_down) / 3) or ticks.min() < 0:
        return
    low, middle, high = np.quantile(ticks, [0.25, 0.5, 0.75])
    if 10 * len(np.unique(ticks)) < len(ticks) and high - low < middle / 2 and middle < 1e6:
        raise InputError(
            f"{table.name}: `{column}` goes up and down around {middle:g}, so it is no clock, but "
            f'perhaps the time since the row above. Give --ignore "{column}" and the sampling rate '
            "with --rate."
        )


def ticks_as_ns(ticks: Floats | Ints, ns_per_tick: float) -> Ints:
    if ticks.dtype.kind != "f" and ns_per_tick == int(ns_per_tick):
        return ticks.astype(np.int64, copy=False) * int(ns_per_tick)
    if ns_per_tick != int(ns_per_tick):
        return np.rint(ticks * ns_per_tick).astype(np.int64)
    whole = np.floor(ticks.astype(float))
    # A float of seconds since 1970 is only good to a quarter of a microsecond; the rest is noise.
    grain = 1000 if np.spacing(np.abs(whole).max(initial=0)) * ns_per_tick > 10 else 1
    rest = np.rint((ticks - whole) * (ns_per_tick / grain)).astype(np.int64) * grain
    return whole.astype(np.int64) * int(ns_per_tick) + rest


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
    return Times(ns.fill_null(0).to_numpy(), ns.is_not_null().to_numpy())
