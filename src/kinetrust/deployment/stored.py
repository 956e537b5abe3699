"""The final model in a run folder, so that `export` needs neither the data nor an extra to save.

It is a NumPy archive: arrays, a description in JSON, and the estimator in skops' format. No part
of it is a pickle.
"""

import json
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from kinetrust.core.calibration import Calibration
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator
from kinetrust.core.extras import require
from kinetrust.deployment.contract import Contract, layout_from
from kinetrust.deployment.familiarity import Familiarity
from kinetrust.deployment.final import FinalModel, Lesson
from kinetrust.features.extract import FeaturePlan
from kinetrust.models.anatomy import prediction_steps
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.models.storing import dump_steps, load_estimator

MODEL_FILE = "model.npz"
FORMAT = 1
_LINEAR = ("classes_", "coef_", "intercept_")


def dump_model(model: FinalModel) -> bytes:
    plan, lesson = model.plan, model.lesson
    notes = {
        "format": FORMAT,
        "contract": model.contract.metadata(),
        "plan": plan and [plan.name, plan.n_samples, plan.anchors and asdict(plan.anchors)],
        "calibration": model.calibration,
    }
    arrays: dict[str, Any] = {
        "notes": json.dumps(notes),
        **model.familiarity._asdict(),
        "examples": np.concatenate(model.examples, axis=-1),
        "lengths": [example.shape[-1] for example in model.examples],
        "example_features": model.example_features,
        **(lesson._asdict() if lesson else {}),
    }
    steps = [model.estimator] if lesson else prediction_steps(model.estimator)
    # Importing skops takes longer than a whole run of the linear model.
    if [*map(type, steps)] == [LinearDiscriminant]:
        arrays |= {name: getattr(steps[0], name) for name in _LINEAR}
    else:
        arrays["estimator"] = np.frombuffer(dump_steps(steps), np.uint8)
    np.savez(file := BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def load_model(run: Path) -> FinalModel:
    if not (path := run / MODEL_FILE).is_file():
        raise InputError(
            f"{run} is not a run folder with a {MODEL_FILE}. Give the --out of `kinetrust run`."
        )
    try:
        with path.open("rb") as file:
            return _read(np.load(file, allow_pickle=False), path)
    except InputError:
        raise
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Run the study again.") from None


def _read(arrays: Any, path: Path) -> FinalModel:
    notes = json.loads(str(arrays["notes"]))
    if notes["format"] > FORMAT:
        raise InputError(f"{path} is from a newer Kinetrust. Update Kinetrust.")
    contract, plan, lesson = Contract.from_metadata(notes["contract"], str(path)), None, None
    if notes["plan"]:
        name, n_samples, anchors = notes["plan"]
        plan = FeaturePlan(
            name=name,
            channels=contract.channels,
            rate_hz=contract.rate_hz,
            n_samples=n_samples,
            layout=contract.layout,
            anchors=anchors and layout_from(anchors),
        )
    if "seed" in arrays:
        require("nets", "Exporting a network", "torch", "safetensors")
        lesson = Lesson(arrays["x"], arrays["codes"], arrays["people"], int(arrays["seed"]))
    return FinalModel(
        contract=contract,
        plan=plan,
        estimator=_estimator(arrays, path),
        calibration=notes["calibration"] and Calibration(*notes["calibration"]),
        familiarity=Familiarity(arrays["middles"], arrays["reaches"]),
        examples=np.split(arrays["examples"], np.cumsum(arrays["lengths"])[:-1], axis=-1),
        example_features=arrays["example_features"],
        lesson=lesson,
    )


def _estimator(arrays: Any, path: Path) -> Estimator:
    if "estimator" not in arrays:
        linear = LinearDiscriminant()
        linear.classes_, linear.coef_, linear.intercept_ = (arrays[name] for name in _LINEAR)
        return linear
    return load_estimator(arrays["estimator"].tobytes(), path)
