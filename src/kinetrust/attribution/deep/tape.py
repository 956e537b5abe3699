"""Runs a network so that its backward pass gives DeepLIFT's multipliers in place of gradients.

The references run forward once, under autograd, which handles every linear step. Each step that is
not linear is a site. Its backward pass reads the explained row's values at the same site, which a
separate forward pass has recorded. So another row needs no new pass over the references.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from kinetrust.attribution.deep.compositions import COMPOSITIONS, WITHHELD
from kinetrust.attribution.deep.faster import faster
from kinetrust.attribution.deep.kernels import apply, exp_slope, midpoint, rescale, rescale_relu
from kinetrust.runtime.errors import NoRuleError

_ELEMENTWISE = {
    *("relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish"),
    *("sigmoid", "tanh", "softplus", "softsign", "log_sigmoid", "threshold", "_threshold"),
    *("hardtanh", "hardsigmoid", "hardswish", "clamp", "clip", "clamp_min", "clamp_max", "abs"),
    *("exp", "log", "log1p", "sqrt", "rsqrt", "square", "pow", "rpow", "reciprocal", "rdiv"),
    *("sin", "cos", "erf"),
}
_PRODUCTS, _QUOTIENTS = {"mul", "multiply", "rmul"}, {"div", "divide", "truediv", "true_divide"}
_BILINEAR = {"matmul", "bmm", "mm", "einsum"}
_SOFTMAXES = {"softmax", "log_softmax", "logsumexp"}
_READS_VALUES = {"bool", "item", "float", "int", "tolist", "numpy"}
_READS_SHAPE = {Tensor.shape.__get__, Tensor.ndim.__get__, Tensor.size, Tensor.dim}  # type: ignore[attr-defined]


class Tape(TorchFunctionMode):
    """One forward pass.

    Attributes
    ----------
    recorded
        In a pass that is `recording`: each site's tensors, in the order of the calls.
    explained
        In a pass over references: from a site and its tensors, gives the explained rows' own, which
        broadcast with them. It is set for each backward pass.
    trial
        Whether it records only to learn the shapes.
    """

    def __init__(self, *, recording: bool, copying: bool = False, trial: bool = False) -> None:
        super().__init__()
        self.recording, self.copying, self.trial, self.n_sites = recording, copying, trial, 0
        self.recorded: list[tuple[Tensor, ...]] = []
        self.explained: Callable[[int, Sequence[Tensor]], Sequence[Tensor]] | None = None
        self._versions: list[tuple[Tensor, int]] = []
        self._normalised: tuple[Tensor, Tensor, int] | None = None

    @property
    def overwritten(self) -> bool:
        """Whether the network changed a recorded tensor in place, so sites must be `copying`."""
        return any(tensor._version != version for tensor, version in self._versions)

    def __exit__(self, *error: Any) -> None:
        # The graph holds the tape, and Python cannot collect a cycle that passes through autograd.
        self._normalised = None
        super().__exit__(*error)  # type: ignore[no-untyped-call]

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func in _READS_SHAPE:
            return func(*args, **options)
        given = _tensors([*args, *options.values()])
        varying, name = _varying(given), func.__name__.strip("_")
        if not varying:
            return func(*args, **options)
        in_place = func.__name__ == f"{name}_" or options.get("inplace")
        if len(varying) == 1 and name in _ELEMENTWISE and args and varying[0] is args[0]:
            if name == "relu" and self._before_normalising(args[0]) is None:
                return self._relu(args[0], in_place)
            return self._elementwise(lambda x: func(x, *args[1:], **options), args[0], in_place)
        if name in _QUOTIENTS and not options and varying[-1] is args[1]:
            with self:
                return (torch.Tensor.mul_ if in_place else torch.mul)(args[0], args[1].reciprocal())
        if len(varying) == 2 and name in _PRODUCTS:
            first = varying[0].clone() if in_place else varying[0]
            product = self._product(_Product, torch.mul, first, varying[1])
            return args[0].copy_(product) if in_place else product
        if len(varying) == len(given) == 2 and name in _BILINEAR:
            # Only `einsum` takes an equation.
            equation = args[: name == "einsum"]
            kind = _Bilinear if equation or min(t.ndim for t in given) < 2 else _MatrixProduct
            return self._product(kind, lambda a, b: func(*equation, a, b), *varying)
        return self._composed_or_linear(func, args, options)

    def _composed_or_linear(self, func: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
        name = func.__name__.strip("_")
        if name in _SOFTMAXES:
            return self._softmax(name, lambda: func(*args, **options), *args, **options)
        if name == "rms_norm":
            return self._rms_norm(*args, **options)
        if name in COMPOSITIONS:
            with self:
                return COMPOSITIONS[name](*args, **options)
        stand_in = faster(name, args[0]) if args and isinstance(args[0], Tensor) else None
        result = (stand_in or func)(*args, **options)
        # Autograd would take a comparison or a detached copy for a constant.
        is_lost = not all(tensor.requires_grad for tensor in _tensors(result))
        is_template = re.search("_like|new_|_as$", name) or (
            name == "to" and not args[0].requires_grad
        )
        if (is_lost and not is_template) or name in _READS_VALUES:
            raise NoRuleError(f"`{name}`")
        if name == "batch_norm" and args[1] is not None and not options.get("training"):
            self._normalised = result, args[0], result._version + args[0]._version
        return result

    def _elementwise(
        self, function: Callable[[Tensor], Tensor], x: Tensor, in_place: Any
    ) -> Tensor:
        source = x.clone() if in_place else x
        needs_tangent = self.recording and not self.trial
        with torch.set_grad_enabled(needs_tangent):
            y = function(x.clone() if in_place else x)
        if y.shape != x.shape:
            raise NoRuleError("an element-wise function that broadcasts its input")
        start = x
        # A normalisation and its activation are one function of one input, which saves a step.
        if (before := self._before_normalising(x)) is not None:
            source = start = before
        tangent = y
        if needs_tangent:
            (tangent,) = torch.autograd.grad(y, start, torch.ones_like(y), retain_graph=True)
        result = self._site(_Elementwise, (source, y, tangent), source, [y.detach()])
        return x.copy_(result) if in_place else result

    def _before_normalising(self, x: Tensor) -> Tensor | None:
        """Give the input of the batch normalisation that gave `x`, if neither has changed since."""
        last = self._normalised
        return (
            last[1] if last and last[0] is x and last[2] == x._version + last[1]._version else None
        )

    def _relu(self, x: Tensor, in_place: Any) -> Tensor:
        source = x.clone() if in_place else x
        result = self._site(_Relu, (source,), source)
        return x.copy_(result) if in_place else result

    def _softmax(
        self,
        name: str,
        function: Callable[[], Tensor],
        input: Tensor,
        dim: int | Sequence[int] | None = None,
        *_: Any,
        **__: Any,
    ) -> Tensor:
        if dim is None:
            raise NoRuleError(f"`{name}` without `dim`")
        axes = [dim] if isinstance(dim, int) else list(dim)
        with torch.no_grad():
            output = function()
            logs = (
                input.log_softmax(axes[0])
                if len(axes) == 1
                else input - input.logsumexp(axes, True)
            )
            # Masked scores stay finite, so that they can be subtracted.
            logs.clamp_(min=torch.finfo(logs.dtype).min)
            shares = output if name == "softmax" else logs.exp()
        return self._site(_Softmax, (logs, shares), name, axes, input, [logs, shares, output])

    def _rms_norm(
        self,
        input: Tensor,
        normalized_shape: Sequence[int],
        weight: Tensor | None = None,
        eps: float | None = None,
    ) -> Tensor:
        axes = list(range(-len(normalized_shape), 0))
        eps = torch.finfo(input.dtype).eps if eps is None else eps
        gain = input.detach().square().mean(axes, keepdim=True).add_(eps).rsqrt_()
        if input.requires_grad:
            scaled = self._site(_RmsNorm, (input, gain), axes, input, gain)
        else:
            scaled = input * gain
        with self:
            return scaled if weight is None else scaled * weight

    def _product(self, kind: Any, function: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
        return self._site(kind, (a, b), function, a, b)

    def _site(self, rule: Any, recorded: Sequence[Tensor], *arguments: Any) -> Tensor:
        if self.recording:
            self.recorded.append(self.kept(*(tensor.detach() for tensor in recorded)))
            self._versions += [(tensor, tensor._version) for tensor in self.recorded[-1]]
        self.n_sites += 1
        return rule.apply((self, self.n_sites - 1), *arguments)

    def kept(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tensor.clone() for tensor in tensors) if self.copying else tensors


def _varying(tensors: list[Tensor]) -> list[Tensor]:
    if any(tensor is WITHHELD for tensor in tensors):
        raise NoRuleError("the place of a maximum")
    return [tensor for tensor in tensors if tensor.requires_grad]


def _tensors(nested: Any) -> list[Tensor]:
    found = []
    for item in nested if isinstance(nested, list | tuple) else [nested]:
        if isinstance(item, Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += _tensors(item)
    return found


Site = tuple[Tape, int]


def _save(ctx: Any, site: Site, *tensors: Tensor) -> None:
    ctx.tape, ctx.site = site
    ctx.save_for_backward(*ctx.tape.kept(*tensors))


def _sides(ctx: Any) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """Give a site's tensors for the references, and for the explained rows."""
    references = ctx.saved_tensors
    return references, ctx.tape.explained(ctx.site, references)


class _Elementwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, site: Site, x: Tensor, output: list[Tensor]) -> Tensor:
        _save(ctx, site, x, output[0])
        return output[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ref, row = _sides(ctx)
        return None, apply(rescale, gradient, *ref, *row), None


class _Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, site: Site, x: Tensor) -> Tensor:
        _save(ctx, site, x)
        return x.relu()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ref, row = _sides(ctx)
        return None, apply(rescale_relu, gradient, *ref, *row)


class _Softmax(torch.autograd.Function):
    """The rule of softmax, log-softmax and log-sum-exp, which treats all scores alike.

    A probability changes by the change in its logarithm times the slope of exp between the two.
    These changes add up to zero, so the log-sum-exp changes by the mean change of the scores,
    weighted by those slopes. A masked score has a slope of zero.
    """

    @staticmethod
    def forward(
        ctx: Any, site: Site, name: str, axes: list[int], x: Tensor, found: list[Tensor]
    ) -> Tensor:
        ctx.operator, ctx.axes = name, axes
        _save(ctx, site, *found[:2])
        return found[2]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ref, row = _sides(ctx)
        slopes = apply(exp_slope, *ref, *row)
        total = slopes.sum(ctx.axes, keepdim=True)
        if ctx.operator == "logsumexp":
            return None, None, None, slopes.mul_(gradient.reshape(total.shape) / total), None
        to_logs = gradient * slopes if ctx.operator == "softmax" else gradient
        common = to_logs.sum(ctx.axes, keepdim=True) / total
        return None, None, None, torch.addcmul(to_logs, slopes, common, value=-1, out=slopes), None


class _RmsNorm(torch.autograd.Function):
    """The rules of a square, a mean, an inverse square root and a product, in one step."""

    @staticmethod
    def forward(ctx: Any, site: Site, axes: list[int], x: Tensor, gain: Tensor) -> Tensor:
        ctx.axes = axes
        _save(ctx, site, x, gain)
        return x * gain

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (ref, ref_gain), (row, row_gain) = _sides(ctx)
        both, gains = ref + row, ref_gain + row_gain
        n_entries = math.prod(ref.shape[ctx.axes[0] :])
        slope = (ref_gain * row_gain).square_().div_(gains)
        to_squares = (gradient * both).sum(ctx.axes, keepdim=True).mul_(slope).div_(-2 * n_entries)
        return None, None, both.mul_(to_squares).addcmul_(gradient, gains, value=0.5), None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, site: Site, function: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.function = function
        _save(ctx, site, a, b)
        return function(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (row_a, row_b) = _sides(ctx)
        to_a, to_b = apply(midpoint, gradient, b, row_b), apply(midpoint, gradient, a, row_a)
        return None, None, to_a.sum_to_size(a.shape), to_b.sum_to_size(b.shape)


class _Bilinear(_Product):
    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        middles = [middle.requires_grad_() for middle in _middles(ctx)]
        with torch.enable_grad():
            return None, None, *torch.autograd.grad(ctx.function(*middles), middles, gradient)


class _MatrixProduct(_Product):
    """As `_Bilinear`, without computing the product again."""

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), gradient = _middles(ctx), gradient.contiguous()
        return (
            None,
            None,
            (gradient @ b.mT).sum_to_size(a.shape),
            (a.mT @ gradient).sum_to_size(b.shape),
        )


def _middles(ctx: Any) -> list[Tensor]:
    return [torch.lerp(ref, row, 0.5) for ref, row in zip(*_sides(ctx), strict=True)]
