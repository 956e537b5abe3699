"""Any classifier's outputs, with one column for every class of the data."""

import numpy as np
from scipy.special import softmax

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimator


def probabilities(estimator: Estimator, x: Floats, n_classes: int) -> Floats:
    """Give probabilities; for a model without them, a softmax of its scores or its bare votes."""
    if hasattr(estimator, "predict_proba"):
        # Naive Bayes has no opinion, and says NaN, where every feature is constant.
        known = np.nan_to_num(estimator.predict_proba(x), nan=1 / len(estimator.classes_))
    elif hasattr(estimator, "decision_function"):
        known = softmax(class_scores(estimator, x), axis=1)
    else:
        known = estimator.predict(x)[:, None] == estimator.classes_
    return for_all_classes(known, estimator.classes_, n_classes)


def predict_with_probabilities(
    estimator: Estimator, x: Floats, n_classes: int
) -> tuple[Ints, Floats]:
    chances = probabilities(estimator, x, n_classes)
    # Some models do not predict their likeliest class, so only one that says so is spared the work.
    if getattr(estimator, "predicts_likeliest", False):
        return chances.argmax(axis=1), chances
    return estimator.predict(x), chances


def class_scores(estimator: Estimator, x: Floats) -> Floats:
    """Give each of the estimator's own classes its score less the average score.

    Only differences between scores decide, so what all classes share is taken out.
    """
    scores = estimator.decision_function(x)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return scores - scores.mean(axis=1, keepdims=True)


def for_all_classes(values: Floats, classes: Ints, n_classes: int) -> Floats:
    """Widen the last axis with zeros for the classes that a fold never saw."""
    if len(classes) == n_classes:
        return np.asarray(values, dtype=np.result_type(values, np.float32))
    widened = np.zeros((*values.shape[:-1], n_classes), dtype=np.result_type(values, np.float32))
    widened[..., classes] = values
    return widened
