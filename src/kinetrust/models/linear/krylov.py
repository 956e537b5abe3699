"""Solves many ridge regressions at once, from products with sums that they share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinetrust.models.linear.scatter import Scatter, Sums, weighted_mean
from kinetrust.runtime.arrays import Bools, Floats

_STEPS_A_LOOK, _MOST_STEPS = 16, 256
# Of the residual, as a share of the first: to compare penalties, and for a model's weights.
_ROUGH, _EXACT = 1e-3, 1e-6
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


def above_rounding(squares: Floats, means: Floats, totals: Floats) -> Floats:
    """Measure by its size a feature that varies only in single precision's last digits.

    Standardised, it would get a huge weight, and another runtime rounds it differently.
    """
    sizes = totals * means**2
    return np.where((squares > 0) & (squares < _ROUNDING**2 * sizes), sizes, squares)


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
        deviations = np.sqrt(above_rounding(squares, self.means, self.totals)[:, :-1] / self.totals)
        # A constant feature gets no weight.
        self.scales = boosts / np.where(deviations > 0, deviations, np.inf)
        last = np.zeros_like(self.means)
        last[:, -1] = 1
        self.targets = self._product(last)

    def times(self, vectors: Floats, first: int = 0) -> Floats:
        """Multiply by the scatter, but for that within the parts before the `first`."""
        return self._product(np.pad(vectors * self.scales, [(0, 0), (0, 1)]), first)

    def _product(self, vectors: Floats, first: int = 0) -> Floats:
        shifts = vectors @ self._part_means.T - np.vecdot(vectors, self.means)[:, None]
        shifts *= self._counts
        product = shifts @ self._part_means - shifts.sum(axis=1, keepdims=True) * self.means
        for part, users in zip(self._parts[first:], self._members.T[first:], strict=True):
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


def leave_each_out(
    outside: Scatter, inside: Sequence[Sums], penalty: float, boosts: Floats
) -> tuple[Floats, Floats, Bools]:
    """Regress on `outside` and all but one of `inside`, by preconditioned conjugate gradients.

    The preconditioner is the regression on `outside` alone, which is factored once. Each regression
    stops by itself. Give their weights, their means, and whether they converged.
    """
    members = ~np.eye(len(inside), len(inside) + 1, 1, dtype=bool)
    regressions = Regressions([outside, *map(_single, inside)], members, boosts)
    scales, totals, squares = regressions.scales, regressions.totals, outside.squares[:-1]
    # What is constant outside is left as it is.
    varies = squares > 0
    ridge = np.where(varies, penalty * squares / boosts**2, 1)
    divide = outside.within.corner(len(ridge)).divider(ridge)
    deviations = 1 / np.where(varies, scales, 1)
    lacking = penalty - np.where(varies, ridge * scales**2 / totals, 1)
    residuals = regressions.targets.copy()
    # The preconditioner times the directions follows from the residuals, with no product.
    solutions, directions, known = np.zeros((3, *residuals.shape))
    goals, previous = _EXACT * np.linalg.norm(residuals / boosts, axis=1), np.ones(len(inside))
    for _ in range(_MOST_STEPS):
        done = np.linalg.norm(residuals / boosts, axis=1) <= goals
        if done.all():
            break
        guesses = np.where(varies, divide(residuals * deviations) * deviations * totals, residuals)
        sizes = np.where(done, 1, np.vecdot(residuals, guesses))
        kept = (~done * sizes / previous)[:, None]
        directions, known = guesses + kept * directions, residuals + kept * known
        products = known + regressions.times(directions, first=1) + lacking * directions
        steps = (sizes / np.where(done, np.inf, np.vecdot(directions, products)))[:, None]
        solutions += steps * directions
        residuals -= steps * products
        previous = sizes
    return solutions * scales, regressions.means, done


def _single(sums: Sums) -> Sums:
    """Rows in single precision, which features have anyway, are multiplied twice as fast."""
    if isinstance(sums, Scatter):
        return sums
    return sums._replace(residuals=sums.residuals.astype(np.float32))
