"""From an evaluation or a run folder to one ONNX file."""

import os
from pathlib import Path

import numpy as np

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Evaluation
from kinetrust.deployment.familiarity import measure_traits
from kinetrust.deployment.final import FinalModel, final_model
from kinetrust.deployment.stored import load_model
from kinetrust.deployment.writing import write_onnx
from kinetrust.models.integrity import are_indices, expect
from kinetrust.models.storing import refusing_damage


def export(
    result: Evaluation | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    include_training_rows: bool = False,
) -> Path:
    """Fit the model on all people, and write one ONNX file from raw windows to probabilities.

    The file is compared with Python on real windows, and is not written if they disagree.

    Parameters
    ----------
    result
        What `evaluate` returned, or a run folder.
    include_training_rows
        Allow a model that keeps the features of its training windows, as k-NN and SVM do.
    """
    if isinstance(result, Evaluation):
        return write_onnx(final_model(result), path, include_training_rows=include_training_rows)
    if not isinstance(result, str | os.PathLike):
        raise InputError(
            f"export takes the result of kt.evaluate or a run folder, not {type(result).__name__}."
        )
    run, target = Path(result).expanduser(), Path(path)
    with refusing_damage(f"The model in {run}", PermissionError):
        model = load_model(run)
        _check_parts_agree(model)
    with refusing_damage(f"The model in {run}", OSError, MemoryError, ImportError):
        return write_onnx(model, target, include_training_rows=include_training_rows)


def _check_parts_agree(model: FinalModel) -> None:
    """Refuse what would pass the comparison with Python, which reads the same stored values."""
    contract, plan, example = model.contract, model.plan, model.examples[0]
    codes = model.lesson.codes if model.lesson else model.estimator.classes_
    expect(are_indices(codes, len(contract.classes)), "classes")
    expect(all(0 < value < np.inf for value in model.calibration or ()), "calibration")
    expect(len(example) == len(contract.channels), "number of channels")
    middles, reaches = model.familiarity
    traits = measure_traits(example[None], contract.channels, contract.layout).values[0]
    expect(middles.shape == reaches.shape == traits.shape, "range of familiar input")
    expect(np.isfinite(middles).all() and (reaches > 0).all(), "range of familiar input")
    # The features' tables grow with this length.
    longest = max(example.shape[-1], model.example_features.shape[-1])
    expect(not plan or 0 < plan.n_samples <= longest, "length of the windows")
