"""A fitted estimator as part of a graph: from features to its outputs."""

import copy
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import ndonnx as ndx
import numpy as np
import onnx
import spox

from kinetrust.deployment.trees import tree_outputs, tree_probabilities
from kinetrust.features.operators import times
from kinetrust.features.sensor.block import Array
from kinetrust.models.capabilities import is_linear, model_tags, onnx_outputs
from kinetrust.models.introspection import STACK, VOTE, last_step, prediction_steps, vote_shares
from kinetrust.models.predicting import LEAST_PROBABILITY
from kinetrust.models.segment_ensemble import Neighbours, SegmentEnsemble
from kinetrust.models.trees.reading import trees_of
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.calibration import Calibration
from kinetrust.tasks.predictions import Estimator

# The version that ndonnx writes.
_OPSET = 21


def scores_graph(estimator: Estimator, x: Array, examples: Floats) -> Array:
    """Give what `logits` does, for the estimator's own classes. `examples` are real rows of `x`."""
    outputs = _outputs(estimator, x, examples)
    return outputs if _gives_scores(estimator) else ndx.log(outputs + LEAST_PROBABILITY)


def amount_graph(estimator: Estimator, x: Array, examples: Floats) -> Array:
    """Give what a regressor's `predict` does, shaped (rows, 1)."""
    return ndx.astype(ndx.reshape(_outputs(estimator, x, examples), (-1, 1)), ndx.float32)


def _gives_scores(estimator: Estimator) -> bool:
    return model_tags(last_step(estimator)).gives_scores


def _outputs(estimator: Estimator, x: Array, examples: Floats) -> Array:
    """Give amounts, probabilities or, where the tags say so, scores; shaped (rows, outputs)."""
    *transformers, model = prediction_steps(estimator)
    for step in transformers:
        x, examples = _converted(step, x, examples)[0], step.transform(examples)
    return onnx_outputs(model, x, examples)


@onnx_outputs.register(object)
def _any_model(model: Estimator, x: Array, examples: Floats) -> Array:
    if not hasattr(model, "classes_"):
        return _any_regressor(model, x, examples)
    if is_linear(model) and _gives_scores(model):
        return _linear(model, x, examples)
    ensemble = trees_of(model)
    if ensemble and (ensemble.trees.sums_to_one or ensemble.slope):
        return tree_probabilities(ensemble, x, examples.shape[1])
    values = _converted(model, x, examples)[1]
    # Of two classes, a support vector machine gives its score for the second, then the opposite.
    return values * -0.5 if _gives_scores(model) and len(model.classes_) == 2 else values


def _any_regressor(model: Estimator, x: Array, examples: Floats) -> Array:
    if is_linear(model) and _predicts_its_sum(model, examples):
        return _linear(model, x, examples)
    ensemble = trees_of(model)
    # Behind a link, as with a Poisson loss, the trees' sum is not the amount.
    if ensemble and np.allclose(np.ravel(ensemble.predict(examples)), model.predict(examples)):
        return tree_outputs(ensemble, x, examples.shape[1])
    return _converted(model, x, examples)[0]


def _predicts_its_sum(model: Estimator, examples: Floats) -> bool:
    """A generalised linear model has weights too, and a link after them."""
    if np.size(model.coef_) != examples.shape[1] or not hasattr(model, "intercept_"):
        return False
    sums = examples.astype(float) @ np.ravel(model.coef_) + model.intercept_
    predicted = np.ravel(model.predict(examples))
    return bool(np.abs(sums - predicted).max() <= 0.01 * predicted.std())


@onnx_outputs.register("kinetrust.models.support_vectors.StandardisedSVR")
def _standardised_svr(model: Estimator, x: Array, examples: Floats) -> Array:
    """skl2onnx finds a converter by the exact class."""
    from sklearn.svm import SVR

    plain = SVR()
    vars(plain).update(vars(model))
    return _converted(plain, x, examples)[0]


@onnx_outputs.register("sklearn.ensemble.VotingRegressor")
def _mean(vote: Estimator, x: Array, examples: Floats) -> Array:
    members = zip(vote.estimators_, vote_shares(vote).tolist(), strict=True)
    return sum(amount_graph(member, x, examples) * share for member, share in members)


@onnx_outputs.register("sklearn.ensemble.StackingRegressor")
def _stacked_amounts(stack: Estimator, x: Array, examples: Floats) -> Array:
    columns = [amount_graph(member, x, examples) for member in stack.estimators_]
    stacked = stack.transform(examples)
    joined = ndx.concat([*columns, x] if stack.passthrough else columns, axis=1)
    return amount_graph(
        stack.final_estimator_, ndx.reshape(joined, (-1, stacked.shape[1])), stacked
    )


@onnx_outputs.register(VOTE)
def _vote(vote: Estimator, x: Array, examples: Floats) -> Array:
    answer = _probabilities if vote.voting == "soft" else _choice
    members = zip(vote.estimators_, vote_shares(vote).tolist(), strict=True)
    total = sum(answer(member, x, examples) * share for member, share in members)
    return total if vote.voting == "soft" else _largest(total, len(vote.classes_))


@onnx_outputs.register(STACK)
def _stack(stack: Estimator, x: Array, examples: Floats) -> Array:
    columns, is_binary = [], len(stack.classes_) == 2
    for member, method in zip(stack.estimators_, stack.stack_method_, strict=True):
        if method == "predict_proba":
            columns.append(_probabilities(member, x, examples)[:, int(is_binary) :])
        elif method == "predict":
            best = ndx.argmax(_outputs(member, x, examples), axis=1, keepdims=True)
            columns.append(ndx.astype(best, ndx.float32))
        elif _gives_scores(member):
            scores = _outputs(member, x, examples)
            columns.append(scores[:, 1:] - scores[:, :1] if is_binary else scores)
        else:
            raise InputError("This stack can be exported only with stack_method='auto'.")
    stacked = stack.transform(examples)
    joined = ndx.concat([*columns, x] if stack.passthrough else columns, axis=1)
    answer = _outputs if _gives_scores(stack) else _probabilities
    return answer(stack.final_estimator_, ndx.reshape(joined, (-1, stacked.shape[1])), stacked)


def _probabilities(estimator: Estimator, x: Array, examples: Floats) -> Array:
    outputs = _outputs(estimator, x, examples)
    return Calibration().probabilities(outputs) if _gives_scores(estimator) else outputs


def _choice(estimator: Estimator, x: Array, examples: Floats) -> Array:
    return _largest(_outputs(estimator, x, examples), len(estimator.classes_))


def _largest(outputs: Array, n_outputs: int) -> Array:
    """Give 1 for each row's first largest output, and 0 for the others."""
    best = ndx.argmax(outputs, axis=1, keepdims=True)
    return ndx.astype(best == ndx.asarray(np.arange(n_outputs)), ndx.float32)


def _linear(model: Estimator, x: Array, examples: Floats) -> Array:
    weights = np.atleast_2d(model.coef_).astype(float)
    intercepts = model.intercept_ + np.zeros(len(weights))
    if len(weights) < len(getattr(model, "classes_", ())):
        weights, intercepts = np.vstack([0 * weights, weights]), np.r_[0, intercepts]
    # Measured from a usual row, large weights that cancel lose nothing in single precision.
    usual = np.median(examples, axis=0).astype(np.float32)
    weights32, offsets = (
        ndx.asarray(a.astype(np.float32)) for a in (weights.T, weights @ usual + intercepts)
    )
    return times(x - ndx.asarray(usual), weights32) + offsets


@onnx_outputs.register(SegmentEnsemble)
def _segment_votes(ensemble: SegmentEnsemble, x: Array, examples: Floats) -> Array:
    if set(ensemble.settings_) != {Neighbours()}:
        raise InputError("A tuned ensemble cannot be exported. Run it without --tune.")
    memory = ensemble.memory_
    known, mean, scale = map(ndx.asarray, (memory.rows, memory.mean, memory.scale))
    views = (ndx.reshape(x, (-1, *memory.mean.shape)) - mean) / scale
    present = ~ndx.isnan(views) & ndx.asarray(memory.seen)
    gaps = ndx.where(present[:, :, None, :], ndx.abs(views[:, :, None, :] - known), 0.0)
    nearest = ndx.reshape(ndx.argmin(ndx.sum(gaps, axis=3), axis=2), (-1,))
    ballots = np.eye(len(ensemble.classes_), dtype=np.float32)[memory.codes]
    shape = (-1, ensemble.n_members, ballots.shape[1])
    cast = ndx.reshape(ndx.take(ndx.asarray(ballots), nearest, axis=0), shape)
    votes = ndx.sum(ndx.where(ndx.any(present, axis=2, keepdims=True), cast, 0.0), axis=1) + 1e-12
    return votes / ndx.sum(votes, axis=1, keepdims=True)


@onnx_outputs.register("kinetrust.models.nets.network.BaseNetwork")
def _network(network: Estimator, x: Array, examples: Floats) -> Array:
    import torch

    file, batch = io.BytesIO(), {0: "batch"}
    with _converting("The network"):
        # Tracing keeps a GRU as one operator, and takes a fraction of the newer exporter's time.
        torch.onnx.export(
            copy.deepcopy(network.module_).cpu().eval(),
            (torch.tensor(examples[:2], dtype=torch.float32),),
            file,  # type: ignore[arg-type]
            input_names=["x"],
            output_names=["scores"],
            dynamic_axes={"x": batch, "scores": batch},
            opset_version=_OPSET - 1,
            dynamo=False,
        )
    return inlined(onnx.load_from_string(file.getvalue()), x)[0]


def _converted(step: Estimator, x: Array, examples: Floats) -> list[Array]:
    from skl2onnx import to_onnx

    with _converting(type(step).__name__):
        model = to_onnx(
            step,
            np.asarray(examples[:1], dtype=np.float32),
            options={"zipmap": False} if hasattr(step, "classes_") else None,
            target_opset={"": _OPSET, "ai.onnx.ml": 3},
        )
    return inlined(model, x)


@contextmanager
def _converting(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    # Each converter raises its own kind of error.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name} cannot be written as ONNX: {cause[:160]}. Choose another model."
        ) from error


def inlined(model: onnx.ModelProto, x: Array) -> list[Array]:
    return [ndx.asarray(output) for output in spox.inline(model)(x.unwrap_spox()).values()]
