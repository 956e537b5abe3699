"""Fits a calibration to held-out scores, and measures how well confidence matches accuracy."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.tasks.calibration import Calibration, Coverage, Curve
from kinetrust.tasks.intervals import with_one_more_person

BINS = 15
# Two parameters need no more scores than this.
_MOST_SCORES = 2**17
_LOG_SCALES, _POWERS = (-9, 5), (0.02, 1.5)


def choose_calibration(scores: Floats, truth: Ints, person_codes: Ints) -> Calibration | None:
    """Fit a calibration, but keep the model's own confidence unless these people show it wrong.

    A few easy people would otherwise make a model too sure of everyone else.
    """
    fitted, right = fit_calibration(scores, truth), scores.argmax(axis=1) == truth
    if fitted is None:
        return None
    raw, calibrated = (way.probabilities(scores).max(axis=1) for way in (Calibration(), fitted))
    low, high = with_one_more_person(right, person_codes)
    helps = reliability_curve(calibrated, right).error < reliability_curve(raw, right).error
    return fitted if helps and not low <= raw.mean() <= high else Calibration()


def fit_calibration(scores: Floats, truth: Ints) -> Calibration | None:
    """Maximise the likelihood. A class that the model never saw has the score minus infinity."""
    rows = np.flatnonzero(np.isfinite(scores[np.arange(len(truth)), truth]))
    if not rows.size:
        return None
    rows = rows[:: len(rows) * scores.shape[1] // _MOST_SCORES + 1]
    scores, seen = scores[rows].astype(float), np.isfinite(scores[rows])
    logs = np.log1p(np.where(seen, scores.max(axis=1, keepdims=True) - scores, 0))
    # As in Platt's method, so that a few windows without an error do not promise certainty.
    doubt = 1 / (len(rows) + 2)
    targets = doubt * seen / seen.sum(axis=1, keepdims=True)
    targets[np.arange(len(rows)), truth[rows]] += 1 - doubt

    def loss(parameters: Floats) -> tuple[float, list[float]]:
        scale, power = np.exp(parameters[0]), parameters[1]
        grown = np.exp(power * logs)
        logits = (1 - grown) * (scale / power)
        chances = log_softmax(np.where(seen, logits, -np.inf), axis=1)
        excess = (np.exp(chances) - targets) / len(rows)
        by_power = -(logits + scale * grown * logs) / power
        value = -np.vdot(targets[seen], chances[seen]) / len(rows)
        return value, [np.vdot(excess, logits), np.vdot(excess, by_power)]

    best = minimize(loss, [0, 0.5], jac=True, method="L-BFGS-B", bounds=[_LOG_SCALES, _POWERS]).x
    return Calibration(float(np.exp(best[0])), float(best[1]))


def reliability_curve(confidence: Floats, right: Bools) -> Curve:
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins)
    sure, hits = (np.bincount(bins, values)[counts > 0] for values in (confidence, right))
    counts = counts[counts > 0]
    return Curve(counts, sure / counts, hits / counts)


def accuracy_by_coverage(confidence: Floats, right: Bools) -> Coverage:
    thresholds = np.r_[np.arange(100) / 100, 0.995, 0.999]
    order = np.argsort(-confidence)
    kept = np.searchsorted(-confidence[order], -thresholds, side="right")
    thresholds, kept = thresholds[kept > 0], kept[kept > 0]
    return Coverage(thresholds, kept / len(right), np.cumsum(right[order])[kept - 1] / kept)
