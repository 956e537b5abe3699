"""Findings about an evaluation: the reasons to distrust its numbers."""

import re
from collections.abc import Iterator

import numpy as np

from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.intervals import Estimate, mean_over_people
from kinetrust.tasks.metrics import commonest_class
from kinetrust.tasks.predictions import Predictions

_NOTABLE_INFLATION = 0.03
_IDENTITY_INFLATION = 0.10
_FEW_PEOPLE = 5
_POOR_RECALL = 0.5
_MOST_GRADES = 6


def check_evaluation(
    windows: Windows, predictions: dict[str, Predictions], inflation: Estimate | None, seed: int
) -> Iterator[Finding]:
    new = predictions["new_subject"]
    accuracy = new.scores.accuracy.value
    # Which people have which classes.
    performed = np.zeros((len(windows.people), len(windows.classes)), dtype=bool)
    performed[windows.person_codes[~windows.copies], windows.class_codes[~windows.copies]] = True
    performed = performed[performed.any(axis=1)]
    guessing = list(_check_baseline(windows, new, seed))
    if inflation and predictions["mixed"].shares_people:
        contrast = (
            f"{accuracy + inflation.value:.1%} in shuffled folds and {accuracy:.1%} on new people"
        )
        if windows.one_label_each and inflation.value >= _IDENTITY_INFLATION:
            yield Finding(
                "identity-shortcut",
                "critical" if guessing else "warning",
                f"The model recognises people {'rather than' if guessing else 'as well as'} "
                f"{windows.origin.outcome}. Each person has one label, and accuracy is {contrast}. "
                "Report only the new-person score; more people help, more windows do not.",
            )
        if inflation.value >= _NOTABLE_INFLATION:
            yield Finding(
                "inflated-by-mixing",
                "warning",
                f"Shuffled cross-validation overstates accuracy by {100 * inflation.value:.1f} "
                f"points: {contrast}. Report the new-person score.",
            )
    yield from guessing
    yield from _check_amounts(windows)
    yield from _check_classes(windows, new, performed.sum(axis=0))
    if (n_tested := len(new.scores.people)) < _FEW_PEOPLE:
        enough = len(performed) >= _FEW_PEOPLE
        advice = "Test everyone with --folds 2." if enough else f"Record at least {_FEW_PEOPLE}."
        yield Finding(
            "few-people",
            "warning",
            f"With {count(n_tested, 'person', 'people')} tested, the score says little about "
            f"the next person. {advice}",
        )


def _check_baseline(windows: Windows, new: Predictions, seed: int) -> Iterator[Finding]:
    truth = windows.class_codes[new.rows]
    commonest = commonest_class(windows, new.rows)
    if windows.one_label_each:
        least_gain = new.scores.accuracy.low - np.mean(truth == commonest)
    else:
        gains = (new.predicted == truth).astype(float) - (truth == commonest)
        gain = mean_over_people(gains, windows.person_codes[new.rows], seed)
        # One tested person gives no interval.
        least_gain = np.fmin(gain.low, gain.value)
    if not least_gain > 0:
        yield Finding(
            "no-better-than-baseline",
            "critical",
            f"On new people the model ({new.scores.accuracy.value:.1%}) is not reliably more "
            f"accurate than always guessing “{windows.classes[commonest]}” "
            f"({np.mean(truth == commonest):.1%}). Check the labels, and record more people.",
        )


def _check_amounts(windows: Windows) -> Iterator[Finding]:
    classes = windows.classes
    if (
        len(classes) > _MOST_GRADES
        and all(re.fullmatch(r"-?\d+([.,]\d+)?", c) for c in classes)
        and (windows.one_label_each or not all(map(str.isdecimal, classes)))
    ):
        yield Finding(
            "label-is-an-amount",
            "warning",
            f"The label looks like an amount ({listing(classes, most=3)}), and each value was "
            "taken for a class of its own. Kinetrust does no regression; group the values.",
        )


def _check_classes(windows: Windows, new: Predictions, n_people: Ints) -> Iterator[Finding]:
    if lone := [f"“{windows.classes[code]}”" for code in np.flatnonzero(n_people == 1)]:
        yield Finding(
            "class-in-one-subject",
            "warning",
            f"Only one person has {listing(lone)}. When that person is held out, the model has "
            "never seen the class and must miss it. Record it from more people, or merge it.",
        )
    recall = new.scores.per_class["recall"]
    missed = np.flatnonzero((recall < _POOR_RECALL) & (n_people > 1))
    if missed.size:
        rates = [f"“{windows.classes[code]}” ({recall[code]:.0%} found)" for code in missed]
        yield Finding(
            "class-mostly-missed",
            "warning",
            f"On new people the model misses most windows of "
            f"{count(len(missed), 'class', 'classes')}: {listing(rates)}. Accuracy hides this; "
            "read the balanced accuracy and the confusion matrix.",
        )
