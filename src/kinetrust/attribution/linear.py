"""Exact SHAP values of linear models: weight times distance from the training mean."""

import numpy as np
from sklearn.base import is_regressor

from kinetrust.attribution.fold_values import AMOUNT, Explainer, FoldValues
from kinetrust.models.predicting import class_scores, estimates
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.predictions import Estimator

_TRIAL_ROWS = 64


def probed_explainer(estimator: Estimator, train: Floats) -> Explainer | None:
    """Read the weights off by moving one feature at a time; None if training rows refute them.

    That covers scaling, PCA or selection ahead of a linear model.
    """
    if not (is_regressor(estimator) or hasattr(estimator, "decision_function")):
        return None
    known = ~np.isnan(train)
    mean = train.sum(axis=0, dtype=float, where=known) / np.maximum(known.sum(axis=0), 1)
    trial = train[:: max(1, len(train) // _TRIAL_ROWS)].astype(float)
    # Empty cells count as the mean, which the model must agree with.
    trial[0, ~known.all(axis=0)] = np.nan
    distances = np.nan_to_num(trial - mean)
    steps = np.abs(distances).max(axis=0)
    steps[steps == 0] = 1
    base = _scores(estimator, mean[None])
    weights = (_scores(estimator, mean + np.diag(steps)) - base).T / steps
    scores = _scores(estimator, trial)
    error = np.abs(base + distances @ weights.T - scores).max()
    # An amount may be in any unit, and far from zero.
    size = np.ptp(scores) if is_regressor(estimator) else 1 + np.abs(scores).max()
    is_linear = error <= 1e-5 * size
    return linear_explainer(estimator, weights, mean) if is_linear else None


def linear_explainer(estimator: Estimator, weights: Floats, mean: Floats) -> Explainer:
    """`weights` are those of the centred class scores or of the amount, a row for each."""

    def explain(x: Floats) -> FoldValues:
        precise = x.astype(float)
        # An empty cell is filled with the training mean, so it contributes nothing.
        distances = np.where(np.isnan(x), 0, precise - mean).astype(np.float32)
        values = (distances[:, None, :] * weights.astype(np.float32)).transpose(0, 2, 1)
        base = _scores(estimator, mean[None])[0]
        return FoldValues(values, base, _scores(estimator, precise))

    return Explainer("linear", AMOUNT if is_regressor(estimator) else "class score", explain)


def _scores(estimator: Estimator, x: Floats) -> Floats:
    return estimates(estimator, x) if is_regressor(estimator) else class_scores(estimator, x)
