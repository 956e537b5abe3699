"""Calibrates each fold on inner folds of its training people, and scores that on its test rows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kinetrust.data.splits import split_inside
from kinetrust.models.capabilities import model_tags
from kinetrust.models.networks import taking_turns
from kinetrust.models.predicting import calibration_from_validation, in_chunks, logits
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.calibration import Calibration, Reliability
from kinetrust.tasks.predictions import Estimator, Fold, Predictions
from kinetrust.tasks.reliability import (
    accuracy_by_coverage,
    choose_calibration,
    reliability_curve,
)
from kinetrust.validation.runner import Runner

_TEAMS, _INNER_FOLDS = 5, 3
_STEP = "Calibrating"
# Some rows, and the scores that a model gave them without having seen their people.
_HeldOut = tuple[Ints, Floats]


def calibrate(runner: Runner, estimator: Estimator, tested: Predictions) -> Reliability:
    """The folds' models and their labels stay as they are."""
    folds, codes = tested.folds, runner.windows.class_codes
    if model_tags(estimator).network:
        by_fold = [
            calibration_from_validation(
                runner.x, codes, runner.windows.person_codes, f.estimator, f.train
            )
            for f in folds
        ]
    elif len(folds) > 2:
        by_fold = _from_teams(runner, estimator, folds)
    else:
        by_fold = [_from_inner_folds(runner, estimator, fold) for fold in folds]

    def score(fold: Fold) -> _HeldOut:
        return _score(runner, fold.estimator, fold.test)

    with taking_turns(estimator):
        outer = list(in_threads(score, folds, step=_STEP, jobs=runner.jobs))
    confidence = np.empty(len(tested.rows), dtype=np.float32)
    for (rows, scores), calibration in zip(outer, by_fold, strict=True):
        places = np.searchsorted(tested.rows, rows)
        chances = (calibration or Calibration()).probabilities(scores)
        confidence[places] = chances[np.arange(len(rows)), tested.predicted[places]]
    right = tested.predicted == codes[tested.rows]
    raw = tested.probabilities[np.arange(len(right)), tested.predicted]
    return Reliability(
        confidence=confidence,
        by_fold=tuple(by_fold),
        overall=_fit(runner, outer) or Calibration(),
        curve=reliability_curve(confidence, right),
        raw_curve=reliability_curve(raw, right),
        coverage=accuracy_by_coverage(confidence, right),
    )


def _from_teams(
    runner: Runner, estimator: Estimator, folds: Sequence[Fold]
) -> list[Calibration | None]:
    """Deal the folds into teams, and fit one model without each pair of teams.

    What that model says of one team calibrates the other's folds, so ten fits serve them all.
    """
    n_teams = min(_TEAMS, len(folds))
    teams = [
        np.sort(np.concatenate([fold.test for fold in folds[team::n_teams]]))
        for team in range(n_teams)
    ]
    pairs = list(combinations(range(n_teams), 2))
    trains = [
        np.sort(np.concatenate([own for team, own in enumerate(teams) if team not in pair]))
        for pair in pairs
    ]
    solved = runner.solve(estimator, trains, _STEP)

    def run(index: int) -> list[_HeldOut]:
        fitted = solved[index] if solved else _fit_if_possible(runner, estimator, trains[index])
        return [] if fitted is None else [_score(runner, fitted, teams[t]) for t in pairs[index]]

    inner: list[list[_HeldOut]] = [[] for _ in teams]
    outcomes = in_threads(run, range(len(pairs)), step=_STEP, jobs=runner.jobs)
    for pair, scored in zip(pairs, outcomes, strict=True):
        for team, of_the_other in zip(pair, reversed(scored), strict=False):
            inner[team].append(of_the_other)
    calibrations = list(
        in_threads(lambda own: _fit(runner, own), inner, step=_STEP, jobs=runner.jobs)
    )
    return [calibrations[place % n_teams] for place in range(len(folds))]


def _from_inner_folds(runner: Runner, estimator: Estimator, fold: Fold) -> Calibration | None:
    codes, people = runner.windows.class_codes[fold.train], runner.windows.person_codes[fold.train]
    # One person's own windows say nothing of how sure to be about someone else.
    if (people == people[0]).all():
        return None

    def run(split: tuple[Ints, Ints]) -> _HeldOut | None:
        train, test = (fold.train[places] for places in split)
        fitted = _fit_if_possible(runner, estimator, train)
        return None if fitted is None else _score(runner, fitted, test)

    splits = split_inside(codes, people, _INNER_FOLDS, runner.seed)
    return _fit(runner, list(filter(None, in_threads(run, splits, step=_STEP, jobs=runner.jobs))))


def _fit_if_possible(runner: Runner, estimator: Estimator, rows: Ints) -> Estimator | None:
    try:
        return runner.fit(estimator, rows)
    # An inner fold may be too small for a model that is fine on the outer one.
    except ValueError:
        return None


def _score(runner: Runner, fitted: Estimator, rows: Ints) -> _HeldOut:
    n_classes = len(runner.windows.classes)
    return rows, np.concatenate([logits(fitted, x, n_classes) for x in in_chunks(runner.x, rows)])


def _fit(runner: Runner, parts: Sequence[_HeldOut]) -> Calibration | None:
    if not parts:
        return None
    rows, scores = map(np.concatenate, zip(*parts, strict=True))
    return choose_calibration(
        scores, runner.windows.class_codes[rows], runner.windows.person_codes[rows]
    )
