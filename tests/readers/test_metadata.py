"""Columns that describe rows, and a split of the user's own, reach the evaluation from any file."""

import json

import numpy as np
import polars as pl
import pytest
from samples import study

import kinetrust as kt
from kinetrust.cli import main

SIDES = ["Train", "Train", "val", "Train", "TEST", "TEST"]


def signal(person):
    rng, times = np.random.default_rng(person), np.arange(1200) / 50
    swing = np.where(times < 12, 0.05, 0.5) * np.sin(11 * times)
    axes = rng.normal(0, 0.02, (3, 1200)) + np.array([swing, 0 * swing, 1 + 0 * swing])
    return pl.DataFrame(
        {"time": times, **dict(zip(["acc_x", "acc_y", "acc_z"], axes, strict=True))}
    ).with_columns(label=np.where(times < 12, "sit", "walk"))


def features(**columns):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(6), 20)
    labels = np.arange(120) // 10 % 2
    values = {f"acc_{name}_mean": rng.normal(labels, 0.5) for name in "xyz"}
    known = {
        name: np.array(cells)[people if len(cells) == 6 else ...] for name, cells in columns.items()
    }
    return pl.DataFrame({"subject": people, "label": labels, **values, **known})


def official(data):
    result = kt.evaluate(kt.window(data), "linear", protocols=[], calibrate=False)
    return result.titles["official"], result.scores["official"].people


def test_a_split_is_found_wherever_it_is_written(write, tmp_path):
    for person, side in enumerate(SIDES):
        write(f"study/{side}/{person}.csv", signal(person))
    files = [f"study/{side}/{person}.csv" for person, side in enumerate(SIDES)]
    sheet = pl.DataFrame({"subject": range(6), "partition": SIDES})
    long = pl.concat(signal(i).with_columns(subject=i, use=pl.lit(s)) for i, s in enumerate(SIDES))
    ways = [
        kt.load(tmp_path / "study", pattern="{part}/{subject}.csv"),
        kt.load(tmp_path / "study", pattern="{}/{subject}.csv"),
        kt.load(write("manifest.csv", sheet.with_columns(file=pl.Series(files)))),
        kt.load(long),
        kt.load(long.drop("use"), participants=sheet),
        kt.load(features(split=SIDES)),
    ]
    assert {*map(official, ways)} == {("Your own split", ("4", "5"))}


def test_a_split_of_rows_is_marked_for_sharing_people():
    data = kt.load(features(split=["train", "train", "test"] * 40))
    assert official(data) == ("Your own split (shares people)", tuple("012345"))


@pytest.mark.parametrize("kind", ["features", "signal"])
def test_covariates_in_the_data_are_no_inputs(kind):
    ages, frame = [31, 45, 52, 60, 67, 71], features(age=[31, 45, 52, 60, 67, 71])
    if kind == "signal":
        frame = pl.concat(signal(i).with_columns(subject=i, age=age) for i, age in enumerate(ages))
    windows = kt.window(kt.load(frame))
    assert windows.metadata["age"].tolist() == np.array(ages)[windows.person_codes].tolist()
    assert not any("age" in sources for sources in kt.describe_features(windows)["sources"])


def test_a_height_that_changes_stays_a_feature():
    windows = kt.window(kt.load(features(height=np.random.default_rng(1).random(120))))
    assert "height" in kt.describe_features(windows)["name"]


def test_any_column_can_be_held_out(write, tmp_path):
    path = write("table.csv", features(Ward=[3, 3, 7, 7, 9, 9]))
    main(["run", str(path), "--hold-out", "ward", "--no-explain", "--out", str(tmp_path / "run")])
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["scores"]["new_group"]["folds"], summary["model"]["features"]) == (3, 3)


def test_a_sheet_may_spell_a_missing_number_as_excel_does():
    sheet = pl.DataFrame({"subject": ["s1", "s2"], "age": ["61", "#N/A"]})
    windows = kt.window(kt.load(study(), participants=sheet))
    np.testing.assert_array_equal(windows.metadata["age"][[0, -1]], [61, np.nan])
