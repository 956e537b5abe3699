"""Finds the header among a file's first rows, and makes a tidy table of what follows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kinetrust.data.channels import split_unit
from kinetrust.readers.tables.columns import is_known
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError

MAX_COLUMNS = 20_000
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d[-+\d.,:/eETZ\s]*")
_UNIT = re.compile(
    r"[(\[]?(?:[mnuµ]?s|sec|m?g|m/s.*|rad/s.*|deg/s.*|°/s|dps|[uµμ]t|hz|-)[)\]]?", re.I
)


@dataclass(frozen=True)
class Header:
    """The columns' names, empty where there is none, and the row at which the data begins."""

    names: list[str]
    first_row: int


def find_header(rows: Sequence[Sequence[str]], name: str) -> Header:
    """Pass over titles and notes. A row of units below the names joins them."""
    filled = [[text for cell in row if (text := cell.strip())] for row in rows]
    if not any(filled):
        raise EmptyTableError(name)
    width = Counter(len(cells) for cells in reversed(filled) if cells).most_common(1)[0][0]
    candidates: list[tuple[int, int, int]] = []
    first_data = len(filled)
    for index, cells in enumerate(filled):
        if len(cells) > width / 2:
            n_known = 0 if _mostly_numbers(cells) else sum(map(is_known, cells))
            if not n_known and _mostly_numbers(cells) and not cells[0].startswith("#"):
                first_data = min(first_data, index)
                # A short line such as `Exported, 2024-05-31` may still be a title.
                if len(cells) >= width:
                    break
                continue
            candidates.append((n_known, len(cells), -index))
    if not candidates:
        return Header([], min(first_data, index))
    return _header_at(rows, filled, -max(candidates)[2])


def _header_at(rows: Sequence[Sequence[str]], filled: list[list[str]], index: int) -> Header:
    names = [" ".join(cell.split()).strip("\"'") for cell in rows[index]]
    names[0] = names[0].lstrip("#%/ ")
    below = filled[index + 1] if index + 1 < len(rows) else []
    if len(below) > 1 and all(_UNIT.fullmatch(cell) for cell in below):
        index += 1
        for place, unit in enumerate(cell.strip("()[] -") for cell in rows[index][: len(names)]):
            if unit and not split_unit(names[place])[1]:
                names[place] += f" ({unit})"
    return Header(names, index + 1)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(_STARTS_AS_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells) / 2


def tidy_table(
    name: str, frame: pl.DataFrame, names: Sequence[str], first_line: int, decimal_mark: str = ""
) -> Table:
    """Name the columns, and drop what holds no data: empty rows, comments and repeated headers."""
    if frame.width > MAX_COLUMNS:
        raise InputError(f"{name} has {frame.width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    columns: dict[str, pl.Series] = {}
    for place, series in enumerate(frame.get_columns()):
        title = names[place] if place < len(names) else ""
        if not title and _blank(series).all():
            continue
        if title in columns and not series.equals(columns[title]):
            raise InputError(f"{name} has two different columns named `{title}`. Rename one.")
        columns[title or f"column {place + 1}"] = series
    table = Table(name, pl.DataFrame(columns), np.arange(frame.height) + first_line, decimal_mark)
    # A column of numbers without a hole shows at once that every row is data.
    if columns and not any(s.dtype.is_numeric() and not s.has_nulls() for s in columns.values()):
        table = table.rows(~_without_data(columns).to_numpy())
    if not len(table):
        raise EmptyTableError(name)
    return table


def _blank(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series.str.strip_chars().fill_null("") == ""
    return series.is_null()


def _without_data(columns: dict[str, pl.Series]) -> pl.Series:
    n_filled = sum((~_blank(series)).cast(pl.Int32) for series in columns.values())
    assert isinstance(n_filled, pl.Series)
    texts = {
        name: s.str.strip_chars(" \ufeff") for name, s in columns.items() if s.dtype == pl.String
    }
    unwanted = n_filled == 0
    if len(texts) == len(columns) > 1:
        first, *_, (last_name, last) = texts.items()
        unwanted |= first[1].str.starts_with("#") & (n_filled <= len(columns) / 2)
        unwanted |= (first[1] == first[0]) & (last == last_name)
    return unwanted.fill_null(False)
