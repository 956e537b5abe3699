"""Each head's outputs from a fitted model: in the graph, and in Python to check the graph by."""

from functools import singledispatch
from typing import NamedTuple

import ndonnx as ndx
import numpy as np

from kinetrust.deployment.estimators import amount_graph, scores_graph
from kinetrust.deployment.final import FinalModel
from kinetrust.deployment.heads.amounts import Amounts
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.events import Detector
from kinetrust.deployment.heads.head import Head
from kinetrust.features.operators import times
from kinetrust.features.sensor.block import Array
from kinetrust.models.predicting import logits
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.calibration import Calibration

_TOLERANCE = 0.02


class Outputs(NamedTuple):
    """The graph's outputs, and the first one's values for the model's examples in Python."""

    graph: list[Array]
    expected: Floats
    tolerance: float


@singledispatch
def outputs_of(head: Head, model: FinalModel, features: Array) -> Outputs:
    raise NotImplementedError(head.task)


@outputs_of.register
def _(head: Classes, model: FinalModel, features: Array) -> Outputs:
    calibration, known = model.calibration or Calibration(), model.estimator.classes_
    examples, n_classes = model.example_features, len(head.names)
    chances = calibration.probabilities(scores_graph(model.estimator, features, examples))
    if len(known) < n_classes:
        chances = times(chances, ndx.asarray(np.eye(n_classes, dtype=np.float32)[known]))
    expected = calibration.probabilities(logits(model.estimator, examples, n_classes))
    return Outputs([ndx.reshape(chances, (-1, n_classes))], expected, _TOLERANCE)


@outputs_of.register
def _(head: Amounts, model: FinalModel, features: Array) -> Outputs:
    amount = ndx.reshape(amount_graph(model.estimator, features, model.example_features), (-1,))
    reach = head.half_widths.get("window", np.inf)
    expected = np.reshape(model.estimator.predict(model.example_features), (-1, 1))
    # A model that says one amount throughout is still rounded to single precision.
    tolerance = _TOLERANCE * expected.std() + 1e-6 * np.abs(expected).max()
    return Outputs([amount, amount - reach, amount + reach], expected, float(tolerance))


@outputs_of.register
def _(head: Detector, model: FinalModel, features: Array) -> Outputs:
    """Probabilities would round to 1 long before the threshold."""
    toward = np.where(np.arange(2) == head.code, 1, -1).astype(np.float32)[:, None]
    scores = scores_graph(model.estimator, features, model.example_features)
    log_odds = times(ndx.astype(scores, ndx.float32), ndx.asarray(toward))
    expected = logits(model.estimator, model.example_features, 2) @ toward
    tolerance = float(_TOLERANCE * max(1, expected.std()))
    return Outputs([ndx.reshape(log_odds, (-1,))], expected, tolerance)
