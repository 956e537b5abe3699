"""A device that is worn another way, from training to a timeline, a stream and the file alone."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from wearers import (
    BOUT,
    CHANNELS,
    NEW,
    QUARTER,
    RATE_HZ,
    UPSIDE_DOWN,
    moments,
    person,
    worn,
)

import kinetrust as kt
from kinetrust.data.rotations import turned
from kinetrust.validation.evaluate import repeat_protocols


def evaluate(people, **options):
    return kt.evaluate(kt.window(people), features=moments, protocols=[], **options)


PEOPLE = [person(number) for number in range(6)]
MIXED = [worn(each, {"wrist": UPSIDE_DOWN}) for each in PEOPLE[:2]] + PEOPLE[2:]


@pytest.fixture(scope="module")
def aligned():
    return evaluate(MIXED)


@pytest.fixture(scope="module")
def file(aligned, tmp_path_factory):
    return kt.export(aligned, tmp_path_factory.mktemp("wearing") / "model.onnx")


def codes(result):
    return {finding.code for finding in result.findings}


def test_training_aligns_people_and_keeps_a_direction_that_is_the_label(aligned):
    alike, way = evaluate(PEOPLE), "half turn about x"
    assert aligned.alignment.ways == {"wrist": {"p0": way, "p1": way}, "hip": {}}
    assert "people-aligned" in codes(aligned) - codes(alike)
    np.testing.assert_array_equal(aligned.windows.x, alike.windows.x)
    np.testing.assert_array_equal(alike.windows.x, kt.window(PEOPLE).x)
    assert aligned.accuracy.value == alike.accuracy.value > 0.97
    assert evaluate(MIXED, align=False).alignment is None


def test_turning_one_device_back_gives_the_features_of_wearing_it_alike():
    both = worn(PEOPLE[2], {"wrist": QUARTER, "hip": UPSIDE_DOWN})
    mixed = [MIXED[0], worn(PEOPLE[1], {"hip": UPSIDE_DOWN}), both, *PEOPLE[3:], NEW]
    ours, theirs = (
        kt.evaluate(kt.window(people), protocols=[]).training.table
        for people in (mixed, [*PEOPLE, NEW])
    )
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-3)
    np.testing.assert_allclose(ours.augmented.values, theirs.augmented.values, atol=1e-3)


def test_shuffled_folds_are_repeated_as_they_were_run():
    midway = worn(NEW, {"wrist": QUARTER}, 2 * BOUT)
    result = kt.evaluate(kt.window([midway, *PEOPLE]), features=moments, protocols=["mixed"])
    assert result.training.table.values is not result.features.values
    other = repeat_protocols(result, ["mixed"], seed=1, jobs=None)
    again = repeat_protocols(other, ["mixed"], seed=0, jobs=None)
    np.testing.assert_array_equal(*(r.predictions["mixed"].probabilities for r in (again, result)))


def test_a_tested_persons_labels_reach_neither_their_way_nor_their_model():
    # With these labels, the first would seem mirrored, and would break a tie among the others.
    swapped = {"left": "right", "right": "left"}
    spans = tuple(span._replace(label=swapped.get(span.label, span.label)) for span in NEW.spans)
    results = [evaluate([first, *MIXED[:4]]) for first in (NEW, replace(NEW, spans=spans))]
    said = [r.tested.probabilities[r.windows.subjects == "p9"] for r in results]
    np.testing.assert_allclose(*said, atol=1e-4)


def test_the_usual_way_is_left_alone(file, tmp_path):
    timeline = kt.predict(file, NEW)
    assert set(timeline.wearing["wearing"]) == {"as trained"}
    assert not codes(timeline)
    assert not any("wearing" in path.name for path in timeline.save(tmp_path / "timeline.csv"))


@pytest.mark.parametrize("first", [0, 2 * BOUT - 77])
def test_each_device_is_turned_back(file, first, tmp_path):
    timeline = kt.predict(file, worn(NEW, {"wrist": QUARTER, "hip": -np.eye(3)}, first))
    assert timeline.windows.equals(kt.predict(file, NEW).windows)
    latest = timeline.wearing.group_by("device", maintain_order=True).last()
    assert latest["wearing"].to_list() == ["acceleration reversed", "quarter turn about +z"]
    assert latest["start"].to_list() == pytest.approx([first / RATE_HZ] * 2, abs=1.3)
    assert codes(timeline) == {"device-turned"}
    assert "quarter turn about +z" in timeline.html
    assert timeline.save(tmp_path / "timeline.csv")[-1].name == "timeline-wearing.csv"


def test_hours_of_a_new_posture_are_no_turn(file):
    prone = np.tile(np.float32([[0], [0], [-1]]), (2, 50_000))
    prone += np.random.default_rng(0).normal(0, 0.02, prone.shape).astype("f4")
    timeline = kt.predict(file, replace(NEW, samples=np.hstack([NEW.samples, prone]), spans=()))
    assert set(timeline.wearing["wearing"]) == {"as trained"}


def test_score_turns_back_too(file):
    external = kt.score(file, worn(NEW, UPSIDE_DOWN))
    assert external.score.value > 0.95
    assert "device-turned" in codes(external)


def test_a_stream_follows_a_turn(file):
    streamer, usual = kt.Streamer(file), kt.Streamer(file).push(NEW.samples)
    parts = np.array_split(worn(NEW, {"hip": UPSIDE_DOWN}).samples, 9, axis=1)
    decisions = [decision for part in parts for decision in streamer.push(part)]
    assert [each.label for each in decisions[6:]] == [each.label for each in usual[6:]]
    assert streamer.wearing == {"wrist": "as trained", "hip": "half turn about x"}


@pytest.mark.parametrize(
    ("other", "code", "words"),
    [
        (person(9, pace=2.2, shape=(0.5, 1, 1)), "worn-elsewhere", "somewhere else"),
        (
            replace(NEW, samples=NEW.samples[:, ::10], rate_hz=RATE_HZ / 10, spans=()),
            "too-smooth",
            "too smooth",
        ),
    ],
)
def test_what_fits_in_no_way_is_unknown(file, other, code, words):
    timeline = kt.predict(file, other)
    assert code in codes(timeline)
    assert set(timeline.wearing["wearing"]) == {words}
    assert set(timeline.bouts["label"]) == {"unknown"}


def test_a_stream_marks_another_placement(file):
    streamer = kt.Streamer(file)
    assert streamer.push(person(9, pace=2.2, shape=(0.5, 1, 1)).samples)[-1].reason == "unfamiliar"
    assert streamer.wearing["hip"] == "somewhere else"


def test_the_file_alone_flags_a_turned_window(file):
    session, windows = onnxruntime.InferenceSession(file), kt.window([NEW])
    x = windows.x[np.isin(windows.labels, ["walk", "run"])]
    for matrix, share in ((np.eye(3), 0), (np.diag([1, -1, 1]), 1)):
        _, unfamiliarity = session.run(None, {"windows": turned(x, CHANNELS, matrix)})
        assert np.mean(unfamiliarity > 1) == pytest.approx(share, abs=0.1)
