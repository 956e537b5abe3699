"""What the estimator needs to know of a network, and the user's own module as one."""

from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from kinetrust.models.nets.plan import Plan
from kinetrust.runtime.errors import InputError


class Architecture:
    """Builds a network's two parts. Explanations are of the scaled inputs of the `body`.

    Attributes
    ----------
    reads
        The feature set that it is made for.
    plan, validation_share
        How it is trained, and the share of the training people who choose its checkpoint.
    least_steps
        With so few rows that `plan` would take fewer steps, it gets more epochs.
    """

    plan: ClassVar[Plan] = Plan(epochs=30, learning_rate=2e-3, anneal=True, weigh_classes=True)
    validation_share: ClassVar[float] = 0.2
    least_steps: ClassVar[int] = 0
    reads: ClassVar[str] = "auto"

    @property
    def in_words(self) -> str:
        """A phrase for a methods section."""
        return f"the network {self!r}"

    def inputs(self, shape: tuple[int, ...]) -> nn.Module:
        """Give what derives the body's inputs from a window of this shape. It learns nothing."""
        return nn.Identity()

    def body(self, shape: tuple[int, ...], n_classes: int) -> nn.Module:
        """Give new weights, from inputs of this shape to class scores."""
        raise NotImplementedError


@dataclass(frozen=True)
class UserModule(Architecture):
    """A copy of the user's module.

    Every weight that learns starts anew, since it may have seen the test people. Layers that are
    frozen are kept, which is how a pretrained part is marked.
    """

    module: nn.Module

    reads = "raw"

    def body(self, shape: tuple[int, ...], n_classes: int) -> nn.Module:
        module = deepcopy(self.module).cpu().float().eval()
        try:
            with torch.no_grad():
                scores = module(torch.zeros(2, *shape))
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"the module cannot take a batch shaped {(2, *shape)}: {error}".splitlines()[0]
            ) from error
        got = tuple(scores.shape) if isinstance(scores, torch.Tensor) else type(scores).__name__
        if got != (2, n_classes) and (got, n_classes) != ((2,), 1):
            wanted = "one score a class" if n_classes > 1 else "one number"
            raise InputError(
                f"the module must give {wanted}, shaped {(2, n_classes)} for two windows, "
                f"but gave {got}"
            )
        with torch.no_grad():
            return _start_anew(module)


def _start_anew(module: nn.Module) -> nn.Module:
    learnt = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    constants = {name: _starting_constant(weight) for name, weight in learnt.items()}
    # What is still NaN afterwards has no layer that resets it.
    for weight in learnt.values():
        weight.fill_(torch.nan)
    # Children go first, as when the module was made, so that a parent has the last word.
    module.apply(_reset)
    for name, constant in constants.items():
        weight = module.get_parameter(name)
        if not weight.isnan().any():
            continue
        if constant is None:
            nn.init.xavier_uniform_(torch.atleast_2d(weight.squeeze()))
        else:
            weight.fill_(constant)
    return module


def _starting_constant(weight: torch.Tensor) -> float | None:
    """Give 0 for zeros, 1 for ones and what looks like a gain, and None for random weights."""
    if not weight.any():
        return 0
    is_gain = weight.numel() == 1 or (weight.squeeze().ndim == 1 and weight.mean() > 0.5)
    return 1 if is_gain or (weight == 1).all() else None


def _reset(layer: nn.Module) -> None:
    weights = list(layer.parameters())
    if not weights or all(weight.requires_grad for weight in weights):
        for name in ("reset_parameters", "_reset_parameters"):
            getattr(layer, name, lambda: None)()
