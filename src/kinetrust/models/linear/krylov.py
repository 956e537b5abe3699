"""Solves many ridge regressions at once, from products with sums that they share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinetrust.models.linear.scatter import Sums, weighted_mean
from kinetrust.runtime.arrays import Bools, Floats

_STEPS_A_LOOK, _MOST_STEPS = 16, 256
# Of the residual, as a share of the first: to compare penalties, and for a model's weights.
_ROUGH, _EXACT = 3e-3, 1e-8


class Regressions:
    """Regressions of the last column on the others, each pooling the parts that its row marks.

    They are posed on standardised features times `boosts`, and for one unit of weight.
    """

    def __init__(self, parts: Sequence[Sums], members: Bools, boosts: Floats) -> None:
        self._parts, self._members = parts, members
        self._part_means = np.vstack([part.means for part in parts])
        self._counts = members * np.hstack([part.counts for part in parts])
        self.totals = self._counts.sum(axis=1, keepdims=True)
        self.means = np.array([weighted_mean(self._part_means, row) for row in self._counts])
        squares = members @ np.array([part.squares for part in parts])
        for row, counts, mean in zip(squares, self._counts, self.means, strict=True):
            row += counts @ (self._part_means - mean) ** 2
        deviations = np.sqrt(squares[:, :-1] / self.totals)
        # A constant feature gets no weight.
        self.scales = boosts / np.where(deviations > 0, deviations, np.inf)
        last = np.zeros_like(self.means)
        last[:, -1] = 1
        self.targets = self._product(last)

    def times(self, vectors: Floats) -> Floats:
        return self._product(np.pad(vectors * self.scales, [(0, 0), (0, 1)]))

    def _product(self, vectors: Floats) -> Floats:
        shifts = vectors @ self._part_means.T - np.vecdot(vectors, self.means)[:, None]
        shifts *= self._counts
        product = shifts @ self._part_means - shifts.sum(axis=1, keepdims=True) * self.means
        for part, users in zip(self._parts, self._members.T, strict=True):
            product[users] += part.times(vectors[users])
        return product[:, :-1] * self.scales / self.totals


class Path(NamedTuple):
    """Weights shaped (regressions, penalties, features), and which of them are near their end."""

    weights: Floats
    converged: Bools


def penalty_paths(regressions: Regressions, penalties: Floats) -> Iterator[Path]:
    """Yield ever better weights, by Lanczos' method: one Krylov basis serves every penalty."""
    n_regressions, n_features = regressions.targets.shape
    n_steps = min(_MOST_STEPS, n_features)
    basis = np.zeros((n_regressions, n_steps + 1, n_features))
    matrix = np.zeros((n_regressions, n_steps + 1, n_steps + 1))
    lengths = np.linalg.norm(regressions.targets, axis=1, keepdims=True)
    basis[:, 0] = regressions.targets / np.where(lengths > 0, lengths, 1)
    for done in range(1, n_steps + 1):
        known, new = basis[:, :done], regressions.times(basis[:, done - 1])
        matrix[:, done - 1, done - 1] = np.vecdot(new, known[:, -1])
        before = np.linalg.norm(new, axis=1)
        # The second pass removes what rounding left of the first.
        for recent in known[:, -2:], known:
            new -= (np.vecdot(recent, new[:, None])[:, None] @ recent)[:, 0]
        after = np.linalg.norm(new, axis=1)
        matrix[:, done, done - 1] = after = np.where(after > 1e-10 * before, after, 0)
        basis[:, done] = new / np.where(after > 0, after, np.inf)[:, None]
        if done % _STEPS_A_LOOK and done < n_steps:
            continue
        values, vectors = np.linalg.eigh(matrix[:, :done, :done])
        steps = (vectors[:, :1] / (values.clip(0)[:, None] + penalties[:, None])) @ vectors.mT
        weights = steps @ known * (lengths * regressions.scales)[:, None]
        yield Path(weights, np.abs(steps[..., -1]) * after[:, None] <= _ROUGH)


def conjugate_gradients(
    regressions: Regressions, penalty: float, precondition: Callable[[Floats], Floats]
) -> tuple[Floats, Bools]:
    """Give each regression's weights, and whether they converged. Each stops by itself."""
    residuals = regressions.targets.copy()
    solutions, directions = np.zeros((2, *residuals.shape))
    goals, previous = _EXACT * np.linalg.norm(residuals, axis=1), np.ones(len(residuals))
    for _ in range(_MOST_STEPS):
        unfinished = np.linalg.norm(residuals, axis=1) > goals
        if not unfinished.any():
            break
        guesses = precondition(residuals)
        sizes = np.where(unfinished, np.vecdot(residuals, guesses), 1)
        directions = guesses + (unfinished * sizes / previous)[:, None] * directions
        products = regressions.times(directions) + penalty * directions
        steps = sizes / np.where(unfinished, np.vecdot(directions, products), np.inf)
        solutions += steps[:, None] * directions
        residuals -= steps[:, None] * products
        previous = sizes
    return solutions * regressions.scales, ~unfinished
