"""A boosted classifier as plain arrays, which need neither its library nor a pickle."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import validate_data

from kinetrust.models.trees.flat import LEAF, TreeEnsemble, Trees
from kinetrust.models.trees.reading import read_trees
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.compiling import compiled
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.predictions import Estimator


class FrozenTrees(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Its learnt attributes are the arrays of `Trees`, with log-odds in the leaves."""

    classes_: Ints

    def fit(self, x: Floats, y: Ints) -> Self:
        """Learn nothing, as scikit-learn's `FrozenEstimator` does."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def trees(self) -> Trees:
        return Trees._make([*(getattr(self, f"{name}_") for name in Trees._fields[:-1]), False])

    def decision_function(self, x: Floats) -> Floats:
        rows = validate_data(self, x, reset=False, dtype=self.dtype_, ensure_all_finite=False)
        return sum_trees(self.trees, rows) + self.intercept_

    def predict_proba(self, x: Floats) -> Floats:
        scores = self.decision_function(x)
        return softmax(np.pad(scores, [(0, 0), (len(self.classes_) - scores.shape[1], 0)]), axis=1)

    def predict(self, x: Floats) -> Ints:
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


@read_trees.register
def _(model: FrozenTrees) -> TreeEnsemble:
    dtype = np.dtype(model.dtype_).type
    return TreeEnsemble(model.trees, model.decision_function, 1.0, dtype, 1.0, int(model.ties_))


def freeze(model: Estimator, classes: Ints) -> FrozenTrees:
    """Copy a booster, whose outputs are for `classes` in order."""
    ensemble, n_features = read_trees(model), model.n_features_in_
    if not (slope := ensemble.slope):
        raise InputError(f"this {type(model).__name__}'s objective is not logistic or softmax")
    trees = ensemble.trees._replace(values=ensemble.trees.values * ensemble.scale * slope)
    frozen = FrozenTrees()
    frozen.__dict__.update(
        {f"{name}_": getattr(trees, name) for name in Trees._fields[:-1]},
        classes_=classes,
        n_features_in_=n_features,
        intercept_=slope * intercept(ensemble, n_features),
        dtype_=np.dtype(ensemble.dtype).name,
        ties_=ensemble.ties,
    )
    return frozen


def intercept(ensemble: TreeEnsemble, n_features: int) -> Floats:
    """Measure the constant that a model adds to its trees, since each keeps it in another form."""
    row = np.zeros((1, n_features))
    return np.ravel(ensemble.predict(row)) - ensemble.scale * sum_trees(ensemble.trees, row)[0]


def sum_trees(trees: Trees, x: Floats) -> Floats:
    sums = np.zeros((len(x), trees.n_outputs))
    _add_leaves(trees, np.ascontiguousarray(x, float), sums)
    return sums


@compiled
def _add_leaves(trees: Trees, x: Floats, sums: Floats) -> None:
    for tree in range(len(trees.columns)):
        for row in range(len(x)):
            node = root = trees.roots[tree]
            while trees.left[node] != LEAF:
                value = x[row, trees.feature[node]]
                is_missing_left = np.isnan(value) and trees.missing_left[node]
                goes_left = is_missing_left or value <= trees.threshold[node]
                node = root + (trees.left[node] if goes_left else trees.right[node])
            for output in range(trees.values.shape[1]):
                sums[row, trees.columns[tree] + output] += trees.values[node, output]
