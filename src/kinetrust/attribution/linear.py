"""Exact SHAP values of linear models: weight times distance from the training mean."""

import numpy as np

from kinetrust.attribution.fold_values import FoldValues
from kinetrust.models.linear.discriminant import LinearDiscriminant
from kinetrust.models.predicting import class_scores
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.predictions import Estimator, Fold

_CHUNK_ROWS = 4096
_TRIAL_ROWS = 64


def training_means(x: Floats, folds: list[Fold]) -> Floats:
    """Give each fold's mean of its training rows, passing over empty cells, in one sweep."""
    if all(isinstance(fold.estimator, LinearDiscriminant) for fold in folds):
        return np.array([fold.estimator.mean_ for fold in folds])
    member = np.zeros((len(folds), len(x)), dtype=bool)
    for place, fold in enumerate(folds):
        member[place, fold.train] = True
    sums, counts = np.zeros((2, len(folds), x.shape[1]))
    for first in range(0, len(x), _CHUNK_ROWS):
        chunk = x[first : first + _CHUNK_ROWS]
        weights, known = member[:, first : first + _CHUNK_ROWS].astype(float), ~np.isnan(chunk)
        sums += weights @ np.where(known, chunk, 0)
        counts += weights @ known
    return sums / np.maximum(counts, 1)


def linear_weights(fold: Fold, x: Floats, mean: Floats) -> Floats | None:
    """Give the weights of the class scores, shaped (classes, features), or None if not linear.

    The weights are read off by moving one feature at a time, so scaling, PCA or selection ahead
    of a linear model is covered. They are then tried on training rows.
    """
    estimator = fold.estimator
    if isinstance(estimator, LinearDiscriminant):
        return estimator.coef_ - estimator.coef_.mean(axis=0)
    if not hasattr(estimator, "decision_function"):
        return None
    trial = x[fold.train[:: max(1, len(fold.train) // _TRIAL_ROWS)]].astype(float)
    # Empty cells count as the mean, which the model must agree with.
    trial[0, np.isnan(x.min(axis=0))] = np.nan
    distances = np.nan_to_num(trial - mean)
    steps = np.abs(distances).max(axis=0)
    steps[steps == 0] = 1
    base = class_scores(estimator, mean[None])
    weights = (class_scores(estimator, mean + np.diag(steps)) - base).T / steps
    scores = class_scores(estimator, trial)
    error = np.abs(base + distances @ weights.T - scores).max()
    return weights if error <= 1e-5 * (1 + np.abs(scores).max()) else None


def linear_shap(estimator: Estimator, x: Floats, weights: Floats, mean: Floats) -> FoldValues:
    precise = x.astype(float)
    # An empty cell is filled with the training mean, so it contributes nothing.
    distances = np.where(np.isnan(x), 0, precise - mean).astype(np.float32)
    values = (distances[:, None, :] * weights.astype(np.float32)).transpose(0, 2, 1)
    return FoldValues(
        values, class_scores(estimator, mean[None])[0], class_scores(estimator, precise)
    )
