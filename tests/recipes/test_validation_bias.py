"""The recipe on small generated files in each set's layout."""

import json

import numpy as np
import polars as pl
import pytest
from samples import motion, shoaib_file
from sklearn.ensemble import RandomForestClassifier

from kinetrust.cli import main
from kinetrust.recipes.validation_bias import recipe as validation_bias
from kinetrust.recipes.validation_bias.data import study_windows

ACTIVITIES = ["Walking", "Jogging", "Sitting", "Standing", "Upstairs", "Downstairs"]


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setitem(validation_bias.CLASSIFIERS, "Random forest", RandomForestClassifier(5))


@pytest.fixture
def wisdm(write):
    lines = []
    for user in (1, 2, 3):
        for number, activity in enumerate(ACTIVITIES[: 5 if user == 2 else 6]):
            seconds = 100 * number + np.arange(150) / 20
            values = 9.81 * motion(seconds, user) * [[1 + number], [1], [1]]
            lines += [
                f"{user},{activity},{round((9 + t) * 1e9)},{x},{y},{z};"
                for t, (x, y, z) in zip(seconds, values.T, strict=True)
            ]
    return write("wisdm/WISDM_ar_v1.1_raw.txt", "\n".join(lines)).parent


@pytest.fixture
def shoaib(write, tmp_path):
    labels = np.repeat([*(name.lower() for name in ACTIVITIES), "biking"], 125)
    for person in (1, 2):
        write(f"shoaib/Participant_{person}.csv", shoaib_file(labels, person * 7))
    return tmp_path / "shoaib"


def test_the_studys_choice_of_people_classes_and_sensors(wisdm, shoaib, uci):
    sets = [study_windows(str(path)) for path in (wisdm, shoaib, uci)]
    assert [(w.origin.title, w.people, w.x.shape) for w in sets] == [
        ("WISDM", ("1", "3"), (2 * 6 * 3, 3, 50)),
        ("SHOAIB", ("1", "2"), (2 * 6 * 5, 3, 125)),
        ("UCI HAR", ("1", "2", "3"), (18, 3, 128)),
    ]
    assert "biking" not in sets[1].classes


def test_several_sets_at_once(wisdm, shoaib, uci_with_features, tmp_path, capsys):
    out = tmp_path / "out"
    arguments = ["reproduce", "validation-bias", *map(str, (shoaib, wisdm, uci_with_features))]
    assert main([*arguments, "--out", str(out)]) == 0
    assert "85.37" in capsys.readouterr().out
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["data"]["name"], summary["model"]["feature_set"]) == ("SHOAIB", "classic")
    assert summary["shift"]["protocols"] == ["official", "mixed"]
    accuracy, people, cells = (
        pl.read_csv(out / f"{name}.csv") for name in ("accuracy", "per_person", "confusions")
    )
    assert accuracy.height == 3 * 4
    assert accuracy["universal (%)"][0] == pytest.approx(
        100 * summary["scores"]["new_subject"]["accuracy"], abs=1e-3
    )
    assert people.row(0, named=True)["published accuracy (%)"] == 84.954
    tested = cells.filter(data="WISDM").group_by("classifier", "protocol").agg(pl.sum("windows"))
    assert tested["windows"].to_list() == [36] * 12
    published = pl.read_csv(out / "published.csv")
    assert published["published"][:4].round(2).to_list() == [98, 85.37, 84.12, 98]
    assert "Where this departs from the study" in (out / "report.html").read_text()
    assert main(["run", str(out / "settings.toml")]) == 2


def test_a_table_of_features_is_refused(write, tmp_path, capsys):
    path = write("a.csv", "user,label,a_mean\n1,a,0.5\n2,b,0.7")
    assert main(["reproduce", "validation-bias", str(path), "--out", str(tmp_path / "out")]) == 2
    assert "no raw accelerometer signal" in capsys.readouterr().err
