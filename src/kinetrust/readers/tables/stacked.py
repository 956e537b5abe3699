"""Tables that give one joint or channel a row, made wide: one row for each moment."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from kinetrust.data.channels import MAX_CHANNELS, describe_channel, split_unit
from kinetrust.data.column_use import ColumnUse
from kinetrust.data.features import are_statistics
from kinetrust.data.layout import joint_key
from kinetrust.data.layouts import LAYOUTS, confidence_rank
from kinetrust.readers.mocap.pose_table import holds_skeleton
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import column_key, ignored_columns, is_known, recognise
from kinetrust.readers.tables.roles import Roles, assign_roles, holds_codes
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_NUMBER = r"(?: (?:name|id|index|idx|no|number|type))?"
_JOINT = re.compile(rf"(?:joint|landmark|key ?point|kp|marker|bodypart|point|bone){_NUMBER}")
_CHANNEL = re.compile(rf"(?:channel|variable|signal|axis|metric|field|parameter){_NUMBER}")
_VALUE = re.compile(r"val(?:ue)?|reading|measurement|amplitude|data")
_KNOWN_JOINTS = {joint for layout in LAYOUTS.values() for joint in layout.joints}
# One sensor or joint has no more axes than this; a table with more is wide already.
_MOST_AXES = 12
# Channels that never share a time would each fill a column with holes.
_MOST_CELLS_A_ROW = 64


def unstacked(table: Table, source: Source, files: Ints) -> tuple[Table, Source]:
    """Give the table as it is unless a column says which joint or channel each row is.

    `files` has the file of each row. The source then knows if the table holds a skeleton.
    """
    values = _value_columns(table.frame.columns)
    suspects, interleaved = _suspected_keys(table, source, values)
    if not suspects:
        return table, source
    roles = assign_roles(table, source.with_options(channels=None))
    clock = _clock(table, roles)
    owners = [*filter(None, [roles.subject, roles.label, roles.date]), *roles.recording]
    trials = _codes(table.frame.select(owners), files)
    moments = _codes(table.frame.select([clock] if clock else []), trials)
    spent = (*owners, clock, roles.time, roles.clocks.fraction)
    suspects = [name for name in suspects if name not in spent]
    if not (keys := _keys(table, suspects, interleaved, moments, is_lone=len(values) == 1)):
        return table, source
    if not (is_named := np.logical_or.reduce([table.codes(key)[1] >= 0 for key in keys])).all():
        source.tally.add("rows-dropped", table.name, int((~is_named).sum()))
        return unstacked(table.rows(is_named), source, files[is_named])
    parts = _codes(table.frame.select(keys), np.zeros_like(files))
    is_joint = any(_JOINT.fullmatch(column_key(key)) for key in keys)
    names = _wide_names(table, keys, values, parts, is_joint=is_joint)
    if is_joint and len(values) > 1 and not source.options.kind:
        source = source.with_options(kind="skeleton")
    is_skeleton = holds_skeleton([name for part in names for name in part], source.options)
    if _are_sensors(keys, values, roles, source, is_skeleton=is_skeleton):
        return table, source
    if is_skeleton and clock == roles.time and 2 * moments.max() > len(table):
        moments, clock = trials, None
    frames = _frames(moments, parts, has_clock=bool(clock))
    use = ColumnUse("names the joint" if is_skeleton else "names the channel")
    source.tally.describe_columns(dict.fromkeys(keys, use))
    return _widened(table, frames, parts, keys, values, names), source


def _suspected_keys(table: Table, source: Source, values: list[str]) -> tuple[list[str], list[str]]:
    """Give the columns that may name each row's joint or channel, and those that interleave.

    There are none unless one interleaves the rows or is plainly such a column.
    """
    if not values or source.options.kind == "features":
        return [], []
    names = table.frame.columns
    ignored = ignored_columns(names, source.options)
    suspects = [name for name in names if name not in ignored and _may_be_key(table, name, values)]
    interleaved = [name for name in suspects if _is_interleaved(table, name, values)]
    if interleaved or any(_is_plainly_key(table, name) for name in suspects):
        return suspects, interleaved
    return [], []


def refuse_unnamed_sensors(table: Table) -> None:
    """Without a header, rows that take turns between sensors would pass for one signal."""
    if table.has_names or table.frame.width > _MOST_AXES:
        return
    first = table.rows(slice(4 * MAX_CHANNELS))
    values = [name for name in first.frame.columns if first.is_numeric(name)]
    for name in first.frame.columns:
        others = [value for value in values if value != name]
        if others and _may_be_key(first, name, others) and _is_interleaved(first, name, others):
            raise InputError(
                f"{table.name} has no header, and `{name}` seems to say which sensor or joint each "
                f"row is: {listing(first.codes(name)[0], most=3)}. Name the columns with "
                '--columns, such as "time,sensor,x,y,z".'
            )


def _are_sensors(
    keys: list[str], values: list[str], roles: Roles, source: Source, *, is_skeleton: bool
) -> bool:
    """Sensors that share a log each keep their own clock, and `LongTable` splits them."""
    if len(values) == 1:
        return False
    if not set(keys) <= set(roles.sensor):
        return False
    is_tracked = source.options.layout or any(confidence_rank(v) is not None for v in values)
    is_named = all(recognise(key)[0] == "sensor" for key in keys)
    return not is_skeleton or (is_named and not is_tracked)


def _value_columns(names: list[str]) -> list[str]:
    """Give the columns that would hold one joint's or one channel's numbers."""
    axes = [name for name in names if describe_channel(name).axis]
    if axes:
        is_one_sensor = 1 < len(axes) <= _MOST_AXES and not are_statistics(axes)
        return [n for n in names if n in axes or confidence_rank(n) is not None] * is_one_sensor
    return [name for name in names if _VALUE.fullmatch(column_key(name))][:1]


def _is_plainly_key(table: Table, name: str) -> bool:
    """Whether a column's name says so, or it starts with a joint's name."""
    if _JOINT.fullmatch(column_key(name)) or _CHANNEL.fullmatch(column_key(name)):
        return True
    first = table.frame[name][0]
    return isinstance(first, str) and joint_key(first) in _KNOWN_JOINTS


def _may_be_key(table: Table, name: str, values: list[str]) -> bool:
    """A key is named as one, or changes from row to row among a few whole numbers or words."""
    column = table.frame[name]
    if name in values or column.dtype.is_nested() or column.dtype == pl.Object:
        return False
    if _is_plainly_key(table, name):
        return 1 < column.n_unique() <= len(column) / 3
    if recognise(name)[0] in ("time", "subject", "label"):
        return False
    first = column.head(4 * MAX_CHANNELS)
    if not 1 < first.n_unique() <= len(first) / 3:
        return False
    if len(values) == 1 or not table.is_numeric(name):
        return True
    return 2 * len(first.rle()) > len(first) and holds_codes(first)


def _clock(table: Table, roles: Roles) -> str | None:
    """Prefer a frame's number, since its joints may be stamped one after another."""
    counters = (
        name
        for name in table.frame.columns
        if recognise(name)[0] == "row number"
        and re.match("frame|sample", column_key(name))
        and 2 * table.frame[name].n_unique() <= len(table)
    )
    return next(counters, roles.time)


def _codes(frame: pl.DataFrame, within: Ints) -> Ints:
    """Number each distinct row, within each group, in the order in which they first appear."""
    columns = [series.alias(str(place)) for place, series in enumerate(frame.get_columns())]
    keyed = pl.DataFrame([*columns, pl.Series("within", within)])
    first = pl.col("row").first().over(keyed.columns).rank("dense").cast(pl.Int64) - 1
    return np.asarray(keyed.with_row_index("row").select(first).to_series().to_numpy())


def _keys(
    table: Table, suspects: list[str], interleaved: list[str], moments: Ints, *, is_lone: bool
) -> list[str]:
    """Choose the one or two columns that tell most rows of a moment apart; names before numbers.

    `is_lone` says that there is one column of values, whose channels may each have their clock.
    """
    keys = [
        name
        for name in suspects
        if name in interleaved
        or (_is_plainly_key(table, name) and (is_lone or _divides_evenly(table, name, moments)))
    ]
    if not keys:
        return []
    # `hand` only tells left from right, beside the `landmark` that interleaves the rows.
    keys += [
        name
        for name in suspects
        if name not in keys and not table.is_numeric(name) and column_key(name) != "unit"
    ]
    keys = sorted(keys, key=lambda name: (table.is_numeric(name), is_known(name)))[:6]
    choices = [*combinations(keys, 1), *combinations(keys, 2)]
    return [*max(choices, key=lambda chosen: _codes(table.frame.select(chosen), moments).max())]


def _divides_evenly(table: Table, key: str, moments: Ints) -> bool:
    """Whether most moments have most of a column's values, in as many rows each.

    A `marker` that flags events does not, nor a `location` that is one wrist or the other.
    """
    sizes = np.bincount(_codes(table.frame.select(key), moments))
    n_values = len(sizes) / (moments.max() + 1)
    is_full = n_values > max(1.5, table.frame[key].n_unique() / 2)
    return bool(is_full and np.mean(sizes == np.median(sizes)) > 0.6)


def _is_interleaved(table: Table, key: str, values: list[str]) -> bool:
    """Whether each row continues the last one with its key, rather than the row above it."""
    first = table.rows(slice(4 * MAX_CHANNELS))
    texts, codes = first.codes(key)
    if len(values) == 1 and all(describe_channel(text).axis for text in texts):
        return True
    numbers = first.floats([name for name in values if first.is_numeric(name)])
    order = np.argsort(codes, kind="stable")
    across = np.abs(np.diff(numbers))[:, np.diff(codes) != 0]
    along = np.abs(np.diff(numbers[:, order]))[:, np.diff(codes[order]) == 0]
    if 3 * across.shape[1] < len(first) or not along.size:
        return False
    # One absurd value must not outweigh the rest.
    limit = np.quantile(np.nan_to_num(across), 0.9, axis=1, keepdims=True)
    usual, hop = (np.nan_to_num(np.minimum(v, limit)).mean(axis=1) for v in (along, across))
    return bool(2 * np.sum(usual < 0.5 * hop) >= max(np.count_nonzero(hop), 1))


def _wide_names(
    table: Table, keys: list[str], values: list[str], parts: Ints, *, is_joint: bool
) -> list[list[str]]:
    """Give each joint or channel the names of its new columns."""
    rows = np.unique(parts, return_index=True)[1]
    if len(rows) > 4 * MAX_CHANNELS:
        raise InputError(
            f"{table.name}: {listing(keys)} names {len(rows):,} joints or channels, and the limit "
            f"is {MAX_CHANNELS} channels. If it names none, --ignore it."
        )
    firsts = replace(table, frame=table.frame[rows], lines=table.lines[rows])
    in_order = [name for name in table.frame.columns if name in keys]
    titles = [
        "_".join(filter(None, cells)) for cells in zip(*map(firsts.texts, in_order), strict=True)
    ]
    stem = "joint" if is_joint or len(values) > 1 else "channel"
    titles = [f"{stem}{title}" if not title or title.isdecimal() else title for title in titles]
    if len(values) > 1:
        return [[f"{title}_{name}" for name in values] for title in titles]
    column = next((name for name in table.frame.columns if column_key(name) == "unit"), None)
    units = firsts.texts(column) if column else [split_unit(values[0])[1]] * len(rows)
    return [[f"{t} ({unit})" if unit else t] for t, unit in zip(titles, units, strict=True)]


def _frames(moments: Ints, parts: Ints, *, has_clock: bool) -> Ints:
    """Give each row its place in the wide table. A part that comes again begins another row."""
    if has_clock or np.mean(np.diff(parts) != 0) < 0.5:
        both = pl.DataFrame({"moment": moments, "part": parts})
        turns = both.select(pl.int_range(pl.len()).over("moment", "part"))
    else:
        turns = pl.DataFrame({"turn": _rounds(parts)})
    return _codes(turns, moments)


def _rounds(parts: Ints) -> Ints:
    """Count how often the list of parts starts over, though some rounds may lack a part."""
    seen: set[int] = set()
    is_new = np.zeros(len(parts), dtype=bool)
    for row, part in enumerate(parts.tolist()):
        if part == parts[0] or part in seen:
            is_new[row], seen = True, set()
        seen.add(part)
    return np.cumsum(is_new)


def _widened(
    table: Table,
    frames: Ints,
    parts: Ints,
    keys: list[str],
    values: list[str],
    names: list[list[str]],
) -> Table:
    """`names` has, for each part, the new names of the columns of `values`."""
    firsts, n_parts = np.unique(frames, return_index=True)[1], parts.max() + 1
    if len(firsts) * n_parts > max(_MOST_CELLS_A_ROW * len(table), 10**6):
        raise InputError(
            f"{table.name}: the {n_parts} values of {listing(keys)} hardly ever share a time. Save "
            "each in a file of its own, or --ignore the column if it names no channel."
        )
    rows = np.full((n_parts, len(firsts)), np.nan)
    rows[parts, frames] = np.arange(len(table))
    places = [pl.Series(row, nan_to_null=True).cast(pl.UInt32) for row in rows]
    kept = table.frame.drop([*keys, *values])[firsts]
    wide = [
        table.frame[column].gather(at).alias(name)
        for at, new_names in zip(places, names, strict=True)
        for column, name in zip(values, new_names, strict=True)
    ]
    if len({*kept.columns, *(column.name for column in wide)}) < kept.width + len(wide):
        raise InputError(f"{table.name}: {listing(keys)} gives two columns one name. Rename one.")
    frame = pl.DataFrame([*kept.get_columns(), *wide])
    return replace(table, frame=frame, lines=table.lines[firsts])
