"""The whole model as one graph: the same Array API code as in Python, traced by ndonnx."""

from functools import lru_cache

import ndonnx as ndx
import numpy as np
import onnx

from kinetrust._version import __version__
from kinetrust.data.features import FeaturePlan
from kinetrust.deployment.classifiers import inlined, scores_graph
from kinetrust.deployment.contract import PROBABILITIES, UNFAMILIARITY
from kinetrust.deployment.familiarity import measure_traits
from kinetrust.deployment.final import FinalModel
from kinetrust.features.extract import build_extractor
from kinetrust.features.operators import times
from kinetrust.models.introspection import takes_empty_cells
from kinetrust.tasks.calibration import Calibration


def serialised(model: FinalModel) -> bytes:
    contract, known = model.contract, model.estimator.classes_
    features = traits = x = ndx.argument(shape=contract.input_shape, dtype=ndx.float32)
    if model.plan:
        # A user's function may read settings that have changed since it was last traced.
        trace = _stateless_part.__wrapped__ if model.plan.feature_set.function else _stateless_part
        features, traits = inlined(trace(model.plan, contract.input_shape), x)
    # Reshaping tells later steps the lengths that shape inference may have lost.
    features = ndx.reshape(features, (-1, *model.example_features.shape[1:]))
    if contract.modality.allows_missing and not takes_empty_cells(model.estimator):
        # No joint was hidden in training, but some will be in use.
        features = ndx.where(
            ndx.isnan(features), ndx.asarray(model.example_features.mean(axis=0)), features
        )
    scores = scores_graph(model.estimator, features, model.example_features)
    chances = (model.calibration or Calibration()).probabilities(scores)
    if len(known) < len(contract.classes):
        places = np.eye(len(contract.classes), dtype=np.float32)[known]
        chances = times(chances, ndx.asarray(places))
    outputs = {
        PROBABILITIES: ndx.reshape(chances, (-1, len(contract.classes))),
        UNFAMILIARITY: model.familiarity.unfamiliarity(traits),
    }
    proto = ndx.build({contract.input_name: x}, outputs)
    proto.producer_name, proto.producer_version = "kinetrust", __version__
    onnx.helper.set_model_props(proto, contract.metadata())
    return proto.SerializeToString()


@lru_cache(maxsize=4)
def _stateless_part(plan: FeaturePlan, shape: tuple[int | str, ...]) -> onnx.ModelProto:
    """Tracing takes seconds, and every model of the same data shares the result."""
    x = ndx.argument(shape=shape, dtype=ndx.float32)
    traits = measure_traits(plan.modality, x, plan.channels).values
    return ndx.build({"x": x}, {"features": build_extractor(plan)(x), "traits": traits})
