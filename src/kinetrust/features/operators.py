"""Array functions that an exported graph does in one operator, or otherwise quickly.

ndonnx's own take several each, for instance to guard against empty input. That makes a graph slow
to trace and to run, and makes it forget the lengths of axes.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from kinetrust.runtime.arrays import Ints

# Longer rows would make the graph large, and gain less.
_LONGEST_NETWORK = 512
_SMALLEST_BATCH = 16
# BLAS takes longer to be called for such a row than to add it up.
_SHORT_ROW = 128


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


def keep(values: Any, place: int, axis: int = -1) -> Any:
    """One place along an axis, which stays with a length of one."""
    if in_graph(values):
        return _operator("gather", values, _constant((place,)), axis=axis)
    return values[(*[slice(None)] * (axis % values.ndim), slice(place, place + 1 or None), ...)]


def total(values: Any) -> Any:
    """The sum over a short last axis, which stays. NumPy's own sum is slow on those."""
    if in_graph(values):
        return values.__array_namespace__().sum(values, axis=-1, keepdims=True)
    first, *rest = (keep(values, place) for place in range(values.shape[-1]))
    return sum(rest, first)


def largest(values: Any) -> Any:
    """The maximum over the last axis."""
    if in_graph(values):
        return _operator("reduce_max", values, _constant((values.ndim - 1,)), keepdims=0)
    return values.__array_namespace__().max(values, axis=-1)


def interleaved(tables: Sequence[Any], width: int) -> Any:
    """Join tables of one `width`: the first column of each, then the second, and so on."""
    xp, n_tables = tables[0].__array_namespace__(), len(tables)
    if not in_graph(tables[0]):
        return xp.reshape(xp.stack(tables, axis=-1), (-1, width * n_tables))
    joined = xp.reshape(_operator("concat", list(tables), axis=1), (-1, n_tables, width))
    return xp.reshape(_operator("transpose", joined, perm=[0, 2, 1]), (-1, width * n_tables))


def ascending(values: Any) -> Any:
    """Sort along the last axis, and make that the first, so that a rank is quick to pick.

    ONNX's TopK sorts row by row, in half of a model's time. A sorting network compares all rows at
    once, but has many operators, which only a batch repays.
    """
    xp, n_values = values.__array_namespace__(), values.shape[-1]
    axes = (values.ndim - 1, *range(values.ndim - 1))

    def by_rows() -> Any:
        return xp.permute_dims(xp.sort(values, axis=-1, stable=False), axes)

    def by_network() -> Any:
        return _sorted_by_network(xp.permute_dims(values, axes))

    if not in_graph(values) or not isinstance(n_values, int) or n_values > _LONGEST_NETWORK:
        return by_rows()
    [result] = _opset().if_(
        (values.dynamic_shape[0] < _SMALLEST_BATCH).unwrap_spox(),
        then_branch=lambda: [by_rows().unwrap_spox()],
        else_branch=lambda: [by_network().unwrap_spox()],
    )
    return xp.asarray(result)


def _sorted_by_network(values: Any) -> Any:
    """Sort along the first axis.

    Moving rows costs more than comparing them, so a stage's minima and maxima go on to the next as
    they are. Each place is thus some row of some part, until a round ends and the parts are joined.
    """
    n_values = values.shape[0]
    parts, sizes = [values], [n_values]
    homes, rows = np.zeros(n_values, int), np.arange(n_values)

    def at(places: Ints) -> Any:
        pieces = []
        for run in np.split(places, np.flatnonzero(np.diff(homes[places])) + 1):
            part, size = parts[homes[run[0]]], sizes[homes[run[0]]]
            is_whole = np.array_equal(rows[run], np.arange(size))
            pieces.append(part if is_whole else _operator("gather", part, _constant(rows[run])))
        return _operator("concat", pieces, axis=0) if pieces[1:] else pieces[0]

    for stages in _merge_exchange(n_values):
        for low, high in stages:
            compared = [at(low), at(high)]
            for name, places in (("min", low), ("max", high)):
                homes[places], rows[places] = len(parts), np.arange(len(places))
                parts.append(_operator(name, compared))
                sizes.append(len(places))
        order = np.lexsort((rows, homes))
        parts.append(at(order))
        sizes.append(n_values)
        homes[:], rows[order] = len(parts) - 1, np.arange(n_values)
    return at(np.arange(n_values))


def _merge_exchange(n_values: int) -> Iterator[list[tuple[Ints, Ints]]]:
    """Yield the rounds of Batcher's sort (Knuth's Algorithm 5.2.2M): what each stage compares."""
    powers = [2**power for power in reversed(range((n_values - 1).bit_length()))]
    for bit in powers:
        steps = [(bit, 0), *((larger - bit, bit) for larger in powers if larger > bit)]
        lows = [np.flatnonzero(np.arange(n_values - gap) & bit == wanted) for gap, wanted in steps]
        yield [(low, low + gap) for low, (gap, _) in zip(lows, steps, strict=True) if low.size]


def _constant(whole: int | tuple[int, ...] | Ints) -> Any:
    return _shared_constant(tuple(whole.tolist()) if isinstance(whole, np.ndarray) else whole)


# Tracing a constant takes longer than tracing an operator.
@lru_cache(maxsize=1024)
def _shared_constant(whole: int | tuple[int, ...]) -> Any:
    return import_module("ndonnx").asarray(np.array(whole, np.int64))


def average(values: Any) -> Any:
    """The mean over the last axis."""
    xp, n_values = values.__array_namespace__(), values.shape[-1]
    if in_graph(values):
        return _operator("reduce_mean", values, _constant((values.ndim - 1,)), keepdims=0)
    if isinstance(values, np.ndarray) and n_values <= _SHORT_ROW:
        return np.einsum("...i->...", values) / n_values
    return xp.vecdot(values, xp.ones(n_values, dtype=values.dtype)) / n_values


def _operator(name: str, *inputs: Any, **attributes: Any) -> Any:
    """An input is an array, or a list of them where the operator takes any number."""
    apply = getattr(_opset(), name)
    given = [[a.unwrap_spox() for a in x] if type(x) is list else x.unwrap_spox() for x in inputs]
    return import_module("ndonnx").asarray(apply(*given, **attributes))


def _opset() -> Any:
    return import_module("spox.opset.ai.onnx.v21")
