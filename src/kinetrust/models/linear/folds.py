"""Sums the training rows of many folds, in one or two passes over the rows.

Sums are only ever added, so a held-out part cannot reach its model even through rounding.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from kinetrust.data.splits import Split
from kinetrust.models.linear.scatter import Scatter, Sums, Table
from kinetrust.runtime.arrays import Bools, Ints, rows_by_code
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.predictions import Estimator

# Takes a fold's place and its sums, which it may overwrite.
Solve = Callable[[int, Scatter], Estimator]

_SUMS_AT_ONCE = 16
# Adding one part's sums to every total takes about as long as summing this many rows.
_ROWS_A_PART = 600


def solve_folds(
    table: Table, splits: Sequence[Split], solve: Solve, *, step: str, jobs: int | None
) -> list[Estimator]:
    """Solve each fold, whose training rows are tested by the other folds."""
    blocks = np.array_split(np.arange(len(splits)), math.isqrt(len(splits) - 1) + 1)
    block_rows = [np.concatenate([splits[i].test for i in block]) for block in blocks]
    block_sums = list(in_threads(table.scatter, block_rows, step=step, jobs=jobs))
    n_rows = sum(map(len, block_rows))

    def solve_block(index: int) -> list[Estimator]:
        outside = Scatter.merge(without(block_sums, index))
        inside = [table.scatter(splits[fold].test) for fold in blocks[index]]
        models = []
        for place, fold in enumerate(blocks[index]):
            train, test = splits[fold]
            if len(train) + len(test) == n_rows:
                scatter = Scatter.merge([outside, *without(inside, place)])
            else:
                scatter = sum_rows(train, block_rows, block_sums, table.scatter)
            models.append(solve(fold, table.with_people(scatter, train)))
        return models

    solved = in_threads(solve_block, range(len(blocks)), step=step, jobs=jobs)
    return [model for block in solved for model in block]


def sum_rows(
    rows: Ints, blocks: Sequence[Ints], sums: Sequence[Sums], sum_rest: Callable[[Ints], Sums]
) -> Scatter:
    """Use the sums of the blocks that lie wholly in `rows`.

    A balanced fold needs this, since it also leaves out people whom it does not test.
    """
    whole = [i for i, block in enumerate(blocks) if np.isin(block, rows).all()]
    rest = rows[~np.isin(rows, np.concatenate([rows[:0], *(blocks[i] for i in whole)]))]
    return Scatter.merge([*(sums[i] for i in whole), *([sum_rest(rest)] if rest.size else [])])


def shared_parts(subsets: Sequence[Ints], n_rows: int) -> tuple[list[Ints], Bools]:
    """Group the rows that belong to the same subsets. Mark each subset's parts in a row."""
    memberships = np.zeros(n_rows, dtype=np.int64)
    for place, rows in enumerate(subsets):
        memberships[rows] |= 1 << place
    parts = [rows for rows in rows_by_code(memberships) if memberships[rows[0]]]
    bits = memberships[[rows[0] for rows in parts]]
    return parts, (bits >> np.arange(len(subsets))[:, None] & 1).astype(bool)


def solve_subsets(
    table: Table, subsets: Sequence[Ints], solve: Solve, *, step: str, jobs: int | None
) -> list[Estimator]:
    """Solve each of a few sets of rows, however they overlap.

    Where they have too many `shared_parts` for that to be faster, no model is given.
    """
    parts, members = shared_parts(subsets, len(table.x))
    if len(parts) * _ROWS_A_PART > sum(map(len, subsets)) - sum(map(len, parts)):
        return []
    totals: list[list[Scatter]] = [[] for _ in subsets]

    def add(place: int) -> None:
        if shared := [sums[i] for i in np.flatnonzero(members[place, some])]:
            totals[place] = [Scatter.merge([*totals[place], *shared])]

    def finish(place: int) -> Estimator:
        return solve(place, table.with_people(totals[place][0], subsets[place]))

    for first in range(0, len(parts), _SUMS_AT_ONCE):
        some = slice(first, first + _SUMS_AT_ONCE)
        sums = list(in_threads(table.scatter, parts[some], step=step, jobs=jobs))
        list(in_threads(add, range(len(subsets)), step=step, jobs=jobs))
    return list(in_threads(finish, range(len(subsets)), step=step, jobs=jobs))


def without(parts: Sequence[Sums], index: int) -> list[Sums]:
    return [*parts[:index], *parts[index + 1 :]]
