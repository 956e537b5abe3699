"""Tells what a table's rows are: samples, a skeleton's frames, ready features, or files."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.manifest import is_manifest
from kinetrust.readers.mocap.pose_table import holds_skeleton, read_pose_table
from kinetrust.readers.mocap.unnamed_joints import refuse_interleaved_joints, with_joints_named
from kinetrust.readers.source import Source
from kinetrust.readers.tables.chunked import is_long, read_pieces, table_pieces
from kinetrust.readers.tables.columns import columns_for
from kinetrust.readers.tables.feature_table import holds_features
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import Roles, assign_roles
from kinetrust.readers.tables.split_times import with_time_joined
from kinetrust.readers.tables.stacked import refuse_unnamed_sensors, unstacked
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count


def read_table_file(source: Source) -> Sequence[RawRecording | Table]:
    return _read_long(source) or read_rows(_read_whole(source), source)


def _read_whole(source: Source) -> Table:
    columns = source.options.columns or ()
    # --columns is meant for the files that a manifest lists.
    if columns and source.is_study:
        with suppress(InputError):
            if is_manifest(table := read_table(source.path, source.name), source):
                return table
    return read_table(source.path, source.name, columns)


def read_rows(table: Table, source: Source) -> Sequence[RawRecording | Table]:
    """Give a table's recordings, or the table itself if it is a manifest or holds features."""
    if is_manifest(table, source):
        return [table]
    for part in table.unread:
        source.tally.add("tables-unread", f"{table.name} ({part})")
    table, source = in_wide_shape(table, source)
    if roles := _roles_of_samples(table, source):
        return LongTable(table, roles, source).recordings(source)
    if holds_skeleton(table.frame.columns, source.options):
        return read_pose_table(table, source)
    return [table]


def in_wide_shape(table: Table, source: Source, ends: Sequence[int] = ()) -> tuple[Table, Source]:
    """Give a table one row a moment, and its source what the table states about itself.

    If the table holds several files, `ends` has the line after each.
    """
    table = with_time_joined(table, source)
    if table.rate_hz and not source.options.time and not columns_for("time", table.frame.columns):
        source = source.with_options(rate_hz=table.rate_hz)
    files = np.searchsorted(ends, table.lines, side="right") if ends else np.zeros(len(table), int)
    wide, source = unstacked(table, source, files)
    if wide is table:
        wide = with_joints_named(table, source, files)
        if wide is not table:
            return unstacked(wide, source, files)
        _refuse_misleading_shapes(table, source)
    return wide, source


def _refuse_misleading_shapes(table: Table, source: Source) -> None:
    if source.options.kind:
        return
    refuse_unnamed_sensors(table)
    refuse_interleaved_joints(table)
    if not (table.has_names or source.target) and len(table) <= 12 < table.frame.width / 8:
        raise InputError(
            f"{table.name} has {count(len(table), 'row')} of {table.frame.width:,} values. If each "
            "is a channel, save it transposed, with one sample a row."
        )


def _roles_of_samples(table: Table, source: Source) -> Roles | None:
    if is_manifest(table, source) or holds_skeleton(table.frame.columns, source.options):
        return None
    roles = assign_roles(table, source)
    return None if holds_features(table, roles, source) else roles


def _read_long(source: Source) -> list[RawRecording] | None:
    if not is_long(source):
        return None
    first = next(pieces := table_pieces(source))
    # Frames that are listed joint by joint may straddle two pieces.
    if source.options.layout:
        return None
    wide, source = in_wide_shape(first, source)
    if wide is not first or not _roles_of_samples(first, source):
        return None
    return read_pieces(chain([first], pieces), source)
