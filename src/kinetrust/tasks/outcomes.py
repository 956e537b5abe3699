"""Scores for each window, recording and person, where the label belongs to one of those."""

import numpy as np

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.intervals import (
    Estimate,
    estimate_over_people,
    share_over_people,
    unseen_people,
)
from kinetrust.tasks.levels import label_levels, unit_means
from kinetrust.tasks.metrics import score_predictions, worth_of_a_person
from kinetrust.tasks.predictions import Outcome, Predictions


def score_outcomes(
    windows: Windows, predictions: Predictions, positive: int | None, seed: int
) -> dict[str, Outcome]:
    """A recording or a person gets the class with the highest mean probability in its windows."""
    chances = predictions.probabilities.astype(float)
    levels = {"window": (predictions.rows, predictions.predicted, chances)}
    for level in label_levels(windows, windows.class_codes)[1:]:
        rows, means = unit_means(windows, level, predictions.rows, chances)
        is_scored = np.array_equal(rows, predictions.units.rows)
        levels[level] = rows, predictions.units.predicted if is_scored else means.argmax(1), means
    if len(levels) == 1 and len(windows.classes) > 2:
        return {}
    return {
        level: _outcome(windows, *tested, positive, seed, predictions.n_folds)
        for level, tested in levels.items()
    }


def _outcome(
    windows: Windows,
    rows: Ints,
    predicted: Ints,
    chances: Floats,
    positive: int | None,
    seed: int,
    n_folds: int,
) -> Outcome:
    scores = score_predictions(windows, rows, predicted, seed, n_folds)
    worth = worth_of_a_person(scores.confusions, n_folds)
    metrics = {name: scores.overall[name] for name in ("accuracy", "balanced_accuracy")}
    truth, people = windows.class_codes[rows], windows.person_codes[rows]
    if len(windows.classes) > 2 or not np.ptp(truth):
        return Outcome(len(rows), metrics, {})
    rates = [
        share_over_people(
            predicted[truth == code] == code,
            people[truth == code],
            seed,
            one_label_each=windows.one_label_each,
            worth=worth,
        )
        for code in (0, 1)
    ]
    if positive is not None:
        metrics |= {"sensitivity": rates[positive], "specificity": rates[1 - positive]}
    metrics["auc"] = auc(log_odds(chances), truth, people, seed, worth)
    return Outcome(len(rows), metrics, dict(zip(windows.classes, rates, strict=True)))


def log_odds(chances: Floats) -> Floats:
    """The ratio keeps apart probabilities that both round to 1."""
    return np.diff(np.log(chances + 1e-300))[:, 0]


def placements(scores: Floats, truth: Ints) -> Floats:
    """Give each unit's share of its pairs with the other class that are in the right order."""
    shares = np.empty(len(scores))
    for code in (0, 1):
        members, others = scores[truth == code], np.sort(scores[truth != code])
        below = np.searchsorted(others, members) + np.searchsorted(others, members, "right")
        shares[truth == code] = np.abs(1 - code - below / (2 * len(others)))
    return shares


def auc(scores: Floats, truth: Ints, person_codes: Ints, seed: int, worth: float = 1.0) -> Estimate:
    """The share of pairs from classes 0 and 1 that are in the right order, with ties counting half.

    Its interval comes from DeLong's `placements`.
    """
    shares = placements(scores, truth)
    area = float(shares[truth == 1].mean())
    people, person = np.unique(person_codes, return_inverse=True)
    hits, counts = (
        np.bincount(2 * person + truth, weights, 2 * len(people)).reshape(-1, 2).astype(float)
        for weights in (shares, np.ones(len(truth)))
    )
    # Either class alone can move the area all the way, so an unseen person brings one at a time.
    unseen = np.stack(unseen_people(hits, counts), axis=1)
    unseen = np.concatenate([unseen * [1, 0], unseen * [0, 1]])

    def linearised(sums: Floats) -> dict[str, Floats]:
        return {"auc": np.clip((sums[:, 0] / sums[:, 1]).sum(axis=1) - area, 0, 1)}

    estimate = estimate_over_people(
        np.stack([hits, counts], axis=1), unseen, linearised, seed, worth
    )
    return estimate["auc"]._replace(value=area)
