"""Path-dependent Tree SHAP in one walk of each tree, for a block of rows at a time.

Let each feature be known with probability t, and unknown features follow the training counts. A
feature's Shapley value is the integral over t of how fast the tree's expected output changes with
that feature's own probability. Gauss-Legendre points give the integral, and the chain rule gives
every feature's rate at once:

    at a split, a row goes left with chance    left(t) = share + lean * known(t)
    on the way down                            reach of the left child = reach * left
    on the way up                              expected = right's + left * (left's - right's)
    the split's feature gains the integral of  lean * known'(t) * reach * (left's - right's)

`share` is the part of the training rows that went left, and `lean` is 1 - share if this row goes
left, or -share if not. Where the feature was already split on, `known` is its chance of being known
given that the row got this far, and `lean` is zero if the row disagreed with an earlier split.
Every term is a probability or a mean of leaves, so depth cannot make it overflow.

Rows lie in the innermost loops, which the compiler turns into vector instructions. Only the classes
that occur under a node are carried up, less one, since probabilities add up to 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from kinetrust.attribution.trees.paths import Paths
from kinetrust.models.trees.flat import LEAF, Trees
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.compiling import compiled, inlined


class Quadrature(NamedTuple):
    """Tree i is integrated with `points[n_points[i]]` and `weights[n_points[i]]`."""

    n_points: Ints
    points: Floats
    weights: Floats


class _Scratch(NamedTuple):
    """One entry for each level of a tree, except `gain`, which has one for each row.

    `expected` has two a level: the outputs of the left and of the right subtree.
    """

    expected: Floats
    reach: Floats
    lean: Floats
    known: Floats
    rate: Floats
    gain: Floats
    above: Ints


def scratch_values(trees: Trees, paths: Paths, rule: Quadrature) -> int:
    """How many values `block_values` needs for each row."""
    return int(2 * (paths.level.max() + 1) * trees.values.shape[1] * rule.points.shape[1])


def block_values(trees: Trees, paths: Paths, rule: Quadrature, x: Floats) -> Floats:
    """Give the summed values of all trees for `x`, shaped (rows, features, outputs)."""
    n_rows, n_levels, most = len(x), paths.level.max() + 1, rule.points.shape[1]
    scratch = _Scratch(
        expected=_aligned((2 * n_levels, trees.values.shape[1], most, n_rows)),
        reach=_aligned((n_levels, most, n_rows)),
        lean=_aligned((n_levels, n_rows)),
        known=np.empty((n_levels, most)),
        rate=np.empty((n_levels, most)),
        gain=_aligned((n_rows,)),
        above=np.empty(n_levels, np.int64),
    )
    scratch.reach[0] = 1
    out = np.zeros((x.shape[1], trees.n_outputs, n_rows))
    _add_values(trees, paths, rule, np.array(x.T, float, order="C"), scratch, out)
    return out.transpose(2, 0, 1)


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Give an empty array that starts on a cache line, so that no vector straddles two."""
    padded = np.empty(math.prod(shape) + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


@compiled
def _add_values(
    trees: Trees, paths: Paths, rule: Quadrature, x: Floats, scratch: _Scratch, out: Floats
) -> None:
    for tree in range(len(trees.columns)):
        root, count = trees.roots[tree], rule.n_points[tree]
        for step in range(root, trees.roots[tree + 1] - 1):
            node = paths.steps[step] if paths.steps[step] >= 0 else ~paths.steps[step]
            level = paths.level[node]
            left, right = root + trees.left[node], root + trees.right[node]
            share = trees.cover[left] / (trees.cover[left] + trees.cover[right])
            up = scratch.above[level - 1] if level else node
            is_right = level > 0 and node != root + trees.left[up]
            if paths.steps[step] < 0:
                place = node, left, right, 2 * level + is_right, count
                _leave(trees, paths, scratch, place, share, out, trees.columns[tree])
                if level and paths.spared[node] != paths.spared[up]:
                    _fill_spared(scratch.expected, paths, node, place[3], count)
                continue
            scratch.above[level] = node
            _find_lean(trees, paths, node, share, x, scratch.lean)
            for point in range(count):
                t, before = rule.points[count, point], paths.earlier_share[node]
                scale = 1 / (before * (1 - t) + t) if before < 1 else 1.0
                scratch.known[level, point] = t * scale
                scratch.rate[level, point] = rule.weights[count, point] * before * scale * scale
            if level:
                sibling = root + (trees.left[up] if is_right else trees.right[up])
                taken = trees.cover[node] / (trees.cover[node] + trees.cover[sibling])
                _descend(scratch, level, count, taken, -1.0 if is_right else 1.0)


@inlined
def _leave(
    trees: Trees,
    paths: Paths,
    scratch: _Scratch,
    place: tuple[int, int, int, int, int],
    share: float,
    out: Floats,
    column: int,
) -> None:
    """Carry each class up from a split's subtrees, and credit the split's feature."""
    node, left, right, slot, count = place
    level, feature, spared = paths.level[node], trees.feature[node], paths.spared[node]
    for c in range(trees.values.shape[1]):
        if c == spared or not paths.occurs[node, c]:
            continue
        # A leaf, or a subtree without this class, has the same output for every row.
        on_left = trees.left[left] != LEAF and paths.occurs[left, c]
        on_right = trees.left[right] != LEAF and paths.occurs[right, c]
        fixed = (
            trees.values[left, c] if trees.left[left] == LEAF else 0.0,
            trees.values[right, c] if trees.left[right] == LEAF else 0.0,
        )
        # The four calls compile to four loops without a branch.
        if on_left and on_right:
            _ascend(scratch, (level, slot, c, count), share, fixed, True, True)
        elif on_left:
            _ascend(scratch, (level, slot, c, count), share, fixed, True, False)
        elif on_right:
            _ascend(scratch, (level, slot, c, count), share, fixed, False, True)
        else:
            _ascend(scratch, (level, slot, c, count), share, fixed, False, False)
        for row in range(len(scratch.gain)):
            scratch.gain[row] *= scratch.lean[level, row]
            out[feature, column + c, row] += scratch.gain[row]
        if spared >= 0:
            for row in range(len(scratch.gain)):
                out[feature, spared, row] -= scratch.gain[row]


@inlined
def _find_lean(
    trees: Trees, paths: Paths, node: int, share: float, x: Floats, lean: Floats
) -> None:
    level, feature, threshold = paths.level[node], trees.feature[node], trees.threshold[node]
    if trees.missing_left[node]:
        for row in range(x.shape[1]):
            lean[level, row] = -share if x[feature, row] > threshold else 1 - share
    else:
        for row in range(x.shape[1]):
            lean[level, row] = 1 - share if x[feature, row] <= threshold else -share
    earlier = paths.earlier[node]
    if earlier != 0:
        for row in range(x.shape[1]):
            lean[level, row] *= lean[abs(earlier) - 1, row] * earlier > 0


@inlined
def _descend(scratch: _Scratch, level: int, count: int, share: float, side: float) -> None:
    reach, lean, known = scratch.reach, scratch.lean, scratch.known
    here, up = uint64(level), uint64(level - 1)
    for point in range(count):
        pull = side * known[up, point]
        for row in range(reach.shape[2]):
            reach[here, point, row] = reach[up, point, row] * (share + lean[up, row] * pull)


@inlined
def _ascend(
    scratch: _Scratch,
    place: tuple[int, int, int, int],
    share: float,
    fixed: tuple[float, float],
    on_left: bool,
    on_right: bool,
) -> None:
    expected, reach, lean, known, rate, gain, _ = scratch
    level, slot, c, count = uint64(place[0]), uint64(place[1]), uint64(place[2]), place[3]
    left_slot, right_slot = uint64(2 * place[0] + 2), uint64(2 * place[0] + 3)
    for row in range(len(gain)):
        gain[row] = 0
    for point in range(count):
        pull, weight = known[level, point], rate[level, point]
        for row in range(len(gain)):
            right = expected[right_slot, c, point, row] if on_right else fixed[1]
            step = (expected[left_slot, c, point, row] if on_left else fixed[0]) - right
            gain[row] += weight * reach[level, point, row] * step
            expected[slot, c, point, row] = right + (share + lean[level, row] * pull) * step


@inlined
def _fill_spared(expected: Floats, paths: Paths, node: int, slot: int, count: int) -> None:
    """Work out the class that this subtree spared and its parent does not."""
    occurs, spared = paths.occurs, paths.spared[node]
    for point in range(count):
        for row in range(expected.shape[3]):
            expected[slot, spared, point, row] = 1
    for c in range(occurs.shape[1]):
        if c != spared and occurs[node, c]:
            for point in range(count):
                for row in range(expected.shape[3]):
                    expected[slot, spared, point, row] -= expected[slot, c, point, row]
