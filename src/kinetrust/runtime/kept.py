"""Arrays that a cluster's workers keep, and calls that go to them.

Each stands in for a NumPy array: indexing it fetches what was asked for. Among the arguments of a
call that goes to a worker, it arrives as the array itself. The functions here take ordinary arrays
too, so their callers are written once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem, itemgetter
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np

from kinetrust.runtime.arrays import Bools, Floats, Ints, rows_by_code
from kinetrust.runtime.cluster import Remote, name_of, result_of, submit
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.progress import track
from kinetrust.runtime.spill import allocate
from kinetrust.runtime.stand_ins import StandIn, rows_at

Total = TypeVar("Total")
Outcome = TypeVar("Outcome")
# An array, and an index into it.
Piece = tuple[Floats, Any]

_MERGED_AT_ONCE = 8


@dataclass(eq=False, repr=False)
class Kept(StandIn):
    """One of the arrays in a task's result.

    Those with the same `home` are of the same people, and come from the same files.
    """

    remote: Remote
    place: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    home: int

    def __getitem__(self, key: Any) -> Any:
        return result_of(submit(partial(getitem, self, key)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _array_at, (self.remote, self.place)


def _array_at(result: list[Any], place: int) -> Floats:
    if place >= len(result) - 1:
        raise InputError(f"A lost worker's files could not be read again, since {result[-1]}.")
    return cast(Floats, result[place])


@dataclass(frozen=True, eq=False, repr=False)
class KeptRows(StandIn):
    """A table whose row ``i`` is ``blocks[owners[i]][places[i]]``."""

    blocks: tuple[Kept, ...]
    owners: Ints
    places: Ints

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (len(self.owners), *self.blocks[0].shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.blocks[0].dtype

    @property
    def homes(self) -> Ints:
        return np.array([block.home for block in self.blocks], np.int32)[self.owners]

    def only(self, rows: Any) -> "KeptRows":
        """Choose rows without fetching them."""
        used, owners = np.unique(self.owners[rows], return_inverse=True)
        blocks = tuple(self.blocks[place] for place in used) or self.blocks[:1]
        return KeptRows(blocks, owners.astype(np.int32), self.places[rows])

    def replacing(self, rows: Bools, new: Floats) -> Floats:
        """Give the table with other kept rows in place of some. The rest are shared."""
        origins = np.arange(len(self))
        origins[rows] = len(self) + np.arange(len(new))
        return as_array(stacked([self, new]).only(origins))

    def map(self, function: Callable[[Floats], Floats]) -> Floats:
        """Apply a function that treats each row by itself, and fetch its rows."""
        if not len(self):
            return function(np.empty(self.shape, self.dtype))
        groups = rows_by_code(self.homes)
        found = on_workers(partial(function, as_array(self.only(rows))) for rows in groups)
        return in_order(groups, found)

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(rows, int | np.integer):
            return self[[rows]][(0, *rest)]
        if np.ndim(rows) > 1 or (np.ndim(rows) and any(map(np.ndim, rest))):
            # Several arrays are broadcast against each other.
            used, places = np.unique(np.arange(len(self))[rows], return_inverse=True)
            return self[used][(places, *rest)]
        return self.only(rows).map(itemgetter((slice(None), *rest)))

    def take(self, columns: Any, axis: int = 0, **options: Any) -> Floats:
        """Chosen columns stay with the workers."""
        if axis < 1 or options:
            return cast(Floats, np.asarray(self).take(columns, axis, **options))
        calls = [partial(_taken, as_array(block), columns, axis) for block in self.blocks]
        found = keep(calls, [block.home for block in self.blocks])
        return as_array(KeptRows(tuple(block for (block,), _ in found), self.owners, self.places))

    def min(self) -> Any:
        calls = (partial(np.min, as_array(self.only(rows))) for rows in rows_by_code(self.homes))
        return np.min([*on_workers(calls)])

    def __reduce__(self) -> tuple[Any, ...]:
        return _assembled, (self.blocks, self.owners, self.places)


def _taken(block: Floats, columns: Any, axis: int) -> tuple[list[Floats], None]:
    return [block.take(columns, axis=axis)], None


def _assembled(blocks: Sequence[Floats], owners: Ints, places: Ints) -> Floats:
    if len(blocks) == 1 and len(places) and (np.diff(places) == 1).all():
        return blocks[0][places[0] : places[-1] + 1]
    table = allocate((len(owners), *blocks[0].shape[1:]), blocks[0].dtype)
    for rows in rows_by_code(owners):
        table[rows] = blocks[owners[rows[0]]][places[rows]]
    return table


def as_array(stand_in: Kept | KeptRows) -> Floats:
    return cast(Floats, stand_in)


def is_kept(array: object) -> TypeGuard[Kept]:
    return isinstance(array, Kept)


def are_kept(table: object) -> TypeGuard[KeptRows]:
    return isinstance(table, KeptRows)


def on_workers(calls: Iterable[Callable[[], Outcome]], step: str = "") -> Iterator[Outcome]:
    """Start all calls, and yield their results in order."""
    waiting = [submit(call) for call in calls][::-1]
    outcomes = (result_of(waiting.pop()) for _ in range(len(waiting)))
    return track(outcomes, step, len(waiting)) if step else outcomes


def merged_on_workers(
    calls: Iterable[Callable[[], Outcome]], merge: Callable[[Sequence[Outcome | Total]], Total]
) -> Total:
    """Fetch only the total. It is merged in a fixed order, whoever computes the parts."""
    parts: list[Any] = [submit(call) for call in calls]
    while len(parts) > _MERGED_AT_ONCE:
        firsts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [submit(partial(merge, parts[at : at + _MERGED_AT_ONCE])) for at in firsts]
    return cast(Total, result_of(submit(partial(merge, parts))))


def keep(
    calls: Sequence[Callable[[], tuple[list[Floats], Outcome]]],
    homes: Sequence[int],
    step: str = "",
) -> list[tuple[list[Kept], Outcome]]:
    """Each call gives arrays, which stay on its worker, and something small, which comes back."""
    remotes = [submit(partial(_flattened, call), name_of(call)) for call in calls]
    described = on_workers((partial(_described, remote) for remote in remotes), step)
    return [
        ([Kept(remote, place, *form, home) for place, form in enumerate(forms)], note)
        for (forms, note), remote, home in zip(described, remotes, homes, strict=True)
    ]


def _flattened(call: Callable[[], tuple[list[Floats], object]]) -> list[Any]:
    arrays, note = call()
    return [*arrays, note]


def _described(result: Any) -> tuple[list[tuple[tuple[int, ...], np.dtype[Any]]], Any]:
    return [(array.shape, array.dtype) for array in result[:-1]], result[-1]


def near(arrays: Sequence[Floats], calls: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
    """Make each call where its array is, with one task for all those of a home."""
    groups, outcomes = _by_home(arrays), dict[int, Outcome]()
    if not groups:
        return [call() for call in calls]
    found = on_workers(partial(_call_all, [calls[i] for i in group]) for group in groups)
    for group, some in zip(groups, found, strict=True):
        outcomes.update(zip(group, some, strict=True))
    return [outcomes[i] if i in outcomes else call() for i, call in enumerate(calls)]


def _by_home(arrays: Sequence[Floats]) -> list[list[int]]:
    groups = defaultdict(list)
    for place, array in enumerate(arrays):
        if is_kept(array):
            groups[array.home].append(place)
    return [*groups.values()]


def _call_all(calls: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
    return [call() for call in calls]


def fetch(pieces: Sequence[Piece]) -> list[Floats]:
    if not any(is_kept(array) for array, _ in pieces):
        return [array[key] for array, key in pieces]
    return near([array for array, _ in pieces], [partial(_cut_out, *piece) for piece in pieces])


def _cut_out(array: Floats, key: Any) -> Floats:
    return array[key]


def of_pieces(function: Callable[[list[Floats]], Outcome], pieces: Sequence[Piece]) -> Outcome:
    """Pieces of several homes meet here, so that no worker is sent all of another's arrays."""
    if len(_by_home([array for array, _ in pieces])) == 1:
        return cast(Outcome, result_of(submit(partial(of_pieces, function, pieces))))
    return function(fetch(pieces))


def derived(arrays: Sequence[Floats], calls: Sequence[Callable[[], Floats]]) -> list[Floats]:
    """Like `near`, but each call gives a new array, which stays beside the old one."""
    groups, made = _by_home(arrays), dict[int, Floats]()
    tasks = [partial(_make_all, [calls[i] for i in group]) for group in groups]
    homes = [cast(Kept, arrays[group[0]]).home for group in groups]
    for group, (some, _) in zip(groups, keep(tasks, homes), strict=True):
        made.update(zip(group, map(as_array, some), strict=True))
    return [made[i] if i in made else call() for i, call in enumerate(calls)]


def _make_all(calls: Sequence[Callable[[], Floats]]) -> tuple[list[Floats], None]:
    return _call_all(calls), None


def change_in_place(array: Floats, change: Callable[[Floats], None]) -> None:
    """A worker changes a copy, since Dask takes a task's result to stay as it is."""
    if isinstance(array, StandIn):
        (changed,) = derived([array], [partial(_changed_copy, array, change)])
        vars(array).update(vars(changed))
    else:
        change(array)


def _changed_copy(array: Floats, change: Callable[[Floats], None]) -> Floats:
    copy = allocate(array.shape, array.dtype)
    copy[:] = array
    change(copy)
    return copy


def select(table: Floats, rows: Ints | Bools) -> Floats:
    """Give ``table[rows]``, which stay with the workers if the table is there."""
    return as_array(table.only(rows)) if are_kept(table) else rows_at(table, rows)


def stacked(tables: Sequence[Any]) -> KeptRows:
    parts = [
        t if are_kept(t) else KeptRows((t,), np.zeros(len(t), np.int32), np.arange(len(t)))
        for t in tables
    ]
    firsts = np.cumsum([0, *(len(part.blocks) for part in parts[:-1])], dtype=np.int32)
    return KeptRows(
        tuple(block for part in parts for block in part.blocks),
        np.concatenate([part.owners + first for part, first in zip(parts, firsts, strict=True)]),
        np.concatenate([part.places for part in parts], dtype=np.int32),
    )


def in_order(groups: Sequence[Ints], parts: Iterable[Floats]) -> Floats:
    """Put each part at its group's rows. The groups share out all rows."""
    whole = None
    for rows, part in zip(groups, parts, strict=True):
        if whole is None:
            whole = np.empty((sum(map(len, groups)), *part.shape[1:]), part.dtype)
        whole[rows] = part
    assert whole is not None
    return whole


def with_columns(table: Floats, more: Floats) -> Floats:
    return np.concatenate([table, more], axis=1) if more.shape[1] else table
