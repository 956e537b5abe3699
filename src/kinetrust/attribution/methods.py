"""The SHAP methods, each set up for the folds of one evaluation, and the choice among them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kinetrust.attribution.fold_values import FoldValues
from kinetrust.attribution.linear import linear_shap, linear_weights, training_means
from kinetrust.attribution.sampling import sample_shap
from kinetrust.data.features import Feature, group_features
from kinetrust.models.introspection import affordable_predictions, column_steps, last_step
from kinetrust.models.predicting import class_scores, probabilities
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.cluster import remotely
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.predictions import Fold
from kinetrust.validation.evaluation import Evaluation

_FEWEST_SAMPLED = 30
_TREE_HOMES = ("sklearn.tree", "sklearn.ensemble", "kinetrust.models.trees.forest")


class Method(NamedTuple):
    name: str
    unit: str
    features: tuple[Feature, ...]
    affordable_windows: int
    # Takes a fold's place and its chosen windows.
    explain: Callable[[int, Ints], FoldValues]


def exact_method(result: Evaluation, folds: tuple[Fold, ...]) -> Method | None:
    # A fold that saw one class has nothing to explain.
    deciding = {index: fold for index, fold in enumerate(folds) if len(fold.estimator.classes_) > 1}
    return _tree_method(result, deciding) or _linear_method(result, deciding)


def _linear_method(result: Evaluation, folds: dict[int, Fold]) -> Method | None:
    if not all(hasattr(last_step(fold.estimator), "coef_") for fold in folds.values()):
        return None
    x = result.features.values
    means = dict(zip(folds, training_means(x, [*folds.values()]), strict=True))
    weights = {}
    for index, fold in folds.items():
        if (found := linear_weights(fold, x, means[index])) is None:
            return None
        weights[index] = found

    def explain_fold(index: int, rows: Ints) -> FoldValues:
        return linear_shap(folds[index].estimator, x[rows], weights[index], means[index])

    return Method("linear", "class score", result.features.features, len(x), explain_fold)


def _tree_method(result: Evaluation, folds: dict[int, Fold]) -> Method | None:
    models = {index: last_step(fold.estimator) for index, fold in folds.items()}
    if not models or not all(
        type(own).__module__.startswith(_TREE_HOMES) for own in models.values()
    ):
        return None
    # Numba is slow to import, so only trees pay for it.
    from kinetrust.attribution.trees.models import read_trees
    from kinetrust.attribution.trees.tree_shap import tree_shap

    try:
        kinds = {read_trees(model).trees.sums_to_one for model in models.values()}
    except InputError:
        return None
    steps = {index: column_steps(fold.estimator) for index, fold in folds.items()}
    if len(kinds) > 1 or None in steps.values():
        return None
    is_probability, x = kinds.pop(), result.features.values

    def explain_fold(index: int, chosen: Ints) -> FoldValues:
        # The base is the same for every row, so one training row gives it.
        rows, model = x[[folds[index].train[0], *chosen]], models[index]
        for step in steps[index] or []:
            rows = step.transform(rows)
        values = remotely(tree_shap, model, rows)
        outputs = model.predict_proba(rows) if is_probability else class_scores(model, rows)
        if not is_probability:
            values -= values.mean(axis=2, keepdims=True)
            values /= 2 if values.shape[2] == 2 else 1
        return FoldValues(values[1:], outputs[0] - values[0].sum(axis=0), outputs[1:])

    unit = "probability" if is_probability else "class score"
    return Method("tree", unit, result.features.features, len(x), explain_fold)


def sampling_method(
    result: Evaluation, folds: tuple[Fold, ...], over: str, walks: int, seed: int
) -> Method:
    x, n_classes = result.features.values, len(result.windows.classes)
    players, codes = group_features(result.features.features)
    if over == "features" or len(players) == len(codes):
        players, codes = result.features.features, np.arange(len(codes))

    def explain_fold(index: int, rows: Ints) -> FoldValues:
        fold, rng = folds[index], np.random.default_rng([seed, index])
        # One background row from each slice of the classes keeps a small background typical.
        by_class = fold.train[np.argsort(result.windows.class_codes[fold.train], kind="stable")]
        places = (np.arange(walks) + rng.random(walks)) / walks * len(by_class)

        model = fold.estimator

        def predict(mixed: Floats) -> Floats:
            return probabilities(model, mixed, n_classes)[:, model.classes_]

        return remotely(sample_shap, predict, x[rows], x[by_class[places.astype(int)]], codes, rng)

    affordable = affordable_predictions(folds[0].estimator) // (2 * walks * len(players))
    return Method(
        "sampling", "probability", players, max(_FEWEST_SAMPLED, affordable), explain_fold
    )
