"""Writes one ONNX file, and only if it answers as Python does."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrust.deployment.contract import Contract
from kinetrust.deployment.final import FinalModel
from kinetrust.deployment.runtime import Model
from kinetrust.models.introspection import holds_training_rows
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.extras import require
from kinetrust.runtime.progress import announce
from kinetrust.runtime.saving import replace_whole

# Runtimes round differently, so a value at a tree's split or a signal's mean may fall either way.
_SHARE_ROUNDED = 0.02
_STEP = "Writing and checking the file"


def check_onnx_name(path: Path) -> None:
    if path.suffix.casefold() != ".onnx" or path.is_dir():
        raise InputError(f"{path} is no name for an ONNX file. Give one such as model.onnx.")


def _check_allowed(model: FinalModel, path: Path, include_training_rows: bool) -> None:
    require("export", "Exporting a model", "ndonnx", "onnxruntime", "skl2onnx")
    check_onnx_name(path)
    if (name := holds_training_rows(model.estimator)) and not include_training_rows:
        raise InputError(
            f"{name} keeps the features of training windows, so anyone with the file could read "
            "them. Choose another model, or allow this with --include-training-rows."
        )


def write_onnx(
    model: FinalModel, path: str | os.PathLike[str], *, include_training_rows: bool = False
) -> Path:
    """Write the features, the scaling, the estimator and its calibration as one graph."""
    _check_allowed(model, target := Path(path), include_training_rows)
    from kinetrust.deployment.graph import serialised

    model = model.trained()
    about = {
        **model.contract.about,
        "calibrated": bool(model.calibration),
        "holds_training_rows": bool(holds_training_rows(model.estimator)),
    }
    announce(_STEP, 0, 1)
    content, outputs = serialised(replace(model, contract=replace(model.contract, about=about)))
    _compare(model, Model.from_bytes(content, target.name), outputs.expected, outputs.tolerance)
    announce(_STEP, 1, 1)
    return replace_whole(target, content)


def written_contract(path: Path) -> Contract:
    """Read it without preparing the graph to run, which takes far longer."""
    import onnx

    metadata = onnx.load_model_from_string(path.read_bytes()).metadata_props
    return Contract.from_metadata({entry.key: entry.value for entry in metadata}, path.name)


def _compare(model: FinalModel, written: Model, expected: Floats, tolerance: float) -> None:
    examples = zip(model.examples, model.example_covariates, strict=True)
    given = np.concatenate([written.run(example[None], known)[0] for example, known in examples])
    errors = np.abs(given[:, : expected.shape[1]] - expected).max(axis=1)
    if (n_apart := int((~(errors <= tolerance)).sum())) > _SHARE_ROUNDED * len(errors):
        raise InputError(
            f"{written.name} was not written: on {n_apart} of {len(errors)} real windows its "
            f"answers differ from Python's by more than {tolerance:.2g}. If the run is from "
            "another version of Kinetrust, run it again; otherwise choose another model."
        )
