"""Lets a model from outside the package be explained exactly and exported."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kinetrust.attribution.exact import registered_explainer
from kinetrust.models.capabilities import ModelTags, exact_explainer, model_tags, onnx_outputs
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.predictions import Estimator


def register_model(
    kind: type | str,
    *,
    tags: ModelTags | None = None,
    shap: Callable[[Estimator, Floats, Floats], Floats] | None = None,
    onnx: Callable[[Estimator, Any, Floats], Any] | None = None,
) -> None:
    """Say what a class of estimators can do: alone, or in a pipeline, search, vote or stack.

    Its outputs are those of `predict_proba`, or with the tag `gives_scores`, of
    `decision_function`; a regressor's are those of `predict`. Without `shap` it is explained by
    sampling, and without `onnx` converted by skl2onnx.

    Parameters
    ----------
    kind
        The class, or its dotted name, which is not imported. Subclasses are included.
    tags
        By default they are read from scikit-learn's conventions.
    shap
        From ``(model, x, training_rows)`` to SHAP values shaped (rows, features, outputs).
    onnx
        From ``(model, x, example_rows)`` to the outputs, shaped (rows, outputs), with a score for
        each of two classes too. `x` is a float32 array of ndonnx, which follows the Array API.

    Examples
    --------
    >>> kt.register_model("my_package.BigModel", tags=kt.ModelTags(costly=True))
    """
    if tags:
        model_tags.register(kind)(lambda model: tags)
    if shap:
        exact_explainer.register(kind)(partial(registered_explainer, shap))
    if onnx:
        onnx_outputs.register(kind)(onnx)
