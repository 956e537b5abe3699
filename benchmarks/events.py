"""Events found and false alarms an hour on new people, for falls and for freezing of gait."""

import kinetrust as kt
from benchmarks.common import data


def falls(**options):
    return kt.load(
        data("weda-fall"),
        pattern="50Hz/{label}/{subject}_R{trial:digits}_{sensor:accel,gyro}.csv",
        spans=data("weda-fall/fall_timestamps.csv"),
        relabel=["D*=daily", "F*=fall"],
        background="daily",
        **options,
    )


def freezes():
    return kt.load(
        data("daphnet"),
        pattern="S{subject:digits}R{trial:digits}.txt",
        columns="time,{ankle,thigh,trunk}_acc_{x,y,z},label",
        relabel=["1=no freeze", "2=freeze"],
    )


def main():
    cases = [
        ("weda-fall", falls(), (None, 2)),
        # Both of its devices' rates are well above this, so their difference is filtered out.
        ("weda-fall at 25 Hz", falls(rate_hz=25), (None,)),
        ("daphnet", freezes(), (None, 26)),
    ]
    for name, recordings, rates in cases:
        windows = kt.window(recordings)
        for rate in rates:
            result = kt.evaluate(windows, false_alarms=rate)
            scores, metrics = result.tested.scores.overall, result.task.metrics
            shown = "; ".join(metrics[key].with_interval(scores[key]) for key in metrics)
            baseline = result.task.metric.show(result.baseline.headline.value)
            print(f"  {name}, for {result.task.false_alarms:g}: {shown}; at random {baseline}")
