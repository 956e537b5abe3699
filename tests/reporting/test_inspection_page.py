"""`inspect --out`: the page, and the study file beside it."""

import tomllib
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from bodies import moving
from pages import table, traces

from kinetrust.cli import main
from kinetrust.data.layouts import LAYOUTS
from kinetrust.workflow.inspection import load_study
from kinetrust.workflow.study_file import read_study_file
from tests.wearing import Wearer, acc_frame


def recording(person, gravity=9.80665):
    """20 s in ms and m/s², with a spike at 4 s, and a gap of 10 s after the first half."""
    rng, rows = np.random.default_rng(person), np.arange(1000)
    x, y, z = rng.normal(0, 0.01, (3, 1000))
    x[200] = 3
    values = {"ax": gravity * x, "ay": gravity * y, "az": gravity * (1 + z)}
    labels = np.where(rows < 300, "<b>sit</b>", "walk")
    return pl.DataFrame({"stamp": 20 * rows + 10_000 * (rows >= 500), **values, "activity": labels})


@pytest.fixture
def inspect(write, tmp_path):
    def inspect(frames, *options, out="page.html"):
        for person, frame in enumerate(frames):
            write(f"data/p{person}.csv", frame)
        arguments = [str(tmp_path / "data"), "--pattern", "{subject}.csv", *options]
        main(["inspect", *arguments, "--out", str(tmp_path / out)])
        return SimpleNamespace(save=lambda _: tmp_path / out)

    return inspect


def test_the_page_draws_units_labels_and_gaps(inspect, show):
    page = show(inspect([recording(0), recording(1)]))
    layout = page.evaluate("document.querySelector('#signal .plot').layout")
    assert layout["yaxis"]["title"]["text"] == "acceleration (g)"
    assert {(s["x0"], s["x1"]) for s in layout["shapes"]} == {(0, 6), (6, 10), (10, 20), (20, 30)}
    x, _, z, *keys = traces(page, "signal")
    assert [key["name"] for key in keys] == ["&lt;b&gt;sit&lt;/b&gt;", "walk", "gap"]
    assert max(filter(None, x["y"])) == pytest.approx(3, abs=1e-4)
    assert np.median([*filter(None, z["y"])]) == pytest.approx(1, abs=0.02)
    first = table(page, "signal")
    page.select_option("#recording", "1")
    assert table(page, "signal") != first


def test_the_page_draws_non_wear(inspect, show):
    person = Wearer()
    frame = acc_frame(person.walking(2), person.table(61), person.walking(2))
    page = show(inspect([frame], "--rate", "20"))
    shapes = page.evaluate("document.querySelector('#signal .plot').layout.shapes")
    assert {(round(s["x0"]), round(s["x1"])) for s in shapes} == {(2, 63)}
    assert traces(page, "signal")[-1]["name"] == "not worn"


def test_the_page_draws_a_skeleton(inspect, show):
    names = [channel.name for channel in LAYOUTS["utd-mhad"].channels(3)]
    frame = pl.DataFrame(moving("utd-mhad").reshape(-1, 60), names, orient="row")
    page = show(inspect([frame], "--rate", "30"), width=390)
    assert len(table(page, "poses")) == 1 + 6 * 20


def test_the_study_file_holds_the_guesses_and_reads_the_same(inspect, tmp_path):
    inspect([recording(0), recording(1)], out="study.toml")
    study = tomllib.loads((tmp_path / "study.toml").read_text("utf-8"))
    assert {key: study[key] for key in ("label", "time", "time_unit", "acc_unit", "rate")} == {
        "label": "activity",
        "time": "stamp",
        "time_unit": "ms",
        "acc_unit": "m/s²",
        "rate": 50,
    }
    data = load_study(read_study_file(tmp_path / "study.toml"))
    np.testing.assert_allclose(data[0].samples[0], recording(0)["ax"][:500] / 9.80665, atol=1e-6)


def test_a_guess_that_differs_stays_open_and_corrections_are_kept(inspect, tmp_path):
    (tmp_path / "page.toml").write_text("# mine")
    inspect([recording(0), recording(1, gravity=1).with_columns(pl.lit("x").alias("a\x7fb"))])
    text = (tmp_path / "page-2.toml").read_text("utf-8")
    assert "acc_unit" not in tomllib.loads(text)
    assert "the files differ: g and m/s²" in text
    assert (tmp_path / "page.toml").read_text("utf-8") == "# mine"
