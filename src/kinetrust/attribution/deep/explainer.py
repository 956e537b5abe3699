"""Deep SHAP against one background, within a budget of memory."""

from collections import OrderedDict
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from kinetrust.attribution.deep.linearity import check_linear
from kinetrust.attribution.deep.tape import Tape
from kinetrust.models.nets.running import device_of, full_precision, side_by_side
from kinetrust.runtime.errors import InputError, NoRuleError
from kinetrust.runtime.memory import reuse_freed_memory

_CPU_MEMORY = 2 * 2**30
# On a CPU the references go through in chunks whose largest tensor stays in the cache.
_CACHE_BYTES, _WIDE_BYTES, _FEWEST_ROWS = 2**21, 2**14, 16
# Below this size, starting an operation costs more than doing it, so rows share a backward pass.
_SHARING_BYTES = {"cpu": 2**19, "cuda": 2**26}
_MOST_ROWS = 64
_TOLERANCE = 1e-3


class Block(NamedTuple):
    """Some rows' values, shaped like them; their outputs; and the background's mean outputs."""

    values: Tensor
    outputs: Tensor
    base: Tensor


class _Pass(NamedTuple):
    tape: Tape
    inputs: Tensor
    outputs: Tensor


class _RowAxis(NamedTuple):
    """The axis of a tensor that holds the batch, perhaps merged with `outer` entries before it."""

    axis: int
    outer: int

    def beside(self, tensor: Tensor, rows: range, n_rows: int, references: Tensor) -> Tensor:
        """Give some of a tensor's rows, each to broadcast with its own copy of the references."""
        axis, outer = self
        if len(rows) == 1 and tensor.shape[axis] == n_rows:
            return tensor.narrow(axis, rows[0], 1)
        parted, copies = (
            tensor.unflatten(axis, (outer, n_rows, 1, -1)),
            torch.empty_like(references),
        )
        places = copies.unflatten(axis, (outer, len(rows), -1, parted.shape[axis + 3]))
        places.copy_(parted.narrow(axis + 1, rows[0], len(rows)))
        return copies


def frozen(module: nn.Module) -> nn.Module:
    """Give a copy in evaluation mode that needs no gradients of its weights."""
    weights, device = list(module.parameters()), device_of(module)
    # `deepcopy` is slow on weights and on a layer's many empty tables of hooks, so it gets them.
    copies: dict[int, Any] = {
        id(table): type(table)()
        for layer in module.modules()
        for table in vars(layer).values()
        if type(table) in (dict, OrderedDict, set) and not table
    }
    for weight in weights:
        if type(weight) is nn.Parameter and not vars(weight):
            copies[id(weight)] = nn.Parameter(weight.detach().clone())
    is_double = any(weight.dtype == torch.float64 for weight in weights)
    copy = deepcopy(module, copies).eval().requires_grad_(False)
    # Moving it also lays a recurrent layer's weights side by side again.
    return copy.to(
        device if device.type == "cuda" else "cpu", torch.float64 if is_double else torch.float32
    )


def like(module: nn.Module, values: Any) -> Tensor:
    """Give values as a tensor on a module's device, in its precision."""
    dtype = next((weight.dtype for weight in module.parameters()), torch.float32)
    tensor = values.detach() if isinstance(values, Tensor) else torch.tensor(values)
    return tensor.to(device_of(module), dtype)


class DeepExplainer:
    """Raises `NoRuleError` as soon as it is made, if the network needs a rule that is missing."""

    def __init__(self, module: nn.Module, background: Any, memory: int | None = None) -> None:
        reuse_freed_memory()
        self.module = frozen(module)
        self.background = like(self.module, background)
        is_gpu = self.background.is_cuda
        memory = memory or (_free_memory(self.background.device) // 2 if is_gpu else _CPU_MEMORY)
        self._copying = False
        row_bytes, widest = self._probe()
        # A quarter of the budget goes to the explained rows, and a quarter to the chunk in hand.
        fitting = max(1, memory // 4 // row_bytes)
        self.block_size = min(fitting, _MOST_ROWS)
        n_rows = len(self.background)
        # Threads that each take a chunk do more than threads that share every small operation.
        is_worth_threads = not is_gpu and widest >= _WIDE_BYTES
        most_threads = min(torch.get_num_threads(), min(n_rows, fitting) // _FEWEST_ROWS)
        self._n_threads = max(1, most_threads if is_worth_threads else 1)
        size = (
            fitting if is_gpu else min(fitting // self._n_threads, max(1, _CACHE_BYTES // widest))
        )
        n_chunks = self._n_threads * -(-n_rows // (size * self._n_threads))
        self._chunks = self.background.tensor_split(min(n_chunks, n_rows))
        n_chunked, device = len(self._chunks[0]), self.background.device.type
        sharing = min(_SHARING_BYTES[device] // widest, fitting // self._n_threads)
        self._most_copies = max(1, sharing // n_chunked)
        self._n_kept = memory // 2 // (row_bytes * n_chunked * self._most_copies)
        self._n_copies = 0
        self._kept: dict[int, _Pass] = {}

    def explain(self, x: Tensor, weights: Tensor, *, last: bool = False) -> Block:
        """Explain at most `block_size` rows: for each, the sum of the outputs times its weights.

        The `last` block keeps no activations, since no other will use them.
        """
        x, weights = like(self.module, x), like(self.module, weights)
        n_passes = -(-len(x) // self._most_copies)
        if (n_copies := -(-len(x) // n_passes)) > self._n_copies:
            self._n_copies, self._kept = n_copies, {}
        rows, wanted = (_filled(tensor, self._n_copies) for tensor in (x, weights))
        # A GPU's own thread for backward passes would only take turns with this one.
        with full_precision(), torch.autograd.set_multithreading_enabled(False):
            explained = self._forward(rows, recording=True)
            against = partial(self._against, explained, wanted, not last)
            values, references = torch.zeros_like(x), []
            for found, outputs in side_by_side(against, len(self._chunks), self._n_threads):
                values += found[: len(x)]
                references.append(outputs)
        together = torch.cat(references)
        totals, sizes = together.sum(dim=0), together.abs().sum(dim=0)
        n, outputs = len(self.background), explained.outputs.detach()[: len(x)]
        block = Block(values / n, (outputs * weights).sum(dim=1), weights @ totals / n)
        errors = block.base + block.values.flatten(1).sum(dim=1) - block.outputs
        scale = ((outputs.abs() + sizes / n) * weights.abs()).sum(dim=1)
        if not (errors.abs() <= _TOLERANCE * scale).all():
            raise NoRuleError(
                "some step of this network, since the values miss its output by "
                f"{errors.abs().max():.2g}"
            )
        return block

    def _against(
        self, explained: _Pass, weights: Tensor, keep: bool, index: int
    ) -> tuple[Tensor, Tensor]:
        """Give each row's values summed over one chunk of references, and the chunk's outputs."""
        chunk, x, found = self._chunks[index], explained.inputs.detach(), []
        shape = self._n_copies, len(chunk)
        references = self._kept.get(index) or self._forward(
            chunk.expand(*shape, *x.shape[1:]).flatten(0, 1), recording=False
        )
        tape, inputs, outputs = references
        if tape.n_sites != explained.tape.n_sites:
            raise NoRuleError("a forward pass that depends on the batch")
        if keep and index < self._n_kept:
            self._kept[index] = references
        for first in range(0, len(x), self._n_copies):
            rows = slice(first, first + self._n_copies)
            tape.explained = partial(self._at_site, explained, range(len(x))[rows])
            wanted = weights[rows, None].expand(*shape, -1).flatten(0, 1)
            (slopes,) = torch.autograd.grad(outputs, inputs, wanted, retain_graph=True)
            found.append((slopes.unflatten(0, shape) * (x[rows, None] - chunk)).sum(dim=1))
        tape.explained = None
        return torch.cat(found), outputs.detach()[: len(chunk)]

    def _at_site(
        self, explained: _Pass, rows: range, site: int, references: Sequence[Tensor]
    ) -> list[Tensor]:
        # A tangent has no counterpart among the references, but is shaped like their outputs.
        found = zip(
            self._axes[site],
            explained.tape.recorded[site],
            [*references, references[-1]],
            strict=False,
        )
        return [
            axis.beside(tensor, rows, len(explained.inputs), ref) for axis, tensor, ref in found
        ]

    def _forward(self, rows: Tensor, *, recording: bool, trial: bool = False) -> _Pass:
        inputs = rows.detach().requires_grad_()
        tape = Tape(recording=recording, copying=self._copying, trial=trial)
        with torch.enable_grad(), tape:
            # The copy lets a network change its input in place.
            outputs = self.module(inputs.clone())
            return _Pass(tape, inputs, outputs.reshape(len(rows), -1))

    def _probe(self) -> tuple[int, int]:
        """Try one row and two. Give the bytes that a row needs, and its largest tensor's."""
        pair = torch.stack([self.background[0], self.background[-1] + 1])
        with full_precision():
            with torch.no_grad():
                expected = self.module(pair.clone())
            if not isinstance(expected, Tensor) or expected.shape[:1] != (2,):
                raise InputError("The network must give one tensor, with a row for each input row.")
            one, bytes_of_one = self._measured(pair[:1])
            if one.tape.overwritten:
                self._copying = True
                one, bytes_of_one = self._measured(pair[:1])
            two, bytes_of_two = self._measured(pair)
        check_linear(two.outputs)
        self.n_outputs = two.outputs.shape[1]
        if not expected.isfinite().all():
            raise InputError("The network gives missing or infinite outputs for the background.")
        if (
            not (two.outputs.flatten() - expected.flatten()).abs().max()
            <= _TOLERANCE * expected.abs().max()
        ):
            raise NoRuleError(
                "a network whose outputs in training and in prediction differ, as when it reads "
                "the padded steps of a TransformerEncoder without enable_nested_tensor=False"
            )
        if one.tape.n_sites != two.tape.n_sites:
            raise NoRuleError("a forward pass that depends on the batch")
        sites = list(zip(one.tape.recorded, two.tape.recorded, strict=True))
        self._axes = [list(map(_find_rows, *site)) for site in sites]
        widest = max(tensor.nbytes for site in [(pair[0],), *one.tape.recorded] for tensor in site)
        return max(bytes_of_two - bytes_of_one, widest), widest

    def _measured(self, rows: Tensor) -> tuple[_Pass, int]:
        held: dict[int, Tensor] = {}

        def hold(tensor: Tensor) -> Tensor:
            held[tensor.untyped_storage().data_ptr()] = tensor = tensor.detach()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(hold, lambda tensor: tensor):
            done = self._forward(rows, recording=True, trial=True)
        return done, sum(tensor.untyped_storage().nbytes() for tensor in held.values())


def _free_memory(device: torch.device) -> int:
    """What PyTorch holds in reserve is free too, though the driver counts it as taken."""
    held = torch.cuda.memory_stats_as_nested_dict(device)
    reserved, used = (held[f"{kind}_bytes"]["all"]["current"] for kind in ("reserved", "allocated"))
    return torch.cuda.mem_get_info(device)[0] + reserved - used


def _filled(rows: Tensor, size: int) -> Tensor:
    """Repeat the last row up to a multiple of `size`."""
    n_missing = -len(rows) % size
    return torch.cat([rows, rows[-1:].expand(n_missing, *rows.shape[1:])]) if n_missing else rows


def _find_rows(one: Tensor, two: Tensor) -> _RowAxis:
    """Compare a site's tensor for one row with that for the same row and another."""
    grown = [axis for axis, size in enumerate(two.shape) if one.shape[axis:][:1] != (size,)]
    if one.ndim != two.ndim or len(grown) != 1 or two.numel() != 2 * one.numel():
        raise NoRuleError("a step that squeezes the batch or mixes its rows")
    size = one.shape[grown[0]]
    ways = [_RowAxis(grown[0], outer) for outer in range(1, size + 1) if not size % outer]
    if len(ways) == 1:
        return ways[0]
    return min(ways, key=lambda way: float((way.beside(two, range(1), 2, one) - one).abs().max()))


def deep_shap(
    net: nn.Module,
    x: Any,
    background: Any,
    *,
    target: int | Sequence[int] | Tensor | None = None,
    memory_gb: float | None = None,
) -> Tensor:
    """Compute the Deep SHAP values of any PyTorch network.

    Each row's values add up to its output less the background's mean output. The network runs in
    evaluation mode, on its own device, and is not changed. An operator that has no rule is named in
    an error.

    Parameters
    ----------
    net
        A module that gives one row of outputs for each row of input.
    x, background
        Tensors or arrays with one row an input, in the same shape otherwise.
    target
        The output to explain, or one for each row. By default, each row's highest.
    memory_gb
        The most to hold of activations: by default 2, or half of a GPU's free memory. A background
        that needs more goes through in chunks.

    Returns
    -------
    A tensor shaped like `x`.

    Examples
    --------
    >>> from torch import nn
    >>> net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    >>> kt.deep_shap(net, np.ones((3, 4)), np.zeros((10, 4)), target=1).shape
    torch.Size([3, 4])
    """
    if not isinstance(net, nn.Module):
        raise InputError(f"deep_shap takes a PyTorch module, not {type(net).__name__}.")
    rows, references = like(net, x), like(net, background)
    if rows.shape[1:] != references.shape[1:] or rows.ndim < 2 or not len(rows) * len(references):
        raise InputError(
            f"x and background must both be batches of inputs of one shape; got "
            f"{tuple(rows.shape)} and {tuple(references.shape)}. For one input, give x[None]."
        )
    if not (rows.isfinite().all() and references.isfinite().all()):
        raise InputError("x or background has missing or infinite values. Fill them first.")
    explainer = DeepExplainer(net, references, int(memory_gb * 2**30) if memory_gb else None)
    blocks = rows.split(explainer.block_size)
    weights = _target_weights(explainer, blocks, target).split(explainer.block_size)
    values = [
        explainer.explain(block, weight, last=block is blocks[-1]).values
        for block, weight in zip(blocks, weights, strict=True)
    ]
    return torch.cat(values).to(x.device if isinstance(x, Tensor) else "cpu")


def _target_weights(explainer: DeepExplainer, blocks: Sequence[Tensor], target: Any) -> Tensor:
    module, n_outputs, n_rows = explainer.module, explainer.n_outputs, sum(map(len, blocks))
    if target is None:
        scores = [module(like(module, rows).clone()).reshape(len(rows), -1) for rows in blocks]
        chosen = torch.cat(scores).argmax(dim=1)
    else:
        chosen = torch.as_tensor(target).flatten()
    if (
        chosen.is_floating_point()
        or len(chosen) not in (1, n_rows)
        or not ((chosen >= 0) & (chosen < n_outputs)).all()
    ):
        raise InputError(
            f"target must be an output from 0 to {n_outputs - 1}, or one for each of the {n_rows} "
            f"rows; got {target!r}."
        )
    return nn.functional.one_hot(chosen.long(), n_outputs).expand(n_rows, -1)
