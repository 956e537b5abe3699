"""The task of telling classes apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, json_numbers, listing
from kinetrust.tasks.intervals import Estimate, exact_bounds, gain_over_people
from kinetrust.tasks.levels import Level, unit_means
from kinetrust.tasks.metrics import commonest_class, score_predictions
from kinetrust.tasks.outcomes import score_outcomes
from kinetrust.tasks.positive_class import positive_class
from kinetrust.tasks.predictions import Outcome, Predictions, Scores, Units
from kinetrust.tasks.task import Metric, Task

MAX_CLASSES = 200
_POOR_RECALL = 0.5
_MOST_WORTH = 0.75
# Where balanced accuracy is this much lower, accuracy alone misleads.
_HIDDEN_BY_ACCURACY = 0.05


@dataclass(frozen=True)
class Classification(Task):
    """Estimators learn class indices. Of two classes, `positive` is the one to detect.

    With `by_window`, windows are scored also where the label belongs to the person.
    """

    positive: str | None = None
    by_window: bool = field(default=False, kw_only=True)

    name = "classification"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "accuracy": Metric("Accuracy", is_share=True),
        "balanced_accuracy": Metric("Balanced accuracy (mean recall)", is_share=True),
        "macro_precision": Metric("Precision", is_share=True),
        "macro_false_positive_rate": Metric("False-positive rate", True, lower_is_better=True),
        "macro_f1": Metric("F1", is_share=True),
        "kappa": Metric("Cohen’s kappa"),
    }
    outcome_metrics: ClassVar[Mapping[str, Metric]] = {
        "accuracy": metrics["accuracy"],
        "balanced_accuracy": Metric("Balanced accuracy", is_share=True),
        "sensitivity": Metric("Sensitivity", is_share=True),
        "specificity": Metric("Specificity", is_share=True),
        "auc": Metric("AUC"),
    }
    estimator_type = "classifier"
    baseline_title = "Always the commonest class"
    section = "classification.html"

    def prepare(self, windows: Windows) -> Self:
        classes = windows.classes
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"{windows.origin.title} has windows of {count(len(classes), 'class', 'classes')} "
                f"({listing(classes)}), and a classifier needs 2 to {MAX_CLASSES}. Check that the "
                "label column is the right one, and that the windows are short enough."
            )
        index = positive_class(classes, self.positive)
        return replace(self, positive=None if index is None else classes[index])

    def targets(self, windows: Windows) -> Ints:
        return windows.class_codes

    def strata(self, windows: Windows) -> Windows:
        return windows

    def baseline(self, windows: Windows, tested: Predictions) -> Ints:
        return np.full(len(tested.units.rows), commonest_class(windows, tested.units.rows))

    def level(self, windows: Windows) -> Level:
        return "person" if windows.one_label_each and not self.by_window else "window"

    def units(self, windows: Windows, rows: Ints, predicted: Ints, probabilities: Floats) -> Units:
        """A person gets the class with the highest mean probability in their windows."""
        if self.level(windows) == "window":
            return Units(rows, predicted)
        people, means = unit_means(windows, "person", rows, probabilities)
        return Units(people, means.argmax(axis=1))

    def values(self, truth: Ints, predicted: Ints) -> Mapping[str, Floats]:
        return {"accuracy": (predicted == truth).astype(float)}

    def score(
        self, windows: Windows, rows: Ints, predicted: Ints, seed: int, n_folds: int = 1
    ) -> Scores:
        return score_predictions(windows, rows, predicted, seed, n_folds)

    def by_person(
        self, windows: Windows, rows: Ints, predicted: Ints, scores: Scores
    ) -> dict[str, Floats]:
        """With one label, a person is simply right or wrong; their share of windows says more."""
        if self.level(windows) == "window":
            return scores.per_person
        person = np.unique(windows.person_codes[rows], return_inverse=True)[1]
        right = np.bincount(person, predicted == windows.class_codes[rows])
        return {"accuracy": right / np.bincount(person)}

    def mean_gain(self, windows: Windows, rows: Ints, gains: Floats, seed: int) -> Estimate:
        people = windows.person_codes[rows]
        return gain_over_people(gains, people, seed, one_label_each=windows.one_label_each)

    def beats_baseline(self, windows: Windows, tested: Predictions, seed: int) -> bool:
        if not windows.one_label_each:
            return super().beats_baseline(windows, tested, seed)
        # A paired gain would mostly measure which classes a resample holds.
        sizes = np.bincount(windows.class_codes[tested.units.rows])
        least = tested.scores.accuracy.low
        if tested.n_folds > 1 and not self.by_window:
            # The interval trusts people who are all right, but noise too ties a few together.
            right = np.trace(tested.scores.confusion)
            least = min(
                least, exact_bounds(_MOST_WORTH * right, _MOST_WORTH * (sizes.sum() - right))[0]
            )
        guess = sizes.max() / sizes.sum()
        if least > guess or len(windows.classes) > 2 or tested.scores.accuracy.value <= guess:
            return bool(least > guess)
        # Accuracy throws away how sure the model was, so a ranking can show what it cannot.
        area = self.outcomes(windows, tested, seed)["person"].metrics.get("auc")
        return bool(area and area.low > 0.5)

    def outcomes(self, windows: Windows, tested: Predictions, seed: int) -> dict[str, Outcome]:
        index = None if self.positive is None else windows.classes.index(self.positive)
        return score_outcomes(windows, tested, index, seed)

    def findings(self, windows: Windows, tested: Predictions) -> Iterator[Finding]:
        classes, kept = windows.classes, ~windows.copies
        performed = np.zeros((len(windows.people), len(classes)), dtype=bool)
        performed[windows.person_codes[kept], windows.class_codes[kept]] = True
        n_people, recall = performed.sum(axis=0), tested.scores.per_class["recall"]
        if lone := [f"“{classes[code]}”" for code in np.flatnonzero(n_people == 1)]:
            yield Finding(
                "class-in-one-subject",
                "warning",
                f"Only one person has {listing(lone)}. When that person is held out, the model has "
                "never seen the class and must miss it. Record it from more people, or merge it.",
            )
        missed = np.flatnonzero((recall < _POOR_RECALL) & (n_people > 1))
        if rates := [f"“{classes[code]}” ({recall[code]:.0%} found)" for code in missed]:
            units = "people" if self.level(windows) == "person" else "windows"
            yield Finding(
                "class-mostly-missed",
                "warning",
                f"On new people the model misses most {units} of "
                f"{count(len(rates), 'class', 'classes')}: {listing(rates)}. Accuracy hides this; "
                "read the balanced accuracy and the confusion matrix.",
            )

    def columns(self, windows: Windows, tested: Predictions) -> dict[str, NDArray[Any]]:
        return {
            "label": windows.labels[tested.rows],
            "predicted": np.array(windows.classes)[tested.predicted],
            "confidence": tested.probabilities[np.arange(len(tested.rows)), tested.predicted],
        }

    def details(self, scores: Scores) -> dict[str, Any]:
        return {
            "confusion": scores.confusion.tolist(),
            "per_class": {name: json_numbers(rates) for name, rates in scores.per_class.items()},
        }

    def claim(self, score: float, level: Level) -> str:
        return (
            f"is right for {score:.1%} of them"
            if level == "person"
            else f"is right {score:.1%} of the time"
        )

    def claim_of(self, scores: Scores, level: Level) -> str:
        claim, balanced = super().claim_of(scores, level), scores.overall["balanced_accuracy"].value
        if scores.accuracy.value - balanced < _HIDDEN_BY_ACCURACY:
            return claim
        return f"{claim} ({balanced:.1%} if every class counts alike)"

    def in_methods(self, level: Level) -> str:
        pooled = (
            "Each person was scored once, with the class of the highest mean probability. "
            if level == "person"
            else ""
        )
        return (
            f"{pooled}The primary measure was accuracy, which we compared with always predicting "
            "the commonest class. Because accuracy favours common classes, we also report balanced "
            "accuracy (the mean recall of the classes), macro-averaged F1 and Cohen’s kappa."
        )

    def in_results(self, scores: Scores, baseline: Scores, interval: str) -> str:
        balanced, f1, kappa = (
            self.metrics[name].with_interval(scores.overall[name])
            for name in ("balanced_accuracy", "macro_f1", "kappa")
        )
        return (
            f"Accuracy was {scores.accuracy.value:.1%}{interval}, against "
            f"{baseline.accuracy.value:.1%} for always predicting the commonest class. Balanced "
            f"accuracy was {balanced}, macro F1 {f1} and Cohen’s kappa {kappa}."
        )
