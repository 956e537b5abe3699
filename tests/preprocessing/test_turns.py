from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

import kinetrust as kt
from kinetrust.preprocessing.turns import find_turns

RATE = 10
# The second at which each begins, its length, and its degrees to the left.
CORNERS = [(20, 4, 90), (60, 8, -90), (100, 5, 45), (140, 12, -180)]
LANE_CHANGES = [(40, 1.5, 14), (41.5, 1.5, -14), (120, 1, -20), (121, 1, 20)]


def drive(corners=CORNERS, seed=0, turned=True):
    """A drive of three minutes at 10 m/s, by a phone that lies anyhow."""
    rng, time = np.random.default_rng(seed), np.arange(180 * RATE) / RATE
    yaw = np.zeros(len(time))
    for start, seconds, degrees in [*corners, *LANE_CHANGES]:
        phase = ((time - start) / seconds).clip(0, 1)
        yaw += np.radians(degrees) / seconds * np.pi / 2 * np.sin(np.pi * phase)
    level = np.zeros_like(yaw)
    heading = np.cumsum(yaw) / RATE
    phone = Rotation.random(random_state=seed) if turned else Rotation.identity()
    sensors = {
        "acc": ([level, yaw * 10 / 9.81, level + 1], 0.05),
        "gyro": ([level, level, yaw], 0.05),
        "mag": ([20 * np.cos(heading), -20 * np.sin(heading), level - 40], 1),
    }
    columns = {
        f"{name}_{axis}": row + rng.normal(0, noise, len(time))
        for name, (values, noise) in sensors.items()
        for axis, row in zip("xyz", phone.apply(np.array(values).T).T, strict=True)
    }
    return pl.DataFrame(
        {
            "time": time,
            **columns,
            "speed": 10 + rng.normal(0, 0.2, len(time)),
            "bearing": (20 - np.degrees(heading)) % 360,
            "latitude": 1.4 + np.cumsum(np.cos(heading)) / 111e3,
            "longitude": 8.4 + np.cumsum(np.sin(heading)) / 111e3,
        }
    )


def assert_the_corners(recording):
    turns = find_turns(recording)
    middles = [(turn.start + turn.stop) / 2 / recording.rate_hz for turn in turns]
    assert middles == pytest.approx([start + s / 2 for start, s, _ in CORNERS], abs=1.2)
    assert [t.degrees for t in turns] == pytest.approx([abs(c[2]) for c in CORNERS], rel=0.15)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("channels", [["acc_*", "gyro_*"], ["gyro_*"], ["acc_*", "bearing"]])
def test_corners_are_turns_and_lane_changes_are_not(channels, seed):
    assert_the_corners(kt.load(drive(seed=seed), channels=channels)[0])


def test_a_slow_bearing_is_resampled_across_north():
    once_a_second = drive().select("time", "bearing", "speed").gather_every(RATE)
    assert_the_corners(kt.load(once_a_second, rate_hz=RATE, kind="signal", time_unit="s")[0])


def test_a_bearing_that_wanders_at_a_standstill_is_no_turn():
    parked = drive().select("time", "bearing", pl.col("speed") - 9.5)
    assert find_turns(kt.load(parked, kind="signal")[0]) == []


def test_a_phone_that_is_flipped_over_is_no_turn():
    flip = pl.col("time").is_between(10, 11).cast(float)
    frame = drive([], turned=False).with_columns(gyro_x=3 * flip, gyro_z=flip)
    assert find_turns(kt.load(frame, channels=["acc_*", "gyro_*"])[0]) == []


def test_turns_are_windows_with_the_label_that_covers_them():
    label = pl.when(pl.col("time") < 64).then(pl.lit("car")).otherwise(pl.lit("bus"))
    data = kt.load(drive().with_columns(label=label))
    windows = kt.window(data, turns=True)
    assert windows.labels.tolist() == ["car", "bus", "bus"]
    assert "Found 4 turns" in windows.findings[-1].message
    assert "dropped 1 without a single label" in windows.findings[-1].message
    assert len(kt.window(data, turns=True, boundaries="majority")) == 4


def test_the_24_features_need_location_to_be_asked_for():
    frame = drive()
    usual = kt.extract_features(kt.window(kt.load(frame), turns=True))
    assert usual.width == 20
    assert not [name for name in usual.columns if name.startswith(("lat", "lon", "bearing"))]
    windows = kt.window(kt.load(frame, channels=frame.columns[1:]), turns=True)
    table = kt.extract_features(windows)
    assert table.width == 24
    for row, (start, length) in enumerate(zip(windows.starts, windows.lengths, strict=True)):
        for name in ("gyro_x", "speed", "latitude"):
            values = frame[name].to_numpy()[start : start + length]
            assert table[f"{name}.mean"][row] == pytest.approx(values.mean(), rel=1e-4)
            assert table[f"{name}.std"][row] == pytest.approx(values.std(), rel=1e-2)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (drive([]), {}, "Found 0 turns"),
        (drive().select("time", "^acc.*$"), {}, "gyroscope or a `bearing` column"),
        (drive(), {"length_s": 2}, "Each turn is one window"),
    ],
)
def test_what_cannot_be_cut_into_turns(frame, options, message):
    with pytest.raises(kt.InputError, match=message):
        kt.window(kt.load(frame), turns=True, **options)


@pytest.mark.parametrize("trip", ["17", "20", "21"])
def test_the_marked_turns_of_real_drives(real_data, trip):
    folder = real_data / "driver-turns" / trip
    channels = [f"gyro_{axis}={axis}" for axis in "xyz"]
    [upright] = kt.load(folder / "giroscopio_terra.csv", time="uptimeNanos", channels=channels)
    phones = [np.eye(3), *Rotation.random(20, random_state=0).as_matrix()]
    for phone in phones:
        turns = find_turns(replace(upright, samples=phone @ upright.samples))
        for event, start, stop in pl.read_csv(folder / "groundTruth.csv").rows():
            first, last = start * upright.rate_hz, stop * upright.rate_hz
            # The events marked as gentle include gentle turns.
            if event != "evento_nao_agressivo":
                found = any(turn.start < last and turn.stop > first for turn in turns)
                assert found == event.startswith("curva"), (event, start)
