"""Linear steps in forms whose backward pass is faster.

Each function takes the arguments of the PyTorch function of its name, and gives its result. On a
CPU, convolutions get their channels side by side in memory. Otherwise each one reorders its input
and its output, and pooling works on one number at a time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Sizes = int | Sequence[int]
_OTHER_CONVOLUTIONS = "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"
# Smaller tensors do not repay the preparation.
_FEWEST_ENTRIES = {"cpu": 2**15, "cuda": 2**22}
_SPARSE_SHARE = 0.2


def mean(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """The gradient is then divided before it is spread out, and not after."""
    total = input.sum(*arguments, **options)
    return total * (total.numel() / input.numel())


def _adaptive_avg_pool(n_axes: int, input: Tensor, output_size: Sizes) -> Tensor:
    if set(output_size if isinstance(output_size, Sequence) else [output_size]) == {1}:
        return mean(input, list(range(-n_axes, 0)), keepdim=True)
    return getattr(functional, f"adaptive_avg_pool{n_axes}d")(input, output_size)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """One sparse matrix times a stack, as in a graph convolution, need not multiply its zeros."""
    is_one_matrix = 2 <= input.ndim <= other.ndim and input.shape[:-2].numel() == 1
    if (
        is_one_matrix
        and not input.requires_grad
        and other.numel() >= _FEWEST_ENTRIES[other.device.type]
        and input.count_nonzero() <= _SPARSE_SHARE * input.numel()
    ):
        kind: Any = _SparseProduct
        return kind.apply(input.flatten(0, -2), other)
    return input @ other


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, stack: Tensor) -> Tensor:
        n_stacked = stack.shape[:-2].numel()
        ctx.times_transpose = _sparse_times(matrix.T, n_stacked)
        return _sparse_times(matrix, n_stacked)(stack)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, ctx.times_transpose(gradient)


def _sparse_times(matrix: Tensor, n_stacked: int) -> Callable[[Tensor], Tensor]:
    """Each row of a product is a weighted sum of a few rows, which is what an embedding bag is."""
    rows, columns = matrix.nonzero(as_tuple=True)
    places = torch.arange(max(n_stacked, len(matrix)), device=matrix.device)
    starts, stacked = (
        torch.searchsorted(rows.contiguous(), places[: len(matrix)]),
        places[:n_stacked, None],
    )
    taken = (columns + stacked * matrix.shape[1]).flatten()
    offsets, weights = (
        (starts + stacked * len(rows)).flatten(),
        matrix[rows, columns].repeat(n_stacked),
    )

    def times(stack: Tensor) -> Tensor:
        table = stack.detach().contiguous().flatten(0, -2)
        sums = functional.embedding_bag(
            taken, table, offsets, mode="sum", per_sample_weights=weights
        )
        return sums.view(*stack.shape[:-2], len(matrix), -1)

    return times


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As a convolution it runs in oneDNN, which uses the widest instructions of any maker's CPU."""
    is_large = input.ndim > 2 and input.numel() >= _FEWEST_ENTRIES["cpu"]
    if not (is_large and weight.ndim == 2 and torch.backends.mkldnn.is_available()):
        return functional.linear(input, weight, bias)
    image = input.reshape(len(input), -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
    mixed = conv2d(image, weight[:, :, None, None], bias)
    return mixed.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Only images have this layout, so a signal becomes an image of one line."""
    margins = padding if isinstance(padding, str) else _lined(0, padding)
    settings = _lined(1, stride), margins, _lined(1, dilation), groups
    return conv2d(input.unsqueeze(-2), weight.unsqueeze(-2), bias, *settings).squeeze(-2)


def _lined(across: int, along: Sizes) -> tuple[int, int]:
    return across, _both(along)[0]


def _both(sizes: Sizes) -> tuple[int, int]:
    return (sizes, sizes) if isinstance(sizes, int) else (sizes[0], sizes[-1])


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """In this layout, PyTorch 2.13 corrupts memory on some kernels that skip or miss the input."""
    margins = (0, 0) if isinstance(padding, str) else _both(padding)
    axes = zip(input.shape[-2:], weight.shape[2:], _both(stride), margins, strict=True)
    is_usual = _both(dilation) == (1, 1) and all(
        max(step, margin + 1) <= kernel <= size for size, kernel, step, margin in axes
    )
    is_last = is_usual and input.ndim == 4
    if is_last and input.shape[1] == 1:
        # One channel would leave most of a vector unused, so each filter gets its own copy.
        input, groups = input.expand(-1, len(weight), -1, -1), len(weight)
    input = input.to(memory_format=torch.channels_last if is_last else torch.contiguous_format)
    return torch.conv2d(input, weight, bias, stride, padding, dilation, groups)


def _channels_first(name: str, input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """Other convolutions get the layout that they would have had, whatever came before them."""
    function: Callable[..., Tensor] = getattr(torch, name)
    return function(input.to(memory_format=torch.contiguous_format), *arguments, **options)


def batch_norm(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    if input.ndim != 3:
        return functional.batch_norm(input, *arguments, **options)
    return batch_norm(input.unsqueeze(2), *arguments, **options).squeeze(2)


def view(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """A view that the usual layout allows may need a copy in this one."""
    (first, *more) = (*arguments, *options.values())
    return input.view(first) if isinstance(first, torch.dtype) else input.reshape(first, *more)


_ANYWHERE: dict[str, Callable[..., Tensor]] = {
    **{function.__name__: function for function in (mean, matmul)},
    **{f"adaptive_avg_pool{n}d": partial(_adaptive_avg_pool, n) for n in (1, 2, 3)},
}
_ON_CPU: dict[str, Callable[..., Tensor]] = {
    **_ANYWHERE,
    **{function.__name__: function for function in (linear, conv1d, conv2d, batch_norm, view)},
    **{name: partial(_channels_first, name) for name in _OTHER_CONVOLUTIONS},
    "view_as": Tensor.reshape_as,
}


def faster(name: str, first: Tensor) -> Callable[..., Tensor] | None:
    """Give what stands in for a function on the device of its `first` argument, if anything."""
    return (_ON_CPU if first.is_cpu else _ANYWHERE).get(name)
