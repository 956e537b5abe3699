"""Operators written out in linear steps, element-wise functions and products, which have rules.

Each takes the arguments of the PyTorch function of its name.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kinetrust.attribution.deep import attention
from kinetrust.attribution.deep.faster import Sizes
from kinetrust.runtime.errors import NoRuleError

# Stands for where a maximum lies, which has no rule: using it is an error.
WITHHELD = torch.zeros((), dtype=torch.long)


def maximum(input: Tensor, other: Tensor) -> Tensor:
    return other + torch.relu(input - other)


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(input, other), -1).logsumexp(-1)


def amax(input: Tensor, dim: Sizes = (), keepdim: bool = False) -> Tensor:
    """Reduce in rounds of pairs, so that every entry passes about as many steps."""
    axes = [dim] if isinstance(dim, int) else list(dim or range(input.ndim))
    for axis in axes:
        while (size := input.shape[axis]) > 1:
            first, second, *spare = input.split(size // 2, axis)
            input = maximum(first, second)
            input = torch.cat([input, *spare], axis) if spare else input
    return input if keepdim else input.squeeze(axes)


def _extreme(sign: int, input: Tensor, *arguments: Any, **options: Any) -> Any:
    """`max` and `min` compare two tensors, or reduce one and also say where."""
    other = arguments[0] if arguments else options.get("other")
    if isinstance(other, Tensor):
        return sign * maximum(sign * input, sign * other)
    values = sign * amax(sign * input, *arguments, **options)
    return torch.return_types.max((values, WITHHELD))


def _pool(input: Tensor, places: Sequence[Sequence[Sequence[int]]]) -> Tensor:
    """Take the maximum over the last axes. For each, `places` lists what each output covers."""
    # With the channels last, each step moves all of them at once.
    channels = input.ndim - len(places) - 1
    input = input.movedim(channels, -1)
    for axis, covered in enumerate(places, start=channels):
        widest = max(map(len, covered))
        # Repeating an entry leaves a maximum as it is.
        padded = [span[min(i, len(span) - 1)] for span in covered for i in range(widest)]
        if padded != list(range(input.shape[axis])):
            input = input.index_select(axis, torch.tensor(padded, device=input.device))
        input = amax(input.unflatten(axis, (-1, widest)), axis + 1)
    return input.movedim(-1, channels)


def _each(sizes: Any, n_axes: int) -> list[Any]:
    listed = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    return listed * (n_axes // len(listed))


def _max_pool(
    n_axes: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    settings = input.shape[-n_axes:], kernel_size, stride or kernel_size, padding, dilation
    axes = zip(*(_each(sizes, n_axes) for sizes in settings), strict=True)
    return _pool(input, [_pooled_places(*axis, ceil_mode) for axis in axes])


@lru_cache
def _pooled_places(
    n_in: int, kernel: int, step: int, pad: int, gap: int, ceil_mode: bool
) -> list[list[int]]:
    n_out = torch.max_pool1d(torch.zeros(1, n_in), kernel, step, pad, gap, ceil_mode).size(1)
    return [
        [at for k in range(kernel) if 0 <= (at := i * step - pad + k * gap) < n_in]
        for i in range(n_out)
    ]


def _adaptive_max_pool(
    n_axes: int, input: Tensor, output_size: Sizes, return_indices: bool = False
) -> Tensor:
    places = [
        [range(i * n_in // n, math.ceil((i + 1) * n_in / n)) for i in range(n)]
        for n_in, n_out in zip(input.shape[-n_axes:], _each(output_size, n_axes), strict=True)
        for n in [n_out or n_in]
    ]
    return _pool(input, places)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    # Adding spares the backward pass a change of sign in every entry.
    centred = input + -input.mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    scaled = torch.rms_norm(centred, list(normalized_shape), weight, eps)
    return scaled if bias is None else scaled + bias


def _gru_step(drive: Tensor, recurrent: Tensor, state: list[Tensor]) -> list[Tensor]:
    sizes = [2 * state[0].shape[1], state[0].shape[1]]
    drive_gates, drive_new = drive.split(sizes, 1)
    state_gates, state_new = recurrent.split(sizes, 1)
    reset, update = torch.sigmoid(drive_gates + state_gates).chunk(2, 1)
    candidate = torch.tanh(drive_new + reset * state_new)
    return [candidate + update * (state[0] - candidate)]


def _lstm_step(drive: Tensor, recurrent: Tensor, state: list[Tensor]) -> list[Tensor]:
    input_gate, forget, candidate, output_gate = (drive + recurrent).chunk(4, 1)
    cell = forget.sigmoid() * state[1] + input_gate.sigmoid() * candidate.tanh()
    return [output_gate.sigmoid() * cell.tanh(), cell]


def _recur(
    step: Callable[[Tensor, Tensor, list[Tensor]], list[Tensor]],
    x: Tensor,
    initial: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    n_layers: int,
    _dropout: float,
    _training: bool,
    both_ways: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    n_each, n_ways = 4 if has_biases else 2, 1 + both_ways
    if isinstance(weights, Tensor) or len(weights) != n_each * n_ways * n_layers:
        raise NoRuleError("a packed or projected recurrent layer")
    starts = [initial] if isinstance(initial, Tensor) else initial
    x, finals = x.transpose(0, 1) if batch_first else x, []
    for layer in range(n_layers):
        outputs = []
        for way in range(n_ways):
            index = layer * n_ways + way
            layer_weights = weights[index * n_each : (index + 1) * n_each]
            state, history = [start[index] for start in starts], []
            for drive in functional.linear(x, *layer_weights[::2]).unbind(0)[:: -1 if way else 1]:
                state = step(drive, functional.linear(state[0], *layer_weights[1::2]), state)
                history.append(state[0])
            outputs.append(torch.stack(history[:: -1 if way else 1]))
            finals.append(state)
        x = torch.cat(outputs, 2)
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*finals, strict=True))


COMPOSITIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (maximum, amax, logaddexp, layer_norm)},
    "scaled_dot_product_attention": attention.scaled_dot_product_attention,
    "multi_head_attention_forward": attention.multi_head_attention_forward,
    "amin": lambda input, *more, **options: -amax(-input, *more, **options),
    "minimum": lambda input, other: -maximum(-input, -other),
    "max": partial(_extreme, 1),
    "min": partial(_extreme, -1),
    **{f"max_pool{n}d": partial(_max_pool, n) for n in (1, 2, 3)},
    **{f"adaptive_max_pool{n}d": partial(_adaptive_max_pool, n) for n in (1, 2, 3)},
    "gru": partial(_recur, _gru_step),
    "lstm": partial(_recur, _lstm_step),
}
