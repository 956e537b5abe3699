"""What is known of each window besides its person and label: site, device, age."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.array_checks import one_per_window
from kinetrust.data.spelling import UNKNOWN, spelling_key
from kinetrust.runtime.arrays import Bools, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import words

# A leading zero marks a code, such as site 007.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Metadata(Mapping[str, NDArray[Any]]):
    """Columns of one value a window: numbers, NaN where unknown, or text, empty where unknown.

    Window ``i`` has row ``rows[i]`` of `table`, so that what a recording's windows share is held
    once.
    """

    table: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    rows: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))

    @classmethod
    def from_frame(cls, frame: Any, n_windows: int) -> Self:
        """Take a data frame of any library, or a mapping of columns."""
        if not isinstance(frame, Mapping):
            import narwhals

            try:
                columns = narwhals.from_native(frame, eager_only=True).iter_columns()
            except TypeError:
                raise InputError(
                    f"metadata is a data frame or a dict of columns; got {type(frame).__name__}."
                ) from None
            frame = {
                column.name: [
                    None if is_null else value
                    for value, is_null in zip(column.to_list(), column.is_null(), strict=True)
                ]
                for column in columns
            }
        table = {str(name): _column(cells, name, n_windows) for name, cells in frame.items()}
        return cls(table, np.arange(n_windows))

    @classmethod
    def from_cells(cls, cells: Sequence[Mapping[str, str]], rows: Ints) -> Self:
        """Take rows of text from files. A column that holds only numbers becomes numbers."""
        spellings: dict[str, list[str]] = {}
        for name in dict.fromkeys(name for row in cells for name in row):
            spellings.setdefault(" ".join(words(name)) or name, []).append(name)
        table = {
            names[0]: _parsed([next(filter(None, map(row.get, names[::-1])), "") for row in cells])
            for names in spellings.values()
        }
        return cls(table, rows)

    @classmethod
    def from_texts(cls, columns: Mapping[str, Sequence[str]], n_windows: int) -> Self:
        return cls({name: _parsed(texts) for name, texts in columns.items()}, np.arange(n_windows))

    def joined(self, other: Self) -> Self:
        """Add the other's columns, where this has none of their names."""
        if not (self and other):
            return self or other
        names = {*map(spelling_key, self)}
        added = {name: other[name] for name in other if spelling_key(name) not in names}
        return type(self)({**self, **added}, np.arange(len(self.rows)))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.table[name][self.rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"Metadata({', '.join(self)})"

    def only(self, kept: Bools | Ints) -> Self:
        return replace(self, rows=self.rows[kept]) if self else self


def _column(values: Any, name: str, n_windows: int) -> NDArray[Any]:
    cells = one_per_window(values, f"The metadata's `{name}`", n_windows)
    # Only a missing value, NaN or pandas' NA, fails to equal itself.
    known = [cell is not None and str(cell == cell) == "True" for cell in cells]
    if all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in cells[known]):
        return np.array(np.where(known, cells, np.nan).tolist())
    return np.where(known, cells, "").astype(str)


def _parsed(texts: Sequence[str]) -> NDArray[Any]:
    numbers = ["nan" if text.casefold() in UNKNOWN else text for text in texts]
    known = {*numbers} - {"nan"}
    if not known or not all(map(_NUMBER.fullmatch, known)):
        return np.array(texts, dtype=str)
    return np.array(numbers, dtype=int if "".join(numbers).isdecimal() else float)
