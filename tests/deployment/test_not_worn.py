import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from tests.wearing import RATE_HZ, Wearer, labelled_frame

pytest.importorskip("onnxruntime")


def trained(path, labels=("1", "2"), table=(), **options):
    people = []
    for number in range(3):
        person = Wearer(number)
        parts = zip(labels, (person.walking(1) * [[2], [1], [2]], person.walking(1)), strict=True)
        still = [(label, person.table(61, (0, 0, 1))) for label in table]
        people.append(labelled_frame(f"p{number}", *parts, *still))
    windows = kt.window(kt.load(pl.concat(people), rate_hz=RATE_HZ), length_s=5, overlap=0)
    return kt.export(kt.evaluate(windows, features="turn", protocols=[], **options), path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("wear") / "model.onnx", ("stroll", "walk"))


@pytest.fixture(scope="module")
def day():
    person = Wearer(9)
    parts = person.walking(2.03), person.table(70, (0, 0, 1)), person.walking(2)
    return labelled_frame("new", ("walk", np.hstack(parts)))


def test_the_timeline_says_not_worn(model, day):
    timeline = kt.predict(model, day, rate_hz=RATE_HZ)
    assert timeline.bouts["label"].to_list() == ["walk", "not worn", "walk"]
    assert timeline.bouts["reason"].to_list() == [None, "not worn", None]
    assert timeline.bouts["end"].to_list() == pytest.approx([121.8, 4321.8, 4441.8], abs=0.5)
    assert timeline.totals.row(0, named=True)["minutes"] == pytest.approx(70, abs=0.02)
    assert [f.code for f in timeline.findings if f.severity != "info"] == ["not-worn"]
    assert "could not label" not in timeline.html


def test_a_recording_that_was_never_worn_has_one_bout(model):
    channels = kt.load(labelled_frame("a", ("b", Wearer().walking(1))), rate_hz=20)[0].channels
    timeline = kt.predict(model, kt.Recording("drawer", "", Wearer().table(61), channels, RATE_HZ))
    assert timeline.bouts.select("start", "end", "label").rows() == [(0, 3660, "not worn")]
    assert "not worn" in timeline.html


def test_an_amount_is_not_estimated_off_the_body(day, tmp_path):
    timeline = kt.predict(trained(tmp_path / "m.onnx", task="regression"), day, rate_hz=RATE_HZ)
    away = timeline.bouts.filter(pl.col("label") == "not worn")
    assert (away["end"] - away["start"]).sum() == pytest.approx(4200, abs=1)
    assert away["amount"].is_null().all()
    assert "not worn" in timeline.html


def test_non_wear_is_not_scored(model, day):
    result = kt.score(model, day, rate_hz=RATE_HZ)
    assert len(result.windows) == 47
    assert result.score.value == 1
    assert "not-worn" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("size", [333, 10**6])
def test_a_stream_knows_after_an_hour_and_forgets_at_once(model, day, size):
    samples, streamer = day.select(pl.col("^acc_.$")).to_numpy().T, kt.Streamer(model)
    pushes = (samples[:, first : first + size] for first in range(0, len(day), size))
    away = [d for part in pushes for d in streamer.push(part) if d.label == "not worn"]
    assert [decision.end for decision in away] == [*range(3710, 4321, 5)]


def test_a_stream_of_counts_knows_after_ninety_minutes(tmp_path):
    rng = np.random.default_rng(0)
    people = [
        pl.DataFrame({"subject": who, "label": label, "counts": rng.integers(1, most, 600)})
        for who in "abc"
        for label, most in (("calm", 300), ("busy", 900))
    ]
    windows = kt.window(kt.load(pl.concat(people), rate_hz=1 / 60), length_s=1800, overlap=0)
    streamer = kt.Streamer(kt.export(kt.evaluate(windows, protocols=[]), tmp_path / "m.onnx"))
    awake = rng.integers(1, 900, 120)
    decisions = streamer.push(np.r_[awake, np.zeros(150), awake][None])
    assert [round(d.end / 60) for d in decisions if d.label == "not worn"] == [210, 240, 270]


def test_a_model_that_was_taught_the_table_names_it(day, tmp_path):
    timeline = kt.predict(
        trained(tmp_path / "m.onnx", ("stroll", "walk"), table=["table"]), day, rate_hz=RATE_HZ
    )
    assert timeline.totals["label"][0] == "table"
    assert [f.code for f in timeline.findings if f.severity != "info"] == ["still-class"]
