"""Each tutorial runs as it is written, and shows what its text says."""

import json

import polars as pl
import pytest

from kinetrust.cli import main
from tools.tutorials import follow


def summary_of(run):
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def codes(summary):
    return {finding["code"] for finding in summary["findings"]}


def relied_on(summary, by="by_source"):
    shares = summary["explanation"][by]
    return max(shares, key=shares.get)


def test_activities_from_a_phone(tmp_path):
    folder = follow("phone", tmp_path)
    summary = summary_of(folder / "run")
    assert "units-converted" in codes(summary)
    assert summary["inflation"]["value"] > 0.03
    predictions = pl.read_csv(folder / "run/predictions.csv").filter(protocol="new_subject")
    mistaken = predictions.filter(pl.col("label") != pl.col("predicted"))["label"]
    assert mistaken.is_in(["walking", "stairs"]).mean() > 0.9
    bouts = pl.read_csv(folder / "timeline.csv")
    assert bouts["label"].to_list() == ["sitting", "walking", "stairs", "walking", "standing"]
    assert bouts["end"].to_list() == pytest.approx([60, 105, 125, 150, 180], abs=2)


def test_a_diagnosis_with_covariates(tmp_path):
    folder = follow("diagnosis", tmp_path)
    summary = summary_of(folder / "run")
    assert (summary["level"], relied_on(summary)) == ("person", "gyro")
    assert "new_group" in summary["scores"]
    assert max(summary["covariates"][p] for p in ("p_alone", "p_added")) < 0.025
    assert "label-confounded" not in codes(summary)
    assert {"paper.txt", "participants.svg"} <= set(summary["files"])


@pytest.mark.slow
def test_falls(tmp_path, capsys):
    folder = follow("falls", tmp_path)
    falls = summary_of(folder / "run")["events"]["fall"]
    assert falls["count"] == 32
    assert falls["sensitivity"] > 0.8
    assert falls["false_alarms"] + falls["count"] - falls["found"] > 0
    (raised,) = pl.read_csv(folder / "alarms.csv").filter(label="fall")["raised"]
    label, streamed = capsys.readouterr().out.splitlines()[-1].split()
    assert (label, float(streamed)) == ("fall", pytest.approx(raised))


def test_gait_from_skeletons(tmp_path):
    folder = follow("gait", tmp_path)
    assert len(pl.read_csv(folder / "measures.csv")) == 72
    summary = summary_of(folder / "run")
    assert relied_on(summary, "by_part") == "right leg"
    assert "trial-shortcut" in codes(summary)
    before, after = (
        pl.read_csv(folder / run / "robustness.csv").filter(name="mirrored")["loss"].item()
        for run in ("run", "either-side")
    )
    assert before > 0.5 > 0.05 > after


def test_an_example_replaces_nothing(write, capsys):
    mine = write("phone/new.csv", "mine")
    assert main(["example", "phone", "--out", str(mine.parent)]) == 2
    assert "new or empty folder" in capsys.readouterr().err
    assert mine.read_text() == "mine"
