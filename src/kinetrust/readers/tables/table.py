"""A table as it was saved, and its columns as numbers or as text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from kinetrust.data.spelling import UNKNOWN
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError

_NO_NUMBER = (*UNKNOWN, "#div/0!", "#value!", "#num!", "#ref!")
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_WHOLE_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+")
_DECIMAL = re.compile(r"[-+−]?[\d., '\u00a0\u202f]*([.,])\d+(?:[eE][-+]?\d+)?")


class EmptyTableError(InputError):
    """A file without rows, which a folder may pass over."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is empty: it has no rows of data. Check that it was saved whole.")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of one file.

    Attributes
    ----------
    lines
        Each row's line in the file, for messages.
    decimal_mark
        A point or a comma; empty if the first rows do not show it.
    date_order
        ``dmy`` or ``mdy``, where that is known.
    has_names
        Whether a header or the user named the columns. If not, they are `column 1` and so on.
    rate_hz
        The sampling rate that a note above the header states.
    unread
        The file's other sheets or tables of numbers.
    """

    name: str
    frame: pl.DataFrame
    lines: Ints
    decimal_mark: str = ""
    date_order: str = ""
    has_names: bool = True
    rate_hz: float | None = None
    unread: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.frame.height

    def rows(self, kept: Bools | slice, *, name: str = "") -> Self:
        frame = self.frame[kept] if isinstance(kept, slice) else self.frame.filter(kept)
        return replace(self, name=name or self.name, frame=frame, lines=self.lines[kept])

    def fault(self, column: str, row: int, problem: str) -> InputError:
        value = self.frame[column][row]
        shown = "nothing" if value is None else repr(str(value)[:60])
        return InputError(
            f"{self.name}, line {self.lines[row]}: `{column}` holds {shown}, {problem}"
        )

    def numbers(self, column: str) -> pl.Series:
        """Give whole numbers as Int64 and others as Float64, with null where empty."""
        series, unread = self._parse(column)
        if unread is not None and unread.any():
            raise self.fault(
                column,
                int(unread.arg_max() or 0),
                "which is not a number. Correct or empty that cell, or --ignore the column.",
            )
        return series

    def floats(self, columns: Sequence[str]) -> Floats:
        """Give an array shaped (columns, rows), with NaN for what is empty or not finite."""
        values = np.empty((len(columns), len(self)), dtype=np.float32)
        with np.errstate(over="ignore"):
            for row, column in zip(values, columns, strict=True):
                row[:] = self.numbers(column).to_numpy()
        values[np.isinf(values)] = np.nan
        return values

    def is_numeric(self, column: str) -> bool:
        """Whether most of a column's filled cells are numbers."""
        series, unread = self._parse(column)
        return series.count() > (0 if unread is None else unread.sum())

    def codes(self, column: str, *, empty: Iterable[str] = ("",)) -> tuple[tuple[str, ...], Ints]:
        """Give a column's distinct texts as they were typed, and each row's place, or -1."""
        series = self.frame[column]
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
            raise InputError(f"{self.name}: `{column}` holds {series.dtype}, not names.")
        # Names come in long runs, so each run is looked up once.
        stretches = series.rle().struct.unnest()
        places: dict[str, int] = {}
        known: dict[object, int] = {}
        values = stretches["value"].to_list()
        for value in dict.fromkeys(values):
            text = _as_text(value)
            blank = text.strip().casefold() in empty
            known[value] = -1 if blank else places.setdefault(text, len(places))
        codes = np.array([known[value] for value in values], dtype=np.int32)
        return tuple(places), np.repeat(codes, stretches["len"].to_numpy())

    def texts(self, column: str) -> list[str]:
        names, codes = self.codes(column)
        return [names[code].strip() if code >= 0 else "" for code in codes]

    def _parse(self, column: str) -> tuple[pl.Series, pl.Series | None]:
        """Give the numbers, and which filled cells are none."""
        series = self.frame[column]
        if series.dtype.is_float() or series.dtype.is_integer():
            return series, None
        if series.dtype == pl.Boolean or series.dtype.is_decimal():
            return series.cast(pl.Float64), None
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return pl.Series([None] * len(series), dtype=pl.Float64), series.is_not_null()
        series = series.cast(pl.String)
        plain = series
        if self.decimal_mark == ",":
            # A point groups thousands there, and is made to fail.
            plain = series.str.replace_many([".", ","], ["?", "."])
        if (plain := _cast(plain)).count() == series.count():
            return plain, None
        text = series.str.replace_all(r"""[\s'"]""", "").str.replace("−", "-", literal=True)
        text = text.set(text.str.to_lowercase().is_in(_NO_NUMBER).fill_null(False), None)
        mark = self.decimal_mark or decimal_mark(text.filter(text.str.contains("[.,]")).head(1000))
        if not mark and (unclear := text.str.contains(_GROUPED.format(",", "."))).any():
            raise self.fault(
                column,
                int(unclear.arg_max() or 0),
                "where the comma may mark decimals or thousands. Save numbers with a decimal "
                "point.",
            )
        group = "." if mark == "," else ","
        grouped = text.str.contains(_GROUPED.format(group, mark or ".")).fill_null(False)
        text = text.str.replace_all(group, "", literal=True).zip_with(grouped, text)
        parsed = _cast(text.str.replace(",", ".", literal=True) if mark == "," else text)
        return parsed, parsed.is_null() & text.is_not_null()


def _cast(text: pl.Series) -> pl.Series:
    # Whole numbers stay whole, since a float cannot hold nanoseconds since 1970.
    if (
        "." not in (text[0] or "")
        and (whole := text.cast(pl.Int64, strict=False)).count() == text.count()
    ):
        return whole
    return text.cast(pl.Float64, strict=False)


def _as_text(value: object) -> str:
    if isinstance(value, float):
        # Spreadsheets and data frames store subject 7 as 7.0.
        return "" if value != value else f"{value:.15g}"
    return "" if value is None else str(value)


def decimal_mark(cells: Iterable[str]) -> str:
    """Give the mark that most numbers show. `1,234` and `1.234` alone show nothing."""
    marks = [
        match[1]
        for cell in cells
        if (match := _DECIMAL.fullmatch(cell.strip())) and not _WHOLE_GROUPS.fullmatch(match[0])
    ]
    return max(".,", key=marks.count) if marks else ""


def values_by_owner(
    table: Table, owners: Sequence[str], columns: Iterable[str]
) -> dict[str, dict[str, str]]:
    """Give each owner the columns on which their rows agree, apart from empty cells."""
    found: dict[str, dict[str, str]] = {}
    for column in columns:
        pairs = {pair for pair in zip(owners, table.texts(column), strict=True) if all(pair)}
        n_values = Counter(owner for owner, _ in {(who, text.casefold()) for who, text in pairs})
        for owner, value in sorted(pairs):
            if n_values[owner] == 1:
                found.setdefault(owner, {}).setdefault(column, value)
    return found
