import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from stumbles import RATE, evaluate, recording, study

import kinetrust as kt
from benchmarks.events import falls, freezes
from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Cutting
from kinetrust.deployment.final import final_model
from kinetrust.features.extract import compute_features
from kinetrust.tasks.events import Watch
from kinetrust.workflow.inspection import cut
from kinetrust.workflow.run import Run, into_folder


@pytest.fixture(scope="module")
def found():
    return evaluate(study(size=0.27), false_alarms=10)


@pytest.fixture(scope="module")
def model(found, tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    into_folder(lambda: Run(found), folder / "run", "run")
    return kt.export(folder / "run", folder / "model.onnx")


@pytest.fixture(scope="module")
def others():
    short = recording("q", 2.5, [[0.3, 2.3]], name="short")
    last = recording("q", 20.4, [[19.9, 20.4]], name="ends in one", size=8)
    return Dataset((*study(3, size=0.6, seed=1), short, last))


def test_clear_events_are_all_found_without_a_false_alarm():
    result = evaluate(study())
    assert "finds 100.0% of “fall” events, with no false alarm" in result.in_words
    assert result.beats_guessing
    assert list(result.scores) == ["new_subject"]
    assert len(result.tested.rows) == len(result.windows)


def test_noise_finds_nothing():
    assert not evaluate(study(size=0), false_alarms=100).beats_guessing


def test_a_test_person_reaches_neither_their_model_nor_their_threshold(found):
    data = study(size=0.27)
    changed = replace(data, recordings=(study(size=3, seed=5)[0], *data.recordings[1:]))
    again = evaluate(changed, false_alarms=10)
    assert again.tested.thresholds[0] == pytest.approx(found.tested.thresholds[0], rel=1e-3)
    assert again.tested.thresholds[1] != pytest.approx(found.tested.thresholds[1], rel=1e-3)
    assert found.task.trainable(found.windows)[found.folds[0].train].all()


def test_other_models_are_ranked_and_shuffled_folds_are_skipped():
    result = evaluate(study(3), ["linear", "logistic"], protocols=["mixed"])
    assert [model.score.value > 0.9 for model in result.ranking] == [True, True]
    assert "whole ones" in result.skipped["mixed"]


def test_two_people_are_too_few_for_a_threshold():
    data = Dataset(study(3).recordings[:2])
    assert "no-threshold" in {finding.code for finding in evaluate(data).findings}


def test_a_rate_needs_events():
    with pytest.raises(kt.InputError, match="`false_alarms` is for events"):
        kt.evaluate(kt.window(study(), events=False), false_alarms=3)
    with pytest.raises(kt.InputError, match="a rate an hour"):
        evaluate(study(), false_alarms=-1)


def test_the_report_counts_and_explains_each_mistake(found):
    why = kt.explain(found, max_windows=50)
    report = kt.report(found, why, kt.verify(why))
    events = report.summary["events"]["fall"]
    assert events["count"] == 30
    assert events["sensitivity"] == events["found"] / 30
    assert events["false_alarms_per_hour"] == pytest.approx(events["false_alarms"] / 0.5)
    payload = report.html.partition('id="payload">')[2].partition("</script>")[0]
    mistakes = json.loads(payload)["mistakes"]
    assert len(mistakes) == min(12, 30 - events["found"]) + min(12, events["false_alarms"]) > 0
    for mistake in mistakes:
        level = mistake["levels"][mistake["times"].index(mistake["window"][1])]
        assert (level < mistake["threshold"]) == mistake["is_missed"]
        assert mistake["force"]["pushes"]


def test_predict_raises_the_alarms_of_the_runs_rule(found, model, others):
    windows = kt.window(others, events="fall")
    watch = Watch(windows, np.arange(len(windows)))
    x = compute_features(windows, found.features.feature_set, 1).values
    levels = watch.levels(-final_model(found).estimator.decision_function(x))
    expected = watch.match(levels > found.tested.threshold)
    origins = watch.truth.origins[windows.signal.parts[expected.alarms.windows[:, 0]]]
    timeline = kt.predict(model, others)
    alarms = timeline.bouts.filter(pl.col("label") == "fall")
    np.testing.assert_allclose(alarms["raised"], (expected.alarms.raised - origins) / RATE)
    assert {"short", "ends in one"} <= set(alarms["recording"])
    assert f"raises {len(alarms)} alarms" in timeline.html
    scored = kt.report(kt.score(model, others)).summary["events"]["fall"]
    assert (scored["found"], scored["false_alarms"]) == (expected.found.sum(), len(expected.false))


@pytest.mark.parametrize("chunk", [7, 5000])
def test_a_stream_raises_each_alarm_once_as_soon_as_it_is_known(model, others, chunk):
    for each in (others[0], *others.recordings[-2:]):
        stream, alarms = kt.Streamer(model), []
        for first in range(0, len(each), chunk):
            new = stream.push(each.samples[:, first : first + chunk])
            assert all(first < alarm.raised * RATE <= first + chunk + 1e-6 for alarm in new)
            alarms += new
        alarms += stream.gap()
        bouts = kt.predict(model, each).bouts.filter(pl.col("label") == "fall")
        assert [alarm[:2] for alarm in alarms] == bouts.select("start", "raised").rows() != []


def test_a_cohort_without_events_shows_the_false_alarms(model):
    quiet = [recording(name, 100, [], seed=seed) for seed, name in enumerate("ab")]
    result = kt.score(model, quiet)
    assert "there was no “fall” to find" in result.in_words
    assert kt.report(result).summary["events"]["fall"]["count"] == 0


def test_a_timeline_of_alarms_replaces_an_earlier_one(model, others, tmp_path):
    timeline = kt.predict(model, others[0])
    assert timeline.save(tmp_path / "t.csv") == timeline.save(tmp_path / "t.csv")
    with pytest.raises(kt.InputError, match="its own threshold"):
        kt.predict(model, others[0], threshold=0.9)


@pytest.mark.parametrize(
    ("load", "rate", "count", "least", "most"),
    [(falls, None, 350, 0.95, 4), (freezes, 26, 139, 0.65, 26)],
)
def test_public_studies(real_data, load, rate, count, least, most):
    result = kt.evaluate(kt.window(load()), false_alarms=rate)
    (events,) = kt.report(result).summary["events"].values()
    assert events["count"] == count
    assert events["sensitivity"] >= least
    assert events["false_alarms_per_hour"] <= most
    assert result.beats_guessing


def test_a_federation_classifies_windows():
    assert not cut(study(), Cutting(), finds_events=False).events
    with pytest.raises(kt.InputError, match="federation"):
        cut(study(), Cutting(events="fall"), finds_events=False)
