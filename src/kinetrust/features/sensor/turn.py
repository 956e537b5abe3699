"""The average and the spread of each channel over a turn.

With an accelerometer, a gyroscope, a magnetometer, latitude, longitude and speed, these are the 24
features in Table 3 of "Federated System for Transport Mode Detection".
"""

from collections.abc import Sequence

from kinetrust.data.channels import Channel
from kinetrust.features.sensor.feature_set import EachSignal, FeatureSet, Measure
from kinetrust.features.sensor.measures import MEAN
from kinetrust.features.sensor.signals import arrange
from kinetrust.preprocessing.turns import is_bearing

_STD = Measure("std", "spread", "standard deviation of {}", lambda b: b.xp.sqrt(b.variance))


def turn_features(channels: Sequence[Channel], n_samples: int, rate_hz: float) -> FeatureSet:
    """Windows may have any length. A bearing is left out: it tells the street, not the vehicle."""
    devices, runs = arrange(channels)
    bearings = {channel.name for channel in channels if is_bearing(channel)}
    axes = [axis for device in devices for own in device.vectors.values() for axis in own.axes]
    single = [signal for run in runs for signal in run if signal.name not in bearings]
    return FeatureSet([EachSignal((*axes, *single), [MEAN, _STD])], rate_hz)
