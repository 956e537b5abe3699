"""Metrics, all from confusion matrices shaped (..., true class, predicted class)."""

import numpy as np

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Scores
from kinetrust.core.windows import Windows
from kinetrust.scoring.intervals import estimate_over_people


def score_predictions(windows: Windows, rows: Ints, predicted: Ints, seed: int) -> Scores:
    people, person = np.unique(windows.person_codes[rows], return_inverse=True)
    shape = (len(people), len(windows.classes), len(windows.classes))
    cells = np.ravel_multi_index((person, windows.class_codes[rows], predicted), shape)
    confusions = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    return Scores(
        overall=estimate_over_people(confusions, overall_metrics, seed),
        people=tuple(windows.people[code] for code in people),
        per_person=overall_metrics(confusions),
        per_class=class_metrics(confusions.sum(axis=0)),
        confusions=confusions,
    )


def commonest_class(windows: Windows, rows: Ints) -> int:
    """What the baseline always guesses."""
    return int(np.bincount(windows.class_codes[rows]).argmax())


def class_metrics(confusion: Floats | Ints) -> dict[str, Floats]:
    """Give each class's metrics, NaN where a class neither occurs nor is predicted."""
    hits, actual, claimed = _margins(confusion)
    involved = actual + claimed > 0
    others = actual.sum(axis=-1, keepdims=True) - actual
    return {
        "precision": np.where(involved, _ratio(hits, claimed), np.nan),
        "recall": np.where(actual > 0, _ratio(hits, actual), np.nan),
        "false_positive_rate": np.where(involved, _ratio(claimed - hits, others), np.nan),
        "f1": np.where(involved, _ratio(2 * hits, actual + claimed), np.nan),
    }


def overall_metrics(confusion: Floats | Ints) -> dict[str, Floats]:
    hits, actual, claimed = _margins(confusion)
    total = actual.sum(axis=-1)
    accuracy = hits.sum(axis=-1) / total
    chance = (actual * claimed).sum(axis=-1) / total**2
    macro = {name: np.nanmean(v, axis=-1) for name, v in class_metrics(confusion).items()}
    return {
        "accuracy": accuracy,
        "balanced_accuracy": macro["recall"],
        **{f"macro_{name}": value for name, value in macro.items()},
        "kappa": _ratio(accuracy - chance, 1 - chance),
    }


def _margins(confusion: Floats | Ints) -> tuple[Floats, Floats, Floats]:
    counts = np.asarray(confusion, dtype=float)
    return np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(whole), where=whole > 0)
