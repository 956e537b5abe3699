"""How much, how often and how steadily someone moves within a window of epochs."""

from dataclasses import replace

from kinetrust.data.features import FeaturePlan, FeatureSet
from kinetrust.data.modality import Counts, Cut
from kinetrust.features.operators import average
from kinetrust.features.sensor.extractor import EachSignal, Measure, SensorFeatures
from kinetrust.features.sensor.measures import MEAN, SKEWNESS, autocorrelation, quantile
from kinetrust.features.sensor.signals import arrange

_MEASURES = [
    MEAN,
    *map(quantile, (0.25, 0.5, 0.75, 1)),
    Measure(
        "zero_share",
        "level",
        "share of epochs in which {} is zero",
        lambda b: average(b.xp.astype(b.values == 0, b.values.dtype)),
    ),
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
    devices, runs = arrange(plan.channels)
    runs += [vector.axes for device in devices for vector in device.vectors.values()]
    return SensorFeatures([EachSignal(run, [*_MEASURES, repeats]) for run in runs], plan.rate_hz)


COUNTS = FeatureSet(
    name="counts",
    description="features of the level and steadiness of activity counts",
    modality=Counts,
    cuts=(Cut.SLIDING,),
    build=_build,
)
