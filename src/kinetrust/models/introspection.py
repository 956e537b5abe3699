"""Looks inside pipelines, searches, votes and stacks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from kinetrust.models.capabilities import ModelTags, conventional_tags, model_tags
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.predictions import Estimator

VOTE, STACK = "sklearn.ensemble.VotingClassifier", "sklearn.ensemble.StackingClassifier"
AMOUNT_VOTE, AMOUNT_STACK = "sklearn.ensemble.VotingRegressor", "sklearn.ensemble.StackingRegressor"
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)
# Where neighbours, kernel methods and Gaussian processes keep their rows.
_KEPT_ROWS = {"_fit_X", "support_vectors_", "X_fit_", "X_train_", "component_indices_"}


def pipeline_steps(estimator: Estimator, prefix: str = "") -> list[tuple[str, Estimator]]:
    """Flatten pipelines. Each step comes with the prefix of its parameters."""
    if not hasattr(estimator, "steps"):
        return [] if estimator in (None, "passthrough") else [(prefix, estimator)]
    return [
        pair for name, step in estimator.steps for pair in pipeline_steps(step, f"{prefix}{name}__")
    ]


def _steps(estimator: Estimator) -> list[Estimator]:
    """Give what a row passes through, taking a search for the model that it chose."""
    return [
        inner
        for _, step in pipeline_steps(estimator)
        for inner in (_steps(step.best_estimator_) if hasattr(step, "best_estimator_") else [step])
    ]


def prediction_steps(estimator: Estimator) -> list[Estimator]:
    """Give a fitted model's transformers and then its classifier. Resamplers act only in `fit`."""
    return [step for step in _steps(estimator) if not hasattr(step, "fit_resample")]


def last_step(estimator: Estimator) -> Estimator:
    return _steps(estimator)[-1]


def column_steps(estimator: Estimator) -> list[Estimator] | None:
    """Give what precedes the classifier in a prediction, if it leaves each column in its place."""
    steps = prediction_steps(estimator)[:-1]
    for step in steps:
        fills = type(step).__name__ == "SimpleImputer" and not step.add_indicator
        if (
            not (fills or isinstance(step, _SCALERS))
            or len(step.get_feature_names_out()) != step.n_features_in_
        ):
            return None
    return steps


def vote_shares(vote: Estimator) -> Floats:
    """Give the weight of each of a fitted vote's members, as a share of the whole."""
    weights = np.ones(len(vote.estimators)) if vote.weights is None else np.asarray(vote.weights)
    kept = weights[[member != "drop" for _, member in vote.estimators]]
    return kept / kept.sum()


@model_tags.register(VOTE, STACK, AMOUNT_VOTE, AMOUNT_STACK)
def _ensemble_tags(ensemble: Estimator) -> ModelTags:
    members = getattr(ensemble, "estimators_", ())
    cost = sum(model_tags(last_step(member)).prediction_cost for member in members)
    return replace(conventional_tags(ensemble), prediction_cost=cost)


def holds_training_rows(estimator: Estimator) -> str:
    """Name a part of a fitted model, at any depth, that keeps rows of its training data."""
    parts: Iterable[Estimator]
    if isinstance(estimator, list | tuple | dict):
        parts = estimator.values() if isinstance(estimator, dict) else estimator
    elif hasattr(estimator, "fit_resample") or not hasattr(estimator, "__dict__"):
        return ""
    elif vars(estimator).keys() & _KEPT_ROWS or model_tags(estimator).keeps_rows:
        return type(estimator).__name__
    elif hasattr(estimator, "predict_proba") or hasattr(estimator, "get_params"):
        parts = vars(estimator).values()
    else:
        return ""
    return next(filter(None, map(holds_training_rows, parts)), "")


def affordable_predictions(estimator: Estimator) -> int:
    """Give a budget of predictions, which is smaller for a model that scans its training rows."""
    return min(500_000, int(5e11 / max(model_tags(last_step(estimator)).prediction_cost, 1)))


def takes_empty_cells(estimator: Estimator) -> bool:
    """Whether the first step that a row meets lets NaN in, and an imputer or the model ends it."""
    for step in (step for _, step in pipeline_steps(estimator)):
        if hasattr(step, "__sklearn_tags__") and not step.__sklearn_tags__().input_tags.allow_nan:
            return False
        if "Imputer" in type(step).__name__:
            break
    return True
