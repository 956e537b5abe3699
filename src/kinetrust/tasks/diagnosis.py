"""How well one of two classes is detected: curves, the calibration of risk, predictive values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Bools, Floats, Ints, rows_by_code
from kinetrust.tasks.intervals import Estimate, share_over_people
from kinetrust.tasks.levels import Level, unit_means
from kinetrust.tasks.outcomes import log_odds
from kinetrust.tasks.predictions import Outcome, Predictions

_USUAL_PREVALENCES = (0.1, 0.01)
_MOST_POINTS, _MOST_BINS, _PEOPLE_A_BIN = 200, 10, 8


class RiskBin(NamedTuple):
    """Units of like risk: how many, their mean risk, and the share that are cases."""

    size: int
    risk: float
    observed: Estimate


class PredictiveValues(NamedTuple):
    prevalence: float
    positive: Estimate
    negative: Estimate


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The detection of `case`, at the label's level.

    Attributes
    ----------
    sensitivity, false_positive_rate, precision
        At each threshold, the highest first: the ROC and the precision-recall curve.
    brier, brier_of_guessing, bins
        The risk's mean squared error, that of giving everyone the prevalence, and its calibration.
    predictive_values
        At the study's own prevalence, and then at others.
    """

    case: str
    sensitivity: Floats
    false_positive_rate: Floats
    precision: Floats
    average_precision: float
    brier: float
    brier_of_guessing: float
    bins: tuple[RiskBin, ...]
    predictive_values: tuple[PredictiveValues, ...]


def diagnose(
    windows: Windows,
    tested: Predictions,
    level: Level,
    outcome: Outcome,
    *,
    case: str,
    confidence: Floats | None,
    prevalence: float | None,
    seed: int,
) -> Diagnosis:
    """`confidence` is the calibrated probability of each window's predicted class."""
    code = windows.classes.index(case)
    rows, chances = unit_means(windows, level, tested.rows, tested.probabilities.astype(float))
    risks = chances[:, code]
    if confidence is not None:
        calibrated = np.where(tested.predicted == code, confidence, 1 - confidence)
        risks = unit_means(windows, level, tested.rows, calibrated.astype(float))[1]
    is_case = windows.class_codes[rows] == code
    found, alarms = _counts_by_threshold(log_odds(chances) * (1 if code else -1), is_case)
    recall, precision = found / found[-1], found / (found + alarms)
    shown = np.unique(np.linspace(0, len(found) - 1, _MOST_POINTS).round().astype(int))
    rates = [outcome.detection_rates[windows.classes[which]] for which in (code, 1 - code)]
    prevalences = [is_case.mean(), *([prevalence] if prevalence else _USUAL_PREVALENCES)]
    return Diagnosis(
        case=case,
        sensitivity=recall[shown],
        false_positive_rate=alarms[shown] / alarms[-1],
        precision=precision[shown],
        average_precision=float(np.diff(recall, prepend=0) @ precision),
        brier=float(np.mean((risks - is_case) ** 2)),
        brier_of_guessing=float(is_case.var()),
        bins=_risk_bins(risks, is_case, windows.person_codes[rows], level, seed),
        predictive_values=tuple(
            predictive_values(rates[0], rates[1], float(p)) for p in prevalences
        ),
    )


def _counts_by_threshold(scores: Floats, is_case: Bools) -> tuple[Floats, Floats]:
    ranks = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(ranks, is_case).cumsum(), np.bincount(ranks, ~is_case).cumsum()


def _risk_bins(
    risks: Floats, is_case: Bools, people: Ints, level: Level, seed: int
) -> tuple[RiskBin, ...]:
    n_bins = np.clip(len(risks) // _PEOPLE_A_BIN, 2, _MOST_BINS)
    edges = np.quantile(risks, np.arange(1, n_bins) / n_bins)
    return tuple(
        RiskBin(
            len(members),
            float(risks[members].mean()),
            share_over_people(
                1.0 * is_case[members], people[members], seed, one_label_each=level == "person"
            ),
        )
        for members in rows_by_code(np.searchsorted(edges, risks))
    )


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> PredictiveValues:
    """By Bayes's rule. Each bound takes both rates at theirs, so the intervals are wide enough."""
    found, cleared = np.array(sensitivity) * prevalence, np.array(specificity) * (1 - prevalence)
    with np.errstate(invalid="ignore"):
        positive = found / (found + 1 - prevalence - cleared)
        negative = cleared / (cleared + prevalence - found)
    return PredictiveValues(prevalence, Estimate(*positive.tolist()), Estimate(*negative.tolist()))
