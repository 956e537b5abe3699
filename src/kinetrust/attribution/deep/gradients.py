"""Expected gradients, which need no rules, and add up only as their samples grow."""

from typing import Any

import torch
from torch import Tensor, nn

from kinetrust.attribution.deep.explainer import Block, frozen, like

_POINTS, _ROWS_AT_ONCE = 4, 32


class GradientExplainer:
    """Averages the gradient at a few points on the line from each reference to the row."""

    block_size = 16

    def __init__(self, module: nn.Module, background: Any, seed: int) -> None:
        self.module = frozen(module)
        self.background = like(self.module, background)
        shifts = torch.rand(len(self.background), generator=torch.Generator().manual_seed(seed))
        self.shares = like(
            self.module, (torch.arange(_POINTS)[:, None] + shifts).flatten() / _POINTS
        )
        self.mean_outputs = self._outputs(self.background).mean(dim=0)

    def explain(self, x: Tensor, weights: Tensor) -> Block:
        x, weights = like(self.module, x), like(self.module, weights)
        values, places = torch.zeros_like(x), torch.arange(len(self.shares))
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with torch.backends.cudnn.flags(enabled=False), torch.enable_grad():
            for batch in places.split(_ROWS_AT_ONCE):
                references = self.background[batch % len(self.background)]
                shares = self.shares[batch].view(-1, *[1] * (x.ndim - 1))
                for row, weight, total in zip(x, weights, values, strict=True):
                    between = torch.lerp(references, row, shares).requires_grad_()
                    score = (self.module(between.clone()) @ weight).sum()
                    (gradient,) = torch.autograd.grad(score, between)
                    total += (gradient * (row - references)).sum(dim=0)
        outputs = (self._outputs(x) * weights).sum(dim=1)
        return Block(values / len(places), outputs, weights @ self.mean_outputs)

    def _outputs(self, rows: Tensor) -> Tensor:
        return torch.cat([self.module(batch.clone()) for batch in rows.split(_ROWS_AT_ONCE)])
