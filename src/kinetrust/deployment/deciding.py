"""From a classifier's probabilities to labels, and none where in doubt."""

from typing import NamedTuple

import numpy as np

from kinetrust.runtime.arrays import Bools, Floats, Ints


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
