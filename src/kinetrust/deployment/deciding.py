"""From a classifier's probabilities to labels: smoothed over time, and none where in doubt."""

from typing import NamedTuple

import numpy as np

from kinetrust.runtime.arrays import Bools, Floats, Ints, runs

DEFAULT_THRESHOLD = 0.6
# How long an activity is expected to last. The result hardly changes from 10 s to 2 minutes.
_BOUT_S = 25
# A change may lie anywhere between two windows' middles, which on average gives an eighth of each
# one's time to the other's label.
_EDGE_SHARE = 1 / 8


class Decided(NamedTuple):
    """A code is a class's place, or the number of classes plus a place in `REASONS`."""

    codes: Ints
    confidence: Floats


def decide(probabilities: Floats, unfamiliar: Bools, threshold: float) -> Decided:
    """Confidence means nothing for unfamiliar input, so there it is NaN."""
    n_classes, confidence = probabilities.shape[1], probabilities.max(axis=1)
    codes = np.where(confidence < threshold, n_classes, probabilities.argmax(axis=1))
    return Decided(
        np.where(unfamiliar, n_classes + 1, codes), np.where(unfamiliar, np.nan, confidence)
    )


def smoothed(probabilities: Floats, unfamiliar: Bools, hop_s: float, window_s: float) -> Floats:
    """Give each window's probabilities in the light of all others in an unbroken recording.

    This is the forward-backward algorithm of a hidden Markov model whose activities persist.
    """
    n_windows = len(probabilities)
    switch, reach = min(0.5, hop_s / _BOUT_S), max(1, round(window_s / 2 / hop_s))
    # Windows that overlap by more than half repeat each other's evidence.
    weights = np.where(unfamiliar[:, None], 1, probabilities.astype(float) + 1e-12) ** (1 / reach)
    joint = weights * _expected(weights, switch) * _expected(weights[::-1], switch)[::-1]
    joint /= joint.sum(axis=1, keepdims=True)
    places = np.arange(n_windows)
    around = sum(joint[(places + step).clip(0, n_windows - 1)] for step in (-reach, reach))
    return (1 - 2 * _EDGE_SHARE) * joint + _EDGE_SHARE * around


def steadied(smooth: Floats, raw: Floats, unfamiliar: Bools) -> Floats:
    """Lower smoothed probabilities to what the model itself said during the bout.

    A person's windows share their errors, so many weak votes do not add up to certainty.
    """
    codes, (firsts, stops) = smooth.argmax(axis=1), runs(smooth.argmax(axis=1))
    chosen = np.where(unfamiliar, 0, raw[np.arange(len(raw)), codes])
    surest = np.repeat(np.maximum.reduceat(chosen, firsts), stops - firsts)
    return smooth * np.minimum(1, surest / smooth.max(axis=1))[:, None]


def _expected(weights: Floats, switch: float) -> Floats:
    """Give each step's chances from the steps before it."""
    expected, anew = np.empty_like(weights), switch / weights.shape[1]
    chances = np.ones(weights.shape[1])
    for step, weight in enumerate(weights):
        expected[step] = chances
        chances = chances * weight * ((1 - switch) / chances.dot(weight)) + anew
    return expected
