"""A workbook's sheets as one table: recordings below each other, or sensors side by side."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.data.channels import BARE_SOURCE, describe_channel, split_unit
from kinetrust.data.windows import SHORTEST_WINDOW
from kinetrust.readers.files import check_file, open_zip
from kinetrust.readers.tables.columns import columns_for, is_known
from kinetrust.readers.tables.header import find_header, tidy_table
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_SHEET_SAMPLE_ROWS = 60


def read_workbook(path: Path, name: str, columns: Sequence[str]) -> Table:
    """Read the sheet with the most recognisable header, and the others that go with it."""
    sheets = _sheets(path, name, columns)
    best = max(
        sheets.values(), key=lambda table: (sum(map(is_known, table.frame.columns)), len(table))
    )
    used = {sheet: _with_sensor_named(table, sheet) for sheet, table in sheets.items()}
    used = {sheet: table for sheet, table in used.items() if _sensors(table)}
    if _are_one_device(list(used.values())):
        table = _side_by_side(used)
    else:
        used = {s: t for s, t in sheets.items() if set(t.frame.columns) == set(best.frame.columns)}
        table = best if len(used) == 1 else _stacked(used, best)
    unread = (s for s, t in sheets.items() if s not in used and _holds_samples(t))
    return replace(table, unread=tuple(unread))


def _sheets(path: Path, name: str, columns: Sequence[str]) -> dict[str, Table]:
    import fastexcel

    check_file(path, name)
    sheets: dict[str, Table] = {}
    try:
        with open_zip(path, name):
            workbook = fastexcel.read_excel(path.read_bytes())
        for sheet in workbook.sheet_names:
            top = workbook.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=_SHEET_SAMPLE_ROWS, dtypes="string"
            ).to_polars()
            try:
                rows = [[cell or "" for cell in row] for row in top.rows()]
                header = find_header(rows, name)
                if header.first_row < top.height:
                    body = workbook.load_sheet(
                        sheet, header_row=None, skip_rows=header.first_row, schema_sample_rows=None
                    ).to_polars()
                    body = body.with_columns(
                        map(_time_of_day, body.select(pl.selectors.datetime()))
                    )
                    header = header.renamed(columns, rows[header.first_row :], name)
                    sheets[sheet] = tidy_table(name, body, header)
            except EmptyTableError:
                continue
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{name} cannot be read as a workbook: {str(error).splitlines()[0]}"
        ) from None
    if not sheets:
        raise EmptyTableError(name)
    return sheets


def _time_of_day(cells: pl.Series) -> pl.Series:
    """A workbook holds a time without a date as that time on its day zero."""
    return cells.dt.strftime("%T%.f") if (cells.dt.year() < 1900).all() else cells


def _holds_samples(table: Table) -> bool:
    return len(table) >= SHORTEST_WINDOW and sum(map(table.is_numeric, table.frame.columns)) > 1


def _with_sensor_named(table: Table, sheet: str) -> Table:
    """Plain x, y and z in a sheet called `Gyroscope` are the gyroscope's."""
    if not describe_channel(f"{sheet} x").quantity:
        return table
    names = table.frame.columns
    bare = (n for n in names if describe_channel(split_unit(n)[0]).source == BARE_SOURCE)
    return replace(table, frame=table.frame.rename({name: f"{sheet} {name}" for name in bare}))


def _sensors(table: Table) -> set[tuple[str, str]]:
    channels = map(describe_channel, table.frame.columns)
    return {(channel.device, channel.quantity) for channel in channels if channel.quantity}


def _are_one_device(tables: list[Table]) -> bool:
    """Whether each sheet is one recording of another sensor, with a clock."""
    sensors = [sensor for table in tables for sensor in _sensors(table)]
    return (
        len(tables) > 1
        and len(set(sensors)) == len(sensors)
        and len({device for device, _ in sensors}) == 1
        and all(columns_for("time", table.frame.columns) for table in tables)
        and not any(
            table.frame[name].n_unique() > 1
            for table in tables
            for role in ("subject", "recording")
            for name in columns_for(role, table.frame.columns)
        )
    )


def _side_by_side(sheets: dict[str, Table]) -> Table:
    """Each sheet keeps its clock. A column that several have, such as a label, is the longest's."""
    longest, *others = sorted(sheets.values(), key=len, reverse=True)
    frame = longest.frame
    for table in others:
        clock = columns_for("time", table.frame.columns)[0]
        stem, unit = split_unit(clock)
        title = f"{min(_sensors(table))[1]} {stem}" + f" ({unit})" * bool(unit)
        new = [name for name in table.frame.columns if name != clock and name not in frame]
        columns = [table.frame[clock].alias(title), *map(table.frame.get_column, new)]
        frame = frame.hstack([c.extend_constant(None, len(longest) - len(table)) for c in columns])
    return replace(longest, frame=frame)


def _stacked(sheets: dict[str, Table], best: Table) -> Table:
    quantities = {describe_channel(f"{sheet} x").quantity for sheet in sheets} - {""}
    if len(quantities) > 1 and not _sensors(best):
        raise InputError(
            f"The sheets {listing(sheets, most=4)} of {best.name} hold different sensors under one "
            "header. Save each as a file, and join them with {sensor} in --pattern."
        )
    frames = [table.frame.with_columns(sheet=pl.lit(sheet)) for sheet, table in sheets.items()]
    lines = np.concatenate([table.lines for table in sheets.values()])
    return replace(best, frame=pl.concat(frames, how="diagonal_relaxed"), lines=lines)
