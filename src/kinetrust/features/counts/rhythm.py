"""The rhythm of a whole day of activity counts, which begins at midnight.

M10, L5, relative amplitude and intradaily variability are taken from hourly means, and the
cosinor is a wave of 24 hours fitted by least squares.
"""

import numpy as np

from kinetrust.data.features import FeaturePlan, FeatureSet
from kinetrust.data.modality import Counts, Cut
from kinetrust.features.counts.levels import ZERO_SHARE, count_signals
from kinetrust.features.operators import average, between, times
from kinetrust.features.sensor.block import FLOOR, Array, Block
from kinetrust.features.sensor.extractor import EachSignal, Measure, SensorFeatures
from kinetrust.features.sensor.measures import MEAN, SKEWNESS, autocorrelation, quantile
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import duration

_HOURS = 24
_PART_HOURS = 4
_LAGS_S = (60, 600, 3600)


def _hourly(b: Block) -> Array:
    """Shaped (windows, signals, hours)."""
    shape = (-1, b.values.shape[1], _HOURS, b.n_samples // _HOURS)
    return average(b.xp.reshape(b.values, shape))


def _spans(hours: int) -> Floats:
    """Column i averages so many hours from hour i on. A night's end and start are joined."""
    return (np.subtract.outer(range(_HOURS), range(_HOURS)) % _HOURS < hours) / hours


def _most_active(b: Block) -> Array:
    return b.xp.max(times(_hourly(b), b.constant(_spans(10))), axis=-1)


def _least_active(b: Block) -> Array:
    return b.xp.min(times(_hourly(b), b.constant(_spans(5))), axis=-1)


def _relative_amplitude(b: Block) -> Array:
    most, least = _most_active(b), _least_active(b)
    return (most - least) / (b.xp.abs(most) + b.xp.abs(least) + FLOOR)


def _intradaily_variability(b: Block) -> Array:
    hours = Block(_hourly(b), 1 / 3600)
    return average(hours.steps * hours.steps) / (hours.variance + FLOOR)


def _wave(b: Block) -> tuple[Array, Array]:
    """Give the weights of the cosine and the sine. Each epoch counts at its middle."""
    angles = 2 * np.pi * (np.arange(b.n_samples) + 0.5) / b.n_samples
    cosine, sine = (2 * average(b.centred * b.constant(f(angles))) for f in (np.cos, np.sin))
    return cosine, sine


def _amplitude(b: Block) -> Array:
    cosine, sine = _wave(b)
    return b.xp.sqrt(cosine * cosine + sine * sine)


def _direction(b: Block, place: int) -> Array:
    return _wave(b)[place] / (_amplitude(b) + FLOOR)


def _part_of_day(first: int) -> Measure:
    stop = first + _PART_HOURS
    return Measure(
        f"hours_{first:02}_{stop:02}",
        "time of day",
        f"average of {{}} from {first:02}:00 to {stop:02}:00",
        lambda b: average(between(_hourly(b), first, stop)),
    )


def _persistence(lag: int, rate_hz: float) -> Measure:
    phrase = f"likeness of {{}} to the values {duration(lag / rate_hz)} before"
    measure = autocorrelation(lag, rate_hz)
    return Measure(measure.name, "steadiness", phrase, measure.compute)


def _logarithm(level: Measure) -> Measure:
    """Counts differ between people by factors, so a linear model does better with logarithms."""
    return Measure(
        f"log_{level.name}",
        level.family,
        f"{level.phrase}, on a log scale",
        lambda b: b.xp.log(1 + b.xp.abs(level.compute(b))),
    )


_LEVELS = [
    MEAN,
    *map(quantile, (0.25, 0.5, 0.75, 0.9, 0.99)),
    Measure("std", "spread", "standard deviation of {}", lambda b: b.spread),
    Measure("m10", "rhythm", "average of {} in the ten highest hours in a row (M10)", _most_active),
    Measure("l5", "rhythm", "average of {} in the five lowest hours in a row (L5)", _least_active),
    Measure("cosinor_amplitude", "rhythm", "height of the 24-hour wave in {}", _amplitude),
    *map(_part_of_day, range(0, _HOURS, _PART_HOURS)),
]
_MEASURES = [
    *map(_logarithm, _LEVELS),
    ZERO_SHARE,
    Measure(
        "variation",
        "spread",
        "spread of {} relative to the average",
        lambda b: b.xp.sqrt(b.variance) / (b.xp.abs(b.mean) + FLOOR),
    ),
    SKEWNESS,
    Measure(
        "relative_amplitude",
        "rhythm",
        "contrast of {} between the highest and lowest hours (relative amplitude)",
        _relative_amplitude,
    ),
    Measure(
        "intradaily_variability",
        "steadiness",
        "change in {} from hour to hour (intradaily variability)",
        _intradaily_variability,
    ),
    Measure(
        "cosinor_fit",
        "rhythm",
        "share of the variance of {} that a 24-hour wave explains",
        lambda b: _amplitude(b) ** 2 / 2 / (b.variance + FLOOR),
    ),
    # The peak's time is given as a direction, since 23:59 lies next to 00:00.
    Measure(
        "peak_midday",
        "time of day",
        "how much nearer to noon than to midnight the 24-hour wave in {} peaks",
        lambda b: -_direction(b, 0),
    ),
    Measure(
        "peak_evening",
        "time of day",
        "how much nearer to 18:00 than to 06:00 the 24-hour wave in {} peaks",
        lambda b: -_direction(b, 1),
    ),
]


def _build(plan: FeaturePlan) -> SensorFeatures:
    lags = sorted({max(1, round(lag_s * plan.rate_hz)) for lag_s in _LAGS_S})
    measures = [*_MEASURES, *(_persistence(lag, plan.rate_hz) for lag in lags)]
    return SensorFeatures([EachSignal(run, measures) for run in count_signals(plan)], plan.rate_hz)


RHYTHM = FeatureSet(
    name="rhythm",
    description="features of the level and daily rhythm of activity counts",
    modality=Counts,
    cuts=(Cut.DAYS,),
    build=_build,
)
