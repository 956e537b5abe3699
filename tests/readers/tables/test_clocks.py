"""Clocks are found by how they behave, and their units are tested against the signal."""

import numpy as np
import polars as pl
import pytest
from samples import ACC, GYRO, assert_same, codes, message, motion, trial

import kinetrust as kt
from kinetrust.readers.tables import chunked

ROWS = np.arange(400)
MAY_NS = 1_715_680_800 * 10**9  # 2024-05-14 10:00


def clocked(name, ticks, **options):
    return trial(**options).drop("time").insert_column(0, pl.Series(name, ticks))


def as_text(ns, layout="%Y-%m-%d %H:%M:%S%.3f"):
    return pl.Series(ns).cast(pl.Datetime("ns")).dt.strftime(layout)


@pytest.mark.parametrize("name", ["SampleTimeFine", "accel_time_list", "Zeit", "q", "X [s]"])
def test_a_clock_is_found_whatever_its_name(name):
    data = kt.load(clocked(name, 3 + ROWS / 50))
    assert_same(data, kt.load(trial()), atol=0)
    assert data.columns[name].role == "time"


def test_a_clock_is_found_without_a_header(write):
    text = clocked("t", 20 * ROWS).write_csv(include_header=False)
    (recording,) = kt.load(write("a.csv", text))
    assert recording.rate_hz == 50
    np.testing.assert_array_equal(recording.samples, kt.load(trial())[0].samples)


@pytest.mark.parametrize(
    "rising",
    [ROWS // 100, ROWS, 0.024 * ROWS + 0.02 * np.sin(ROWS / 5), np.cumsum(ROWS % 23 == 0)],
    ids=["phase", "row number", "position", "tally"],
)
def test_not_all_that_rises_is_a_clock(rising):
    data = kt.load(clocked("q", rising), rate_hz=50)
    assert (len(data[0]), data.columns["q"].role != "time") == (400, True)


def test_a_temperature_named_t_is_no_clock():
    frame = clocked("T", 24 + np.random.default_rng(0).normal(size=400))
    with pytest.raises(kt.InputError, match="goes up and down"):
        kt.load(frame, rate_hz=50)
    assert_same(kt.load(frame.with_columns(uptime=20 * ROWS)), kt.load(trial()))


@pytest.mark.parametrize(
    ("ticks", "cycle"),
    [(20_000 * ROWS - 5_000_000, 2**32), (20 * ROWS - 999, 2**16), (20 * ROWS - 80, 86_400_000)],
)
def test_a_clock_that_overflows_runs_on(ticks, cycle):
    spans = pl.DataFrame({"start": [0, 5], "end": [5, 8], "label": ["first", "second"]})
    data = kt.load(clocked("timestamp", ticks % cycle), spans=spans)
    assert_same(data, kt.load(trial(), spans=spans), atol=0)
    assert codes(data) == {"clock-wrapped"}


def test_an_overflow_is_carried_from_piece_to_piece(write, monkeypatch):
    path = write("a.csv", clocked("millis", 20 * np.arange(10_000) % 2**16, duration_s=200))
    monkeypatch.setattr(chunked, "PIECE_BYTES", 2**13)
    data = kt.load(path)
    assert_same(data, kt.load(trial(duration_s=200)), atol=0)
    assert "3 overflows" in message(data, "clock-wrapped")


def test_the_rate_never_overrules_a_clock():
    frame = clocked(
        "SampleTimeFine", 10**9 + np.arange(300) * 10**5 // 3, rate_hz=30, duration_s=10
    )
    data = kt.load(frame.with_columns(PacketCounter=1 + 2 * np.arange(300)), rate_hz=60)
    assert (len(data[0]), round(data[0].measured_hz)) == (599, 30)
    np.testing.assert_allclose(data[0].samples, motion(np.arange(599) / 60), atol=0.01)
    assert "(30 Hz)" in message(data, "rate-differs")


def test_a_counter_shows_lost_packets():
    frame = clocked("seq", ROWS % 256).filter(~pl.Series(np.isin(ROWS, [40, 41, 255, 300])))
    data = kt.load(frame, rate_hz=50)
    assert_same(data, kt.load(trial()), atol=0.01)
    assert "4 lost packets" in message(data, "packets-lost")
    assert "counter-skips" in codes(kt.load(clocked("PacketCounter", 2 * ROWS), rate_hz=50))


@pytest.mark.parametrize("zero", [0, 25_569, 719_529])
def test_day_numbers_give_dates(zero):
    data = kt.load(clocked("time", zero + (MAY_NS / 1e9 + ROWS / 50) / 86_400))
    assert_same(data, kt.load(trial()), atol=0)
    assert abs(data[0].origin_ns - MAY_NS) < 10**5


@pytest.mark.parametrize(
    ("rate_hz", "per_second"), [(2000, 1), (2000, 1e3), (2000, 1e6), (2, 1), (2, 1e3), (50, 1 / 60)]
)
def test_a_bodys_rhythm_tells_the_unit(rate_hz, per_second):
    seconds = np.arange(3000) / rate_hz
    assert kt.load(clocked("time", seconds * per_second, seconds=seconds))[0].rate_hz == rate_hz


def ticking(per_second, bounce_g, rate_hz=50):
    """A walk with 1.9 steps a second, timed by an unnamed unit."""
    seconds = np.arange(1000) / rate_hz
    frame = clocked("time", np.rint(seconds * per_second).astype(int), seconds=seconds)
    return frame.with_columns(acc_z=1 + bounce_g * np.sin(2 * np.pi * 1.9 * seconds))


def test_a_timers_ticks_are_not_taken_for_milliseconds_in_silence():
    with pytest.raises(kt.InputError, match=r"5 Hz in milliseconds.* 50 Hz in ticks of 0.1ms"):
        kt.load(ticking(10**4, 0.4))
    gentle = kt.load(ticking(10**4, 0.02))
    assert "50 Hz in ticks of 0.1ms" in message(gentle, "time-unit-assumed")
    assert "ticks of 10ms" in message(kt.load(ticking(100, 0.4)), "time-unit-assumed")


@pytest.mark.parametrize(
    ("per_second", "options"),
    [
        (10**4, {"time_unit": "0.1ms"}),
        (10**4, {"rate_hz": 50}),
        (2**15, {"time_unit": "1/32768s"}),
        (100, {"time_unit": "10ms"}),
        (1000, {}),
    ],
)
def test_an_option_settles_a_timers_ticks(per_second, options):
    data = kt.load(ticking(per_second, 0.4), **options)
    assert (data[0].rate_hz, "time-unit-assumed" in codes(data)) == (50, False)


def test_a_walk_confirms_a_slow_clock():
    data = kt.load(ticking(1000, 0.4, rate_hz=10))
    assert (data[0].rate_hz, codes(data)) == (10, set())


def test_a_unit_that_nothing_tells_is_asked_for():
    noise = np.random.default_rng(0).normal(size=400)
    assert kt.load(pl.DataFrame({"time": ROWS / 2000, "emg": noise}))[0].rate_hz == 2000
    frame = pl.DataFrame({"time": 500 * ROWS, "emg": noise})
    with pytest.raises(kt.InputError, match="2 Hz in milliseconds or 2000 Hz in microseconds"):
        kt.load(frame)
    assert "microseconds" in kt.load(frame, rate_hz=2000).columns["time"]


@pytest.mark.parametrize("rate_hz", [50, 51.2])
def test_whole_second_stamps_that_begin_within_a_second(rate_hz):
    seconds = np.arange(2000) / rate_hz
    frame = clocked("time", (1.7e9 + 0.7 + seconds).astype(int), seconds=seconds)
    assert_same(kt.load(frame), kt.load(trial(seconds=seconds)), atol=0)


def test_whole_second_stamps_show_a_short_gap_and_keep_a_still_sensors_rows():
    frame = trial(duration_s=20).with_columns(pl.col(ACC).round(1), pl.col("time").floor() + 1.7e9)
    data = kt.load(pl.concat([frame[:400], frame[500:]]))
    assert [len(recording) for recording in data] == [400, 500]


@pytest.mark.parametrize("size", [5, 50])
def test_times_of_arrival_are_evened(size):
    rows = np.arange(2000)
    delays = np.random.default_rng(0).uniform(0, 0.008, len(rows))[rows // size]
    arrival = rows // size * size / 50 + delays + rows % size * 0.001
    data = kt.load(clocked("time (s)", arrival, duration_s=40))
    assert (len(data), data[0].rate_hz) == (1, 50)
    np.testing.assert_allclose(data[0].samples[:, :1990], motion(rows[:1990] / 50), atol=0.02)
    assert "bursts-evened" in codes(data)


def test_a_device_that_samples_in_spells_keeps_its_times():
    seconds = (np.arange(2000) // 100 * 2.31) + np.arange(2000) % 100 / 500
    assert {(len(r), r.rate_hz) for r in kt.load(trial(seconds=seconds))} == {(100, 500)}


def test_late_packets_are_no_restart():
    frame = trial()
    data = kt.load(pl.concat([frame[:100], frame[120:140], frame[100:120], frame[140:]]))
    assert_same(data, kt.load(frame), atol=0)


@pytest.mark.parametrize("back_s", [0.2, 1.5])
def test_a_clock_that_is_set_back_does_not_weave_the_samples(back_s):
    data = kt.load(clocked("time", ROWS / 50 - (back_s + 0.003) * (ROWS >= 250)))
    assert_same(data, kt.load(trial()), atol=0)
    assert codes(data) == {"clock-set-back"}


@pytest.mark.parametrize("names", [("time_acc", "time_gyro"), ("t1", "t2"), ("X[s]", "X[s]")])
def test_each_sensor_has_its_own_clock(write, names):
    gyro = trial(100, names=GYRO).rename({"time": "own"})
    both = pl.concat([trial().select(pl.all().extend_constant(None, 400)), gyro], how="horizontal")
    header = ",".join([names[0], *ACC, names[1], *GYRO])
    data = kt.load(write("a.csv", f"{header}\n{both.write_csv(include_header=False)}"))
    assert (len(data), len(data[0]), data[0].rate_hz) == (1, 400, 50)
    np.testing.assert_allclose(data[0].samples[3:, 12:-12], motion(ROWS / 50)[:, 12:-12], atol=3e-3)
    assert "rows-dropped" not in codes(data)


def test_dates_beside_a_sensors_clock_place_the_labels():
    frame = clocked("sensor timestamp [ns]", 599_616 * 10**12 + 20_000_000 * ROWS)
    frame = frame.with_columns(as_text(MAY_NS + 20_000_000 * ROWS).alias("Phone timestamp"))
    diary = {"start": ["2024-05-14 10:00:01"], "end": ["2024-05-14 10:00:07"], "label": ["walk"]}
    (recording,) = kt.load(frame, spans=pl.DataFrame(diary))
    assert recording.spans == ((50, 350, "walk"),)
    assert str(recording.local_start) == "2024-05-14 10:00:00"


def test_rounded_timestamps_are_named_with_the_way_out(write):
    path = write("a.csv", clocked("timestamp", ["1.71568E+12"] * 400))
    with pytest.raises(kt.InputError, match=r"all 400 .* 1\.71568E\+12, as a spreadsheet"):
        kt.load(path, rate_hz=50)
    assert_same(kt.load(path, ignore=["timestamp"], rate_hz=50), kt.load(trial()))


@pytest.mark.parametrize("spell", [as_text, lambda ns: pl.Series(ns).cast(pl.String)])
def test_a_word_in_a_time_cell_costs_its_row(write, spell):
    data = kt.load(
        write(
            "a.csv", clocked("time", spell(MAY_NS + 20_000_000 * ROWS).scatter([50, 99], "error"))
        )
    )
    assert_same(data, kt.load(trial()), atol=0.01)
    assert "2 rows" in message(data, "rows-dropped")


def test_a_fast_vibration_in_seconds_is_not_minutes():
    seconds = np.arange(3000) / 2000
    assert kt.load(clocked("time", seconds, seconds=40 * seconds))[0].rate_hz == 2000


def test_ticks_of_a_crystal_need_the_rate():
    frame = clocked("timestamp", 640 * np.arange(410), rate_hz=51.2)
    with pytest.raises(kt.InputError, match="`rate_hz`"):
        kt.load(frame)
    assert_same(kt.load(frame, rate_hz=51.2), kt.load(trial(51.2)), atol=0)


@pytest.mark.parametrize(
    "columns",
    [
        {"time": MAY_NS // 10**9 + ROWS // 50, "ms": ROWS % 50 * 20},
        {"stamp.sec": MAY_NS // 10**9 + ROWS // 50, "stamp.nanosec": ROWS % 50 * 20_000_000},
        {"time": as_text(MAY_NS + 20_000_000 * ROWS, "%Y%m%d%H%M%S%3f").cast(pl.Int64)},
    ],
)
def test_a_time_in_parts(columns):
    data = kt.load(trial().drop("time").hstack(pl.DataFrame(columns)))
    assert_same(data, kt.load(trial()), atol=0)
    assert (data[0].origin_ns, codes(data)) == (MAY_NS, set())


def test_lost_samples_do_not_lower_an_even_rate():
    data = kt.load(trial().filter(pl.Series(ROWS % 20 != 10)))
    assert_same(data, kt.load(trial()), atol=0.01)
    assert data[0].measured_hz == pytest.approx(47.5, abs=0.1)
