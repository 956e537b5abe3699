"""Standardising as a layer, so that a network's weights and its scaling travel together."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Gives each entry of axis 1 a mean of 0 and a spread of 1. An empty cell becomes the mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, *[1] * (x.ndim - 2))
        scaled = (x - self.mean.view(shape)) / self.scale.view(shape)
        return torch.where(scaled.isnan(), 0, scaled)

    def learn(self, batches: Iterable[Tensor]) -> None:
        sums = torch.zeros((3, len(self.mean)), dtype=torch.float64, device=self.mean.device)
        for batch in batches:
            values = batch.transpose(0, 1).reshape(len(self.mean), -1).double()
            sums += torch.stack([(~values.isnan()).sum(1), values.nansum(1), (values**2).nansum(1)])
        counts, totals, squares = sums
        mean = totals / counts.clamp(min=1)
        variance = squares / counts.clamp(min=1) - mean**2
        self.mean.copy_(mean)
        # Below this, a spread is the rounding of a constant.
        self.scale.copy_(torch.where(variance > 1e-13 * mean**2 + 1e-30, variance.sqrt(), 1))
