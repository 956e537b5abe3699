"""What Tree SHAP needs to know of each node's path."""

from typing import NamedTuple

import numpy as np

from kinetrust.models.trees.flat import LEAF, Trees
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.compiling import compiled, inlined


class Paths(NamedTuple):
    """What each node needs to know of its path and its subtree.

    Attributes
    ----------
    steps
        For each tree in turn, its splits as they are entered (the node) and left (its complement).
    level, distinct
        The splits above a node, and the most distinct features on any path of a tree.
    earlier
        The nearest split above on the same feature: its level plus 1, negative if the path went
        right there, or 0 if there is none.
    earlier_share
        The product of the path's shares at the splits above on the same feature.
    occurs, spared
        The classes under a node, and the one among them that follows from the others.
    """

    steps: Ints
    level: Ints
    distinct: Ints
    earlier: Ints
    earlier_share: Floats
    occurs: Bools
    spared: Ints


def trace_paths(trees: Trees) -> Paths:
    n_nodes = len(trees.left)
    steps, level, earlier, spared, *scratch = np.zeros((7, n_nodes), dtype=np.int32)
    distinct, occurs = np.zeros(len(trees.columns), np.int32), np.zeros(trees.values.shape, bool)
    paths = Paths(steps, level, distinct, earlier, np.zeros(n_nodes), occurs, spared)
    _trace(trees, paths, *scratch)
    return paths


@compiled
def _trace(trees: Trees, paths: Paths, parent: Ints, distinct: Ints, pending: Ints) -> None:
    for tree in range(len(trees.columns)):
        root = trees.roots[tree]
        for node in range(trees.roots[tree + 1] - 1, root - 1, -1):
            left, right = root + trees.left[node], root + trees.right[node]
            for c in range(trees.values.shape[1]):
                if trees.left[node] == LEAF:
                    paths.occurs[node, c] = trees.values[node, c] != 0
                else:
                    paths.occurs[node, c] = paths.occurs[left, c] or paths.occurs[right, c]
        # A tree with n splits has 2n + 1 nodes and 2n steps, so steps can share the nodes' places.
        n_steps, n_pending, parent[root], pending[0] = root, 1, -1, root
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if node >= 0 and trees.left[node] == LEAF:
                continue
            paths.steps[n_steps] = node
            n_steps += 1
            if node < 0:
                continue
            _look_back(trees, paths, parent, root, node)
            distinct[node] += paths.earlier[node] == 0
            paths.distinct[tree] = max(paths.distinct[tree], distinct[node])
            pending[n_pending] = ~node
            n_pending += 1
            for child in (root + trees.right[node], root + trees.left[node]):
                parent[child], distinct[child] = node, distinct[node]
                paths.level[child], pending[n_pending] = paths.level[node] + 1, child
                n_pending += 1


@inlined
def _look_back(trees: Trees, paths: Paths, parent: Ints, root: int, node: int) -> None:
    spared = paths.spared[parent[node]] if node != root else -1
    if trees.sums_to_one and (spared < 0 or not paths.occurs[node, spared]):
        spared = 0
        for c in range(trees.values.shape[1]):
            spared = c if trees.values[node, c] > trees.values[node, spared] else spared
    paths.spared[node], paths.earlier_share[node] = spared, 1.0
    child, above = node, parent[node]
    while above >= 0 and trees.feature[above] != trees.feature[node]:
        child, above = above, parent[above]
    if above >= 0:
        side = 1 if child == root + trees.left[above] else -1
        paths.earlier[node] = side * (paths.level[above] + 1)
        share = trees.cover[child] / trees.cover[above]
        paths.earlier_share[node] = paths.earlier_share[above] * share
