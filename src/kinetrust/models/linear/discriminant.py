"""Shrunk linear discriminant analysis, with all folds solved from sums."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kinetrust.data.splits import Split
from kinetrust.models.capabilities import ModelTags, model_tags
from kinetrust.models.linear.folds import keep_sums, solve_folds, solve_subsets
from kinetrust.models.linear.krylov import above_rounding
from kinetrust.models.linear.scatter import FLOATS, Sums, Table, weighted_mean
from kinetrust.models.linear.solving import solve
from kinetrust.models.linear.wide import Moments, System, is_worth_sharing, solve_wide
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.predictions import Estimator

# A smaller table is summed too quickly for single precision to be worth its rounding.
_VALUES_FOR_SINGLE = 2**21
_VALUES_AT_ONCE = 2**19


class LinearDiscriminant(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Standardised features into linear discriminant analysis with shrinkage.

    With a `shrinkage`, it predicts what scikit-learn's ``StandardScaler`` followed by
    ``LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)`` does. If `fit` is given
    ``subjects`` who have one label each, they weigh alike, and the scatter within a person counts a
    tenth.

    Parameters
    ----------
    shrinkage
        By default ``0.45 * features / rows``, from 0.08 to 0.7, toward each feature's variance
        within a class, and more so for features whose classes hardly differ. With one label a
        person it is ``0.2 * features / people``, from 0.05 to 0.9, and treats features alike.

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

    __metadata_request__fit: ClassVar = {"subjects": True}

    def __init__(self, shrinkage: float | None = None) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: ArrayLike, subjects: ArrayLike | None = None) -> Self:
        x, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        self.fit_rows(Table.of(x, codes, subjects), np.arange(len(x)))
        self.classes_ = classes
        return self

    def fit_rows(self, table: Table, rows: Ints) -> Self:
        """Fit on some rows of a table without copying them."""
        sums = self._to_sum(table).sums(rows, most_rows=table.x.shape[1] - 1)
        return self.fit_sums(sums, table.by_person)

    def keep_sums(
        self, table: Table, splits: Sequence[Split], *, step: str, jobs: int | None
    ) -> None:
        """Sum each fold's test rows once, for all later fits on this table."""
        keep_sums(self._to_sum(table), splits, step=step, jobs=jobs)

    def fit_folds(
        self, table: Table, splits: Sequence[Split], *, step: str, jobs: int | None
    ) -> list[Self]:
        """Fit one model for each fold, whose training rows are tested by the other folds."""
        fit = partial(self._solved_copy, table)
        return solve_folds(self._to_sum(table), splits, fit, step=step, jobs=jobs)

    def fit_subsets(
        self, table: Table, subsets: Sequence[Ints], *, step: str, jobs: int | None
    ) -> list[Self]:
        """Fit one model on each of a few sets of rows, or none where sums would gain no time."""
        fit = partial(self._solved_copy, table)
        return solve_subsets(self._to_sum(table), subsets, fit, step=step, jobs=jobs)

    def fit_wide(
        self, table: Table, subsets: Sequence[Ints], *, step: str, jobs: int | None
    ) -> list[Self]:
        """Fit one model on each of some sets of fewer rows than features, or none if no faster."""
        if self.shrinkage or not is_worth_sharing(table, subsets):
            return []
        models = [clone(self) for _ in subsets]

        def pose(place: int, moments: Moments) -> System:
            return models[place]._pose(moments, by_person=False)

        def finish(place: int) -> Estimator:
            if (weights := solved[place]) is None:
                return models[place].fit_rows(table, subsets[place])
            return models[place]._with_weights(*weights)

        solved = solve_wide(table, subsets, pose, step, jobs)
        return list(in_threads(finish, range(len(models)), step=step, jobs=jobs))

    def class_scores(self, X: ArrayLike) -> Floats:
        """Give one log-odds score for each class, also when there are two."""
        check_is_fitted(self)
        # scikit-learn's checks take longer than the product, and a bad value shows in the scores.
        if type(X) is np.ndarray and self._is_like_training(X):
            with np.errstate(all="ignore"):
                scores = self._scores(X)
            if np.isfinite(scores).all():
                return scores
        return self._scores(validate_data(self, X, dtype=FLOATS, reset=False))

    def _is_like_training(self, x: Floats) -> bool:
        has_shape = x.size > 0 and x.shape[1:] == (self.n_features_in_,)
        return has_shape and x.dtype in FLOATS and not hasattr(self, "feature_names_in_")

    def _scores(self, x: Floats) -> Floats:
        # Rows are widened to double precision on the way, and a few at a time stay in the cache.
        size = max(64, _VALUES_AT_ONCE // x.shape[1])
        blocks = (x[first : first + size] for first in range(0, len(x), size))
        return np.vstack([block @ self.coef_.T for block in blocks]) + self.intercept_

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        return softmax(self.class_scores(X), axis=1)

    def predict(self, X: ArrayLike) -> Ints:
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def _to_sum(self, table: Table) -> Table:
        """Only the default shrinkage is known to keep the system tame enough for `single`."""
        is_large = table.x.size >= _VALUES_FOR_SINGLE and not table.by_person
        return replace(table, single=True) if is_large and not self.shrinkage else table

    def _solved_copy(self, table: Table, fold: int, sums: Sums) -> Self:
        return clone(self).fit_sums(sums, table.by_person)

    def fit_sums(self, sums: Sums, by_person: bool) -> Self:
        """Fit from a `Table`'s sums alone, as a federation must. They are overwritten."""
        # The default shrinkage keeps the system tame enough for single precision.
        dtype = np.float64 if self.shrinkage else np.float32
        return self._with_weights(sums, solve(sums, *self._pose(sums, by_person), dtype))

    def _pose(self, sums: Sums | Moments, by_person: bool) -> System:
        """Set all that is known before the weights, and give the system that they solve."""
        if self.shrinkage is not None and not 0 < self.shrinkage < 1:
            raise InputError(f"shrinkage must lie between 0 and 1; got {self.shrinkage}.")
        classes, squares = np.flatnonzero(sums.counts), sums.squares
        counts, means = sums.counts[classes], sums.means[classes]
        n_rows = counts.sum()
        centre = weighted_mean(means, counts)
        offsets = means - centre
        within, between = squares / n_rows, counts @ offsets**2 / n_rows
        total = within + between
        within = within + (above_rounding(total, centre, np.ones(1)) - total)
        if self.shrinkage or by_person:
            usual = np.clip(0.2 * len(squares) / n_rows, 0.05, 0.9)
            self.shrinkage_, target = self.shrinkage or float(usual), _even_target(within, between)
        else:
            self.shrinkage_ = float(np.clip(0.45 * len(squares) / n_rows, 0.08, 0.7))
            target = _relevance_target(within, between)
        ridge = self.shrinkage_ * target
        self.classes_, self.mean_, self.n_features_in_ = classes, centre, len(centre)
        weight = (1 - self.shrinkage_) / n_rows
        return System(ridge / weight, offsets / weight)

    def _with_weights(self, sums: Sums | Moments, weights: Floats) -> Self:
        counts, offsets = sums.counts[self.classes_], sums.means[self.classes_] - self.mean_
        self.coef_ = weights
        priors = np.log(counts / counts.sum())
        self.intercept_ = priors - np.vecdot(weights, self.mean_ + offsets / 2)
        return self


def _even_target(within: Floats, between: Floats) -> Floats:
    """Give the identity of standardised features, on their own scale."""
    total = np.where(within + between > 0, within + between, 1)
    return (np.mean(within / total) or 1) * total


def _relevance_target(within: Floats, between: Floats) -> Floats:
    """Give each feature's variance within a class, raised where its classes hardly differ.

    The two floors keep a feature that never varies, within or between, from deciding alone.
    """
    total = np.where(within + between > 0, within + between, 1)
    within = within + 0.001 * total
    penalties = (between / within + 0.02) ** -0.5
    return within * penalties / np.exp(np.log(penalties).mean())


@model_tags.register(LinearDiscriminant)
def _tags(model: LinearDiscriminant) -> ModelTags:
    # The sums would bypass a subclass's `fit`.
    is_plain = type(model) is LinearDiscriminant
    return ModelTags(gives_scores=True, predicts_likeliest=is_plain, from_sums=is_plain)
