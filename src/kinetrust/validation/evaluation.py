"""The result of validating a model: its predictions, and the scores that follow from them."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from kinetrust.data.display import Shown
from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.models.choosing import ModelChoice
from kinetrust.runtime.text import count
from kinetrust.tasks.calibration import Reliability
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.metrics import Scores
from kinetrust.tasks.outcomes import Outcome
from kinetrust.tasks.predictions import Fold, Predictions

if TYPE_CHECKING:
    import polars as pl

PROTOCOLS = ("new_subject", "same_subject", "mixed", "official")
# On request: each person's own windows in shuffled folds, which is inflated like `mixed`.
OPTIONAL_PROTOCOLS = ("same_subject_mixed",)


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
        return import_module("kinetrust.validation.tables").evaluation_table(self, of)

    def __repr__(self) -> str:
        accuracies = ", ".join(f"{p} {s.accuracy.value:.1%}" for p, s in self.scores.items())
        simulated = " on simulated data" if self.windows.origin.simulated else ""
        findings = count(len(self.findings), "finding")
        return f"Evaluation({self.model.name}{simulated}: {accuracies}; {findings})"
