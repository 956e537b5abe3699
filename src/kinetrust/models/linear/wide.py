"""Solves many folds that have fewer rows than features, from one factorisation.

Each fold scales the features in its own way, so their Gram matrices differ. One of all the rows is
near enough to each to precondition conjugate gradients, which end at the fold's own solution.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinetrust.models.linear.lapack import Symmetric
from kinetrust.models.linear.scatter import Table, suits_single
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.parallel import in_threads

# Sharing takes as long as this many folds that each learn from all the rows.
_LIKE_FOLDS = 3
# Outside these limits, solving each fold by itself is as fast, or the inverse would be too large.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_A_CLASS = 2000, 12_000, 100
# The error of the weights, as a share of their size.
_TOLERANCE, _MOST_STEPS = 1e-5, 40
_CENTRE_ROWS, _BLOCK_ROWS, _FOLDS_AT_ONCE = 64, 256, 6


class Moments(NamedTuple):
    """Each class's weight and mean, and each feature's summed squares around those means."""

    counts: Floats
    means: Floats
    squares: Floats


class System(NamedTuple):
    """Each row of `targets` is to be divided by a fold's scatter plus this diagonal."""

    ridge: Floats
    targets: Floats


def is_worth_sharing(table: Table, subsets: Sequence[Ints]) -> bool:
    n_rows = len(np.unique(np.concatenate(subsets)))
    shares = np.array([len(rows) / n_rows for rows in subsets])
    least = max(_FEWEST_ROWS, _ROWS_A_CLASS * table.n_classes)
    has_size = least <= n_rows * table.n_versions <= _MOST_ROWS
    return has_size and not table.by_person and shares.min() > 0.5 and shares @ shares > _LIKE_FOLDS


def solve_wide(
    table: Table,
    subsets: Sequence[Ints],
    pose: Callable[[int, Moments], System],
    step: str,
    jobs: int | None,
) -> list[tuple[Moments, Floats] | None]:
    """Solve what `pose` makes of each fold's moments. Give None where precision runs out."""
    found: list[tuple[Moments, Floats] | None] = [None] * len(subsets)
    if not (folds := _Folds.of(table, subsets)):
        return found

    def prepare(_: None) -> tuple[dict[int, Moments], dict[int, System], Floats]:
        moments = {place: each for place, each in enumerate(folds.moments()) if each}
        systems = {place: pose(place, each) for place, each in moments.items()}
        ridges = [system.ridge for system in systems.values()]
        return moments, systems, folds.inverse(np.median(ridges or [np.ones(1)], axis=0))

    def solve(places: list[int]) -> None:
        solutions = folds.solve(places, [systems[place] for place in places], inverse)
        for place, weights in zip(places, solutions, strict=True):
            found[place] = None if weights is None else (moments[place], weights)

    with suppress(np.linalg.LinAlgError):
        [(moments, systems, inverse)] = in_threads(prepare, [None], step=step, jobs=jobs)
        n_batches = -(-len(systems) // _FOLDS_AT_ONCE)
        batches = [[*systems][first::n_batches] for first in range(n_batches)]
        list(in_threads(solve, batches, step=step, jobs=jobs))
    return found


@dataclass(frozen=True, eq=False)
class _Folds:
    """`rows` are centred by class. A fold's `roots`, of its rows' weights, are zero for others."""

    rows: Floats
    members: Floats
    centres: Floats
    roots: Floats

    @classmethod
    def of(cls, table: Table, subsets: Sequence[Ints]) -> Self | None:
        """Give None where single precision would not do."""
        x, origins, weights = table.weighted(np.unique(np.concatenate(subsets)))
        if not suits_single(x):
            return None
        codes = table.y[origins].astype(int)
        centres = np.zeros((table.n_classes, x.shape[1]), np.float32)
        for code in np.unique(codes):
            theirs = np.flatnonzero(codes == code)
            # A median, so that a wild person costs the folds that lack them no digits.
            centres[code] = np.median(x[theirs[:: len(theirs) // _CENTRE_ROWS + 1]], axis=0)
            x[theirs] -= centres[code]
        roots = np.array([np.isin(origins, rows) for rows in subsets], np.float32)
        roots *= 1 if weights is None else np.sqrt(weights)
        return cls(x, np.eye(table.n_classes, dtype=np.float32)[codes], centres, roots)

    def moments(self) -> list[Moments | None]:
        """Give None for a fold that lies too far from the centres to keep its digits."""
        weights, raw = self.roots**2, np.zeros((len(self.roots), self.rows.shape[1]))
        for first in range(0, len(self.rows), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            raw += weights[:, block] @ self.rows[block] ** 2
        counts = weights.astype(float) @ self.members
        offsets = _times(weights[:, None] * self.members.T, self.rows) / _nonzero(counts)[..., None]
        squares = raw - (counts[..., None] * offsets**2).sum(axis=1)
        return [
            Moments(*parts) if is_sharp else None
            for *parts, is_sharp in zip(
                counts, self.centres + offsets, squares, (squares >= raw / 100).all(1), strict=True
            )
        ]

    def inverse(self, ridge: Floats) -> Floats:
        """Invert the dual system of all rows."""
        scaled = self.rows * (ridge**-0.5).astype(np.float32)
        scaled *= self.roots.max(axis=0)[:, None]
        return Symmetric.gram(scaled).inverse(1)

    def solve(
        self, folds: Sequence[int], systems: Sequence[System], inverse: Floats
    ) -> list[Floats | None]:
        """Give None for a fold that does not converge. Arrays are (folds, targets, values)."""
        roots, ridge = self.roots[folds][:, None], np.array([s.ridge for s in systems])[:, None]
        solution = np.zeros((len(folds), len(self.centres), ridge.shape[2]))
        for theirs, system in zip(solution, systems, strict=True):
            theirs[: len(system.targets)] = system.targets / system.ridge
        means = roots * self.members.T
        means /= _nonzero(np.linalg.norm(means, axis=2, keepdims=True))
        # A part's inverse follows from the whole's, and from that of what the part lacks.
        lacking = [np.flatnonzero(theirs == 0) for theirs in roots[:, 0]]
        dividers = [Symmetric.of(inverse[np.ix_(rows, rows)]).divider(0) for rows in lacking]

        def centred(values: Floats) -> Floats:
            return values - values @ means.mT @ means

        def preconditioned(residuals: Floats) -> Floats:
            rough, excess = _times(residuals, inverse), np.zeros_like(residuals)
            for theirs, values, rows, divide in zip(excess, rough, lacking, dividers, strict=True):
                theirs[:, rows] = divide(values[:, rows])
            return centred((rough - _times(excess, inverse)) * (roots > 0))

        inner, direction = np.zeros((2, *solution.shape[:2], len(self.rows)))
        previous = np.ones(solution.shape[:2])
        for _ in range(_MOST_STEPS):
            residuals = centred(_times(solution, self.rows.T) * roots) - inner
            guess = preconditioned(residuals)
            sizes = np.vecdot(residuals, guess)
            done = sizes <= _TOLERANCE**2 * np.vecdot(solution, solution * ridge)
            if done.all():
                break
            direction = guess + (sizes / _nonzero(previous))[..., None] * direction
            change = _times(direction * roots, self.rows)
            curvature = np.vecdot(direction, direction) + np.vecdot(change, change / ridge)
            step = (~done * np.vecdot(residuals, direction) / _nonzero(curvature))[..., None]
            inner += step * direction
            solution -= step * change / ridge
            previous = sizes
        return [
            theirs[: len(system.targets)] if is_done.all() else None
            for theirs, system, is_done in zip(solution, systems, done, strict=True)
        ]


def _times(stacked: Floats, matrix: Floats) -> Floats:
    """One product in single precision for all folds, which reads the matrix once."""
    flat = stacked.reshape(-1, stacked.shape[-1]).astype(np.float32)
    return (flat @ matrix).reshape(*stacked.shape[:-1], -1)


def _nonzero(values: Floats) -> Floats:
    return np.where(values == 0, 1, values)
