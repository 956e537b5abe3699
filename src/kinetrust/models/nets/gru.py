"""A gated recurrent network on the raw signal."""

from dataclasses import dataclass

from torch import Tensor, nn

from kinetrust.models.nets.architecture import Architecture
from kinetrust.models.nets.plan import Plan
from kinetrust.models.nets.recurrence import last_state


@dataclass(frozen=True)
class GRU(Architecture):
    """A gated recurrent network on windows shaped (channels, samples), to give to `Network`.

    Parameters
    ----------
    units
        The size of its state.

    Examples
    --------
    >>> kt.GRU(32).in_words
    'a gated recurrent network (GRU) of 32 units'
    """

    units: int = 128

    plan = Plan(
        learning_rate=3e-3,
        weight_decay=1e-2,
        anneal=True,
        clip_norm=1.0,
        weigh_classes=True,
        replay=True,
    )
    least_steps = 600
    reads = "raw"

    @property
    def in_words(self) -> str:
        return f"a gated recurrent network (GRU) of {self.units} units"

    def body(self, shape: tuple[int, ...], n_classes: int) -> nn.Module:
        return Recurrent(shape[0], self.units, n_classes)


class Recurrent(nn.Module):
    """Reads a window sample by sample from a state of zeros, and scores the last state."""

    def __init__(self, n_channels: int, units: int, n_classes: int) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(n_channels, units), nn.Linear(units, n_classes)

    def states(self, x: Tensor) -> Tensor:
        """Give the state after each sample, shaped (windows, samples, units)."""
        return self.gru(x.permute(2, 0, 1))[0].transpose(0, 1)

    def forward(self, x: Tensor) -> Tensor:
        samples = x.permute(2, 0, 1)
        if self.training and not x.is_cuda and not x.requires_grad:
            return self.head(last_state(self.gru, samples))
        return self.head(self.gru(samples)[1][0])
