"""Puts a table's rows on their clocks: the main one, each sensor's own, and the wall's."""

from dataclasses import replace

import numpy as np

from kinetrust.data.channels import BARE_SOURCE, describe_channel
from kinetrust.data.column_use import ColumnUse
from kinetrust.data.options import Reading
from kinetrust.preprocessing.epochs import is_named_counts
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_S, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.zones import changing_zone, utc_offset
from kinetrust.readers.tables.clock_text import SWAPPABLE, date_order, is_clock_text
from kinetrust.readers.tables.roles import Roles
from kinetrust.readers.tables.table import Table
from kinetrust.readers.tables.time_units import TICKS, UNITS, ClockEvidence, counted_at
from kinetrust.readers.tables.times import Times, read_clock_times, read_times
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import words

_WALL_ROWS = 2000
_QUARTER_HOUR_S = 900


def read_clock(
    table: Table, column: str, roles: Roles, typical: Ints, options: Reading, tally: Tally
) -> Times:
    """Read one of the table's clocks. `typical` are the rows of its longest recording."""
    order = options.date_order or date_order(table, [column, roles.date])
    tally.add("date-order", table.name, order == SWAPPABLE)
    unit = (UNITS | TICKS)[options.time_unit] if options.time_unit else None
    counts_frames = "frame" in words(column) and "time" not in words(column)
    if options.rate_hz and (roles.clocks.counts_rows or counts_frames):
        unit = counted_at(options.rate_hz)
    times = read_times(
        replace(table, date_order=order) if order else table,
        column,
        date_column=roles.date,
        unit=unit,
        rate_hz=options.rate_hz,
        typical_rows=typical,
        evidence=lambda rows: _evidence(table, rows, roles, options),
    )
    tally.describe_clock(column, times.unit.meaning)
    tally.add("time-unit-assumed", f"{table.name} ({times.unit.doubt})", bool(times.unit.doubt))
    is_plain = not (is_clock_text(table, column) or times.unit.zero or times.unit.is_local)
    names = {unit.ns: name for name, unit in (UNITS | TICKS).items() if is_plain}
    tally.guesses["time_unit"].add(names.get(times.unit.ns, ""))
    tally.guesses["date_order"].add(order if order in ("dmy", "mdy") else "")
    if roles.clocks.fraction:
        tally.columns[roles.clocks.fraction] = ColumnUse("the clock's part of a second")
    if roles.clocks.wall:
        tally.columns[roles.clocks.wall] = ColumnUse("the clock's dates")
    tally.add("clock-wrapped", table.name, times.n_wraps)
    if roles.clocks.counts_rows:
        steps = np.rint(np.diff(times.ns[times.known]) / times.unit.ns)
        tally.add("packets-lost", f"{table.name} (`{column}`)", int((steps[steps > 1] - 1).sum()))
    return times


def _picked(table: Table, columns: list[str], rows: Ints) -> Table:
    return replace(table, frame=table.frame[columns][rows], lines=table.lines[rows])


def _evidence(table: Table, rows: Ints, roles: Roles, options: Reading) -> ClockEvidence:
    channels = {column: describe_channel(name) for column, name in roles.values.items()}
    moving = [
        column
        for column, c in channels.items()
        if c.axis and (c.quantity or c.source == BARE_SOURCE)
    ]
    # One sensor's, since the others may have other units, or another clock.
    moving = [name for name in moving if channels[name].source == channels[moving[0]].source]
    wall = _wall_times(table, rows[[0, -1]], roles) if len(rows) else None
    return ClockEvidence(
        motion=(lambda: _picked(table, moving, rows).floats(moving)) if moving else None,
        wall_ns=wall.ns if wall and wall.known.all() else None,
        are_counts=options.kind == "counts"
        or (not moving and any(map(is_named_counts, roles.values.values()))),
    )


def _wall_times(table: Table, rows: Ints, roles: Roles) -> Times | None:
    if not roles.clocks.wall:
        return None
    columns = [*filter(None, [roles.clocks.wall, roles.date])]
    try:
        return read_clock_times(_picked(table, columns, rows), roles.clocks.wall, roles.date)
    # The rows have their times without it.
    except InputError:
        return None


def on_clock(stream: Stream, table: Table, roles: Roles, times: Times) -> Stream:
    offset, zone, ns, has_time_of_day = None, None, times.ns, times.unit.is_local
    if (fraction := roles.clocks.fraction) and not (ns % NS_PER_S).any():
        ns = ns + read_times(table, fraction).ns
    if roles.time and is_clock_text(table, roles.time):
        has_time_of_day = True
        zone = changing_zone(table, roles.time, ns)
        offset = np.nan if zone else utc_offset(table, roles.time)
    elif DATED_NS[0] < times.ns[times.known.argmax()] and not times.unit.is_local:
        offset = np.nan
    return replace(
        stream,
        times=ns,
        ns_per_tick=times.unit.ns,
        utc_offset_s=offset,
        time_zone=zone,
        has_time_of_day=has_time_of_day,
    )


def with_wall_clock(stream: Stream, table: Table, rows: Ints, roles: Roles) -> Stream:
    """Tie a recording's numeric clock to the dates beside it. `rows` are its rows in the table."""
    some = np.s_[:: len(rows) // _WALL_ROWS + 1]
    wall = _wall_times(table, rows[some], roles)
    if not roles.clocks.wall or not wall or not wall.known.any():
        return stream
    leads = (wall.ns - stream.times[some])[wall.known]
    # Stamps in whole seconds are cut off, and so never ahead.
    is_cut = not (wall.ns % NS_PER_S).any()
    lead = int(np.sort(leads)[int((len(leads) - 1) * (0.99 if is_cut else 0.5))])
    zone = utc_offset(table, roles.clocks.wall)
    if stream.utc_offset_s is None:
        return replace(stream, to_wall_ns=lead, utc_offset_s=zone, has_time_of_day=True)
    ahead_s = round(lead / NS_PER_S / _QUARTER_HOUR_S) * _QUARTER_HOUR_S
    if zone is None and 0 < abs(ahead_s) < 15 * 3600:
        zone = ahead_s
    return stream if zone is None else replace(stream, utc_offset_s=zone)


def runs_beside(sensor: Ints, main: Ints, place: str) -> bool:
    """Whether a sensor's times lie on the main clock. If not, its rows must keep step with it."""
    if min(sensor.max(), main.max()) > max(sensor.min(), main.min()):
        return True
    # A slow sensor's last reading, and its time, may be held on every row.
    is_held = np.count_nonzero(np.diff(sensor)) < len(sensor) / 2
    keeps_step = abs(np.ptp(sensor) - np.ptp(main)) <= 0.02 * np.ptp(main) + NS_PER_S
    if is_held or (len(sensor) == len(main) and keeps_step):
        return False
    raise InputError(
        f"{place} share no stretch of time, so their sensors cannot be joined. Leave one clock "
        "and its sensor out with --ignore."
    )
