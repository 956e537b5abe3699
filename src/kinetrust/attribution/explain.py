"""Explains held-out windows, each by the model that never saw it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kinetrust.attribution.fold_values import FoldValues
from kinetrust.attribution.linear import linear_shap, linear_weights, training_means
from kinetrust.attribution.sampling import sample_shap
from kinetrust.core.arrays import Floats
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Evaluation, Fold
from kinetrust.core.explanation import Explanation
from kinetrust.core.features import Feature, group_features
from kinetrust.core.parallel import in_threads
from kinetrust.core.text import listing
from kinetrust.models.predicting import probabilities
from kinetrust.scoring.splits import sample_evenly

# By default, no more values than this are held: 256 MB.
_MOST_VALUES = 2**26
# By default, sampling explains as many windows as about this many predictions allow.
_PREDICTION_BUDGET = 500_000
_FEWEST_SAMPLED = 60


class _Method(NamedTuple):
    name: str
    unit: str
    features: tuple[Feature, ...]
    affordable_windows: int
    # Takes a fold's place and the features of its chosen windows.
    explain: Callable[[int, Floats], FoldValues]


def explain(
    result: Evaluation,
    *,
    protocol: str = "new_subject",
    max_windows: int | None = None,
    walks: int = 8,
    seed: int | None = None,
    jobs: int | None = None,
) -> Explanation:
    """Find out what the model relies on, as SHAP values of held-out windows.

    Linear models are explained exactly. Any other model is explained by sampling over groups of
    features. Either way, the background is the fold's own training data.

    Parameters
    ----------
    protocol
        Whose folds to explain.
    max_windows
        The most windows to explain, taken evenly from all people. By default, all that fit in
        256 MB, or for sampling, that half a million predictions allow.
    walks
        For sampling: the background windows to which each window is compared.
    seed
        By default, the evaluation's.
    """
    if not isinstance(result, Evaluation):
        raise InputError(f"explain takes the result of kt.evaluate, not {type(result).__name__}.")
    kept = [name for name, predictions in result.predictions.items() if predictions.folds]
    if protocol not in kept:
        raise InputError(f"protocol must be {listing(kept, last='or')}; got {protocol!r}.")
    if walks < 2 or (max_windows is not None and max_windows < 1):
        raise InputError("walks must be 2 or more, and max_windows 1 or more.")
    seed = result.seed if seed is None else seed
    predictions, x = result.predictions[protocol], result.features.values
    folds, n_classes = predictions.folds, len(result.windows.classes)
    method = _linear(result, folds) or _sampling(result, folds, walks, seed)
    n_features = len(method.features)
    limit = max_windows or min(method.affordable_windows, _MOST_VALUES // (n_features * n_classes))
    people = result.windows.person_codes[predictions.rows]
    chosen = sample_evenly(people, limit, np.random.default_rng(seed))
    rows, fold_codes = predictions.rows[chosen], predictions.fold_codes[chosen]

    def blank() -> Floats:
        # Features lie last in memory, so that one class's values are read at once.
        return np.zeros((len(rows), n_classes, n_features), np.float32).transpose(0, 2, 1)

    values, errors = blank(), blank() if method.name == "sampling" else None
    base, outputs = np.zeros((2, len(rows), n_classes))
    predicted = predictions.predicted[chosen]
    rivals = predicted.copy()

    def fill(index: int) -> None:
        places, known = np.flatnonzero(fold_codes == index), folds[index].estimator.classes_
        cells = np.ix_(places, known)
        if len(known) == 1:
            base[cells] = outputs[cells] = method.unit == "probability"
            return
        found = method.explain(index, x[rows[places]])
        base[cells], outputs[cells] = found.base, found.outputs
        others = np.where(known == predicted[places, None], -np.inf, found.outputs)
        rivals[places] = known[others.argmax(axis=1)]
        values.transpose(0, 2, 1)[cells] = found.values.transpose(0, 2, 1)
        if errors is not None and found.errors is not None:
            errors.transpose(0, 2, 1)[cells] = found.errors.transpose(0, 2, 1)

    list(in_threads(fill, np.unique(fold_codes).tolist(), step="Explaining", jobs=jobs))
    return Explanation(
        evaluation=result,
        protocol=protocol,
        method=method.name,
        unit=method.unit,
        rows=rows,
        features=method.features,
        values=values,
        base=base,
        outputs=outputs,
        predicted=predicted,
        rivals=None if method.unit == "probability" else rivals,
        errors=errors,
    )


def _linear(result: Evaluation, folds: tuple[Fold, ...]) -> _Method | None:
    x = result.features.values
    means = training_means(x, [fold.train for fold in folds])
    weights = {}
    for index, fold in enumerate(folds):
        if len(fold.estimator.classes_) > 1:
            if (found := linear_weights(fold, x, means[index])) is None:
                return None
            weights[index] = found

    def explain_fold(index: int, rows: Floats) -> FoldValues:
        return linear_shap(folds[index].estimator, rows, weights[index], means[index])

    return _Method("linear", "class score", result.features.features, len(x), explain_fold)


def _sampling(result: Evaluation, folds: tuple[Fold, ...], walks: int, seed: int) -> _Method:
    x, n_classes = result.features.values, len(result.windows.classes)
    groups, group_codes = group_features(result.features.features)

    def explain_fold(index: int, rows: Floats) -> FoldValues:
        fold, rng = folds[index], np.random.default_rng([seed, index])
        # One background row from each slice of the classes keeps a small background typical.
        by_class = fold.train[np.argsort(result.windows.class_codes[fold.train], kind="stable")]
        places = (np.arange(walks) + rng.random(walks)) / walks * len(by_class)

        def predict(mixed: Floats) -> Floats:
            return probabilities(fold.estimator, mixed, n_classes)[:, fold.estimator.classes_]

        return sample_shap(predict, rows, x[by_class[places.astype(int)]], group_codes, rng)

    affordable = max(_FEWEST_SAMPLED, _PREDICTION_BUDGET // (2 * walks * len(groups)))
    return _Method("sampling", "probability", groups, affordable, explain_fold)
