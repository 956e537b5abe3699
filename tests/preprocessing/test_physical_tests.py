"""Quantities and units are tested against gravity, on a body whose motion is known exactly."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ACC, GYRO, codes, message

import kinetrust as kt
from kinetrust.data.units import conversion_factor

G, DEG = 9.80665, 180 / np.pi
SECONDS = np.arange(1500) / 50


def rocking(amplitude=0.4, *, jolts=0.0, seed=0):
    """A sensor that rocks about x, with its acceleration in g and its rotation in rad/s."""
    rng = np.random.default_rng(seed)
    pace = 2 * np.pi * 0.23
    angle = amplitude * np.sin(pace * SECONDS + seed)
    acc = np.array([0 * angle, np.sin(angle), np.cos(angle)])
    acc += jolts * np.sin(2 * np.pi * np.outer([2.7, 1.9, 3.1], SECONDS))
    gyro = np.outer([1, 0, 0], amplitude * pace * np.cos(pace * SECONDS + seed))
    return acc + rng.normal(0, 0.003, acc.shape), gyro + rng.normal(0, 0.002, gyro.shape)


def frame(vectors):
    """Keys are names with `{}` for the axis."""
    columns = {
        name.format(axis): row
        for name, values in vectors.items()
        for axis, row in zip("xyz", values, strict=True)
    }
    return pl.DataFrame({"time": SECONDS, **columns})


def imu(acc, gyro=None, acc_unit="", gyro_unit=""):
    rotation = {} if gyro is None else {"gyro_{}" + gyro_unit: gyro}
    return frame({"acc_{}" + acc_unit: acc} | rotation)


def people(*frames):
    return pl.concat(f.with_columns(subject=pl.lit(f"p{i}")) for i, f in enumerate(frames))


def warnings(data):
    return {finding.code for finding in data.findings if finding.severity != "info"}


@given(
    st.sampled_from([1, G, 1000]),
    st.sampled_from([1, DEG]),
    st.floats(0.08, 1.2),
    st.sampled_from([0, 0.05]),
    st.integers(0, 99),
)
def test_unstated_units_are_found_however_slow_the_movement(g, rad, amplitude, jolts, seed):
    acc, gyro = rocking(amplitude, jolts=jolts, seed=seed)
    data = kt.load(imu(acc * g, gyro * rad))
    np.testing.assert_allclose(data[0].samples, np.vstack([acc, gyro]), atol=1e-5)
    assert not warnings(data)


@pytest.mark.parametrize("stated", [False, True])
def test_someone_who_never_stands_still_raises_no_doubt(stated):
    acc, gyro = rocking(1.3, jolts=0.9)
    data = kt.load(imu(acc * G, gyro, " (m/s2)" * stated, " (rad/s)" * stated))
    np.testing.assert_allclose(data[0].samples, np.vstack([acc, gyro]), atol=1e-5)
    assert codes(data) == {"units-converted"}


@pytest.mark.parametrize(("bias", "expected"), [(3, 3 / DEG), (0.05, 0.05)])
def test_a_steady_rotation_under_still_gravity_is_a_bias(bias, expected):
    acc, gyro = rocking(0)
    data = kt.load(imu(acc, gyro + bias))
    assert data[0].samples[3].mean() == pytest.approx(expected, rel=0.01)
    assert not warnings(data)


def test_slow_people_in_two_units_are_refused():
    (acc, gyro), (other_acc, other_gyro) = rocking(0.2), rocking(0.2, seed=1)
    with pytest.raises(kt.InputError, match=r"p1 .* deg/s, but p0 .* rad/s"):
        kt.load(people(imu(acc, gyro), imu(other_acc, other_gyro * DEG)))


@pytest.mark.parametrize("amplitude", [0.05, 0.2])
def test_rotation_that_nothing_can_test_is_a_warning(amplitude):
    acc, gyro = rocking(amplitude)
    alone = frame({"gyro_{}": gyro * DEG})
    assert warnings(kt.load(alone)) == {"unit-assumed"}
    assert "unit-assumed" in codes(kt.load(frame({"user_acc_{}": acc / 9, "gyro_{}": gyro * DEG})))
    given = kt.load(alone, gyro_unit="deg/s")
    np.testing.assert_allclose(given[0].samples, gyro, atol=1e-5)
    assert not warnings(given)


@pytest.mark.parametrize(
    ("acc_scale", "gyro_scale", "gyro_unit", "shown"),
    [
        (0.5, 1, "rad/s", "gravity is 0.5 g"),
        (1.3, 1, "rad/s", "gravity is 1.3 g"),
        (4, 1, "rad/s", "gravity is 4 g"),
        (1, DEG, "rad/s", "turns 5[5-9] times as fast"),
        (1, 1, "deg/s", "turns 0.01[78] times as fast"),
    ],
)
def test_a_wrong_scale_under_a_right_header(acc_scale, gyro_scale, gyro_unit, shown):
    acc, gyro = rocking(0.1)
    data = kt.load(imu(acc * acc_scale, gyro * gyro_scale, " (g)", f" ({gyro_unit})"))
    assert re.search(shown, message(data, "units-contradicted"))


def test_a_header_that_gravity_refutes_is_refused():
    acc, gyro = rocking(1.2)
    with pytest.raises(kt.InputError, match="says m/s2, but gravity shows g"):
        kt.load(imu(acc, acc_unit=" (m/s2)"))
    with pytest.raises(kt.InputError, match=r"says rad/s.* turns a second"):
        kt.load(imu(acc, gyro * DEG, gyro_unit=" (rad/s)"))


def test_gravity_free_acceleration_is_not_scaled_by_chance():
    # Its means over a second are about 1 long, as gravity's are in g.
    free = np.random.default_rng(0).normal(0, 4.5, (3, len(SECONDS)))
    data = kt.load(imu(free))
    assert (data[0].channels[0].unit, codes(data)) == ("", {"no-gravity", "units-unknown"})
    assert kt.load(frame({"{}": free}))[0].channels[0].quantity == ""
    stated = kt.load(imu(free, acc_unit=" (m/s2)"))
    np.testing.assert_allclose(stated[0].samples, free / G, atol=1e-5)
    assert "no-gravity" in codes(stated)


def test_one_person_without_gravity_among_others():
    moving = [rocking(jolts=0.3, seed=seed)[0] * G for seed in range(2)]
    free = np.random.default_rng(0).normal(0, 4.5, (3, len(SECONDS)))
    with pytest.raises(kt.InputError, match="does not show gravity"):
        kt.load(people(*map(imu, [*moving, free])))
    stated = kt.load(people(*(imu(acc, acc_unit=" (m/s2)") for acc in [*moving, free])))
    assert "1 recording" in message(stated, "units-contradicted")


@pytest.mark.parametrize("is_free", [True, False])
def test_gravity_is_added_only_to_acceleration_that_lacks_it(is_free):
    gravity, total = rocking()[0], rocking(jolts=0.3)[0]
    data = kt.load(frame({"acceleration_{}": total - gravity * is_free, "gravity_{}": gravity}))
    assert data[0].channels[0].quantity == "acc"
    np.testing.assert_allclose(data[0].samples[:3], total, atol=1e-5)


def test_linear_acceleration_with_gravity_is_acceleration():
    acc = rocking()[0]
    data = kt.load(frame({"linear_acceleration.{}": acc * G}))
    assert {(c.source, c.unit) for c in data[0].channels} == {("acc", "g")}
    np.testing.assert_allclose(data[0].samples, acc, atol=1e-5)
    assert data.columns["linear_acceleration.x"] == "channel: acceleration x"


def test_raw_counts_are_left_until_their_scale_is_given():
    acc, gyro = rocking(0.1)
    counts = imu(np.rint(acc * 16384), np.rint(gyro * DEG * 131))
    data = kt.load(counts)
    np.testing.assert_array_equal(data[0].samples, counts[ACC + GYRO].to_numpy().T)
    assert codes(data) == {"raw-counts"}
    assert re.search(r"163\d\d counts/g.*13\d counts/dps\)", message(data, "raw-counts"))
    scaled = kt.load(counts, acc_unit="16384 counts/g", gyro_unit="131 counts/dps")
    np.testing.assert_allclose(scaled[0].samples, np.vstack([acc, gyro]), atol=1e-4)
    assert not warnings(scaled)
    mistaken = kt.load(counts, acc_unit="8192/g", gyro_unit="131/dps")
    assert warnings(mistaken) == {"units-contradicted"}


@pytest.mark.parametrize(
    ("quantity", "unit", "factor"),
    [
        ("acc", "16384 LSB/g", 1 / 16384),
        ("acc", "1/64 g", 1 / 64),
        ("acc", "0.061 mg/LSB", 0.061e-3),
        ("acc", "m/(s^2)", 1 / G),
        ("gyro", "131 counts per (°/s)", 1 / 131 / DEG),
        ("gyro", "70 mdps", 0.07 / DEG),
        *(("acc", unit, None) for unit in ("16384", "0 counts/g", "1/0 g", "1e999 g", "2 rad/s")),
    ],
)
def test_spellings_of_a_scale(quantity, unit, factor):
    assert conversion_factor(quantity, unit) == pytest.approx(factor)


@pytest.mark.parametrize(("name", "fourth"), [("Quat_{}", "Quat_W"), ("s_{}", "real part")])
def test_a_quaternion_is_no_accelerometer(name, fourth):
    half = 1.3 + 0.1 * np.sin(SECONDS)
    table = frame({name: np.outer([0.6, 0.48, 0.64], np.sin(half)), "acc_{}": rocking()[0]})
    channels = kt.load(table.with_columns(pl.Series(fourth, np.cos(half))))[0].channels
    assert [(c.axis, c.unit, c.quantity) for c in channels[3:]] == [("", "", "")] * 4


def test_rows_of_zeros_are_a_gap_in_every_sensor():
    acc, gyro = rocking()
    for values in (acc, gyro):
        values[:, :1] = values[:, 500:1000] = 0
    data = kt.load(imu(acc, gyro))
    assert [len(recording) for recording in data] == [499, 500]
    np.testing.assert_allclose(data[1].samples, np.vstack([acc, gyro])[:, 1000:], atol=1e-6)
    assert "501 rows" in message(data, "zero-rows")


@pytest.mark.parametrize("is_fall", [True, False])
def test_zeros_of_free_fall_and_of_gravity_free_rest_are_readings(is_fall):
    acc = rocking()[0] if is_fall else np.random.default_rng(0).normal(size=(3, len(SECONDS)))
    acc *= np.clip(np.abs(SECONDS - 10) * 5 - 2, 0, 1)
    data = kt.load(imu(acc))
    assert [len(recording) for recording in data] == [len(SECONDS)]
    assert "zero-rows" not in codes(data)


def test_two_columns_never_overwrite_one_channel(write):
    acc, gyro = rocking()
    table = imu(acc).with_columns(Level=gyro[0], level=gyro[1])
    for columns in (table.columns, table.columns[::-1]):
        recording = kt.load(table[columns])[0]
        found = dict(zip((c.name for c in recording.channels), recording.samples, strict=True))
        np.testing.assert_allclose([found["Level"], found["level"]], gyro[:2], atol=1e-6)
    data = kt.load(write("gyro.csv", frame({"gyro_{}": gyro, "{}": gyro[::-1]})))
    np.testing.assert_allclose(data[0].samples, np.vstack([gyro[::-1], gyro]), atol=1e-5)
    assert "channel-repeated" in codes(data)


def test_a_coarse_sensors_rounded_peaks_are_not_clipping():
    sway = np.outer([0.3, 0.2, 0.3], np.sin(2 * np.pi * 0.93 * SECONDS)) + np.eye(3)[:, 2:]
    assert "clipped" not in codes(kt.load(imu(np.rint(sway * 64) / 64)))


def test_the_bodys_axes_are_a_sensors_too():
    acc = rocking()[0]
    names = dict(zip(ACC, ["AccAP", "AccML", "AccV"], strict=True))
    data = kt.load(people(imu(acc * G), imu(acc[::-1])).rename(names))
    assert [(c.name, c.unit) for c in data[0].channels] == [(n, "g") for n in names.values()]
    np.testing.assert_allclose([r.samples for r in data], [acc, acc[::-1]], atol=1e-6)


def test_one_odd_recording_among_many_is_named_and_does_not_end_the_run():
    frames = [imu(rocking(seed=seed)[0] * G * (3 if seed == 4 else 1)) for seed in range(12)]
    data = kt.load(people(*frames))
    assert re.search(r"1 recording.*gravity is 3 g", message(data, "units-contradicted"))


def test_a_model_reads_units_and_parts_as_training_did(tmp_path):
    def labelled(seed, scale):
        parts = [rocking(amplitude, seed=seed) for amplitude in (0.3, 1.2)]
        acc, gyro = (np.where(SECONDS < 15, *pair) for pair in zip(*parts, strict=True))
        return imu(acc, gyro * scale).with_columns(label=np.where(SECONDS < 15, "slow", "fast"))

    windows = kt.window(kt.load(people(*(labelled(seed, DEG) for seed in range(4)))))
    model = kt.export(kt.evaluate(windows, protocols=[]), tmp_path / "model.onnx")
    acc, gyro = rocking(0.3, jolts=0.02, seed=9)
    gravity = rocking(0.3, seed=9)[0]
    expected = kt.predict(model, imu(acc, gyro, " (g)", " (rad/s)")).windows["p(slow)"]
    for table, options in [
        (imu(acc * G, gyro), {}),
        (imu(acc, gyro * DEG), {}),
        (imu(acc * 4096, gyro * DEG * 16.4), {"acc_unit": "4096/g", "gyro_unit": "16.4/dps"}),
        (frame({"acc_{}": acc - gravity, "gravity_{}": gravity, "gyro_{}": gyro}), {}),
    ]:
        given = kt.predict(model, table, **options).windows["p(slow)"]
        np.testing.assert_allclose(given, expected, atol=1e-3)
