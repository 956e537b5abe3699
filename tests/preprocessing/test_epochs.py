"""Activity counts stay exactly what they were."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from samples import codes

import kinetrust as kt
from kinetrust.data.modality import Counts

MAY = datetime(2024, 5, 14, 9)


def counts(n=600, seed=0, level=200):
    rng = np.random.default_rng(seed)
    return (rng.exponential(level, n) * (rng.random(n) < 0.6)).astype(int)


def diary(values, start=MAY, epoch_s=60, name="activity"):
    times = [start + timedelta(seconds=epoch_s * row) for row in range(len(values))]
    return pl.DataFrame({"timestamp": times, name: values})


def joined(data):
    return np.concatenate([recording.samples[0] for recording in data])


@pytest.mark.parametrize(
    "spell",
    [
        pl.col("timestamp"),
        pl.col("timestamp").dt.strftime("%Y-%m-%d %H:%M"),
        pl.col("timestamp").dt.epoch("s"),
        pl.col("timestamp").dt.epoch("ms"),
        pl.col("timestamp").dt.epoch("s") / 86_400 + 25_569,
        pl.col("timestamp").dt.epoch("s") - 1_715_677_200,
    ],
)
def test_one_count_a_minute_stays_that(write, spell):
    (recording,) = kt.load(write("a.csv", diary(counts()).with_columns(spell)))
    assert (recording.rate_hz, recording.modality) == (1 / 60, Counts())
    assert [channel.quantity for channel in recording.channels] == ["counts"]
    np.testing.assert_array_equal(recording.samples[0], counts())


def test_a_missing_or_negative_epoch_is_a_gap():
    values = counts()
    values[300] = -1
    frame = diary(values, name="wrist")
    data = kt.load(pl.concat([frame[:100], frame[101:]]))
    assert [(r.start, len(r)) for r in data] == [(0, 100), (101, 199), (301, 299)]
    assert data[1].local_start == MAY + timedelta(minutes=101)
    np.testing.assert_array_equal(joined(data), np.delete(values, [100, 300]))


@pytest.mark.parametrize("utc", [datetime(2024, 3, 30, 20), datetime(2024, 10, 26, 20)])
def test_a_change_of_daylight_saving_time_loses_no_epoch(utc):
    local = pl.col("timestamp").dt.convert_time_zone("Europe/Oslo").dt.replace_time_zone(None)
    data = kt.load(diary(counts(), utc).with_columns(local))
    np.testing.assert_array_equal(joined(data), counts())
    assert {r.rate_hz for r in data} == {1 / 60}
    assert data[1].local_start.hour == (3 if utc.month == 3 else 2)
    assert codes(data) == {"epoch-counts", "daylight-saving"}


def test_times_since_1970_are_local_only_with_a_zone():
    frame = diary(counts()).with_columns(pl.col("timestamp").dt.epoch("s"))
    assert kt.load(frame)[0].local_start is None
    assert kt.load(frame, time_zone="Europe/Oslo")[0].local_start == MAY + timedelta(hours=2)


def test_shorter_epochs_are_added_up(write):
    write("a.csv", diary(counts(), epoch_s=15))
    folder = write("b.csv", diary(counts(seed=1))).parent
    data = kt.load(folder, pattern="{subject}.csv")
    np.testing.assert_array_equal(data[0].samples[0], counts().reshape(-1, 4).sum(axis=1))
    with pytest.raises(kt.InputError, match="never interpolated"):
        kt.load(folder, pattern="{subject}.csv", rate_hz=1)


def test_a_slow_signal_is_no_count():
    (recording,) = kt.load(diary(60 + counts() % 40, name="pulse"))
    assert (recording.rate_hz, recording.modality.name) == (1 / 60, "sensors")


def test_counts_run_from_files_to_a_timeline(write, tmp_path):
    from kinetrust.cli import main

    for person in range(6):
        values = np.r_[counts(seed=person, level=40), counts(seed=9 + person, level=400)]
        labels = pl.Series("label", ["rest"] * 600 + ["work"] * 600)
        path = write(f"data/{person}.csv", diary(values, name="counts").with_columns(labels))
    run, model = str(tmp_path / "run"), str(tmp_path / "model.onnx")
    assert main(["run", str(path.parent), "--pattern", "{subject}.csv", "--out", run]) == 0
    assert main(["export", run, "--out", model]) == 0
    assert main(["predict", model, str(path), "--out", str(tmp_path / "timeline.csv")]) == 0
    assert pl.read_csv(tmp_path / "timeline.csv")["label"].to_list() == ["rest", "work"]


def test_two_peoples_zeros_at_one_time_are_no_repeated_rows():
    data = kt.load(pl.concat([diary(counts()), diary(counts(seed=1))]))
    np.testing.assert_array_equal(joined(data), np.r_[counts(), counts(seed=1)])
    assert "clock-restart" in codes(data)


def test_activity_beside_other_columns_is_counts_if_it_has_many_values():
    light = np.random.default_rng(0).uniform(0, 300, 600)
    (recording,) = kt.load(diary(counts()).with_columns(light=light))
    assert [(c.name, c.quantity) for c in recording.channels] == [
        ("activity", "counts"),
        ("light", ""),
    ]
