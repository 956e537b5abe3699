"""Tells row numbers, clocks and counters from measurements that happen only to rise or fall."""

import re
from collections.abc import Sequence

import numpy as np

from kinetrust.data.features import are_statistics
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import words

_COUNTING = re.compile(
    r"elapsed|uptime|clock|timer|(?:time)?stamps?|ticks?|epoch|since|counter|cum(?:ulative|sum)?|"
    r"odo(?:meter)?|battery|millis|micros|nanos"
)
_MOVING = re.compile(
    r"pelvis|hips?|com|trunk|sacrum|root|torso|head|foot|heel|toe|ankle|marker|pos|position|"
    r"forward|displacement|translation|t[xyz]"
)
_SINCE_1970 = 1e9
_FEWEST_STEPS = 20


def channel_counts(name: str, steps: Sequence[Floats], seconds: Sequence[float]) -> bool:
    """Whether a channel that goes only one way is a counter, and not a position.

    `steps` holds each recording's changes from sample to sample, which took `seconds` in all.
    """
    joined = np.abs(np.concatenate(steps))
    are_whole = bool((joined == np.round(joined)).all())
    if _has_word(name, _COUNTING) or (are_whole and not np.ptp(joined)):
        return True
    if _has_word(name, _MOVING):
        return False
    # A tally of events stands still between them.
    if are_whole or not np.median(joined):
        return True
    # A clock has one pace in all recordings, and a row number one step; people have neither.
    paces = [abs(part.sum()) / s for part, s in zip(steps, seconds, strict=True) if s > 0]
    sizes = [abs(float(np.median(part))) for part in steps if part.size]
    return not (drifts(max(steps, key=len)) or (_differ(paces) and _differ(sizes)))


def column_counts(name: str, steps: Floats, level: float, *, in_time_order: bool) -> bool:
    """Whether a table's column is a counter, and not a feature by which the rows were sorted.

    `steps` are its changes from row to row, and `level` is its lowest value.
    """
    steps = steps[np.isfinite(steps)]
    if len(steps) < _FEWEST_STEPS:
        return False
    steps = steps if np.mean(steps > 0) > 0.5 else -steps
    if np.mean(steps > 0) <= 0.9:
        return False
    rises = steps[steps > 0]
    are_whole = bool((rises == np.round(rises)).all())
    if _has_word(name, _COUNTING) or (are_whole and not np.ptp(rises)):
        return True
    if _has_word(name, _MOVING):
        return False
    if in_time_order or (level > _SINCE_1970 and not are_statistics([name])):
        return True
    # Whole measurements that lie this close would sometimes be equal; row numbers never are.
    if are_whole and (rises == 1).sum() >= 14 and steps.all():
        return True
    return _are_even(steps[steps >= 0]) and (are_whole or not drifts(rises))


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words(name)))


def _differ(values: Sequence[float]) -> bool:
    return bool(values) and bool(np.ptp(np.quantile(values, [0.1, 0.9])) > 0.05 * np.median(values))


def drifts(steps: Floats) -> bool:
    """Whether the steps change smoothly, as a speed does. A clock's jitter is not smooth."""
    if len(steps) < _FEWEST_STEPS or np.ptp(np.quantile(steps, [0.25, 0.75])) < 0.01 * abs(
        np.median(steps)
    ):
        return False
    centred = steps - steps.mean()
    return bool(centred[1:] @ centred[:-1] > 0.5 * (centred @ centred))


def _are_even(steps: Floats) -> bool:
    """Whether neighbouring steps are more alike than those of sorted measurements can be.

    Whatever a sample's distribution, its spacings are locally exponential. One spacing's share of
    two is then uniform, and lies 0.25 from a half on average, with a standard error of 0.17 / √n.
    """
    sums = steps[1:] + steps[:-1]
    unevenness = np.abs(steps[1:][sums > 0] / sums[sums > 0] - 0.5).mean()
    return bool(unevenness < min(0.21, 0.25 - 4 * 0.17 / np.sqrt(len(steps))))
