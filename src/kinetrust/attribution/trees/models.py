"""Reads the trees out of fitted models."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from kinetrust.attribution.trees.paths import Trees
from kinetrust.models.trees.forest import Forest
from kinetrust.models.trees.growing import LEAF
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.predictions import Estimator

_SINGLE, _FORESTS = ("DecisionTree",), ("RandomForest", "ExtraTrees")
_BOOSTED, _BINNED = ("GradientBoosting",), ("HistGradientBoosting",)


class TreeModel(NamedTuple):
    """The model's output is a constant plus `scale` times the sum of its trees.

    `dtype` is the precision to which the model rounds its input before comparing it.
    """

    trees: Trees
    scale: float
    n_outputs: int
    dtype: type[np.floating[Any]]


def _is_kind(model: Estimator, kinds: tuple[str, ...]) -> bool:
    """Going by name spares a `Forest` the import of scikit-learn's ensembles."""
    return any(
        own.__module__.startswith("sklearn.")
        and re.sub("Classifier|Regressor", "", own.__name__) in kinds
        for own in type(model).__mro__
    )


def read_trees(model: Estimator) -> TreeModel:
    if not (isinstance(model, Forest) or _is_kind(model, _SINGLE + _FORESTS + _BOOSTED + _BINNED)):
        raise InputError(
            "Tree SHAP takes a kt.Forest, or one of scikit-learn's decision trees, forests or "
            f"gradient boosting models, not {type(model).__name__}."
        )
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(
            f"This {type(model).__name__} is not fitted. Call its fit first."
        ) from None
    if isinstance(model, Forest):
        return _read_forest(model)
    if _is_kind(model, _BINNED):
        return _read_binned(model)
    if _is_kind(model, _BOOSTED):
        if model.init not in (None, "zero"):
            raise InputError("Tree SHAP cannot explain boosting that starts from another model.")
        n_rounds, n_outputs = model.estimators_.shape
        trees = _gather(model.estimators_.ravel(), [*range(n_outputs)] * n_rounds, False)
        return TreeModel(trees, model.learning_rate, n_outputs, np.float32)
    if is_classifier(model) and model.n_outputs_ > 1:
        raise InputError("Tree SHAP cannot explain a classifier with several targets.")
    members = model.estimators_ if _is_kind(model, _FORESTS) else [model]
    trees = _gather(members, [0] * len(members), is_classifier(model))
    return TreeModel(trees, 1 / len(members), trees.values.shape[1], np.float32)


def _read_forest(forest: Forest) -> TreeModel:
    left, feature, threshold, missing_left, counts = forest.nodes
    n_trees, cover = len(forest.roots_) - 1, counts.sum(axis=1, dtype=float)
    trees = Trees(
        roots=forest.roots_,
        columns=np.zeros(n_trees, np.int64),
        left=left.astype(np.int64),
        right=left.astype(np.int64) + 1,
        feature=feature.astype(np.int64),
        threshold=threshold.astype(float),
        missing_left=missing_left,
        cover=cover,
        values=counts / cover[:, None],
        sums_to_one=True,
    )
    return TreeModel(trees, 1 / n_trees, counts.shape[1], np.float32)


def _gather(members: Sequence[Estimator], columns: list[int], sums_to_one: bool) -> Trees:
    states = [member.tree_.__getstate__() for member in members]
    fields = (
        "left_child",
        "right_child",
        "feature",
        "threshold",
        "missing_go_to_left",
        "weighted_n_node_samples",
    )
    values = np.concatenate([state["values"] for state in states])
    nodes = [state["nodes"] for state in states]
    return _lay_out(nodes, fields, columns, values.reshape(len(values), -1), sums_to_one)


def _read_binned(model: Estimator) -> TreeModel:
    if model.is_categorical_ is not None:
        raise InputError("Tree SHAP cannot explain splits on categorical features.")
    # These trees have no public interface.
    nodes = [predictor.nodes for stage in model._predictors for predictor in stage]
    n_outputs = model.n_trees_per_iteration_
    fields = ("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "count")
    values = np.concatenate([own["value"] for own in nodes])[:, None]
    trees = _lay_out(nodes, fields, [*range(n_outputs)] * model.n_iter_, values, False)
    trees.left[np.concatenate([own["is_leaf"] for own in nodes]) > 0] = LEAF
    return TreeModel(trees, 1.0, n_outputs, np.float64)


def _lay_out(
    nodes: Sequence[Any],
    fields: Sequence[str],
    columns: list[int],
    values: Floats,
    sums_to_one: bool,
) -> Trees:
    dtypes = (np.int64, np.int64, np.int64, float, bool, float)
    arrays: list[Any] = [
        np.concatenate([own[field] for own in nodes]).astype(dtype, copy=False)
        for field, dtype in zip(fields, dtypes, strict=True)
    ]
    roots = np.cumsum([0, *map(len, nodes)])
    return Trees._make(
        [roots, np.array(columns), *arrays, np.ascontiguousarray(values, float), sums_to_one]
    )
