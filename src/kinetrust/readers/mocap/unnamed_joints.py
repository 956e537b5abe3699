"""Skeletons whose table names no joint, so that only a layout's order tells them apart."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from kinetrust.data.channels import AXES, BARE_SOURCE, describe_channel
from kinetrust.data.layout import Layout
from kinetrust.data.layouts import CONFIDENCE, LAYOUTS, OTHER_NAMES
from kinetrust.readers.mocap.pose import given_layout
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing

JOINT = "joint"
_JUDGED_ROWS = 2000
# A frame of fewer joints could be a vibration, and MediaPipe's hands and body have no more.
_JOINTS_A_FRAME = range(10, 76)


def with_joints_named(table: Table, source: Source, files: Ints) -> Table:
    """Name the columns of a frame, or number the rows of one. `files` has each row's file."""
    if not (source.options.kind or source.options.layout or table.has_names):
        _refuse_numbered_joints(table)
    if source.options.kind not in (None, "skeleton") or not source.options.layout:
        return table
    layout = given_layout(source.options)
    assert layout
    if not table.has_names:
        table = _named(table, layout)
    return _numbered(table, layout, files) if _bare_axes(table) else table


def _refuse_numbered_joints(table: Table) -> None:
    """A frame with each joint's number before its coordinates would pass for a signal."""
    if table.frame.width < 3 * _JOINTS_A_FRAME[0]:
        return
    cells = pl.Series(map(str, table.frame.row(0))).cast(pl.Float64, strict=False).to_numpy()
    for size, first in product((3, 4, 5), range(3)):
        numbers = cells[first::size]
        if len(numbers) in _JOINTS_A_FRAME and numbers[0] < 2 and (np.diff(numbers) == 1).all():
            raise InputError(
                f"Each row of {table.name} numbers {len(numbers)} joints. "
                + _ask_for_layout(len(numbers))
            )


def _ask_for_layout(n_joints: int) -> str:
    also = {name: f" (also called {other})" for other, name in OTHER_NAMES.items()}
    layouts = [
        name + also.get(name, "")
        for name, layout in LAYOUTS.items()
        if len(layout.joints) == n_joints
    ]
    return (
        f"Give their order with --layout{': ' + listing(layouts, last='or') if layouts else ''}. "
        "If the rows are samples after all, say --kind signal."
    )


def _bare_axes(table: Table) -> list[str]:
    return [name for name in table.frame.columns if describe_channel(name).source == BARE_SOURCE]


def _named(table: Table, layout: Layout) -> Table:
    """The joints' columns come last, after any times and numbers."""
    columns, n_joints = table.frame.columns, len(layout.joints)
    numeric = [name for name in columns if table.is_numeric(name)]
    joints = layout.joints if len(numeric) >= 2 * n_joints else ("",)
    size = len(numeric) // len(joints)
    theirs = numeric[len(numeric) - size * len(joints) :]
    values = table.rows(slice(_JUDGED_ROWS)).floats(theirs).reshape(len(joints), size, -1)
    if len(numeric) - len(theirs) > 2 or not (roles := _roles_in_joint(values)):
        raise InputError(
            f"{table.name} has no header, and its {count(len(numeric), 'column')} of numbers are "
            f"not plainly x, y and z of one joint or of the layout's {n_joints}. Name them with "
            f'--columns, such as "time,joint{{1..{n_joints}}}_{{x,y,z}}".'
        )
    names = [f"{joint}_{role}".lstrip("_") if role else "" for joint in joints for role in roles]
    renamed = dict(zip(theirs, names, strict=True))
    frame = table.frame.drop(old for old, new in renamed.items() if not new)
    return replace(table, frame=frame.rename(renamed, strict=False), has_names=True)


def _roles_in_joint(values: Floats) -> list[str]:
    """Tell what each of a joint's columns is, from values shaped (joints, columns, frames)."""
    values = np.nan_to_num(values)
    # A first column that counts the joints is their number.
    if len(values) > 1 and (np.diff(np.median(values[:, 0], axis=1)) == 1).all():
        roles = _roles_in_joint(values[:, 1:]) if values.shape[1] > 2 else []
        return ["", *roles] if roles else []
    last = values[:, -1]
    # Kinect's tracking states are 0, 1 and 2.
    is_score = last.min() >= 0 and (last.max() <= 1 or np.isin(last, [0, 1, 2]).all())
    match values.shape[1]:
        case 2:
            return [*AXES[:2]]
        case 3:
            # Beside pixels, a number up to 1 is no depth.
            is_flat = is_score and np.abs(values[:, :2]).max() > 20
            return [*AXES[:2], CONFIDENCE if is_flat else AXES[2]]
        case 4 if is_score:
            return [*AXES, CONFIDENCE]
    return []


def _numbered(table: Table, layout: Layout, files: Ints) -> Table:
    """Where nothing says whose a row is, each frame lists the layout's joints in order."""
    n_joints, n_rows = len(layout.joints), np.bincount(files)
    if (period := _period(table, _bare_axes(table))) and period != n_joints:
        raise InputError(
            f"{table.name} has a frame every {period} rows, and the layout has {n_joints} joints."
        )
    if (n_rows % n_joints).any():
        raise InputError(
            f"{table.name} has {count(len(table), 'row')}, which is no whole number of frames of "
            f"{n_joints} joints. A line may be lost."
        )
    joints = pl.Series(JOINT, layout.joints).gather(np.arange(len(table)) % n_joints)
    return replace(table, frame=table.frame.with_columns(joints))


def refuse_interleaved_joints(table: Table) -> None:
    """Rows that go from joint to joint would pass for a signal."""
    columns = _bare_axes(table) if table.has_names else table.frame.columns
    if not 1 < len(columns) <= 8:
        return
    if period := _period(table, [name for name in columns if table.is_numeric(name)]):
        raise InputError(
            f"In {table.name}, each row continues the one {period} rows above it, as when every "
            f"frame lists {period} joints. {_ask_for_layout(period)}"
        )


def _period(table: Table, columns: list[str]) -> int | None:
    """Give the number of rows after which the values continue, if neighbours do not."""
    values = table.rows(slice(_JUDGED_ROWS)).floats(columns).clip(-1e9, 1e9)
    # A counter that starts again has a period too.
    values = values[np.mean(np.diff(values, append=0) == 1, axis=1) < 0.5]
    lags = [lag for lag in _JOINTS_A_FRAME if 3 * lag <= values.shape[1]]
    if not lags or not len(values):
        return None
    values = np.nan_to_num(values)

    def change(lag: int) -> float:
        return float(np.abs(values[:, lag:] - values[:, :-lag]).mean())

    spread = np.abs(values - np.median(values, axis=1, keepdims=True)).mean()
    if (step := change(1)) <= 0.5 * spread:
        return None
    changes = {lag: change(lag) for lag in (*range(2, lags[0]), *lags)}
    period = next((lag for lag, size in changes.items() if size < 0.2 * step), None)
    return period if period in lags else None
