"""The commands of docs/studies.md, on the studies' own files."""

import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.data.options import Reading
from kinetrust.readers.files import list_files
from kinetrust.readers.pattern_advice import suggest_pattern
from kinetrust.readers.registry import is_readable

PAGE = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")
COMMANDS = {
    words[2]: words[1:]
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    for words in [shlex.split(block.replace("\\\n", " "))]
}
NUMBERS = ("rate_hz", "min_confidence")


def options(name):
    given = {}
    for flag, value in zip(COMMANDS[name][2::2], COMMANDS[name][3::2], strict=True):
        given.setdefault(flag[2:].replace("rate", "rate_hz").replace("-", "_"), []).append(value)
    return {
        key: float(values[0]) if key in NUMBERS else values if values[1:] else values[0]
        for key, values in given.items()
    }


@pytest.fixture
def load(real_data, monkeypatch):
    monkeypatch.chdir(real_data)
    return lambda name: kt.load(name, **options(name))


def people_by_label(data):
    return Counter(label for _, label in {(r.subject, s.label) for r in data for s in r.spans})


def recordings_by_label(data):
    return Counter(label for _, label in {(r.name, s.label) for r in data for s in r.spans})


def test_the_pages_options_exist():
    assert len(COMMANDS) == 7
    assert all(Reading(**options(name)).pattern for name in COMMANDS)


def test_weda_fall(load):
    data = load("weda-fall")
    assert people_by_label(data) == {"daily": 25, "fall": 14}
    assert (data.audit.n_recordings, len(data[0].channels)) == (350 + 619, 6)
    falls = {r.name: s for r in data for s in r.spans if s.label == "fall"}
    rows = pl.read_csv("weda-fall/fall_timestamps.csv").rows()
    assert len(falls) == len(rows) == 350
    starts = [falls[f"50Hz/{name}_accel.csv"].start / data[0].rate_hz for name, *_ in rows]
    np.testing.assert_allclose(starts, [start for _, start, _ in rows], atol=0.5)


def test_daphnet(load):
    data = load("daphnet")
    assert (len(data.audit.people), data.audit.n_recordings, data[0].rate_hz) == (7, 11, 64)
    rows = pl.concat(map(pl.read_csv, Path("daphnet").glob("S*.txt")))
    frozen = sum(s.stop - s.start for r in data for s in r.spans if s.label == "freeze")
    assert frozen == (rows["annotation"] == 2).sum()
    assert np.median(np.linalg.norm(data[0].samples[:3], axis=0)) == pytest.approx(1, abs=0.1)


def test_depresjon(load):
    data = load("depresjon")
    assert people_by_label(data) == {"condition": 23, "control": 32}
    counts = pl.read_csv("depresjon/condition/condition_1.csv")["activity"]
    np.testing.assert_array_equal(data[0].samples[0], counts)
    assert data.attributes["condition_1"]["madrs1"] == "19"


def test_depresjon_is_told_apart_by_its_worn_days(load):
    windows = kt.window(load("depresjon"))
    assert (windows.cut, windows.n_people) == ("days", 55)
    outcomes = kt.evaluate(windows, protocols=[]).outcomes["new_subject"]
    assert outcomes["person"].metrics["auc"].value >= 0.84


def test_gaitpdb(load):
    data = load("gaitpdb")
    expected = {"Pt": "parkinson", "Co": "control"}
    assert (len(data), len(data[0].channels), data[0].rate_hz) == (165, 18, 100)
    assert all(r.spans[0].label == expected[r.subject[2:4]] for r in data)
    assert people_by_label(data) == {"parkinson": 93, "control": 72}
    windows = kt.window(data)
    assert [*windows.metadata["Study"]] == [subject[:2] for subject in windows.subjects]


def test_barbell(load):
    data = load("barbell")
    assert data.audit.people == ("A", "B", "C", "D")
    assert (data.audit.n_recordings, len(data[0].channels), data[0].rate_hz) == (64, 6, 12.5)
    files = Path("barbell").glob("[A-D]-*Accelerometer*")
    assert recordings_by_label(data) == Counter(file.name.split("-")[1] for file in files)


def test_gist_gait(load):
    data = load("gist-gait")
    gaits = ["antalgic", "lurch", "normal", "steppage", "stiff_legged", "trendelenburg"]
    assert people_by_label(data) == dict.fromkeys(gaits, 10)
    assert recordings_by_label(data) == dict.fromkeys(gaits, 80)
    assert max(np.nanmax(np.abs(r.samples)) for r in data) < 100
    assert len(windows := kt.window(data)) == 480
    assert kt.evaluate(windows, protocols=[], calibrate=False).accuracy.value > 0.93


def test_msr_action3d(load):
    data = load("msr-action3d")
    assert (len(data.audit.people), len(data.audit.classes), data[0].rate_hz) == (10, 20, 15)
    (unread,) = {*list_files(Path("msr-action3d"))} - {r.name for r in data}
    assert not np.loadtxt(f"msr-action3d/{unread}").any()
    assert len(windows := kt.window(data)) == 566
    assert kt.evaluate(windows, protocols=[], calibrate=False).accuracy.value > 0.91


@pytest.mark.parametrize("name", ["barbell", "daphnet"])
def test_the_command_line(real_data, monkeypatch, capsys, name):
    monkeypatch.chdir(real_data)
    assert main(COMMANDS[name]) == 0
    assert re.search(rf"{name}: [47] people", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("barbell", None),
        ("depresjon", None),
        ("driver-turns", None),
        ("gaitpdb", None),
        ("weda-fall", None),
        ("daphnet", "S{subject:digits}R{trial:digits}.txt"),
        ("hapt", "RawData/{sensor}_{trial}_{subject}.txt"),
        ("kinect-gait", "Data/{subject}/{trial}.txt"),
        ("msr-action3d", "{label}_{subject}_{trial}_skeleton3D.txt"),
        ("timed-up-and-go", "DATA/{subject}/{subject}_{trial}_sp.csv"),
        ("utd-mhad", "Skeleton/{label}_{subject}_{trial}_skeleton.mat"),
        (
            "gist-gait",
            "{0}/{0}_SkeletonData1.csv".format("{subject}_{label:[^0-9]+}{trial:digits}"),
        ),
    ],
)
def test_a_suggestion_is_right_or_absent(real_data, name, expected):
    assert suggest_pattern([*filter(is_readable, list_files(real_data / name))]) == expected
