"""The average and the spread of each channel over a turn.

With an accelerometer, a gyroscope, a magnetometer, latitude, longitude and speed, these are the 24
features in Table 3 of "Federated System for Transport Mode Detection".
"""

from kinetrust.data.features import FeaturePlan, FeatureSet
from kinetrust.data.modality import Sensors
from kinetrust.features.sensor.extractor import EachSignal, Measure, SensorFeatures
from kinetrust.features.sensor.measures import MEAN
from kinetrust.features.sensor.signals import arrange
from kinetrust.preprocessing.turns import is_bearing

_STD = Measure("std", "spread", "standard deviation of {}", lambda b: b.xp.sqrt(b.variance))


def _build(plan: FeaturePlan) -> SensorFeatures:
    """Windows may have any length. A bearing is left out: it tells the street, not the vehicle."""
    devices, runs = arrange(plan.channels)
    bearings = {channel.name for channel in plan.channels if is_bearing(channel)}
    axes = [axis for device in devices for v in device.vectors.values() for axis in v.axes]
    single = [signal for run in runs for signal in run if signal.name not in bearings]
    return SensorFeatures([EachSignal((*axes, *single), [MEAN, _STD])], plan.rate_hz)


TURN = FeatureSet(name="turn", description="features of the turn", modality=Sensors, build=_build)
