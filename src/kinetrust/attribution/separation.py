"""How far apart each feature's SHAP values put the classes.

The size of a value says that a feature moves the model. Its difference between two classes says
that the feature helps to tell them apart, which takes both a weight and a difference. For a linear
model this is Pratt's measure (1987), and it adds up to the distance between the classes' scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from kinetrust.runtime.arrays import Bools, Floats, Ints, means_by_code, rows_by_code


class Difference(NamedTuple):
    """Values with their standard errors over people, and the degrees of freedom of those."""

    values: Floats
    errors: Floats
    freedom: int

    def is_positive(self, risk: float = 0.025) -> Bools:
        return np.asarray(self.values > stdtrit(self.freedom, 1 - risk) * self.errors)


@dataclass(frozen=True, eq=False)
class Cells:
    """The windows of one person in one class are a cell, so that every person counts alike."""

    of_rows: Ints
    people: Ints
    classes: Ints
    n_classes: int

    @classmethod
    def of(cls, people: Ints, classes: Ints, n_classes: int) -> "Cells":
        pairs, of_rows = np.unique(people * n_classes + classes, return_inverse=True)
        return cls(of_rows, pairs // n_classes, pairs % n_classes, n_classes)

    def means(self, values: Floats) -> Floats:
        """Average rows without NaN, in one pass however wide they are."""
        weights = (1 / np.bincount(self.of_rows)[self.of_rows]).astype(values.dtype)
        averaging = csr_array((weights, (self.of_rows, np.arange(len(weights)))))
        means = averaging @ values.reshape(len(values), -1)
        return np.asarray(means.reshape(-1, *values.shape[1:]))

    def class_means(self, values: Floats) -> Floats:
        return means_by_code(values, self.classes, self.n_classes)

    @cached_property
    def _by_class(self) -> dict[int, Ints]:
        return {int(self.classes[cells[0]]): cells for cells in rows_by_code(self.classes)}

    def total(self, values: Floats, signs: Mapping[int, int]) -> Difference:
        """Add or subtract some classes' means of (cells, columns). A person may be in several."""
        total = np.zeros(values.shape[1])
        fewest = min(len(self._by_class[code]) for code in signs)
        influence = np.zeros((self.people.max() + 1, values.shape[1]))
        for code, sign in signs.items():
            cells = self._by_class[code]
            some = float(sign) * values[cells].astype(float)
            n_seen = np.maximum((~np.isnan(some)).sum(axis=0), 1)
            mean = np.where(np.isnan(some).all(axis=0), np.nan, np.nansum(some, axis=0) / n_seen)
            scale = np.sqrt(n_seen * np.maximum(n_seen - 1, 1))
            influence[self.people[cells]] += np.nan_to_num(some - mean) / scale
            total += mean
        return Difference(total, np.linalg.norm(influence, axis=0), fewest - 1)

    def difference(self, values: Floats, first: int, second: int) -> Difference:
        return self.total(values, {first: 1, second: -1})


@dataclass(frozen=True, eq=False)
class Separation:
    """`values` are each cell's mean SHAP values, shaped (cells, classes, features)."""

    cells: Cells
    values: Floats

    @cached_property
    def margins(self) -> Floats:
        """The distance between each two classes' scores, or zero where it could be chance."""
        cells, scores = self.cells, self.values.sum(axis=2, dtype=float)
        margins = np.zeros((cells.n_classes, cells.n_classes))
        present = np.flatnonzero(np.bincount(cells.classes) > 1).tolist()
        for first, second in combinations(present, 2):
            found = cells.difference(scores[:, [first]] - scores[:, [second]], first, second)
            margins[first, second] = found.values[0] * found.is_positive()[0]
        return margins + margins.T

    def rivals(self, code: int) -> Floats:
        """Weigh the other classes, the nearest most, since those are the hard decisions."""
        margins = self.margins[code]
        nearness = np.divide(1, margins, out=np.zeros_like(margins), where=margins > 0)
        return np.asarray(nearness / (nearness.sum() or 1))

    def _parts(self, code: int) -> Floats:
        """Give (cells, features) whose class means add up to each feature's share."""
        rivals = self.rivals(code)
        weights = rivals / np.where(rivals > 0, self.margins[code], 1)
        parts = np.zeros((len(self.values), self.values.shape[2]))
        for cells in rows_by_code(self.cells.classes):
            actual = self.cells.classes[cells[0]]
            if actual == code:
                values = self.values[cells]
                parts[cells] = weights.sum() * values[:, code] - weights @ values
            else:
                gaps = self.values[cells, actual] - self.values[cells, code]
                parts[cells] = weights[actual] * gaps
        return parts

    def shares(self, code: int, membership: Floats | csr_array) -> Difference | None:
        """Split what sets a class apart among the columns of `membership`, if anything does."""
        rivals = np.flatnonzero(self.margins[code])
        if not rivals.size:
            return None
        return self.cells.total(self._parts(code) @ membership, dict.fromkeys([*rivals, code], 1))

    @cached_property
    def overall(self) -> Floats:
        """Each feature's share with every class counting alike, or zeros if none is set apart."""
        codes = np.flatnonzero(self.margins.any(axis=1)).tolist()
        weights = 1 / np.bincount(self.cells.classes)[self.cells.classes]
        total = sum((weights @ self._parts(code) for code in codes), np.zeros(self.values.shape[2]))
        return np.asarray(total / max(len(codes), 1))
