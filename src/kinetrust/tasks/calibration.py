"""From a model's scores to probabilities that can be taken at their word."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kinetrust.runtime.arrays import Floats, Ints


class Calibration(NamedTuple):
    """Temperature scaling that can also bend, since a model's worst errors are its surest.

    A class whose score is `gap` below the best gets the log-odds
    ``-scale * ((1 + gap) ** power - 1) / power``, so the order of the classes never changes.
    The default is a plain softmax.
    """

    scale: float = 1.0
    power: float = 1.0

    def probabilities(self, scores: Any) -> Any:
        """Take scores shaped (windows, classes), of any Array API library."""
        xp = scores.__array_namespace__()
        gaps = xp.max(scores, axis=1, keepdims=True) - scores
        odds = xp.exp((1 - (1 + gaps) ** self.power) * (self.scale / self.power))
        return odds / xp.sum(odds, axis=1, keepdims=True)


class Curve(NamedTuple):
    """Windows in bins of confidence: how many, how sure on average, and how often right."""

    windows: Ints
    confidence: Floats
    accuracy: Floats

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(self.windows @ abs(self.confidence - self.accuracy) / self.windows.sum())


class Coverage(NamedTuple):
    """For each least confidence: the share of windows that reach it, and their accuracy."""

    thresholds: Floats
    shares: Floats
    accuracy: Floats


@dataclass(frozen=True, eq=False)
class Reliability:
    """How far the confidence of the headline's predictions can be trusted.

    Attributes
    ----------
    confidence
        The calibrated probability of each prediction.
    by_fold
        Each fold's calibration, learnt from its training people; None where they were too few,
        and the default where they did not show the model's own confidence to be wrong.
    overall
        The calibration learnt from all folds' predictions, for a model fitted on everyone.
    curve, raw_curve
        With and without calibration.
    """

    confidence: Floats
    by_fold: tuple[Calibration | None, ...]
    overall: Calibration
    curve: Curve
    raw_curve: Curve
    coverage: Coverage
