"""Scores for each window, recording and person, where the label belongs to one of those."""

import re

import numpy as np

from kinetrust.core.arrays import Bools, Floats, Ints, rows_by_code
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimate, Outcome, Predictions
from kinetrust.core.text import listing
from kinetrust.core.windows import Windows
from kinetrust.scoring.intervals import estimate_over_people
from kinetrust.scoring.metrics import score_predictions

_NEGATIVE = re.compile(
    r"control|healthy|normal|typical|negative|non?\b.*|not\b.*|false|hc|td|0", re.I
)


def positive_class(classes: tuple[str, ...], given: str | None) -> int | None:
    """Of two classes, the one to detect: by default, not the one that is named like a control."""
    if given is not None and (len(classes) != 2 or str(given) not in classes):
        raise InputError(f"positive must name one of two classes; the data has {listing(classes)}.")
    if len(classes) != 2:
        return None
    if given is not None:
        return classes.index(str(given))
    return 0 if _NEGATIVE.fullmatch(classes[1].replace("_", " ")) else 1


def score_outcomes(
    windows: Windows, predictions: Predictions, positive: int | None, seed: int
) -> dict[str, Outcome]:
    """A recording or a person gets the class with the highest mean probability in its windows."""
    rows, truth = predictions.rows, windows.class_codes[predictions.rows]
    levels = {"window": (rows, predictions.predicted, predictions.probabilities.astype(float))}
    for level, codes in {
        "recording": windows.recording_codes,
        "person": windows.person_codes,
    }.items():
        groups = rows_by_code(codes[rows])
        if all((truth[own] == truth[own[0]]).all() for own in groups) and (
            len(groups) < len(rows) or level == "person"
        ):
            means = np.array([levels["window"][2][own].mean(axis=0) for own in groups])
            levels[level] = rows[[own[0] for own in groups]], means.argmax(axis=1), means
    if len(levels) == 1 and positive is None:
        return {}
    outcomes = {}
    for level, (own, predicted, chances) in levels.items():
        scores = score_predictions(windows, own, predicted, seed)
        metrics = {name: scores.overall[name] for name in ("accuracy", "balanced_accuracy")}
        if positive is not None:
            metrics |= _detection(scores.confusions, positive, seed)
            # The ratio keeps apart probabilities that both round to 1.
            odds = np.diff(np.log(chances[:, [1 - positive, positive]] + 1e-300))[:, 0]
            metrics["auc"] = _auc(
                odds, windows.class_codes[own] == positive, windows.person_codes[own], seed
            )
        outcomes[level] = Outcome(len(own), metrics)
    return outcomes


def _detection(confusions: Ints, positive: int, seed: int) -> dict[str, Estimate]:
    def rates(totals: Floats) -> dict[str, Floats]:
        classes = {"sensitivity": positive, "specificity": 1 - positive}
        return {
            name: _share(totals[:, c, c], totals[:, c].sum(axis=1)) for name, c in classes.items()
        }

    return estimate_over_people(confusions, rates, seed)


def _auc(scores: Floats, is_positive: Bools, people: Ints, seed: int) -> Estimate:
    """The share of positive and negative pairs in the right order, with ties counting half."""
    person = np.unique(people, return_inverse=True)[1]
    n_people = int(person.max()) + 1
    ordered = np.empty((n_people, n_people))
    for other, own in enumerate(rows_by_code(person)):
        negatives = np.sort(scores[own[~is_positive[own]]])
        below = np.searchsorted(negatives, scores[is_positive]) + np.searchsorted(
            negatives, scores[is_positive], "right"
        )
        ordered[:, other] = np.bincount(person[is_positive], below / 2, n_people)
    n_positive, n_negative = (
        np.bincount(person[own], minlength=n_people) for own in (is_positive, ~is_positive)
    )

    def area(times: Floats) -> dict[str, Floats]:
        return {
            "auc": _share(
                np.vecdot(times @ ordered, times), (times @ n_positive) * (times @ n_negative)
            )
        }

    # Summing rows of the identity gives how many times a resample holds each person.
    return estimate_over_people(np.eye(n_people), area, seed)["auc"]


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
