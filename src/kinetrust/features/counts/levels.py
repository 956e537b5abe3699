"""How much, how often and how steadily someone moves within a window of epochs."""

from dataclasses import replace

from kinetrust.data.features import FeaturePlan, FeatureSet
from kinetrust.data.modality import Counts, Cut
from kinetrust.features.operators import average
from kinetrust.features.sensor.extractor import EachSignal, Measure, SensorFeatures
from kinetrust.features.sensor.measures import MEAN, SKEWNESS, autocorrelation, quantile
from kinetrust.features.sensor.signals import Derived, arrange

ZERO_SHARE = Measure(
    "zero_share",
    "level",
    "share of epochs in which {} is zero",
    lambda b: average(b.xp.astype(b.values == 0, b.values.dtype)),
)
_MEASURES = [
    MEAN,
    *map(quantile, (0.25, 0.5, 0.75, 1)),
    ZERO_SHARE,
    Measure("std", "spread", "standard deviation of {}", lambda b: b.xp.sqrt(b.variance)),
    Measure(
        "mean_step",
        "spread",
        "average step of {} from one epoch to the next",
        lambda b: average(b.xp.abs(b.steps)),
    ),
    SKEWNESS,
]


def _build(plan: FeaturePlan) -> SensorFeatures:
    repeats = replace(
        autocorrelation(1, plan.rate_hz), phrase="how closely {} follows the last epoch"
    )
    parts = [EachSignal(run, [*_MEASURES, repeats]) for run in count_signals(plan)]
    return SensorFeatures(parts, plan.rate_hz)


def count_signals(plan: FeaturePlan) -> list[tuple[Derived, ...]]:
    devices, runs = arrange(plan.channels)
    return [*runs, *(vector.axes for device in devices for vector in device.vectors.values())]


COUNTS = FeatureSet(
    name="counts",
    description="features of the level and steadiness of activity counts",
    modality=Counts,
    cuts=(Cut.SLIDING, Cut.DAYS),
    build=_build,
)
