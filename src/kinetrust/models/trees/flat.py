"""The one form in which any tree ensemble is explained, exported and stored."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kinetrust.runtime.arrays import Bools, Floats, Ints

LEAF = -1
NODE_TYPES = {
    "left": np.int64,
    "right": np.int64,
    "feature": np.int64,
    "threshold": float,
    "missing_left": bool,
    "cover": float,
}


class Trees(NamedTuple):
    """Trees laid end to end. A tree's nodes run from its root to the next, children after parents.

    `left` and `right` count from the tree's root, and a value at most `threshold` goes left. A
    tree's `values`, shaped (nodes, outputs), add to the outputs from its entry in `columns` on.
    """

    roots: Ints
    columns: Ints
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    cover: Floats
    values: Floats
    sums_to_one: bool

    @property
    def n_outputs(self) -> int:
        return int(self.columns.max() + self.values.shape[1])


class TreeEnsemble(NamedTuple):
    """`predict`, which is the model's method, gives a constant plus `scale` times the trees' sum.

    Attributes
    ----------
    dtype
        The precision to which the model rounds its input before comparing it.
    slope
        The log-odds per unit of a boosted classifier's output; None if no softmax applies.
    ties
        Where thresholds are training values: 1 if those go left, and -1 if they go right.
    """

    trees: Trees
    predict: Callable[[Floats], Floats]
    scale: float = 1.0
    dtype: type[np.floating[Any]] = np.float32
    slope: float | None = None
    ties: int = 0


def join_trees(
    nodes: Sequence[Any],
    fields: Sequence[Any],
    values: Floats,
    columns: Sequence[int],
    *,
    sums_to_one: bool = False,
) -> Trees:
    """Join one array of records a tree, whose `fields` are those of `NODE_TYPES`, in order."""
    arrays: list[Any] = [
        np.concatenate([tree[field] for tree in nodes]).astype(dtype, copy=False)
        for field, dtype in zip(fields, NODE_TYPES.values(), strict=True)
    ]
    roots = np.cumsum([0, *map(len, nodes)])
    values = np.ascontiguousarray(values, float).reshape(len(values), -1)
    return Trees._make([roots, np.array(columns), *arrays, values, sums_to_one])
