"""Reads the trees of scikit-learn's models."""

import numpy as np
from sklearn.base import is_classifier

from kinetrust.models.trees.flat import LEAF, TreeEnsemble, Trees, join_trees
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.predictions import Estimator

_SPLIT = "left_child", "right_child", "feature", "threshold", "missing_go_to_left"


def read_forest(model: Estimator) -> TreeEnsemble:
    """Read a forest, or a single tree."""
    if is_classifier(model) and model.n_outputs_ > 1:
        raise InputError("Tree SHAP cannot explain a classifier with several targets.")
    members = getattr(model, "estimators_", [model])
    trees = _join(members, [0] * len(members), is_classifier(model))
    return TreeEnsemble(trees, getattr(model, "predict_proba", model.predict), 1 / len(members))


def read_boosting(model: Estimator) -> TreeEnsemble:
    if model.init not in (None, "zero"):
        raise InputError("Tree SHAP cannot explain boosting that starts from another model.")
    n_rounds, n_outputs = model.estimators_.shape
    trees = _join(model.estimators_.ravel(), [*range(n_outputs)] * n_rounds, False)
    predict = getattr(model, "decision_function", model.predict)
    slope = 2.0 if model.loss == "exponential" else 1.0
    return TreeEnsemble(trees, predict, model.learning_rate, slope=slope)


def read_histogram_boosting(model: Estimator) -> TreeEnsemble:
    if model.is_categorical_ is not None:
        raise InputError("Tree SHAP cannot explain splits on categorical features.")
    # These trees have no public interface.
    nodes = [predictor.nodes for stage in model._predictors for predictor in stage]
    fields = ("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "count")
    values = np.concatenate([tree["value"] for tree in nodes])
    trees = join_trees(
        nodes, fields, values, [*range(model.n_trees_per_iteration_)] * model.n_iter_
    )
    trees.left[np.concatenate([tree["is_leaf"] for tree in nodes]) > 0] = LEAF
    return TreeEnsemble(trees, model._raw_predict, dtype=np.float64, slope=1.0, ties=1)


def _join(members: list[Estimator], columns: list[int], sums_to_one: bool) -> Trees:
    states = [member.tree_.__getstate__() for member in members]
    nodes, fields = [state["nodes"] for state in states], (*_SPLIT, "weighted_n_node_samples")
    values = np.concatenate([state["values"] for state in states])
    return join_trees(nodes, fields, values, columns, sums_to_one=sums_to_one)
