"""Exact SHAP values of trees, forests and gradient boosting."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from kinetrust.attribution.trees.kernel import Quadrature, block_values
from kinetrust.attribution.trees.models import TreeModel, read_trees
from kinetrust.attribution.trees.paths import trace_paths
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import listing
from kinetrust.tasks.predictions import Estimator

_BLOCK_ROWS = 256
# The quadrature's error on the worst path that a tree of its depth could have.
_TOLERANCE = 1e-7


def tree_shap(model: Estimator, x: ArrayLike, *, jobs: int | None = None) -> Floats:
    """Compute path-dependent SHAP values, shaped (rows, features, classes).

    A row's values add up to the model's output less a base value. That output is the
    probabilities for a tree or forest, the log-odds for gradient boosting (with two classes, the
    first is the negative of the second), and the targets for a regressor.

    The base value takes each tree's mean output over the rows that it was grown on, weighted as
    they were: by its bootstrap sample or subsample, and by sample and class weights. Histogram
    boosting keeps no weights in its trees, so there each row counts once. For scikit-learn's
    forests it is ``np.mean([tree.tree_.value[0, 0] for tree in model.estimators_], axis=0)``,
    and for any model it is one row's output less the sum of that row's values.

    Parameters
    ----------
    model
        A fitted `Forest`, or a scikit-learn decision tree, random forest, extra trees, or gradient
        boosting model, plain or histogram-based.
    x
        Shaped (rows, features). NaN goes where the model sends it.
    jobs
        Threads to use; all cores by default.
    """
    read = read_trees(model)
    rows = _checked_rows(model, x, read)
    paths = trace_paths(read.trees)
    # An error in proportion to the leaves only stays small where those are probabilities.
    rule = _quadrature(paths.distinct, _TOLERANCE if read.trees.sums_to_one else 1e-13)
    mirrored = is_classifier(model) and len(model.classes_) == 2 and read.n_outputs == 1
    values = np.empty((*rows.shape, read.n_outputs + mirrored))

    def fill(first: int) -> None:
        block = slice(first, first + _BLOCK_ROWS)
        found = block_values(read.trees, paths, rule, rows[block], read.n_outputs)
        np.multiply(found, [-read.scale, read.scale] if mirrored else read.scale, out=values[block])

    list(in_threads(fill, range(0, len(rows), _BLOCK_ROWS), step="Explaining", jobs=jobs))
    return values


def _quadrature(distinct: Ints, tolerance: float) -> Quadrature:
    n_points = np.array([_points_needed(n, tolerance) for n in distinct.tolist()])
    points, weights = np.zeros((2, n_points.max() + 1, n_points.max()))
    for count in set(n_points.tolist()):
        points[count, :count], weights[count, :count] = _gauss_legendre(count)
    return Quadrature(n_points, points, weights)


@cache
def _gauss_legendre(count: int) -> tuple[Floats, Floats]:
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


@cache
def _points_needed(n_features: int, tolerance: float) -> int:
    """Half as many points as a path has features are exact; in deep trees, fewer are as good."""
    for count in range(1, (n_features + 1) // 2):
        points, weights = _gauss_legendre(count)
        if abs(weights @ points ** (n_features - 1) - 1 / n_features) < tolerance:
            return count
    return max(1, (n_features + 1) // 2)


def _checked_rows(model: Estimator, x: ArrayLike, read: TreeModel) -> Floats:
    names = getattr(model, "feature_names_in_", None)
    if names is not None and list(getattr(x, "columns", names)) != list(names):
        raise InputError(f"The columns of x must be the model's, in order: {listing(names)}.")
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(x, dtype=read.dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"x must be a dense table of numbers: {error}") from None
    if rows.ndim != 2 or rows.shape[1] != model.n_features_in_:
        raise InputError(f"x must be shaped (rows, {model.n_features_in_}); got {rows.shape}.")
    if not model.__sklearn_tags__().input_tags.allow_nan and np.isnan(rows).any():
        raise InputError(f"x has missing values, which this {type(model).__name__} cannot take.")
    return rows
