"""The rules of the backward pass, each as one pass over memory on a CPU and on a GPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# Closer than this share of its size, an input and its reference differ only by rounding.
_ROUNDING: Any = np.float32(1e-6)
_HALF: Any = np.float32(0.5)
_ZERO: Any = np.float32(0)
# The series of tanh(d / 2) / d, and the largest d for which it is used.
_SERIES: Any = tuple(map(np.float32, (1 / 2, -1 / 24, 1 / 240)))
_NEAR: Any = np.float32(1 / 8)


def rescale(
    gradient: float, ref: float, ref_out: float, x: float, x_out: float, tangent: float
) -> float:
    """Pass back the slope between an input and its reference, or at one point, the tangent."""
    apart = abs(x - ref) > _ROUNDING * abs(x)
    slope = (x_out - ref_out) / (x - ref)
    return gradient * (slope if apart else tangent)


def rescale_relu(gradient: float, ref: float, x: float) -> float:
    """The same for ReLU, whose outputs are faster computed than read from memory."""
    slope = (max(x, _ZERO) - max(ref, _ZERO)) / (x - ref)
    return gradient * slope if x != ref else gradient if x > 0 else _ZERO


def midpoint(gradient: float, ref: float, x: float) -> float:
    """Pass back to one factor of a product the mean of the other factor and its reference."""
    return gradient * (ref + x) * _HALF


def exp_slope(ref: float, ref_out: float, x: float, x_out: float) -> float:
    """Give the slope of exp between two points. Where they are near, a difference would cancel."""
    gap = x - ref
    series = _SERIES[0] + gap * gap * (_SERIES[1] + gap * gap * _SERIES[2])
    slope = (x_out - ref_out) / gap
    return (x_out + ref_out) * series if abs(gap) < _NEAR else slope


_ON_GPU: dict[Callable[..., float], str] = {
    rescale: "(T g, T ref, T ref_out, T x, T x_out, T tangent) { return g * "
    f"(::fabs(x - ref) > T({_ROUNDING}) * ::fabs(x) ? (x_out - ref_out) / (x - ref) "
    ": tangent); }",
    rescale_relu: "(T g, T ref, T x) { return x != ref ? g * (((x > 0 ? x : T(0)) - "
    "(ref > 0 ? ref : T(0))) / (x - ref)) : x > 0 ? g : T(0); }",
    exp_slope: "(T ref, T ref_out, T x, T x_out) { T gap = x - ref; "
    f"return ::fabs(gap) < T({_NEAR}) ? (x_out + ref_out) * (T({_SERIES[0]}) + gap * gap * "
    f"(T({_SERIES[1]}) + gap * gap * T({_SERIES[2]}))) : (x_out - ref_out) / gap; }}",
    midpoint: "(T g, T ref, T x) { return g * (ref + x) * T(0.5); }",
}


def apply(rule: Callable[..., float], *tensors: Tensor) -> Tensor:
    """Apply a rule to each element of tensors that broadcast together."""
    if tensors[0].is_cuda:
        return _gpu_kernel(rule)(*tensors)
    (first, ref, *others), out = (tensor.detach() for tensor in tensors), None
    if first.shape == ref.shape and first.stride() != ref.stride():
        # Vector instructions need the operands in one layout.
        first = torch.empty_like(ref).copy_(first)
        out = first.numpy()
    arrays = (tensor.numpy() for tensor in (first, ref, *others))
    # A slope of 0/0 is computed, but never used.
    with np.errstate(all="ignore"):
        return torch.from_numpy(_cpu_kernel(rule)(*arrays, out=out))


@cache
def _cpu_kernel(rule: Callable[..., float]) -> Callable[..., object]:
    kinds = [kind(*[kind] * rule.__code__.co_argcount) for kind in (numba.float32, numba.float64)]
    return numba.vectorize(kinds, cache=True)(rule)  # type: ignore[no-untyped-call]


@cache
def _gpu_kernel(rule: Callable[..., float]) -> Callable[..., Tensor]:
    # PyTorch compiles this with the runtime compiler that it ships.
    source = f"template <typename T> T kinetrust_{rule.__name__}{_ON_GPU[rule]}"
    return torch.cuda.jiterator._create_jit_fn(source)
