"""The whole command on the public sets."""

import json

from kinetrust.cli import main


def run(tmp_path, *arguments):
    assert main(["run", *map(str, arguments), "--out", str(tmp_path)]) == 0
    return json.loads((tmp_path / "summary.json").read_text())


def test_uci_har(real_data, tmp_path):
    summary = run(tmp_path, real_data / "uci-har/UCI HAR Dataset")
    scores = summary["scores"]
    assert (summary["data"]["subjects"], summary["data"]["windows"]) == (30, 10_299)
    assert (scores["new_subject"]["folds"], scores["official"]["windows"]) == (30, 2947)
    assert min(scores["new_subject"]["accuracy"], scores["official"]["accuracy"]) >= 0.98
    assert summary["explanation"]["verdict"] == "supported"
    assert summary["explanation"]["max_residual"] < 1e-3


def test_hapt(real_data, tmp_path):
    summary = run(tmp_path, real_data / "hapt")
    data = summary["data"]
    assert (data["subjects"], data["recordings"], len(data["classes"])) == (30, 61, 12)
    assert summary["scores"]["new_subject"]["accuracy"] >= 0.97


def test_timed_up_and_go(real_data, tmp_path):
    pattern = "DATA/{subject}/{}_{trial}_sp.csv"
    summary = run(tmp_path, real_data / "timed-up-and-go", "--pattern", pattern, "--window", 0.64)
    data = summary["data"]
    assert (data["subjects"], data["recordings"], data["rate_hz"]) == (23, 223, 102)
    assert summary["scores"]["new_subject"]["accuracy"] >= 0.93


def test_us_tmd(real_data, tmp_path):
    summary = run(tmp_path, real_data / "us-tmd/dataset_5secondWindow.csv")
    data = summary["data"]
    assert (data["subjects"], data["windows"], len(data["classes"])) == (13, 5893, 5)
    assert all(data["columns"][name].startswith("not used") for name in ("id", "time"))
    assert summary["inflation"]["value"] > 0.15
    assert "inflated-by-mixing" in {finding["code"] for finding in summary["findings"]}
