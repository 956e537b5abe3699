"""Array functions that an exported graph does in one operator.

ndonnx's own take several each, for instance to guard against empty input. That makes a graph slow
to trace and to run, and makes it forget the lengths of axes.
"""

from importlib import import_module
from typing import Any

import numpy as np


def in_graph(values: Any) -> bool:
    return hasattr(values, "unwrap_spox")


def times(first: Any, second: Any) -> Any:
    """The matrix product."""
    return _operator("matmul", first, second) if in_graph(first) else first @ second


def between(values: Any, first: int, stop: int | None = None) -> Any:
    """``values[..., first:stop]``."""
    if not in_graph(values):
        return values[..., first:stop]
    stop = np.iinfo(np.int64).max if stop is None else stop
    return _operator("slice", values, *(_constant((bound,)) for bound in (first, stop, -1)))


def pick(values: Any, place: int, axis: int = -1) -> Any:
    """One place along an axis, which is dropped."""
    if in_graph(values):
        return _operator("gather", values, _constant(place), axis=axis)
    return values[(*[slice(None)] * (axis % values.ndim), place, ...)]


def _constant(whole: int | tuple[int, ...]) -> Any:
    return import_module("ndonnx").asarray(np.array(whole, np.int64))


def average(values: Any) -> Any:
    """The mean over the last axis."""
    xp, n_values = values.__array_namespace__(), values.shape[-1]
    if in_graph(values):
        return _operator("reduce_mean", values, xp.asarray([values.ndim - 1]), keepdims=0)
    return xp.vecdot(values, xp.ones(n_values, dtype=values.dtype)) / n_values


def _operator(name: str, *inputs: Any, **attributes: int) -> Any:
    apply = getattr(import_module("spox.opset.ai.onnx.v21"), name)
    result = apply(*(array.unwrap_spox() for array in inputs), **attributes)
    return inputs[0].__array_namespace__().asarray(result)
