"""A network that estimates an amount."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from torch import Tensor, nn

from kinetrust.models.nets.network import BaseNetwork
from kinetrust.runtime.arrays import Floats, Ints


class AmountEpoch(NamedTuple):
    """A point on the training curves. A loss is the squared error over the training variance."""

    epoch: int
    loss: float
    validation_loss: float = np.nan
    validation_mae: float = np.nan

    @property
    def merit(self) -> float:
        return -float(np.nan_to_num(self.validation_mae))


class NetworkRegressor(RegressorMixin, BaseNetwork):  # type: ignore[misc]
    """As `Network`, with one output. The checkpoint with the least mean error is kept.

    The architecture learns the standardised amount, and the `body` ends by undoing that.
    """

    _epoch = AmountEpoch

    def predict(self, X: ArrayLike) -> Floats:
        return self._outputs(X)[:, 0].astype(float)

    def _targets(self, labels: NDArray[Any]) -> Floats:
        return labels.astype(float)

    def _body(self, shape: tuple[int, ...]) -> nn.Module:
        return _InUnit(self.design.body(shape, 1))

    def _learn_outputs(self, targets: Floats) -> None:
        self.module_.get_buffer("body.mean").fill_(targets.mean())
        self.module_.get_buffer("body.spread").fill_(targets.std() or 1)

    def _measure(self, x: Floats, targets: Floats) -> tuple[float, ...]:
        errors, spread = self.predict(x) - targets, self.module_.get_buffer("body.spread").item()
        return float(np.mean((errors / spread) ** 2)), float(np.abs(errors).mean())

    def _validation_rows(self, codes: Floats | Ints, subjects: ArrayLike | None) -> Ints:
        """Both sides get high and low amounts."""
        return super()._validation_rows((codes > codes.mean()).astype(int), subjects)


class _InUnit(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("spread", torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x).reshape(-1, 1) * self.spread + self.mean
