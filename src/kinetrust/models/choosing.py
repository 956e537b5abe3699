"""From what the user asked for to an estimator that is ready for the folds."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone, is_classifier

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator, ModelChoice
from kinetrust.core.features import FeatureTable
from kinetrust.core.text import listing
from kinetrust.models.linear import LinearDiscriminant

MODELS = {
    "linear": ModelChoice(
        "linear",
        "linear discriminant analysis on standardised features, with shrinkage 0.05 (up to 0.4 "
        "with under four training windows a feature)",
        LinearDiscriminant(),
    ),
}


def check_model(model: str | Estimator) -> None:
    if isinstance(model, str):
        if model not in ("auto", *MODELS):
            names = listing(["auto", *MODELS], most=99, last="or")
            raise InputError(f"There is no model named {model!r}. Choose {names}.")
    elif isinstance(model, type) or not hasattr(model, "get_params") or not is_classifier(model):
        raise InputError(
            "model must be a name or a scikit-learn classifier, such as "
            f"RandomForestClassifier(); got {model!r}."
        )


def choose_model(
    model: str | Estimator, table: FeatureTable, classes: tuple[str, ...], seed: int
) -> ModelChoice:
    if isinstance(model, str):
        choice = MODELS["linear" if model == "auto" else model]
    else:
        name = type(model[-1] if hasattr(model, "steps") else model).__name__
        choice = ModelChoice(name, f"scikit-learn's {' '.join(repr(model).split())}", model)
    estimator = _prepared(choice.estimator, classes, seed)
    if np.isnan(table.values).any() and not estimator.__sklearn_tags__().input_tags.allow_nan:
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import Pipeline

        steps = [("fill_empty_cells", SimpleImputer(keep_empty_features=True))]
        estimator = Pipeline([*steps, *getattr(estimator, "steps", [("model", estimator)])])
        choice = replace(choice, description=f"{choice.description}, after mean imputation")
    return replace(choice, estimator=estimator)


def _prepared(estimator: Estimator, classes: tuple[str, ...], seed: int) -> Estimator:
    """Copy an estimator, seed it, leave the cores to the folds, and key its weights by code."""
    changes: dict[str, object] = {}
    for key, value in estimator.get_params().items():
        match key.rpartition("__")[2], value:
            case "random_state", None:
                changes[key] = seed
            case "n_jobs", int():
                changes[key] = None
            case "class_weight", dict():
                if unknown := [label for label in value if str(label) not in classes]:
                    raise InputError(f"class_weight names {listing(unknown)}, which is no class.")
                changes[key] = {classes.index(str(label)): w for label, w in value.items()}
    return clone(estimator).set_params(**changes)
