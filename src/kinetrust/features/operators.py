"""Array functions that an exported graph does in one operator.

ndonnx's own guard against empty input, which makes a graph slow to trace and to run, and makes it
forget the lengths of axes.
"""

from importlib import import_module
from typing import Any


def in_graph(values: Any) -> bool:
    return hasattr(values, "unwrap_spox")


def times(first: Any, second: Any) -> Any:
    """The matrix product."""
    return _operator("matmul", first, second) if in_graph(first) else first @ second


def average(values: Any) -> Any:
    """The mean over the last axis."""
    xp, n_values = values.__array_namespace__(), values.shape[-1]
    if in_graph(values):
        return _operator("reduce_mean", values, xp.asarray([values.ndim - 1]), keepdims=0)
    return xp.vecdot(values, xp.ones(n_values, dtype=values.dtype)) / n_values


def _operator(name: str, *inputs: Any, **attributes: int) -> Any:
    apply = getattr(import_module("spox.opset.ai.onnx.v21"), name)
    result = apply(*(own.unwrap_spox() for own in inputs), **attributes)
    return inputs[0].__array_namespace__().asarray(result)
