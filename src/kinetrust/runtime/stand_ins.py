"""What is indexed like an array, where a real one would cost too much to make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.spill import allocate, is_spilled, take_rows


class StandIn:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        return np.asarray(self[:], dtype)

    def __getattr__(self, name: str) -> Any:
        """Whatever else an array can do is done on a fetched copy."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


@dataclass(frozen=True, eq=False, repr=False)
class Patched(StandIn):
    """A table with `new` rows in place of those that are `replaced`. The others are shared."""

    table: Floats
    replaced: Bools
    new: Floats

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.table.shape

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.table.dtype

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) else (key,)
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if rows.ndim != 1 or (any(map(np.ndim, rest)) and not isinstance(key[0], slice)):
            # Several arrays are broadcast against each other.
            used, places = np.unique(rows, return_inverse=True)
            return self[used][(places, *rest)]
        within, is_new = (slice(None), *rest), self.replaced[rows]
        if any(map(np.ndim, rest)):
            found = self.table[within][rows]
        else:
            found = self.table[(rows, *rest)] if rest else rows_at(self.table, rows)
        found[is_new] = self.new[np.searchsorted(self._rows, rows[is_new] % len(self))][within]
        return found

    def take(self, columns: Any, axis: int = 0) -> Floats:
        if axis < 1:
            return cast(Floats, self[columns])
        return patched(self.table.take(columns, axis), self.replaced, self.new.take(columns, axis))

    @cached_property
    def _rows(self) -> Ints:
        return np.flatnonzero(self.replaced)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        whole = allocate(self.shape, dtype or self.dtype)
        whole[:] = self.table
        whole[self.replaced] = self.new
        return whole


def rows_at(table: Floats, rows: Any) -> Floats:
    """Give ``table[rows]``, also of a stand-in."""
    is_mapped = type(table) is np.ndarray and is_spilled(table) and table.flags.c_contiguous
    return take_rows(table, rows) if is_mapped and np.asarray(rows).dtype != bool else table[rows]


def patched(table: Floats, replaced: Bools, new: Floats) -> Floats:
    return cast(Floats, Patched(table, replaced, new))


@is_spilled.register
def _(table: Patched) -> bool:
    return is_spilled(table.table)
