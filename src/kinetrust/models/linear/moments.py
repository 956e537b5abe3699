"""A `Scatter` as one vector that simply adds, for sums that are made on several machines."""

from typing import NamedTuple

import numpy as np

from kinetrust.models.linear.lapack import Symmetric
from kinetrust.models.linear.scatter import Scatter
from kinetrust.runtime.arrays import Bools, Floats

# Less than this share of a class's weight or a feature's variance is what rounding left of none.
_ROUNDING = 1e-9


class Moments(NamedTuple):
    """Each class's weight and sum, and one triangle of the second moments.

    They are taken about a shared `centre` and in units of a shared `scale`. Those need only be near
    the true mean and spread: then little cancels, and no value is much above the total weight.
    """

    centre: Floats
    scale: Floats
    n_classes: int

    @property
    def size(self) -> int:
        n_columns = len(self.centre)
        return self.n_classes * (1 + n_columns) + n_columns * (n_columns + 1) // 2

    def pack(self, sums: Scatter) -> Floats:
        """`sums` may lack the last classes."""
        counts = np.pad(sums.counts, (0, self.n_classes - len(sums.counts)))
        means = np.zeros((self.n_classes, len(self.centre)))
        means[: len(sums.means)] = (sums.means - self.centre) / self.scale
        firsts = counts[:, None] * means
        second = sums.within.full / self.scale
        second /= self.scale[:, None]
        second += firsts.T @ means
        return np.concatenate([counts, firsts.ravel(), second[self._triangle]])

    def unpack(self, values: Floats) -> Scatter:
        """Take a total of packed sums, from which some of them may have been subtracted."""
        n_classes, n_columns = self.n_classes, len(self.centre)
        counts, firsts, packed = np.split(values, [n_classes, n_classes * (1 + n_columns)])
        firsts, least = firsts.reshape(n_classes, -1), _ROUNDING * counts.sum()
        counts = np.where(counts > least, counts, 0)
        means = firsts / np.where(counts > 0, counts, np.inf)[:, None]
        within = np.empty((n_columns, n_columns))
        within[self._triangle] = within.T[self._triangle] = packed
        within -= (counts[:, None] * means).T @ means
        if within.diagonal().min() < -1e3 * least:
            raise np.linalg.LinAlgError("No rows have a negative variance.")
        # Standardised, what rounding left of a constant feature would get a huge weight.
        mean = counts @ means / counts.sum()
        is_constant = within.diagonal() + counts @ (means - mean) ** 2 <= least
        means[:, is_constant] = mean[is_constant]
        is_level = within.diagonal() <= least
        within[is_level] = within[:, is_level] = 0
        within *= self.scale
        within *= self.scale[:, None]
        return Scatter(counts, self.centre + means * self.scale, Symmetric.of(within))

    @property
    def _triangle(self) -> Bools:
        return np.tri(len(self.centre), dtype=bool)
