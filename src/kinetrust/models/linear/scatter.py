"""The sums from which linear models are solved, and the table that gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kinetrust.data.features import Copies, with_copies
from kinetrust.models.linear.lapack import Symmetric
from kinetrust.models.weighting import has_one_label_each, person_weights
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError

FLOATS = [np.float64, np.float32]
_CHUNK_ROWS, _LONG = 4096, 256
# A person's score is the mean of many windows, so scatter within the person mostly averages out.
WITHIN_PERSON = 0.1
# Single precision holds the summed squares of values from 1 over this up to this.
_LARGEST_SINGLE = 1e10


class Centred(NamedTuple):
    """Each class's weight and mean, and rows less that mean, times the root of their weight."""

    counts: Floats
    means: Floats
    residuals: Floats

    @property
    def squares(self) -> Floats:
        return np.einsum("ij,ij->j", self.residuals, self.residuals).astype(float)

    def times(self, vectors: Floats) -> Floats:
        columns = vectors.T.astype(self.residuals.dtype, order="C")
        return (self.residuals.T @ (self.residuals @ columns)).T

    def summed(self) -> "Scatter":
        within = Symmetric.total([], [self.residuals], self.residuals.dtype)
        return Scatter(self.counts, self.means, within)


@dataclass(frozen=True)
class Scatter:
    """Each class's weight and mean, and the summed outer products around those means."""

    counts: Floats
    means: Floats
    within: Symmetric

    @property
    def squares(self) -> Floats:
        return self.within.diagonal().astype(float)

    def times(self, vectors: Floats) -> Floats:
        return (self.within.full @ np.ascontiguousarray(vectors.T)).T

    @classmethod
    def merge(cls, parts: Sequence["Sums"]) -> Self:
        """Pool parts exactly, without the cancellation that raw sums of squares would suffer."""
        counts = np.stack([part.counts for part in parts])
        means = np.stack([part.means for part in parts])
        pooled = weighted_mean(means, counts)
        shifts = ((means - pooled) * np.sqrt(counts)[..., None])[counts > 0]
        residuals = [part.residuals for part in parts if isinstance(part, Centred)]
        summed = [part.within for part in parts if isinstance(part, Scatter)]
        dtype = np.result_type(
            *{array.dtype for array in [*residuals, *(m.packed for m in summed)]}
        )
        # Each block of rows takes a pass over the total, so the short ones go together.
        short = np.vstack([shifts, *(rows for rows in residuals if len(rows) < _LONG)], dtype=dtype)
        blocks = [short, *(rows for rows in residuals if len(rows) >= _LONG)]
        return cls(counts.sum(axis=0), pooled, Symmetric.total(summed, blocks, dtype))


Sums = Centred | Scatter


class Block(NamedTuple):
    rows: Ints
    sums: Scatter


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that a linear model's folds share.

    `y` holds class indices, or amounts. Those are summed as a last column of the only class.
    `units` numbers what is scored once, where that is not a row.

    With `by_person`, everyone weighs 1: `WITHIN_PERSON` of that is spread over their rows, and the
    rest goes to their mean row. A row shares its weight with its `augmented` copies.

    With `single`, features in single precision are also summed in it, which is twice as fast.
    Wherever a block that is `kept` lies wholly among some rows, it is not summed again.
    """

    x: Floats
    y: Ints | Floats
    people: Ints | None = None
    units: Ints | None = None
    by_person: bool = False
    augmented: Copies | None = None
    single: bool = False
    kept: list[Block] = field(default_factory=list)

    @classmethod
    def of(cls, x: Floats, y: Ints | Floats, subjects: ArrayLike | None) -> Self:
        if subjects is None:
            return cls(x, y)
        people = np.unique(np.asarray(subjects), return_inverse=True)[1]
        if people.shape != y.shape:
            raise InputError(f"subjects must name one for each of the {len(y):,} rows.")
        by_person = has_one_label_each(y, people)
        return cls(x, y, people, people if by_person else None, by_person)

    @cached_property
    def n_classes(self) -> int:
        return 0 if self.y.dtype.kind == "f" else int(self.y.max()) + 1

    @cached_property
    def _weights(self) -> Floats | None:
        return person_weights(self.people) if self.by_person and self.people is not None else None

    @property
    def n_versions(self) -> float:
        """How many rows are summed for each, on average: itself and its copies."""
        return 1 + self.augmented.per_window if self.augmented else 1

    def keep_unchanged(self, other: Self, changed: Ints) -> None:
        """Keep the blocks of a table that differs from this one only in some rows' features."""
        is_changed = np.zeros(len(self.x), bool)
        is_changed[changed] = True
        self.kept.extend(block for block in other.kept if not is_changed[block.rows].any())

    def scatter(self, rows: Ints) -> Scatter:
        """Sum some rows. Such sums add up, and `with_people` completes the total."""
        parts = self.summands(rows)
        is_new = len(parts) == 1 and not any(parts[0] is block.sums for block in self.kept)
        return parts[0] if is_new else Scatter.merge(parts)

    def summands(self, rows: Ints) -> list[Scatter]:
        """Give what `scatter` adds up. Those that are `kept` must not be overwritten."""
        whole, rest = whole_blocks(rows, [block.rows for block in self.kept])
        return [self.kept[i].sums for i in whole] + ([self._summed(rest)] if rest.size else [])

    def _summed(self, rows: Ints) -> Scatter:
        total, size = None, int(_CHUNK_ROWS / self.n_versions)
        for first in range(0, len(rows), size):
            part = self._centre([self._rows(rows[first : first + size])])
            total = Scatter.merge([total, part]) if total else part.summed()
        assert total
        return total

    def with_people(self, scatter: Scatter, rows: Ints) -> Scatter:
        if not self.by_person:
            return scatter
        return Scatter.merge([scatter, self._centre(self._people(rows))])

    def sums(self, rows: Ints, *, most_rows: int) -> Sums:
        """Give the complete sums of some rows, which up to `most_rows` stay rows."""
        if len(rows) * self.n_versions > most_rows:
            return self.with_people(self.scatter(rows), rows)
        return self._centre([self._rows(rows), *self._people(rows)])

    def means(self, rows: Ints, codes: Ints) -> tuple[Ints, Floats]:
        """Give a row of each of the `codes` among `rows`, and the mean of its rows."""
        members = [rows[places] for places in rows_by_code(codes[rows])]
        firsts = np.array([some[0] for some in members])
        # Going by way of the first row keeps a constant feature exactly constant.
        shifts = [(self._x(some) - self.x[some[0]]).mean(axis=0, dtype=float) for some in members]
        return firsts, self.x[firsts] + np.array(shifts)

    def weighted(self, rows: Ints) -> tuple[Floats, Ints, Floats | None]:
        """Give some rows and then their copies, the row that each comes from, and any weights."""
        x, origins = with_copies(self.x, self.augmented, rows)
        weights = None if self._weights is None else WITHIN_PERSON * self._weights[origins]
        if self.augmented:
            versions = 1 + self.augmented.values.shape[1] * (self.augmented.places[origins] >= 0)
            weights = (1 if weights is None else weights) / versions
        return x, origins, weights

    def _rows(self, rows: Ints) -> tuple[Floats, Ints | Floats, Floats | None]:
        x, origins, weights = self.weighted(rows)
        return x, self.y[origins], weights

    def _x(self, rows: Ints) -> Floats:
        return with_copies(self.x, self.augmented, rows)[0]

    def _people(self, rows: Ints) -> list[tuple[Floats, Ints | Floats, Floats | None]]:
        if self._weights is None or self.people is None:
            return []
        firsts, means = self.means(rows, self.people)
        shares = np.bincount(self.people[rows], self._weights[rows])[self.people[firsts]]
        return [(means, self.y[firsts], (1 - WITHIN_PERSON) * shares)]

    def _centre(self, blocks: list[tuple[Floats, Ints | Floats, Floats | None]]) -> Centred:
        x, y, weights = (
            np.concatenate(parts) if len(parts) > 1 else parts[0]
            for parts in zip(*blocks, strict=True)
        )
        if not self.n_classes:
            return _centre_classes(np.column_stack([x, y]), np.array([len(y)]), weights)
        order, sizes = np.argsort(y, kind="stable"), np.bincount(y, minlength=self.n_classes)
        weights = None if weights is None else weights[order]
        dtype = np.float32 if self.single and suits_single(x) else np.float64
        return _centre_classes(x[order].astype(dtype, copy=False), sizes, weights)


def whole_blocks(rows: Ints, blocks: Sequence[Ints]) -> tuple[list[int], Ints]:
    """Give the places of the blocks that lie wholly in `rows`, and the rows that are in none."""
    if all(len(block) > len(rows) for block in blocks):
        return [], rows
    is_left, whole = np.zeros(max(some.max() for some in [rows, *blocks]) + 1, bool), []
    is_left[rows] = True
    for place, block in enumerate(blocks):
        if is_left[block].all():
            is_left[block] = False
            whole.append(place)
    return whole, rows[is_left[rows]]


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Average over the first axis. Equal values give exactly that value."""
    heaviest = np.take_along_axis(values, weights.argmax(axis=0)[None, ..., None], axis=0)
    totals = weights.sum(axis=0)
    shares = weights / np.where(totals > 0, totals, 1)
    return heaviest[0] + ((values - heaviest) * shares[..., None]).sum(axis=0)


def suits_single(x: Floats) -> bool:
    if x.dtype != np.float32:
        return False
    sizes = np.maximum(x.max(axis=0), -x.min(axis=0))
    return bool(sizes.max() < _LARGEST_SINGLE and not sizes[sizes < 1 / _LARGEST_SINGLE].any())


def _centre_classes(rows: Floats, sizes: Ints, weights: Floats | None) -> Centred:
    """`rows` are grouped by class, and become the residuals."""
    counts, means = sizes.astype(float), np.zeros((len(sizes), rows.shape[1]))
    for code in np.flatnonzero(sizes):
        span = slice(sizes[:code].sum(), sizes[: code + 1].sum())
        members = rows[span]
        # Going by way of the first row keeps a constant feature's residuals exactly zero.
        means[code] = members[0]
        members -= members[0].copy()
        if weights is None:
            shift = members.mean(axis=0)
        else:
            counts[code] = weights[span].sum()
            shift = (weights[span] / counts[code]).astype(rows.dtype) @ members
        members -= shift
        means[code] += shift
    if weights is not None:
        rows *= np.sqrt(weights).astype(rows.dtype)[:, None]
    return Centred(counts, means, rows)
