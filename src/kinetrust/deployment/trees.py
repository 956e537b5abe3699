"""Any tree ensemble as one ONNX operator."""

import ndonnx as ndx
import numpy as np
from spox.opset.ai.onnx.ml import v3 as ml

from kinetrust.features.sensor.block import Array
from kinetrust.models.trees.flat import LEAF, TreeEnsemble
from kinetrust.runtime.arrays import Floats

# A training value that is a threshold must keep its side, even if a runtime rounds it differently.
_ROUNDING = 5e-7


def tree_probabilities(ensemble: TreeEnsemble, x: Array, n_features: int) -> Array:
    """Give a classifier's probabilities, from trees that sum to one or have a `slope`."""
    outputs = tree_outputs(ensemble, x, n_features)
    if ensemble.trees.sums_to_one:
        return outputs
    if ensemble.trees.n_outputs == 1:
        outputs = ndx.concat([ndx.zeros_like(outputs), outputs], axis=1)
    odds = ndx.exp((outputs - ndx.max(outputs, axis=1, keepdims=True)) * ensemble.slope)
    return odds / ndx.sum(odds, axis=1, keepdims=True)


def tree_outputs(ensemble: TreeEnsemble, x: Array, n_features: int) -> Array:
    """Give what `ensemble.predict` does, shaped (rows, outputs)."""
    trees = ensemble.trees
    tree_ids = np.repeat(np.arange(len(trees.columns)), np.diff(trees.roots))
    node_ids, is_split = np.arange(len(tree_ids)) - trees.roots[tree_ids], trees.left != LEAF
    # Most classes are absent from most leaves of a forest.
    is_needed = (trees.values != 0) | (not trees.sums_to_one)
    leaves, outputs = np.nonzero(is_needed & ~is_split[:, None])
    attributes = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_modes": np.where(is_split, "BRANCH_LEQ", "LEAF"),
        "nodes_featureids": trees.feature * is_split,
        "nodes_values": _single_precision(trees.threshold, ensemble.ties),
        "nodes_truenodeids": trees.left * is_split,
        "nodes_falsenodeids": trees.right * is_split,
        "nodes_missing_value_tracks_true": trees.missing_left.astype(int),
        "target_treeids": tree_ids[leaves],
        "target_nodeids": node_ids[leaves],
        "target_ids": trees.columns[tree_ids[leaves]] + outputs,
        "target_weights": trees.values[leaves, outputs] * ensemble.scale,
    }
    if not trees.sums_to_one:
        # Numba is slow to import, so only boosting pays for it.
        from kinetrust.models.trees.frozen import intercept

        attributes["base_values"] = intercept(ensemble, n_features)
    lists = {name: values.tolist() for name, values in attributes.items()}
    return ndx.asarray(
        ml.tree_ensemble_regressor(x.unwrap_spox(), n_targets=trees.n_outputs, **lists)
    )


def _single_precision(thresholds: Floats, ties: int) -> Floats:
    with np.errstate(over="ignore"):
        if ties:
            return (thresholds * (1 + ties * _ROUNDING * np.sign(thresholds))).astype(np.float32)
        nearest = thresholds.astype(np.float32)
    # Rounded down, it keeps every single-precision value on its side.
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
