"""Shrunk linear discriminant analysis, with all folds solved from sums."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kinetrust.data.splits import Split
from kinetrust.models.capabilities import ModelTags, model_tags
from kinetrust.models.linear.scatter import Scatter, centre_classes, weighted_mean
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.predictions import Estimator

_FLOATS = [np.float64, np.float32]
_SUMS_AT_ONCE, _REFINEMENTS = 16, 3
# Adding one part's sums to every total takes about as long as summing this many rows.
_ROWS_A_PART = 600


class LinearDiscriminant(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Standardised features into linear discriminant analysis with shrinkage.

    It predicts what scikit-learn's ``StandardScaler`` followed by
    ``LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)`` does.

    Parameters
    ----------
    shrinkage
        By default 0.05, rising as ``0.2 * features / rows`` to at most 0.4 when there are under
        four rows a feature.

    Attributes
    ----------
    coef_, intercept_
        One row and one value for each of `classes_`, on the features' own scale.
    mean_
        The mean training row.

    Examples
    --------
    >>> kt.LinearDiscriminant().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[2], [7]])
    array([0, 1])
    """

    def __init__(self, shrinkage: float | None = None) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(x) >= x.shape[1]:
            return self._fit_scatter(Scatter.of(x, codes, np.arange(len(x)), len(classes)), classes)
        counts, means, residuals = centre_classes(x, codes, len(classes))
        # The default shrinkage keeps the system tame enough for single precision.
        solve_by_rows = partial(
            _solve_by_rows, residuals, np.float64 if self.shrinkage else np.float32
        )
        squares = np.einsum("ij,ij->j", residuals, residuals)
        return self._finish(classes, counts, means, squares, solve_by_rows)

    def fit_folds(
        self, x: Floats, codes: Ints, splits: Sequence[Split], *, step: str, jobs: int | None
    ) -> list[Self]:
        """Fit one model for each fold, whose training rows are tested by the other folds.

        The rows are summed twice, whatever the number of folds. Sums are only ever added,
        so a held-out part cannot reach its model even through rounding.
        """
        classes, parts = np.arange(codes.max() + 1), [split.test for split in splits]
        blocks = np.array_split(np.arange(len(parts)), math.isqrt(len(parts) - 1) + 1)

        def scatter_of(members: Sequence[int] | Ints) -> Scatter:
            return Scatter.of(x, codes, np.concatenate([parts[i] for i in members]), len(classes))

        def fit_block(index: int) -> list[Estimator]:
            outside = Scatter.merge(_without(block_sums, index))
            inside = [scatter_of([member]) for member in blocks[index]]
            folds = (
                Scatter.merge([outside, *_without(inside, i)])
                if sum(map(len, splits[member])) == n_rows
                else without_others(splits[member].train)
                for i, member in enumerate(blocks[index])
            )
            return [clone(self)._fit_scatter(scatter, classes) for scatter in folds]

        def without_others(train: Ints) -> Scatter:
            """A balanced fold also leaves out people whom it does not test."""
            whole = np.bincount(block_of[train], minlength=len(blocks)) == block_sizes
            rest = train[~whole[block_of[train]]]
            sums = [block_sums[block] for block in np.flatnonzero(whole)]
            if rest.size:
                sums.append(Scatter.of(x, codes, rest, len(classes)))
            return Scatter.merge(sums)

        block_of = np.full(len(x), -1)
        for block, members in enumerate(blocks):
            block_of[np.concatenate([parts[i] for i in members])] = block
        block_sizes = np.bincount(block_of[block_of >= 0])
        n_rows = block_sizes.sum()
        block_sums = list(in_threads(scatter_of, blocks, step=step, jobs=jobs))
        fitted = in_threads(fit_block, list(range(len(blocks))), step=step, jobs=jobs)
        return [model for block in fitted for model in block]

    def fit_subsets(
        self, x: Floats, codes: Ints, subsets: Sequence[Ints], *, step: str, jobs: int | None
    ) -> list[Self]:
        """Fit one model on each of a few sets of rows, however they overlap.

        Rows that belong to the same sets are summed together, and only once. Where there are too
        many such parts for that to be faster, no model is given.
        """
        classes, memberships = np.arange(codes.max() + 1), np.zeros(len(x), dtype=np.int64)
        for place, rows in enumerate(subsets):
            memberships[rows] |= 1 << place
        parts = [rows for rows in rows_by_code(memberships) if memberships[rows[0]]]
        if len(parts) * _ROWS_A_PART > sum(map(len, subsets)) - sum(map(len, parts)):
            return []
        totals: list[list[Scatter]] = [[] for _ in subsets]

        def scatter_of(rows: Ints) -> tuple[int, Scatter]:
            return memberships[rows[0]], Scatter.of(x, codes, rows, len(classes))

        def add(place: int) -> None:
            if shared := [scatter for members, scatter in sums if members >> place & 1]:
                totals[place] = [Scatter.merge([*totals[place], *shared])]

        def solve(total: list[Scatter]) -> Estimator:
            return clone(self)._fit_scatter(total[0], classes)

        for first in range(0, len(parts), _SUMS_AT_ONCE):
            some = parts[first : first + _SUMS_AT_ONCE]
            sums = list(in_threads(scatter_of, some, step=step, jobs=jobs))
            list(in_threads(add, range(len(subsets)), step=step, jobs=jobs))
        return list(in_threads(solve, totals, step=step, jobs=jobs))

    def fit_rows(self, x: Floats, codes: Ints, rows: Ints) -> Self:
        """Fit on some rows of a table without copying them."""
        classes = np.arange(codes[rows].max() + 1)
        return self._fit_scatter(Scatter.of(x, codes, rows, len(classes)), classes)

    def class_scores(self, X: ArrayLike) -> Floats:
        """Give one log-odds score for each class, also when there are two."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, reset=False) @ self.coef_.T + self.intercept_

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        return softmax(self.class_scores(X), axis=1)

    def predict(self, X: ArrayLike) -> Ints:
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def _fit_scatter(self, scatter: Scatter, classes: Ints) -> Self:
        """Solve from sums, which are overwritten."""

        def solve(weight: float, ridge: Floats, targets: Floats) -> Floats:
            return _divider(scatter.within, ridge / weight)(targets / weight)

        present = scatter.counts > 0
        counts, means = scatter.counts[present], scatter.means[present]
        return self._finish(classes[present], counts, means, np.diag(scatter.within).copy(), solve)

    def _finish(
        self,
        classes: Ints,
        counts: Floats,
        means: Floats,
        squares: Floats,
        solve: Callable[[float, Floats, Floats], Floats],
    ) -> Self:
        """Set the weights. `solve` divides targets by ``weight * within + diag(ridge)``."""
        if self.shrinkage is not None and not 0 < self.shrinkage < 1:
            raise InputError(f"shrinkage must lie between 0 and 1; got {self.shrinkage}.")
        n_rows = counts.sum()
        self.shrinkage_ = self.shrinkage or float(np.clip(0.2 * len(squares) / n_rows, 0.05, 0.4))
        centre = weighted_mean(means, counts)
        offsets = means - centre
        variances = (squares + counts @ offsets**2) / n_rows
        variances[variances == 0] = 1
        # Shrinking standardised features toward the identity, written on their own scale.
        ridge = self.shrinkage_ * (np.mean(squares / n_rows / variances) or 1) * variances
        self.classes_, self.mean_, self.n_features_in_ = classes, centre, len(centre)
        self.coef_ = solve((1 - self.shrinkage_) / n_rows, ridge, offsets)
        self.intercept_ = np.log(counts / n_rows) - np.vecdot(self.coef_, centre + offsets / 2)
        return self


@model_tags.register(LinearDiscriminant)
def _tags(model: LinearDiscriminant) -> ModelTags:
    # The sums would bypass a subclass's `fit`.
    return ModelTags(gives_scores=True, from_sums=type(model) is LinearDiscriminant)


def _solve_by_rows(
    residuals: Floats, dtype: DTypeLike, weight: float, ridge: Floats, targets: Floats
) -> Floats:
    """With fewer rows than features, Woodbury's identity leaves a smaller system."""
    scales = weight / ridge
    scaled = np.multiply(residuals, np.sqrt(scales), out=np.empty(residuals.shape, dtype))
    divide = _divider(scaled @ scaled.T, np.ones(len(scaled)))
    solution, inner = targets / ridge, np.zeros((len(targets), len(scaled)))
    # Solving again for the error, measured in double precision, gives back the lost digits.
    for _ in range(_REFINEMENTS):
        step = divide((solution @ residuals.T - inner).astype(dtype))
        inner += step
        solution -= step @ residuals * scales
    return solution


def _divider(matrix: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
    matrix[np.diag_indices_from(matrix)] += ridge
    # The transpose is the same matrix in the order that LAPACK factors in place.
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lambda targets: cho_solve(factor, targets.T, check_finite=False).T


def _without(parts: Sequence[Scatter], index: int) -> list[Scatter]:
    return [*parts[:index], *parts[index + 1 :]]
