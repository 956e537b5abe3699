"""Exact SHAP values of trees, forests and gradient boosting."""

from functools import cache, reduce
from operator import iadd

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from kinetrust.attribution.trees.kernel import Quadrature, block_values, scratch_values
from kinetrust.attribution.trees.paths import trace_paths
from kinetrust.models.trees.flat import TreeEnsemble
from kinetrust.models.trees.reading import read_in_parts
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import listing
from kinetrust.tasks.predictions import Estimator

# A block of rows fills this many cache lines, or fewer where deep trees have many classes.
_FEWEST_LINES, _MOST_LINES, _SCRATCH_VALUES = 5, 41, 2**22
# The quadrature's error on the worst path that a tree of its depth could have.
_TOLERANCE = 1e-7


def tree_shap(model: Estimator, x: ArrayLike, *, jobs: int | None = None) -> Floats:
    """Compute the exact path-dependent SHAP values of a tree ensemble.

    A row's values add up to the model's output less a base value. That output is the
    probabilities for a tree or forest, the raw margin for boosting (with two classes, the first
    is the negative of the second), and the targets, before any link, for a regressor.

    The base value takes each tree's mean output over the rows that it was grown on, weighted as
    they were: by its bootstrap sample or subsample, and by sample and class weights. In histogram
    boosting and LightGBM each row counts once, and in XGBoost by its Hessian. For scikit-learn's
    forests it is ``np.mean([tree.tree_.value[0, 0] for tree in model.estimators_], axis=0)``,
    and for any model it is one row's output less the sum of that row's values.

    Parameters
    ----------
    model
        A fitted `Forest`; a scikit-learn decision tree, random forest, extra trees, or gradient
        boosting model, plain or histogram-based; or an XGBoost or LightGBM estimator.
    x
        Shaped (rows, features). NaN goes where the model sends it.
    jobs
        Threads to use; all cores by default.

    Returns
    -------
    Values shaped (rows, features, classes), or for a regressor (rows, features, targets).

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(50, 4))
    >>> kt.tree_shap(kt.Forest(5).fit(x, x[:, 0] > 0), x[:3]).shape
    (3, 4, 2)
    """
    try:
        if hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        raise InputError(
            f"This {type(model).__name__} is not fitted. Call its fit first."
        ) from None
    parts = (_explain_part(model, part, x, jobs) for part in read_in_parts(model))
    return reduce(iadd, parts)


def _explain_part(
    model: Estimator, ensemble: TreeEnsemble, x: ArrayLike, jobs: int | None
) -> Floats:
    trees, scale, rows = ensemble.trees, ensemble.scale, _checked_rows(model, x, ensemble.dtype)
    paths = trace_paths(trees)
    # An error in proportion to the leaves only stays small where those are probabilities.
    rule = _quadrature(paths.distinct, _TOLERANCE if trees.sums_to_one else 1e-13)
    mirrored = is_classifier(model) and len(model.classes_) == 2 and trees.n_outputs == 1
    values = np.empty((*rows.shape, trees.n_outputs + mirrored))

    size = _block_rows(scratch_values(trees, paths, rule))

    def fill(first: int) -> None:
        block = slice(first, first + size)
        found = block_values(trees, paths, rule, rows[block])
        np.multiply(found, scale, out=values[block, :, int(mirrored) :])
        if mirrored:
            np.negative(values[block, :, 1], out=values[block, :, 0])

    list(in_threads(fill, range(0, len(rows), size), step="Explaining", jobs=jobs))
    return values


def _block_rows(values_a_row: int) -> int:
    lines = min(max(_SCRATCH_VALUES // (8 * values_a_row), _FEWEST_LINES), _MOST_LINES)
    # With an even number, the same rows of every array would compete for one place in the cache.
    return 8 * (lines | 1)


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


def _checked_rows(model: Estimator, x: ArrayLike, dtype: DTypeLike) -> Floats:
    names = getattr(model, "feature_names_in_", None)
    if names is not None and list(getattr(x, "columns", names)) != list(names):
        raise InputError(f"The columns of x must be the model's, in order: {listing(names)}.")
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(x, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"x must be a dense table of numbers: {error}") from None
    if rows.ndim != 2 or rows.shape[1] != model.n_features_in_:
        raise InputError(f"x must be shaped (rows, {model.n_features_in_}); got {rows.shape}.")
    if not model.__sklearn_tags__().input_tags.allow_nan and np.isnan(rows).any():
        raise InputError(f"x has missing values, which this {type(model).__name__} cannot take.")
    return rows
