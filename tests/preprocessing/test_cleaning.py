"""Clocks, units and sensor faults, as they come from the field."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ACC, GYRO, assert_same, codes, message, motion, study, trial

import kinetrust as kt

UNIX_NS = 1_700_000_000_123_456_789
PATTERN = "{subject}.csv"


def assert_follows_motion(recording, phase=0.0, start_s=0.0, atol=1e-3, rows=slice(0, 3)):
    seconds = start_s + np.arange(len(recording)) / recording.rate_hz
    np.testing.assert_allclose(recording.samples[rows], motion(seconds, phase), atol=atol)


def test_even_samples_are_left_exactly_as_they_are():
    frame = trial(51.2)
    data = kt.load(frame)
    assert (data[0].rate_hz, codes(data)) == (51.2, set())
    np.testing.assert_array_equal(data[0].samples, frame[ACC].to_numpy().T.astype(np.float32))


def test_each_files_rate_is_measured_and_all_get_one(write):
    paths = [write(f"{rate}.csv", trial(rate, phase=rate)) for rate in (83, 100, 104)]
    data = kt.load(paths[0].parent, pattern=PATTERN)
    assert [r.measured_hz for r in data] == pytest.approx([83, 100, 104], rel=1e-4)
    assert {r.rate_hz for r in data} == {100}
    for recording in data:
        assert_follows_motion(recording, phase=int(recording.subject))
    assert kt.window(data).subjects.tolist() == ["83"] * 5 + ["100"] * 5 + ["104"] * 5


def test_going_down_in_rate_does_not_alias():
    hum = 0.5 * np.sin(2 * np.pi * 40 * np.arange(1600) / 200)
    (recording,) = kt.load(trial(200).with_columns(pl.col("acc_x") + hum), rate_hz=50)
    inner = slice(12, -12)
    np.testing.assert_allclose(
        recording.samples[:, inner], motion(np.arange(400) / 50)[:, inner], atol=3e-3
    )


def test_jittered_times_are_followed():
    seconds = (
        np.arange(400) / 50 + np.r_[0, np.random.default_rng(0).uniform(-0.007, 0.007, 398), 0]
    )
    assert_follows_motion(kt.load(trial(seconds=seconds))[0], atol=2e-3)


@pytest.mark.parametrize(
    ("disorder", "code"),
    [
        (lambda f: f.sample(fraction=1, shuffle=True, seed=0), "rows-reordered"),
        (lambda f: f.reverse(), "rows-reordered"),
        (lambda f: pl.concat([f[:100], f[300:400], f[100:300], f[400:]]), "rows-reordered"),
        (lambda f: pl.concat([f[:250], f[150:]]), "rows-repeated"),
        (lambda f: pl.concat([f, f]).sort("time"), "rows-repeated"),
    ],
)
def test_disorder_and_repeats(disorder, code):
    data = kt.load(disorder(study()))
    assert_same(data, kt.load(study()))
    assert codes(data) == {code}


def test_repeats_are_counted():
    assert "Merged 7 rows" in message(
        kt.load(pl.concat([trial(), trial()[10:17]])), "rows-repeated"
    )


@pytest.mark.parametrize("batch", [2, 5, 50])
def test_batches_are_spread_evenly(batch):
    data = kt.load(
        trial().with_columns(time=1_700_000_000_000 + np.arange(400) // batch * batch * 20)
    )
    assert_same(data, kt.load(trial()))
    assert f"Kept {400 - 400 // batch} samples" in message(data, "shared-timestamps")


def as_text(layout):
    return lambda ns: pl.Series(ns).cast(pl.Datetime("ns")).dt.strftime(layout)


@pytest.mark.parametrize(
    ("spell", "shown"),
    [
        (lambda ns: ns, "nanoseconds since 1970"),
        (lambda ns: ns // 10**3, "microseconds since 1970"),
        (lambda ns: ns // 10**6, "milliseconds since 1970"),
        (lambda ns: ns // 10**6 / 1e3, "seconds since 1970"),
        (lambda ns: ns - UNIX_NS + 1_500_000_000_000, "nanoseconds (inferred)"),
        (lambda ns: (ns - UNIX_NS) // 10**6 + 1_500_000_000, "milliseconds (inferred)"),
        (lambda ns: (ns - UNIX_NS) // 10**3, "microseconds (inferred)"),
        (lambda ns: (ns - UNIX_NS) / 1e9 - 3, "seconds (inferred)"),
        (lambda ns: ns / 86_400e9 + 25_569, "spreadsheet"),
        (as_text("%Y-%m-%dT%H:%M:%S%.9f"), "date and time"),
        (as_text("%Y-%m-%d %H:%M:%S%.3f+05:30"), "date and time"),
        (as_text("%Y-%m-%dT%H:%M:%S%.3fZ"), "date and time"),
        (as_text("%d.%m.%Y %H:%M:%S,%3f"), "date and time"),
        (as_text("%m/%d/%y %I:%M:%S%.3f %p"), "date and time"),
        (as_text("%d %b %Y %H:%M:%S:%3f"), "date and time"),
        (as_text("%H:%M:%S%.3f"), "date and time"),
        (as_text("%M:%S%.3f"), "date and time"),
    ],
)
def test_any_spelling_of_time_gives_the_same_samples(write, spell, shown):
    data = kt.load(
        write("a.csv", trial().with_columns(time=spell(UNIX_NS + np.arange(400) * 20_000_000)))
    )
    assert_same(data, kt.load(trial()), atol=0)
    assert shown in data.columns["time"]


def test_nanoseconds_never_pass_through_a_float(write):
    from kinetrust.readers.tables.loading import read_table
    from kinetrust.readers.tables.times import read_times

    exact = UNIX_NS + np.arange(400) * 20_000_001
    path = write("a.csv", trial().with_columns(time=exact))
    np.testing.assert_array_equal(read_times(read_table(path, "a.csv"), "time").ns, exact)


@pytest.mark.parametrize(
    "layout", ["%d/%m/%Y %H:%M:%S%.3f", "%m/%d/%Y %H:%M:%S%.3f", "%H:%M:%S%.3f"]
)
def test_midnight_is_no_gap(layout):
    midnight = 1_706_832_000 * 10**9  # 2 February
    times = as_text(layout)(midnight + (np.arange(400) - 200) * 20_000_000)
    assert_same(kt.load(trial().with_columns(time=times)), kt.load(trial()))


def test_a_date_column_keeps_days_apart():
    times = as_text("%H:%M:%S%.3f")(UNIX_NS + np.arange(400) * 20_000_000)
    days = [trial(phase=day, date=f"2024-05-0{day}").with_columns(time=times) for day in (1, 2)]
    data = kt.load(pl.concat(days))
    assert ([len(r) for r in data], codes(data)) == ([400, 400], {"gap"})


def test_a_counter_needs_a_rate():
    counted = trial().with_columns(time=np.arange(400))
    with pytest.raises(kt.InputError, match=r"goes up by 1.*`rate_hz`"):
        kt.load(counted)
    assert_same(kt.load(counted, rate_hz=50), kt.load(trial()))
    assert kt.load(counted, time_unit="ms")[0].rate_hz == 1000


def test_nothing_crosses_a_gap():
    seconds = np.r_[np.arange(200), 180_000 + np.arange(300)] / 50
    data = kt.load(trial(seconds=seconds))
    assert [(r.start, len(r), r.measured_hz) for r in data] == [
        (0, 200, pytest.approx(50)),
        (180_000, 300, pytest.approx(50)),
    ]
    assert "1 gap" in message(data, "gap")
    assert kt.window(data).starts.tolist() == [0, 64, 180_000, 180_064, 180_128]


@pytest.mark.parametrize(
    ("rate", "hole_s", "parts"), [(50, 0.48, 1), (50, 0.52, 2), (4, 1.25, 1), (4, 1.5, 2)]
)
def test_a_gap_is_longer_than_half_a_second_and_five_steps(rate, hole_s, parts):
    first = np.arange(100) / rate
    assert len(kt.load(trial(seconds=np.r_[first, first + first[-1] + hole_s]))) == parts


@pytest.mark.parametrize("wild", [0, 1e15, -1e11, 9e18])
def test_one_wild_timestamp_costs_one_sample(wild):
    times = (1.7e12 + 20 * np.arange(400)).astype(np.int64)
    times[100] = wild
    (recording,) = kt.load(trial().with_columns(time=times))
    assert len(recording) == 400
    assert_follows_motion(recording, atol=5e-3)


def test_a_resampled_length_beyond_reason_is_refused(write):
    write("a.csv", trial())
    write("b.csv", trial(phase=1))
    folder = write("c.csv", trial(seconds=np.array([0, 1e9])).rename({"time": "time_s"})).parent
    with pytest.raises(kt.InputError, match=r"c\.csv.*too far from 50 Hz"):
        kt.load(folder, pattern=PATTERN)
    with pytest.raises(kt.InputError, match="above the limit"):
        kt.load(trial(), rate_hz=1e9)


@pytest.mark.parametrize("arrange", [lambda f: f, lambda f: f.sort("time")])
def test_a_clock_for_each_label_is_not_interleaved(arrange):
    frame = pl.concat([trial(label="sit"), trial(phase=1, label="walk")])
    data = kt.load(arrange(frame))
    assert [r.spans for r in data] == [((0, 400, "sit"),), ((0, 400, "walk"),)]
    assert_follows_motion(data[1], phase=1)
    assert "clock-restart" in codes(data)


def test_trials_of_one_label_restart_the_clock():
    data = kt.load(pl.concat([trial(label="walk"), trial(duration_s=2, phase=1, label="walk")]))
    assert [len(r) for r in data] == [400, 100]


def test_sensors_in_separate_files_are_joined_by_time(write):
    write("s1/acc.csv", trial(50, names="xyz"))
    gyro = trial(seconds=1 + np.arange(1600) / 200, phase=2, names="xyz")
    folder = write("s1/gyro.csv", gyro).parents[1]
    for pattern in ("{subject}/{sensor}.csv", "{subject}/{}.csv"):
        (recording,) = data = kt.load(folder, pattern=pattern)
        assert [c.name for c in recording.channels] == ACC + GYRO
        assert (len(recording), recording.rate_hz) == (350, 50)
        assert_follows_motion(recording, start_s=1)
        assert_follows_motion(recording, phase=2, start_s=1, rows=slice(3, 6), atol=3e-3)
        assert "sensors-apart" in codes(data)


def test_sensors_in_separate_rows_are_joined_by_time():
    acc, gyro = trial(50), trial(100, phase=2, names=GYRO)
    sparse = pl.concat([acc, gyro], how="diagonal").sort("time")
    named = pl.concat(
        [
            trial(50, names="xyz", sensor="accelerometer"),
            trial(100, phase=2, names="xyz", sensor="gyroscope"),
        ]
    )
    for frame in (sparse, named, named.sort("time")):
        (recording,) = kt.load(frame)
        assert [c.name for c in recording.channels] == ACC + GYRO
        assert_follows_motion(recording)
        assert_follows_motion(recording, phase=2, rows=slice(3, 6), atol=3e-3)


def test_short_holes_are_filled_and_long_ones_split():
    row = pl.int_range(pl.len())
    holes = pl.when((row == 50) | row.is_between(200, 249)).then(None).otherwise("acc_y")
    data = kt.load(trial().with_columns(acc_y=holes))
    assert [len(r) for r in data] == [200, 150]
    assert_follows_motion(data[0], atol=5e-3)
    assert "51 readings" in message(data, "missing-values")


def test_units_are_judged_from_the_header_or_gravity(write):
    write("a.csv", trial())
    write("b.csv", trial(phase=1, scale=9.80665))
    write("c.csv", trial(phase=2, scale=1000))
    path = write("d.csv", trial(phase=3, scale=9.80665, names=[f"{n} (m/s²)" for n in ACC]))
    data = kt.load(path.parent, pattern=PATTERN)
    for phase, recording in enumerate(data):
        assert_follows_motion(recording, phase, atol=1e-5)
    assert {c.unit for r in data for c in r.channels} == {"g"}
    assert "3 recordings" in message(data, "units-converted")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([trial(), trial(phase=1, scale=3)], r"acc in 1\.csv is ambiguous"),
        ([trial(scale=0.02), trial(phase=1, scale=0.2)], "ambiguous.*10 times"),
        ([trial(scale=9.8, names=[f"{n} (g)" for n in ACC])], "says g, but gravity shows m/s²"),
        ([trial(names=GYRO, scale=100), trial(names=GYRO, phase=1)], "gyro is ambiguous"),
    ],
)
def test_ambiguous_units_are_refused(write, tmp_path, frames, cause):
    for number, frame in enumerate(frames):
        write(f"{number}.csv", frame)
    with pytest.raises(kt.InputError, match=cause):
        kt.load(tmp_path, pattern=PATTERN)
    assert len(kt.load(tmp_path, pattern=PATTERN, acc_unit="m/s2", gyro_unit="deg/s")) == len(
        frames
    )


def test_degrees_become_radians():
    assert_follows_motion(kt.load(trial(names=GYRO, scale=180 / np.pi))[0], atol=1e-5)


def test_body_acceleration_and_gravity_are_added():
    body = trial(names=[f"userAcceleration.{axis}" for axis in "xyz"])
    split = body.with_columns(
        pl.col("userAcceleration.z") - 1, **{f"gravity.{a}": float(a == "z") for a in "xyz"}
    )
    assert_same(kt.load(split), kt.load(trial()))


def test_clipped_and_flat_signals_are_found():
    clipped = kt.load(trial().with_columns(pl.col("acc_x").clip(-0.25, 0.25)))
    assert codes(clipped) == {"clipped"}
    stuck = trial().with_columns(pl.when(pl.col("time") < 5).then(pl.col(ACC)).otherwise(0.6))
    assert "for 3 seconds" in message(kt.load(stuck), "flat")
    assert np.isfinite(kt.extract_features(kt.window(kt.load(stuck))).to_numpy()).all()


def test_identifiers_stay_text_and_labels_merge(write):
    frame = study(["007", "7"], ["Walking", "sit"])
    frame = frame.with_columns(
        label=pl.when(pl.col("subject") == "7")
        .then(pl.col("label").replace("Walking", "walking. "))
        .otherwise("label")
    )
    data = kt.load(write("a.csv", frame))
    assert (data.audit.people, data.audit.classes) == (("007", "7"), ("sit", "Walking"))
    assert "1 spelling" in message(data, "spellings-merged")
    assert "similar-subjects" in codes(data)


def test_one_person_in_two_letter_cases_is_one_person(write):
    write("S1_a.csv", trial())
    path = write("s1_b.csv", trial(phase=1))
    assert kt.load(path.parent, pattern="{subject}_{}.csv").audit.people == ("S1",)


def test_a_recording_that_appears_twice(write, tmp_path):
    for subject, phase, shift in [("a", 0, 0), ("b", 1, 0), ("c", 0, 500)]:
        write(f"{subject}.csv", trial(phase=phase).with_columns(pl.col("time") + shift))
    windows = kt.window(kt.load(tmp_path, pattern=PATTERN))
    assert "c.csv repeats a.csv" in message(windows, "duplicate-recording")
    assert (windows.copies == (windows.subjects == "c")).all()


@pytest.mark.parametrize(
    ("n_full", "code", "shape"), [(9, "recording-skipped", (9, 6)), (1, "channel-dropped", (2, 3))]
)
def test_recordings_that_lack_a_sensor(write, tmp_path, n_full, code, shape):
    write("bare.csv", trial())
    for number in range(n_full):
        write(f"{number}.csv", trial(phase=number + 1).hstack(trial(names=GYRO).drop("time")))
    data = kt.load(tmp_path, pattern=PATTERN)
    assert ((len(data), len(data[0].channels)), codes(data)) == (shape, {code})


TICKS = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3000) | st.floats() | st.none()


@given(
    st.lists(st.tuples(st.integers(0, 59), TICKS), max_size=8),
    st.sampled_from([0, 1, 20, 1e-3, 10**9, -20]),
    st.sampled_from([None, 0.01, 50, 5000]),
)
def test_any_clock_gives_data_or_a_clear_error(faults, step, rate_hz):
    times = [step * row for row in range(60)]
    for row, value in faults:
        times[row] = value
    frame = trial()[:60].with_columns(
        time=pl.Series([None if t is None else str(t) for t in times])
    )
    try:
        data = kt.load(frame, rate_hz=rate_hz)
    except kt.InputError:
        return
    assert all(np.isfinite(r.samples).all() for r in data)
    assert sum(map(len, data)) <= 60 * 51


@pytest.mark.parametrize("unit", ["", " (m/s^2)"])
def test_plain_xyz_is_an_accelerometer_if_it_shows_gravity(write, tmp_path, unit):
    write("a.csv", trial(names="xyz"))
    write("b.csv", trial(names=[axis + unit for axis in "xyz"], phase=1, scale=9.80665))
    for phase, recording in enumerate(kt.load(tmp_path, pattern=PATTERN)):
        assert recording.channels[0].source == "acc"
        assert_follows_motion(recording, phase, atol=1e-5)


def test_other_units_are_converted_or_refused(write, tmp_path):
    write("a.csv", trial(names=[f"mag_{axis} (G)" for axis in "xyz"], scale=0.01))
    write("b.csv", trial(names=[f"mag_{axis} (uT)" for axis in "xyz"], phase=1))
    assert_follows_motion(kt.load(tmp_path, pattern=PATTERN)[0])
    write("a.csv", trial().rename({"acc_x": "pressure (hPa)"}))
    write("b.csv", trial(phase=1).rename({"acc_x": "pressure (kPa)"}))
    with pytest.raises(kt.InputError, match=r"in hPa, but .* in kPa"):
        kt.load(tmp_path, pattern=PATTERN)


@pytest.mark.parametrize(
    ("column", "values"), [("side", ["left", "right"]), ("kind", "ab"), ("imu", [1, 2])]
)
def test_two_devices_that_take_turns_are_not_one_signal(column, values):
    frames = [trial(phase=phase, **{column: value}) for phase, value in enumerate(values)]
    (recording,) = kt.load(pl.concat(frames).sort("time", maintain_order=True))
    assert (recording.rate_hz, len(recording.channels)) == (50, 6)
    assert_follows_motion(recording, phase=1, rows=slice(3, 6))


def test_a_code_for_no_reading_is_a_hole():
    frame = trial()
    frame[100, "acc_x"] = -9999
    assert_follows_motion(kt.load(frame)[0], atol=5e-3)


def test_minutes_and_pandas_durations():
    minutes = trial().with_columns(pl.col("time") / 60).rename({"time": "time (min)"})
    durations = trial().with_columns(
        time=as_text("0 days %H:%M:%S%.6f")(np.arange(400) * 20_000_000)
    )
    for frame in (minutes, durations):
        assert_same(kt.load(frame), kt.load(trial()))


def test_seven_point_zero_is_seven(write, tmp_path):
    write("a.csv", trial(subject="7", label="1"))
    write("b.csv", trial(phase=1, subject="7.0", label="1.0"))
    audit = kt.load(tmp_path).audit
    assert (audit.people, audit.classes) == (("7",), ("1",))
