"""What is predicted, and how predictions of it are judged."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.tasks.intervals import Estimate, is_reliable_gain, mean_over_people
from kinetrust.tasks.levels import Level, unit_means
from kinetrust.tasks.predictions import Outcome, Predictions, Scores, Units


class Metric(NamedTuple):
    """How a metric is shown.

    Parameters
    ----------
    title
        Its name in plain words.
    is_share
        Whether it runs from 0 to 1, and is shown in percent.
    lower_is_better
        As for an error.
    unit
        Such as ``m/s``.

    Examples
    --------
    >>> kt.Metric("Accuracy", is_share=True).show(0.987)
    '98.7%'
    """

    title: str
    is_share: bool = False
    lower_is_better: bool = False
    unit: str = ""

    def show(self, value: float) -> str:
        """Write a share in percent, and any other value to three decimals or digits."""
        if not np.isfinite(value):
            return "–"
        if self.is_share:
            return f"{value:.1%}"
        return f"{self.number(value)} {self.unit}".strip()

    def number(self, value: float) -> str:
        """Write a value as `show` does, without its unit."""
        if self.is_share:
            return self.show(value)
        # An error may be of any size, and three decimals would show a tiny one as zero.
        if abs(value) <= 1 and not (self.lower_is_better and 0 < abs(value) < 0.01):
            return f"{value:.3f}"
        return f"{float(f'{value:.3g}'):,.12g}"

    def interval(self, estimate: Estimate) -> str:
        """Write ``97.7% to 99.3%``."""
        return f"{self.number(estimate.low)} to {self.show(estimate.high)}"

    def with_interval(self, estimate: Estimate) -> str:
        """Write ``98.7% (97.7% to 99.3%)``, or the value alone where one person gives no more."""
        return self.show(estimate.value) + f" ({self.interval(estimate)})" * (
            estimate.low > -np.inf
        )

    def difference(self, estimate: Estimate) -> str:
        """Write ``1.2 points (95% interval 0.3 to 2.1)``."""
        size, interval = self.difference_parts(estimate)
        return f"{size} (95% interval {interval})"

    def difference_parts(self, estimate: Estimate) -> tuple[str, str]:
        """Write ``1.2 points`` and ``0.3 to 2.1``."""
        value, low, high = (
            (f"{round(100 * x, 1) + 0:.1f}" if self.is_share else self.number(x)).replace("-", "−")
            for x in estimate
        )
        return f"{value} {'points' if self.is_share else self.unit}".strip(), f"{low} to {high}"


class Task(ABC):
    """A kind of target. Subclass it, and give an instance to `evaluate` as ``task``.

    A subclass gives its `metrics`, the `targets` that estimators learn, a `baseline`, and the
    `values` of its metrics in each window. All else has a default.

    Attributes
    ----------
    name
        As in ``summary.json``.
    metrics
        By key. The first is the headline, by which protocols and models are compared.
    estimator_type
        ``classifier`` or ``regressor``, as in scikit-learn's tags.
    baseline_title
        What the baseline does, for tables.
    section
        A Jinja template that is added to the report's first question.
    positive
        The label that is to be detected, if there is one.
    needs_whole_recordings
        Whether protocols that split a recording, as shuffled folds do, cannot be scored.

    Examples
    --------
    >>> class Amount(kt.Task):
    ...     name, metrics = "amount", {"mae": kt.Metric("Mean error", lower_is_better=True)}
    ...     def targets(self, windows):
    ...         return windows.labels.astype(float)
    ...     def baseline(self, windows, tested):
    ...         return np.full(len(tested.units.rows), self.targets(windows).mean())
    ...     def values(self, truth, predicted):
    ...         return {"mae": abs(predicted - truth)}
    >>> Amount().metric.title
    'Mean error'
    """

    name: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    estimator_type: ClassVar[str] = "regressor"
    baseline_title: ClassVar[str] = "The baseline"
    needs_whole_recordings: ClassVar[bool] = False
    section: str | Path | None = None
    positive: str | None = None

    @abstractmethod
    def targets(self, windows: Windows) -> NDArray[Any]:
        """Give what estimators learn, one value a window."""

    @abstractmethod
    def baseline(self, windows: Windows, tested: Predictions) -> NDArray[Any]:
        """Give what someone who ignores the movement would predict for ``tested.units``."""

    @abstractmethod
    def values(self, truth: NDArray[Any], predicted: NDArray[Any]) -> Mapping[str, Floats]:
        """Give the metrics that are means over windows, in each window, the headline first."""

    @property
    def metric(self) -> Metric:
        """The headline's."""
        return next(iter(self.metrics.values()))

    def prepare(self, windows: Windows) -> Self:
        """Refuse labels that do not suit, and give the task with its open options settled."""
        return self

    def trainable(self, windows: Windows) -> Bools:
        """Mark the windows that a model may learn from. All are tested."""
        return np.ones(len(windows), dtype=bool)

    def strata(self, windows: Windows) -> Windows:
        """Give the windows with labels by which folds are balanced.

        Here, halves where the label belongs to the person, so that each fold holds out someone
        high and someone low. Otherwise thirds.
        """
        targets = self.targets(windows)
        if self.level(windows) == "person":
            edges = [np.median(targets[np.unique(windows.person_codes, True)[1]])]
        else:
            edges = list(np.quantile(targets, [1 / 3, 2 / 3]))
        return replace(windows, labels=np.digitize(targets, edges, right=True).astype(str))

    def level(self, windows: Windows) -> Level:
        """Give the unit that the headline scores: ``window``, ``recording`` or ``person``."""
        return "window"

    def units(
        self, windows: Windows, rows: Ints, predicted: NDArray[Any], probabilities: Floats
    ) -> Units:
        """Pool the predictions for some windows to the `level`."""
        return Units(*unit_means(windows, self.level(windows), rows, predicted))

    def score(
        self, windows: Windows, rows: Ints, predicted: NDArray[Any], seed: int, n_folds: int = 1
    ) -> Scores:
        """Give the metrics of what `n_folds` models predicted, with intervals over people."""
        people, person = np.unique(windows.person_codes[rows], return_inverse=True)
        values = self.values(self.targets(windows)[rows], predicted)
        return Scores(
            overall={name: mean_over_people(v, person, seed) for name, v in values.items()},
            people=tuple(windows.people[code] for code in people),
            per_person={
                name: np.bincount(person, v) / np.bincount(person) for name, v in values.items()
            },
        )

    def by_person(
        self, windows: Windows, rows: Ints, predicted: NDArray[Any], scores: Scores
    ) -> dict[str, Floats]:
        """Give each tested person's metrics, from their windows or the `scores` of the units."""
        return scores.per_person

    def unit_values(self, windows: Windows, tested: Predictions) -> tuple[Floats, Ints]:
        """Give the headline metric of each unit that is scored, and the code of its person."""
        rows, predicted = tested.units
        values = self.values(self.targets(windows)[rows], predicted)
        return next(iter(values.values())), windows.person_codes[rows]

    def gains(
        self, windows: Windows, rows: Ints, first: NDArray[Any], second: NDArray[Any]
    ) -> Floats:
        """Give how much better `first` is than `second` in each window."""
        truth = self.targets(windows)[rows]
        ahead, behind = (next(iter(self.values(truth, p).values())) for p in (first, second))
        return behind - ahead if self.metric.lower_is_better else ahead - behind

    def mean_gain(self, windows: Windows, rows: Ints, gains: Floats, seed: int) -> Estimate:
        """Give the mean of `gains`, with its interval over people."""
        return mean_over_people(gains, windows.person_codes[rows], seed)

    def baseline_score(self, windows: Windows, tested: Predictions) -> float:
        """Give the baseline's headline, without the cost of an interval."""
        truth = self.targets(windows)[tested.units.rows]
        return float(next(iter(self.values(truth, self.baseline(windows, tested)).values())).mean())

    def beats_baseline(self, windows: Windows, tested: Predictions, seed: int) -> bool:
        """Say whether the interval of the gain over the baseline lies above zero."""
        gains = self.gains(windows, *tested.units, self.baseline(windows, tested))
        return is_reliable_gain(gains, windows.person_codes[tested.units.rows], seed)

    def outcomes(self, windows: Windows, tested: Predictions, seed: int) -> dict[str, Outcome]:
        """Give scores by ``window``, ``recording`` and ``person``, where they add something."""
        return {}

    def findings(self, windows: Windows, tested: Predictions) -> Iterable[Finding]:
        """Give this task's reasons to distrust a result on new people."""
        return ()

    def notable_rows(self, windows: Windows, tested: Predictions) -> Ints:
        """Give tested windows that an explanation must include."""
        return tested.rows[:0]

    def columns(self, windows: Windows, tested: Predictions) -> dict[str, NDArray[Any]]:
        """Give the tested rows' ``label``, ``predicted`` and whatever else a table shows."""
        return {"label": self.targets(windows)[tested.rows], "predicted": tested.predicted}

    def details(self, scores: Scores) -> dict[str, Any]:
        """Give what ``summary.json`` holds of a protocol beside its metrics."""
        return {}

    def claim(self, score: float, level: Level) -> str:
        """Finish the sentence “On people it has never seen, the model …”."""
        each = f" for each {level}" * (level != "window")
        return f"has a {self.metric.title.lower()} of {self.metric.show(score)}{each}"

    def claim_of(self, scores: Scores, level: Level) -> str:
        """Give the `claim`, for a task whose answer takes more than one number."""
        return self.claim(scores.headline.value, level)

    def against(self, score: float, guess: float, *, beats: bool) -> str:
        """Go on from the `claim` to the baseline's score, which the model `beats` or not."""
        shown = self.metric.show(guess)
        return "" if beats else f", which is not reliably better than guessing ({shown})"

    def in_methods(self, level: Level) -> str:
        """Say how predictions are scored, for a paper's Methods."""
        return f"The primary measure was {self.metric.title.lower()}."

    def in_results(self, scores: Scores, baseline: Scores, interval: str) -> str:
        """Give the scores as a paper states them. The `interval` follows the headline's."""
        score, guess = (self.metric.show(each.headline.value) for each in (scores, baseline))
        return f"{self.metric.title} was {score}{interval}, against {guess} for the baseline."
