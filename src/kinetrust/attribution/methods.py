"""The SHAP methods, each set up for the folds of one evaluation, and the choice among them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kinetrust.attribution.exact import explainer_of
from kinetrust.attribution.fold_values import AMOUNT, FoldValues
from kinetrust.attribution.sampling import sample_shap
from kinetrust.data.features import Feature, group_features
from kinetrust.models.introspection import affordable_predictions
from kinetrust.models.predicting import estimates, probabilities
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.cluster import remotely
from kinetrust.tasks.predictions import Fold
from kinetrust.validation.evaluation import Evaluation

_FEWEST_SAMPLED = 30


class Method(NamedTuple):
    name: str
    unit: str
    features: tuple[Feature, ...]
    affordable_windows: int
    # Takes a fold's place and its chosen windows.
    explain: Callable[[int, Ints], FoldValues]


def explains_amount(result: Evaluation) -> bool:
    return result.task.estimator_type == "regressor"


def exact_method(result: Evaluation, folds: tuple[Fold, ...]) -> Method | None:
    """Give the method that explains every fold exactly, if there is one."""
    x, explainers = result.features.values, {}
    for index, fold in enumerate(folds):
        # A fold that saw one class has nothing to explain.
        if not explains_amount(result) and len(fold.estimator.classes_) == 1:
            continue
        if not (found := explainer_of(fold.estimator, partial(x.__getitem__, fold.train))):
            return None
        explainers[index] = found

    def explain_fold(index: int, rows: Ints) -> FoldValues:
        return explainers[index].explain(x[rows])

    # A search may choose another kind of model in each fold.
    kinds = {(found.name, found.unit) for found in explainers.values()}
    if len(kinds) > 1:
        return None
    name, unit = kinds.pop() if kinds else ("linear", "class score")
    return Method(name, unit, result.features.features, len(x), explain_fold)


def sampling_method(
    result: Evaluation, folds: tuple[Fold, ...], over: str, walks: int, seed: int
) -> Method:
    x, n_classes = result.features.values, len(result.windows.classes)
    targets, is_amount = result.task.targets(result.windows), explains_amount(result)
    players, codes = group_features(result.features.features)
    if over == "features" or len(players) == len(codes):
        players, codes = result.features.features, np.arange(len(codes))

    def explain_fold(index: int, rows: Ints) -> FoldValues:
        fold, rng = folds[index], np.random.default_rng([seed, index])
        # One background row from each slice of the labels keeps a small background typical.
        by_label = fold.train[np.argsort(targets[fold.train], kind="stable")]
        places = (np.arange(walks) + rng.random(walks)) / walks * len(by_label)

        model = fold.estimator

        def predict(mixed: Floats) -> Floats:
            if is_amount:
                return estimates(model, mixed)
            return probabilities(model, mixed, n_classes)[:, model.classes_]

        return remotely(sample_shap, predict, x[rows], x[by_label[places.astype(int)]], codes, rng)

    affordable = affordable_predictions(folds[0].estimator) // (2 * walks * len(players))
    unit = AMOUNT if is_amount else "probability"
    return Method("sampling", unit, players, max(_FEWEST_SAMPLED, affordable), explain_fold)
