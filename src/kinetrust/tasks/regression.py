"""The task of estimating an amount."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kinetrust.data.amounts import label_numbers
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.agreement import score_amounts
from kinetrust.tasks.intervals import is_reliable_gain
from kinetrust.tasks.levels import Level, label_levels, unit_means
from kinetrust.tasks.predictions import Outcome, Predictions, Scores
from kinetrust.tasks.task import Metric, Task


@dataclass(frozen=True)
class Regression(Task):
    """Estimators learn the labels' numbers. A recording or person gets their windows' mean."""

    name = "regression"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "mae": Metric("Mean error", lower_is_better=True),
        "rmse": Metric("Root mean squared error", lower_is_better=True),
        "r2": Metric("R²"),
        "icc": Metric("ICC (absolute agreement)"),
    }
    baseline_title = "Always the mean"

    def prepare(self, windows: Windows) -> Self:
        title, amounts = windows.origin.title, label_numbers(windows.classes)
        if words := [f"“{windows.classes[i]}”" for i in np.flatnonzero(np.isnan(amounts))]:
            raise InputError(f"An amount is a number, and {title} has the label {listing(words)}.")
        if not np.ptp(amounts):
            raise InputError(
                f"Every label of {title} is {amounts[0]:g}: there is nothing to learn."
            )
        return self

    def targets(self, windows: Windows) -> Floats:
        return label_numbers(windows.classes)[windows.class_codes]

    def level(self, windows: Windows) -> Level:
        return label_levels(windows, self.targets(windows))[-1]

    def baseline(self, windows: Windows, tested: Predictions) -> Floats:
        truth = self.targets(windows)[tested.units.rows]
        return np.full(len(truth), truth.mean())

    def values(self, truth: Floats, predicted: Floats) -> Mapping[str, Floats]:
        return {"mae": np.abs(predicted - truth)}

    def score(
        self, windows: Windows, rows: Ints, predicted: Floats, seed: int, n_folds: int = 1
    ) -> Scores:
        return score_amounts(windows, rows, self.targets(windows)[rows], predicted, seed)

    def beats_baseline(self, windows: Windows, tested: Predictions, seed: int) -> bool:
        """On skewed amounts the median has a smaller mean error than the mean, knowing nothing."""
        rows, predicted = tested.units
        truth, people = self.targets(windows)[rows], windows.person_codes[rows]
        errors = np.abs(predicted - truth)
        return super().beats_baseline(windows, tested, seed) and (
            is_reliable_gain(np.abs(truth - np.median(truth)) - errors, people, seed)
            or is_reliable_gain((truth - truth.mean()) ** 2 - errors**2, people, seed)
        )

    def outcomes(self, windows: Windows, tested: Predictions, seed: int) -> dict[str, Outcome]:
        found: dict[str, Outcome] = {}
        for level in label_levels(windows, self.targets(windows)):
            rows, means = unit_means(windows, level, tested.rows, tested.predicted)
            found[level] = Outcome(len(rows), self.score(windows, rows, means, seed).overall, {})
        return found
