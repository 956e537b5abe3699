"""Sums the training rows of many folds, in one or two passes over the rows.

Sums are only ever added, so a held-out part cannot reach its model even through rounding.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from kinetrust.data.splits import Split
from kinetrust.models.linear.scatter import Block, Scatter, Sums, Table, whole_blocks
from kinetrust.runtime.arrays import Bools, Ints, rows_by_code
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.predictions import Estimator

Part = TypeVar("Part")
# Takes a fold's place and its sums, which it may overwrite.
Solve = Callable[[int, Scatter], Estimator]

_SUMS_AT_ONCE, _GROUPS = 16, 5
# Keeping a part's sums apart, and adding them to one total, take as long as summing this many rows.
_ROWS_A_PART, _ROWS_AN_ADDITION = 30, 12
# The folds' sums are kept, and not computed twice, if they have no more values than this in all.
_MOST_KEPT_VALUES = 2**26


def keep_sums(table: Table, splits: Sequence[Split], *, step: str, jobs: int | None) -> None:
    """Let later fits use the sums of the folds' test rows, or of as many as fit in memory."""
    tests = [split.test for split in splits]
    for blocks in (tests, [np.concatenate([tests[i] for i in some]) for some in _dealt(splits)]):
        if _can_keep(table, len(blocks)):
            sums = list(in_threads(table.scatter, blocks, step=step, jobs=jobs))
            table.kept.extend(map(Block, blocks, sums))
            return


def _can_keep(table: Table, n_sums: int) -> bool:
    return bool(n_sums * table.x.shape[1] ** 2 / 2 <= _MOST_KEPT_VALUES)


def _dealt(splits: Sequence[Split]) -> list[range]:
    """Deal the folds into about as many blocks as each has folds, within calibration's groups."""
    n_blocks = _GROUPS * max(1, round(math.sqrt(len(splits)) / _GROUPS))
    return [range(first, len(splits), n_blocks) for first in range(min(n_blocks, len(splits)))]


def solve_folds(
    table: Table, splits: Sequence[Split], solve: Solve, *, step: str, jobs: int | None
) -> list[Estimator]:
    """Solve each fold, whose training rows are tested by the other folds."""
    blocks = _dealt(splits)
    block_rows = [np.concatenate([splits[i].test for i in block]) for block in blocks]
    n_rows, kept = sum(map(len, block_rows)), dict[int, list[list[Scatter]]]()

    def sum_folds(index: int) -> list[list[Scatter]]:
        return [table.summands(splits[fold].test) for fold in blocks[index]]

    def sum_block(index: int) -> Scatter:
        if table.kept or not _can_keep(table, len(splits)):
            return table.scatter(block_rows[index])
        kept[index] = sum_folds(index)
        return Scatter.merge([*chain(*kept[index])])

    block_sums = list(in_threads(sum_block, range(len(blocks)), step=step, jobs=jobs))

    def solve_block(index: int) -> list[Estimator]:
        outside = Scatter.merge(without(block_sums, index))
        inside, models = kept.pop(index, None) or sum_folds(index), []
        for place, fold in enumerate(blocks[index]):
            train, test = splits[fold]
            if len(train) + len(test) == n_rows:
                scatter = Scatter.merge([outside, *chain(*without(inside, place))])
            else:
                scatter = sum_rows(train, block_rows, block_sums, table.scatter)
            models.append(solve(fold, table.with_people(scatter, train)))
        return models

    solved = list(in_threads(solve_block, range(len(blocks)), step=step, jobs=jobs))
    return [solved[fold % len(blocks)][fold // len(blocks)] for fold in range(len(splits))]


def sum_rows(
    rows: Ints, blocks: Sequence[Ints], sums: Sequence[Sums], sum_rest: Callable[[Ints], Sums]
) -> Scatter:
    """Use the sums of the blocks that lie wholly in `rows`.

    A balanced fold needs this, since it also leaves out people whom it does not test.
    """
    whole, rest = whole_blocks(rows, blocks)
    return Scatter.merge([*(sums[i] for i in whole), *([sum_rest(rest)] if rest.size else [])])


def shared_parts(subsets: Sequence[Ints]) -> tuple[list[Ints], Bools]:
    """Group the rows that belong to the same subsets. Mark each subset's parts in a row."""
    first, last = min(rows.min() for rows in subsets), max(rows.max() for rows in subsets)
    memberships = np.zeros(last + 1 - first, dtype=np.int64)
    for place, rows in enumerate(subsets):
        memberships[rows - first] |= 1 << place
    used = np.flatnonzero(memberships)
    parts = [first + used[places] for places in rows_by_code(memberships[used])]
    bits = memberships[[rows[0] - first for rows in parts]]
    return parts, (bits >> np.arange(len(subsets))[:, None] & 1).astype(bool)


def solve_subsets(
    table: Table, subsets: Sequence[Ints], solve: Solve, *, step: str, jobs: int | None
) -> list[Estimator]:
    """Solve each of a few sets of rows, however they overlap.

    Each half of them has far fewer `shared_parts` than all have, so more passes may beat one.
    Where none is faster than summing each set by itself, no model is given.
    """
    cost, batches = _cheapest(subsets, range(len(subsets)))
    if cost > sum(map(len, subsets)):
        return []
    models = []
    for batch in batches:
        models += _solve_together(table, {i: subsets[i] for i in batch}, solve, step, jobs)
    return models


def _cheapest(subsets: Sequence[Ints], places: range) -> tuple[int, list[range]]:
    """Give the work of `_solve_together`, in rows summed, and the batches that make it least."""
    parts, members = shared_parts([subsets[place] for place in places])
    n_rows = sum(map(len, parts))
    cost = n_rows + len(parts) * _ROWS_A_PART + int(members.sum()) * _ROWS_AN_ADDITION
    if len(places) == 1 or cost < 1.5 * n_rows:
        return cost, [places]
    half = len(places) // 2
    first, second = _cheapest(subsets, places[:half]), _cheapest(subsets, places[half:])
    in_halves = first[0] + second[0]
    return (cost, [places]) if cost <= in_halves else (in_halves, first[1] + second[1])


def _solve_together(
    table: Table, by_fold: Mapping[int, Ints], solve: Solve, step: str, jobs: int | None
) -> list[Estimator]:
    folds, subsets = list(by_fold), list(by_fold.values())
    parts, members = shared_parts(subsets)
    totals: list[list[Scatter]] = [[] for _ in subsets]

    def summand(rows: Ints) -> Sums:
        """A few rows are quicker to add as they are."""
        are_few = len(rows) <= _ROWS_AN_ADDITION and not table.by_person
        return table.sums(rows, most_rows=table.x.shape[1]) if are_few else table.scatter(rows)

    def add(place: int) -> None:
        if shared := [sums[i] for i in np.flatnonzero(members[place, some])]:
            totals[place] = [Scatter.merge([*totals[place], *shared])]

    def finish(place: int) -> Estimator:
        return solve(folds[place], table.with_people(totals[place][0], subsets[place]))

    for first in range(0, len(parts), _SUMS_AT_ONCE):
        some = slice(first, first + _SUMS_AT_ONCE)
        sums = list(in_threads(summand, parts[some], step=step, jobs=jobs))
        list(in_threads(add, range(len(subsets)), step=step, jobs=jobs))
    return list(in_threads(finish, range(len(subsets)), step=step, jobs=jobs))


def without(parts: Sequence[Part], index: int) -> list[Part]:
    return [*parts[:index], *parts[index + 1 :]]
