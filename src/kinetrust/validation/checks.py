"""Findings about an evaluation: the reasons to distrust its numbers."""

from collections.abc import Iterator

import numpy as np

from kinetrust.data.findings import Finding
from kinetrust.runtime.text import count
from kinetrust.tasks.intervals import Estimate, is_reliable_gain
from kinetrust.validation.evaluation import GUESSING, Evaluation
from kinetrust.validation.protocols import MIXED
from kinetrust.validation.shortcuts import check_shortcuts
from kinetrust.validation.worst_people import check_people

_NOTABLE_INFLATION = 0.03
_IDENTITY_INFLATION = 0.10
_FEW_PEOPLE = 5


def check_evaluation(result: Evaluation) -> Iterator[Finding]:
    task, windows, tested = result.task, result.windows, result.tested
    guessing = not task.beats_baseline(windows, tested, result.seed)
    if result.inflation and result.predictions[MIXED.name].shares_people:
        yield from _check_inflation(result, result.inflation, guessing)
    if guessing:
        score, guess = map(task.metric.show, (result.score.value, result.baseline.headline.value))
        yield Finding(
            GUESSING,
            "critical",
            f"On new people the model ({score}) is not reliably better than guessing "
            f"({task.baseline_title.lower()}: {guess}). Check the labels, and record more people.",
        )
    else:
        yield from check_people(result)
    yield from task.findings(windows, tested)
    yield from check_shortcuts(result)
    if result.conformal and result.level not in result.conformal.covered:
        yield Finding(
            "no-prediction-interval",
            "info",
            f"Too few training people were left to hold out for a {result.conformal.coverage:.0%} "
            f"prediction interval by {result.level}, so its coverage was not measured. With one "
            "label a person it takes about 12 people, and otherwise 5; a network needs more.",
        )
    if len(tested.scores.people) < _FEW_PEOPLE:
        people = count(len(tested.scores.people), "person", "people")
        enough = windows.n_people >= _FEW_PEOPLE
        advice = "Test everyone with --folds 2." if enough else f"Record at least {_FEW_PEOPLE}."
        yield Finding(
            "few-people",
            "warning",
            f"With {people} tested, the score says little about the next person. {advice}",
        )


def _check_inflation(result: Evaluation, inflation: Estimate, guessing: bool) -> Iterator[Finding]:
    gap = inflation.value
    metric, windows = result.task.metric, result.windows
    mixed, new = (
        metric.show(result.scores[name].headline.value) for name in (MIXED.name, result.headline)
    )
    contrast, title = f"{mixed} in shuffled folds and {new} on new people", metric.title.lower()
    if windows.one_label_each and _recognises_people(result, gap, guessing):
        yield Finding(
            "identity-shortcut",
            "critical" if guessing else "warning",
            f"The model recognises people {'rather than' if guessing else 'as well as'} "
            f"{windows.origin.outcome}. Each person has one label, and {title} is {contrast}. "
            "Report only the new-person score; more people help, more windows do not.",
        )
    elif gap >= _NOTABLE_INFLATION * result.scale and inflation.low > 0:
        size = f"{100 * gap:.1f} points" if metric.is_share else metric.show(gap)
        errs = "understates" if metric.lower_is_better else "overstates"
        yield Finding(
            "inflated-by-mixing",
            "warning",
            f"Shuffled cross-validation {errs} {title} by {size}: {contrast}. Report the "
            "new-person score.",
        )


def _recognises_people(result: Evaluation, gap: float, guessing: bool) -> bool:
    """Shuffled folds must clearly beat both the test on new people and guessing."""
    mixed, new = result.predictions[MIXED.name], result.tested
    lead = mixed.scores.headline.value - result.baseline.headline.value
    lead *= -1 if result.task.metric.lower_is_better else 1
    if min(gap, lead) < _IDENTITY_INFLATION * result.scale:
        return False
    # Luck can make a few people right in one test alone, so their windows must show the gap.
    rows, first, second = np.intersect1d(mixed.rows, new.rows, return_indices=True)
    rivals = [new.predicted[second]]
    if guessing:
        rivals.append(np.full(len(rows), result.task.baseline(result.windows, new)[0]))
    gains = (result.task.gains(result.windows, rows, mixed.predicted[first], x) for x in rivals)
    people = result.windows.person_codes[rows]
    return any(is_reliable_gain(each, people, result.seed) for each in gains)
