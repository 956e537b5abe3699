"""What a protocol predicted, and the models that predicted it."""

from dataclasses import dataclass
from typing import Any

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.text import count
from kinetrust.tasks.metrics import Scores

# Any scikit-learn classifier. It is fitted on class codes: places in `Windows.classes`.
Estimator = Any


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that one model learnt from and was tested on, and that model."""

    train: Ints
    test: Ints
    estimator: Estimator


@dataclass(frozen=True, eq=False)
class Predictions:
    """What one protocol predicted for each window that it tested, in the windows' order.

    Attributes
    ----------
    rows
        The tested windows.
    fold_codes
        The fold that tested each.
    predicted
        Class codes.
    probabilities
        Shaped (rows, classes). They are the model's own, and not calibrated.
    shares_people
        Whether someone was on both sides of a split.
    folds
        The fitted models, where they were kept for explaining.
    """

    rows: Ints
    fold_codes: Ints
    predicted: Ints
    probabilities: Floats
    shares_people: bool
    scores: Scores
    folds: tuple[Fold, ...] = ()

    @property
    def n_folds(self) -> int:
        return int(self.fold_codes.max()) + 1

    def __repr__(self) -> str:
        return f"Predictions({count(len(self.rows), 'window')} in {count(self.n_folds, 'fold')})"
