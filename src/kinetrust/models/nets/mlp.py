"""A perceptron on features, with one hidden layer."""

from dataclasses import dataclass

from torch import nn

from kinetrust.models.nets.architecture import Architecture
from kinetrust.models.nets.plan import Plan


@dataclass(frozen=True)
class MLP(Architecture):
    """A perceptron on features, to give to `Network`.

    Parameters
    ----------
    units
        The width of its one hidden layer.

    Examples
    --------
    >>> kt.MLP(16).in_words
    'a perceptron with one hidden layer of 16 units'
    """

    units: int = 48

    plan = Plan(
        epochs=40, batch_size=32, learning_rate=2e-3, anneal=True, weigh_classes=True, replay=True
    )
    least_steps = 1000

    @property
    def in_words(self) -> str:
        return f"a perceptron with one hidden layer of {self.units} units"

    def body(self, shape: tuple[int, ...], n_classes: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(shape[0], self.units), nn.ReLU(), nn.Linear(self.units, n_classes)
        )
