import pytest

from kinetrust import InputError
from kinetrust.data.channels import describe_channel, describe_channels


@pytest.mark.parametrize(
    ("name", "source", "axis", "unit"),
    [
        *(
            (name, "acc", "x", "")
            for name in ["acc_x", "x_acc", "accX", "ax", "AX", "ACCX", "xacc"]
        ),
        ("Acceleration x (m/s^2)", "acc", "x", "m/s^2"),
        ("Accelerometer Y", "acc", "y", ""),
        ("accel-z [g]", "acc", "z", "g"),
        ("acc_x_mg", "acc", "x", "mg"),
        ("acc(x)", "acc", "x", ""),
        ("X-axis acceleration", "acc", "x", ""),
        ("total_acc_x", "acc", "x", ""),
        ("userAcceleration.x", "body_acc", "x", ""),
        ("Linear Acceleration z (m/s^2)", "body_acc", "z", "m/s^2"),
        ("gravity.y", "gravity", "y", ""),
        ("rotationRate.x", "gyro", "x", ""),
        ("gx", "gyro", "x", ""),
        ("g_x", "gyro", "x", ""),
        ("Gyroscope x (rad/s)", "gyro", "x", "rad/s"),
        ("Magnetic field x (µT)", "mag", "x", "µT"),
        ("leftWrist_acc_x", "left_wrist_acc", "x", ""),
        ("acc2_x", "2_acc", "x", ""),
        ("x", "sensor", "x", ""),
        ("heart_rate (bpm)", "heart_rate", "", "bpm"),
        ("max", "max", "", ""),
        ("lux", "lux", "", ""),
    ],
)
def test_spellings(name, source, axis, unit):
    channel = describe_channel(name)
    assert (channel.name, channel.source, channel.axis, channel.unit) == (name, source, axis, unit)


def test_two_spellings_of_one_axis_stay_two_channels():
    assert [c.source for c in describe_channels(["ax", "acc_x", "acc_y"])] == ["ax", "acc_x", "acc"]


@pytest.mark.parametrize(
    ("names", "cause"), [(["a", "a"], "repeat"), ([f"c{i}" for i in range(513)], "limit is 512")]
)
def test_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        describe_channels(names)
