"""The result of validating a model: its predictions, and the scores that follow from them."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.calibration import Reliability
from kinetrust.core.display import Shown
from kinetrust.core.features import FeatureTable
from kinetrust.core.findings import Finding
from kinetrust.core.text import count
from kinetrust.core.windows import Windows

if TYPE_CHECKING:
    import polars as pl

PROTOCOLS = ("new_subject", "same_subject", "mixed", "official")
# On request: each person's own windows in shuffled folds, which is inflated like `mixed`.
OPTIONAL_PROTOCOLS = ("same_subject_mixed",)

# Any scikit-learn classifier. It is fitted on class codes: places in `Windows.classes`.
Estimator = Any


class Estimate(NamedTuple):
    """A value and its 95% interval over people. With one person, the interval is NaN."""

    value: float
    low: float
    high: float


class Split(NamedTuple):
    train: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that one model learnt from and was tested on, and that model."""

    train: Ints
    test: Ints
    estimator: Estimator


@dataclass(frozen=True, eq=False)
class Scores:
    """The metrics of one protocol.

    Attributes
    ----------
    overall
        Each metric over all tested windows.
    per_person
        Each metric for each of `people`.
    per_class
        Precision, recall, false-positive rate and F1 for each class; NaN where undefined.
    confusions
        Counts shaped (people, true class, predicted class).
    """

    overall: dict[str, Estimate]
    people: tuple[str, ...]
    per_person: dict[str, Floats]
    per_class: dict[str, Floats]
    confusions: Ints

    @property
    def accuracy(self) -> Estimate:
        return self.overall["accuracy"]

    @property
    def confusion(self) -> Ints:
        return self.confusions.sum(axis=0)

    def __repr__(self) -> str:
        return (
            f"Scores({', '.join(f'{name} {own.value:.3f}' for name, own in self.overall.items())})"
        )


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


class Outcome(NamedTuple):
    """Metrics over `size` windows, recordings or people, and each of two classes' recall."""

    size: int
    metrics: dict[str, Estimate]
    detection_rates: dict[str, Estimate]


class Ranked(NamedTuple):
    """One of several models on new people, and how far its accuracy is behind the best one's."""

    name: str
    predictions: Predictions
    behind: Estimate

    @property
    def accuracy(self) -> Estimate:
        return self.predictions.scores.accuracy


class InflationParts(NamedTuple):
    """The inflation of ``mixed`` by cause, from shuffled folds in which no windows overlap."""

    overlap: Estimate
    person: Estimate
    without_overlap: Predictions


@dataclass(frozen=True)
class ModelChoice:
    """A model's short name, a phrase for a methods section, and its unfitted estimator."""

    name: str
    description: str
    estimator: Estimator


@dataclass(frozen=True, eq=False)
class Evaluation(Shown):
    """What `kinetrust.evaluate` returns.

    Attributes
    ----------
    predictions
        By protocol: ``new_subject`` and those of the others that could run.
    skipped
        Why each of the rest could not.
    baseline
        The scores of always guessing the commonest class.
    inflation
        The accuracy of ``mixed`` minus that of ``new_subject``, paired by person.
    findings
        Those of the data and those of this evaluation, most severe first.
    outcomes
        By protocol, then by ``window``, ``recording`` or ``person`` where the label belongs to it.
        With two classes they include the AUC, and where one is `positive`, sensitivity and
        specificity.
    ranking
        With several models, all of them, the best first.
    learning_curve
        On request, the predictions for new people by the number of training people.
    reliability
        The headline's calibrated confidence, and how well it matches the accuracy.
    """

    windows: Windows
    feature_set: str
    features: FeatureTable
    model: ModelChoice
    predictions: dict[str, Predictions]
    skipped: dict[str, str]
    baseline: Scores
    inflation: Estimate | None
    findings: tuple[Finding, ...]
    seed: int
    inflation_parts: InflationParts | None = None
    positive: str | None = None
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    ranking: tuple[Ranked, ...] = ()
    learning_curve: dict[int, Predictions] = field(default_factory=dict)
    reliability: Reliability | None = None

    @property
    def scores(self) -> dict[str, Scores]:
        return {protocol: result.scores for protocol, result in self.predictions.items()}

    @property
    def headline(self) -> str:
        """``new_subject``; only a recipe whose data names no people has ``mixed`` alone."""
        return "new_subject" if "new_subject" in self.predictions else "mixed"

    @property
    def accuracy(self) -> Estimate:
        """The accuracy of the `headline`."""
        return self.scores[self.headline].accuracy

    @property
    def beats_guessing(self) -> bool:
        return all(finding.code != "no-better-than-baseline" for finding in self.findings)

    @property
    def folds(self) -> tuple[Fold, ...]:
        """The folds of the `headline`."""
        return self.predictions[self.headline].folds

    def table(
        self, of: Literal["scores", "people", "classes", "predictions"] = "scores"
    ) -> "pl.DataFrame":
        """Give every protocol's results as a Polars frame.

        It has a row for each metric with its interval, each person, each class, or each window.
        """
        return import_module("kinetrust.core.tables").evaluation_table(self, of)

    def __repr__(self) -> str:
        accuracies = ", ".join(f"{p} {s.accuracy.value:.1%}" for p, s in self.scores.items())
        simulated = " on simulated data" if self.windows.origin.simulated else ""
        findings = count(len(self.findings), "finding")
        return f"Evaluation({self.model.name}{simulated}: {accuracies}; {findings})"
