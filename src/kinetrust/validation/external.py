"""A frozen model's answers for another cohort, as an evaluation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import Level, unit_means
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.predictions import Predictions, Units
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task
from kinetrust.validation.checks import check_evaluation
from kinetrust.validation.evaluation import GUESSING, Evaluation
from kinetrust.validation.protocols import Protocol

EXTERNAL = Protocol("external", "This cohort, as predict answers")
ANSWERED = Protocol("external_answered", "Only where it answers")
COMPARABLE = Protocol("external_comparable", "As its own run was scored")
_LITTLE_COVERAGE, _POOR_COVERAGE = 0.9, 0.5


@dataclass(frozen=True)
class FrozenClassification(Classification):
    """Classes as `predict` gives them. The code after the last class is an `abstention`, a miss."""

    scored: Level = "window"
    abstention: str = "unknown"

    def level(self, windows: Windows) -> Level:
        return self.scored

    def units(self, windows: Windows, rows: Ints, predicted: Ints, probabilities: Floats) -> Units:
        """All of a person's windows that have an answer have the same."""
        if self.scored == "window":
            return Units(rows, predicted)
        people, shares = unit_means(
            windows, self.scored, rows, np.eye(len(windows.classes) + 1)[predicted]
        )
        return Units(people, (shares > 0).argmax(axis=1))

    def findings(self, windows: Windows, tested: Predictions) -> Iterator[Finding]:
        """Leave out the classes that the model lacks, and what only holding people out causes."""
        recall = tested.scores.per_class["recall"]
        known = {"recall": np.where(tested.probabilities.any(axis=0), recall, np.nan)}
        tested = replace(tested, scores=replace(tested.scores, per_class=known))
        return (f for f in super().findings(windows, tested) if f.code != "class-in-one-subject")

    def columns(self, windows: Windows, tested: Predictions) -> dict[str, NDArray[Any]]:
        chances = np.pad(tested.probabilities, [(0, 0), (0, 1)], constant_values=np.nan)
        return {
            "label": windows.labels[tested.rows],
            "predicted": np.array([*windows.classes, self.abstention])[tested.predicted],
            "confidence": chances[np.arange(len(tested.rows)), tested.predicted],
        }


@dataclass(frozen=True)
class FrozenRegression(Regression):
    """Amounts at the level that the model and the cohort share."""

    scored: Level = "window"

    def level(self, windows: Windows) -> Level:
        return self.scored


@dataclass(frozen=True)
class FrozenOrdinal(FrozenRegression, Ordinal):
    """Grades at that level."""


class OwnScore(NamedTuple):
    """The score on new people that a model came with."""

    score: Estimate
    level: Level
    people: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExternalEvaluation(Evaluation):
    """What `kinetrust.score` returns: an `Evaluation` whose headline is ``external``.

    Attributes
    ----------
    answered
        The share of the windows, recordings or people that got an answer.
    abstentions
        How many windows got none, by reason.
    unknown_labels
        How many windows have each label that the model cannot give.
    own
        The score that the model came with, if it has one.
    decoding
        How its outputs became answers, in words.

    Examples
    --------
    >>> cohort = kt.simulate(people=4, seconds_per_class=12)
    >>> result = kt.evaluate(kt.window(cohort[:3]), features="turn", protocols=[])
    >>> kt.score(result, cohort[3], threshold=0).abstentions.get("unsure", 0)
    0
    """

    answered: float
    abstentions: Mapping[str, int]
    unknown_labels: Mapping[str, int] = field(default_factory=dict)
    own: OwnScore | None = None
    decoding: str = ""

    @property
    def headline(self) -> str:
        return EXTERNAL.name

    @property
    def comparable(self) -> Estimate | None:
        """The score as the model's own run took it: known labels, each window answered alone."""
        tested = self.predictions.get(COMPARABLE.name)
        return tested.scores.headline if tested else None

    @property
    def falls_short(self) -> bool:
        """Whether the 95% interval of its loss against `own`, in other people, lies above zero."""
        if not (self.own and self.comparable):
            return False
        pair = self.own.score, self.comparable
        upper, lower = pair[::-1] if self.task.metric.lower_is_better else pair
        # Newcombe's rule for a difference. One person has no interval, and cannot show a loss.
        margin = np.hypot(upper.value - upper.low, lower.high - lower.value)
        return bool(upper.value - lower.value > margin)

    @property
    def units_in_words(self) -> str:
        return "people" if self.level == "person" else f"{self.level}s"

    @property
    def abstaining_in_words(self) -> str:
        if self.answered == 1:
            return ""
        share = f"{1 - self.answered:.1%} of {self.units_in_words}"
        return f"It gives no answer for {share}, which {_fate(self.task)}."

    @property
    def in_words(self) -> str:
        people = count(len(self.tested.scores.people), "person", "people")
        claim = self.task.claim_of(self.tested.scores, self.level)
        claim = f"On this cohort of {people}, the model {claim}"
        if not self.beats_guessing:
            guess = self.task.metric.show(self.baseline.headline.value)
            claim += f", which is not reliably better than guessing ({guess})"
        elif self.falls_short:
            claim += ", clearly worse than in its own study"
        return f"{claim}. {self.abstaining_in_words}".strip()


def check_external(result: ExternalEvaluation) -> Iterator[Finding]:
    metric, tested = result.task.metric, result.tested
    # Guessing is always right where there is one label, and one person cannot beat it reliably.
    is_ahead = result.task.gains(
        result.windows, *tested.units, result.task.baseline(result.windows, tested)
    )
    varies = np.ptp(result.task.targets(result.windows)[tested.rows]) > 0
    can_guess = varies and (len(tested.scores.people) > 1 or is_ahead.mean() <= 0)
    # Guessing always answers, so it is also compared with the model's best guess.
    if result.answered < 1 and (best := result.predictions.get(COMPARABLE.name)):
        can_guess = can_guess and not result.task.beats_baseline(result.windows, best, result.seed)
    yield from (f for f in check_evaluation(result) if f.code != GUESSING or can_guess)
    if result.own and result.comparable and result.falls_short:
        yield Finding(
            "worse-than-stated",
            "warning",
            f"The model does clearly worse here than in its own study. Scored alike, its "
            f"{metric.title.lower()} is {metric.with_interval(result.comparable)}, against "
            f"{metric.with_interval(result.own.score)}. Compare the people, the devices and where "
            "they were worn, and what the labels mean.",
        )
    if result.answered < _LITTLE_COVERAGE:
        reasons = listing(f"{n:,} {reason}" for reason, n in result.abstentions.items())
        yield Finding(
            "often-no-answer",
            "critical" if result.answered < _POOR_COVERAGE else "warning",
            f"{result.abstaining_in_words} Of the windows, {reasons}.",
        )
    if result.unknown_labels:
        named = (f"“{name}” ({count(n, 'window')})" for name, n in result.unknown_labels.items())
        yield Finding(
            "unknown-class",
            "warning",
            f"The model cannot give {listing(named, most=12)}, so these {_fate(result.task)}. "
            "If it knows one by another name, rename it with --relabel.",
        )


def _fate(task: Task) -> str:
    """A missing class is a miss, but a missing amount has no error."""
    return "count as wrong" if task.estimator_type == "classifier" else "are left out"
