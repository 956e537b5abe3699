"""Tells what a table's rows are: samples, a skeleton's frames, ready features, or files."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.manifest import is_manifest
from kinetrust.readers.mocap.pose_table import holds_skeleton, read_pose_table
from kinetrust.readers.source import Source
from kinetrust.readers.tables.chunked import is_long, read_pieces, table_pieces
from kinetrust.readers.tables.feature_table import holds_features
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import Roles, assign_roles
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError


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
    if roles := _roles_of_samples(table, source):
        return LongTable(table, roles, source).recordings(source)
    if holds_skeleton(table.frame.columns, source.options) and not is_manifest(table, source):
        return read_pose_table(table, source)
    return [table]


def _roles_of_samples(table: Table, source: Source) -> Roles | None:
    if is_manifest(table, source) or holds_skeleton(table.frame.columns, source.options):
        return None
    roles = assign_roles(table, source)
    return None if holds_features(table, roles, source) else roles


def _read_long(source: Source) -> list[RawRecording] | None:
    if not is_long(source):
        return None
    first = next(pieces := table_pieces(source))
    return read_pieces(chain([first], pieces), source) if _roles_of_samples(first, source) else None
