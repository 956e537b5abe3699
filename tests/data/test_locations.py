import numpy as np
import polars as pl
import pytest
from samples import ACC, study

import kinetrust as kt
from kinetrust.data.locations import find_locations
from kinetrust.reporting.explanation_views import shown_sources

FRAME = study()
WAVE = np.sin(np.arange(len(FRAME)) / 3)
ROUTE = np.cumsum(np.random.default_rng(0).normal(size=len(FRAME))) * 1e-5


def channels(**columns):
    return {channel.name for channel in kt.load(FRAME.with_columns(**columns))[0].channels} - {*ACC}


def features(**columns):
    frame = FRAME.drop("time").with_columns(**columns)
    return {f.name for f in kt.load(frame, kind="features").ready.table.features} - {*ACC}


@pytest.mark.parametrize(
    "name",
    [
        *("position_long", "position_lat", "GPSLAT", "GPSLON", "gpslng", "gps_x", "GPS.Y", "gpsz"),
        *("locationLatitude(WGS84)", "LATITUDE", "latitudeE7", "Lon (deg)", "lat2", "latlon"),
        *("utm_e", "Northing", "ecef_x", "gnss_pos_y", "geo_lat", "gps_x_mean", "home_lng"),
        *("long_mean", "poslat", "Breitengrad", "gps_altitude", "vehicle_gps_long"),
    ],
)
def test_a_location_is_known_by_its_name(name):
    assert channels(**{name: WAVE}) == features(**{name: WAVE}) == set()


@pytest.mark.parametrize(
    "name",
    [
        *("acc_lat", "long_acc", "lat_acc_x", "LongAccel", "acc_longitudinal", "lateral", "flat"),
        *("lat (m/s^2)", "vastus_lat", "cop_long", "gps_speed", "geo_mean", "latency", "pos_x"),
    ],
)
def test_movement_is_no_location(name):
    assert channels(**{name: 20 + 5 * WAVE}) == features(**{name: 20 + 5 * WAVE}) == {name}


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        (("car_lat", "car_long"), (51.48, 0.001)),
        (("pos_x", "pos_y"), (11.57, 48.13)),
        (("x", "y"), (-70.6, -33.4)),
        (("coord_x", "coord_y"), (691_000, 5_334_000)),
    ],
)
def test_a_doubtful_name_is_judged_by_its_values(names, levels):
    route = {name: level + ROUTE for name, level in zip(names, levels, strict=True)}
    assert channels(**route) == features(**route) == set()
    in_a_room = dict(zip(names, (2 + WAVE, 3 - WAVE), strict=True))
    assert channels(**in_a_room) == features(**in_a_room) == {*names}
    # Arrays are used as they are given, but no page draws such a channel.
    x = np.stack([WAVE, *route.values()]).reshape(3, -1, 50).swapaxes(0, 1)
    windows = kt.Windows.from_arrays(
        x, labels=[0] * len(x), subjects=[0] * len(x), rate_hz=50, channels=["emg", *names]
    )
    assert list(shown_sources(windows.signal)) == ["emg"]


def test_a_still_accelerometer_is_no_location():
    assert not find_locations({"x": 693.5 + ROUTE, "y": 720.5 + ROUTE, "z": ROUTE})


def test_a_skeleton_keeps_its_positions_and_gains_no_joint_from_a_receiver():
    joints = ("nose", "left_wrist", "right_wrist", "left_hip", "right_hip")
    names = [f"{joint}_{axis}" for joint in joints for axis in "xyz"]
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 15)), names)
    route = ROUTE[: len(frame)]
    data = kt.load(frame.with_columns(gps_x=pl.Series(11 + route), gps_y=48 + route), rate_hz=30)
    assert data[0].channels == kt.load(frame, rate_hz=30)[0].channels
