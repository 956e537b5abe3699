"""Data that lies beside Kinetrust's own results, or under names that are not UTF-8."""

import json
import os
import shutil
import tempfile
from io import BytesIO
from pathlib import Path

import polars as pl
import pytest
from samples import study

import kinetrust as kt
from kinetrust.cli import main

QUICK = ["--window", "0.5", "--features", "classic", "--no-explain"]
PEOPLE = ["Jos\xe9", "M\xfcller", "Ann"]


def latin(text):
    return os.fsdecode(text.encode("latin-1"))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder():
    try:
        Path(name := latin("donn\xe9es")).mkdir()
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only UTF-8 names")
    return name


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


@pytest.mark.parametrize("pattern", [[], ["--pattern", "**/{trial}.csv"]])
def test_earlier_runs_and_timelines_are_not_data(pattern, write):
    write("all.csv", study(["a", "b", "c"]))
    assert main(["run", ".", *QUICK, *pattern]) == 0
    assert main(["export", "run"]) == 0
    for _ in range(2):
        assert main(["predict", "model.onnx", ".", *pattern]) == 0
    assert Path("timeline.csv").read_text() == Path("timeline-2.csv").read_text()
    assert main(["run", ".", *QUICK, *pattern]) == 0
    assert summary("run-2") == summary("run")


def test_a_users_own_summary_hides_nothing(write):
    write("all.csv", study(["a", "b"]))
    write("summary.json", json.dumps({"files": ["all.csv"]}))
    assert {recording.subject for recording in kt.load(".")} == {"a", "b"}


def test_latin_1_names_are_read_written_and_repeated(folder, write):
    table = study(PEOPLE)
    for person in PEOPLE:
        write(f"{folder}/{latin(person)}_1.csv", table.filter(subject=person).drop("subject"))
    write(folder + latin("/r\xe9sum\xe9.csv"), "a,b\n1,2")
    assert main(["run", folder, "--pattern", "{subject}_{trial}.csv", *QUICK]) == 0
    assert set(pl.read_csv("run/predictions.csv")["subject"]) == set(PEOPLE)
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "donn\xe9es" in page
    assert "r\xe9sum\xe9.csv" in page
    assert main(["run", "run/settings.toml", "--out", latin("r\xe9p\xe9t\xe9")]) == 0
    assert summary(latin("r\xe9p\xe9t\xe9")) == summary("run")

    model, timeline = latin("mod\xe8le.onnx"), latin("journ\xe9e.csv")
    assert main(["export", "run", "--out", model]) == 0
    assert main(["predict", model, f"{folder}/{latin(PEOPLE[0])}_1.csv", "--out", timeline]) == 0
    assert PEOPLE[0] in Path(timeline).read_text(encoding="utf-8")

    rows = {"file": [f"{person}_1.csv" for person in PEOPLE], "subject": PEOPLE}
    listed = kt.load(write(f"{folder}/manifest.csv", pl.DataFrame(rows)))
    assert {recording.subject for recording in listed} == set(PEOPLE)


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_any_table_may_have_a_latin_1_name(kind, folder, write):
    getattr(study(PEOPLE, duration_s=2), f"write_{kind}")(content := BytesIO())
    name = latin(f"\xe9tude.{kind.replace('excel', 'xlsx')}")
    assert kt.load(write(f"{folder}/{name}", content.getvalue())).origin.title[:5] == "\xe9tude"


def test_a_zip_that_a_killed_process_unpacked_is_removed(write, tmp_path, monkeypatch):
    write("data/all.csv", study(["a", "b"]))
    write("temporary/.kinetrust-partial-a1b2c3d4/unpacked/all.csv", "private")
    write("temporary/kinetrust-checkout/notes.txt", "mine")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    kt.load(shutil.make_archive("data", "zip", "data"))
    assert [path.name for path in Path("temporary").iterdir()] == ["kinetrust-checkout"]
