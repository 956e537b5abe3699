"""Writes one ONNX file, and only if it answers as Python does."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrust._version import __version__
from kinetrust.core.calibration import Calibration
from kinetrust.core.errors import InputError
from kinetrust.core.extras import require
from kinetrust.core.progress import announce
from kinetrust.core.saving import replace_whole
from kinetrust.deployment.contract import PROBABILITIES, UNFAMILIARITY
from kinetrust.deployment.familiarity import measure_traits
from kinetrust.deployment.final import FinalModel
from kinetrust.deployment.runtime import Model
from kinetrust.models.anatomy import holds_training_rows
from kinetrust.models.predicting import evidence

# Runtimes round differently, so a value at a tree's split or a signal's mean may fall either way.
_TOLERANCE, _SHARE_ROUNDED = 0.02, 0.02
_STEP = "Writing and checking the file"


def _check_allowed(model: FinalModel, path: Path, include_training_rows: bool) -> None:
    require("export", "Exporting a model", "ndonnx", "onnxruntime", "skl2onnx")
    if path.suffix.casefold() != ".onnx" or path.is_dir():
        raise InputError(f"{path} is no name for an ONNX file. Give one such as model.onnx.")
    if (name := holds_training_rows(model.estimator)) and not include_training_rows:
        raise InputError(
            f"{name} keeps the features of training windows, so anyone with the file could read "
            "them. Choose another model, or allow this with --include-training-rows."
        )


def write_onnx(
    model: FinalModel, path: str | os.PathLike[str], *, include_training_rows: bool = False
) -> Path:
    """Write the features, the scaling, the classifier and its calibration as one graph."""
    _check_allowed(model, target := Path(path), include_training_rows)
    model = model.trained()
    about = {
        **model.contract.about,
        "calibrated": bool(model.calibration),
        "holds_training_rows": bool(holds_training_rows(model.estimator)),
    }
    announce(_STEP, 0, 1)
    content = _serialised(replace(model, contract=replace(model.contract, about=about)))
    _compare(model, Model.from_bytes(content, target.name), target.name)
    announce(_STEP, 1, 1)
    return replace_whole(target, content)


def _serialised(model: FinalModel) -> bytes:
    import ndonnx as ndx
    import onnx

    from kinetrust.deployment.classifiers import scores_graph

    contract, known = model.contract, model.estimator.classes_
    x = ndx.argument(shape=contract.input_shape, dtype=ndx.float32)
    features = model.plan.build()(x) if model.plan else x
    # Reshaping tells later steps the lengths that shape inference may have lost.
    features = ndx.reshape(features, (-1, *model.example_features.shape[1:]))
    scores = scores_graph(model.estimator, features, model.example_features)
    chances = (model.calibration or Calibration()).probabilities(scores)
    if len(known) < len(contract.classes):
        chances = chances @ ndx.asarray(np.eye(len(contract.classes), dtype=np.float32)[known])
    traits = measure_traits(x, contract.channels, contract.layout)
    outputs = {
        PROBABILITIES: ndx.reshape(chances, (-1, len(contract.classes))),
        UNFAMILIARITY: model.familiarity.unfamiliarity(traits.values),
    }
    proto = ndx.build({contract.input_name: x}, outputs)
    proto.producer_name, proto.producer_version = "kinetrust", __version__
    onnx.helper.set_model_props(proto, contract.metadata())
    return proto.SerializeToString()


def _compare(model: FinalModel, written: Model, name: str) -> None:
    scores = evidence(model.estimator, model.example_features, len(model.contract.classes))
    expected = (model.calibration or Calibration()).probabilities(scores)
    given = np.concatenate([written.run(example[None])[0] for example in model.examples])
    errors = np.abs(given - expected).max(axis=1)
    if (n_apart := int((~(errors <= _TOLERANCE)).sum())) > _SHARE_ROUNDED * len(errors):
        raise InputError(
            f"{name} was not written: on {n_apart} of {len(errors)} real windows its probabilities "
            f"differ from Python's by more than {_TOLERANCE:g}. If the run is from another version "
            "of Kinetrust, run it again; otherwise choose another model."
        )
