import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stumbles import RATE, recording, study
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring

import kinetrust as kt
from kinetrust.data.dataset import Dataset
from kinetrust.tasks.alarms import find_alarms, gather_evidence
from kinetrust.tasks.events import Events, Watch
from kinetrust.tasks.intervals import rate_over_people
from kinetrust.tasks.predictions import Predictions, Units


def watching(*recordings):
    windows = kt.window(Dataset(recordings), events="fall", length_s=2, overlap=0.75)
    return Watch(windows, np.arange(len(windows)))


def predictions(windows, is_on):
    task, rows = Events().prepare(windows), np.arange(len(windows))
    codes = task.codes(is_on)
    scores = task.score(windows, rows, codes, 0)
    return task, Predictions(rows, 0 * rows, codes, None, False, Units(rows, codes), scores)


@given(st.lists(st.tuples(st.sampled_from([1, 1, 1, 4, 9]), st.integers(-3, 3)), min_size=1))
def test_the_rule_is_that_of_a_plain_loop(steps):
    starts, scores = np.cumsum([step for step, _ in steps]), np.array([s for _, s in steps])
    expected, recent = [], []
    for start, score in zip(starts, scores, strict=True):
        recent = [*(recent[-2:] if recent and start <= recent[-1][0] + 4 else []), (start, score)]
        if np.mean([value for _, value in recent]) > 0.4:
            if expected and recent[0][0] <= expected[-1][1]:
                expected[-1][1] = start + 4
            else:
                expected.append([recent[0][0], start + 4, start + 4])
    levels, reach = gather_evidence(scores, np.add.outer(starts, [0, 4]), 3)
    alarms = find_alarms(levels > 0.4, reach)
    assert np.column_stack([alarms.spans, alarms.raised]).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_timescoring(seed):
    rng = np.random.default_rng(seed)
    events = np.add.outer(np.arange(30) * 40 + rng.integers(0, 30, 30), [0, 3])
    watch = watching(recording("a", 1200, events))
    is_on = rng.random(len(watch.rows)) < 0.03
    alarms = watch.match(is_on).alarms.spans / RATE
    theirs = EventScoring(
        *(Annotation(each.tolist(), RATE, 1200 * RATE) for each in (events, alarms)),
        EventScoring.Parameters(0, 0, 0, 1200, 0),
    )
    ours = predictions(watch.windows, is_on)[1].scores.overall
    assert 0 < theirs.tp < 30
    assert ours["sensitivity"].value == pytest.approx(theirs.sensitivity)
    assert ours["false_alarms_per_hour"].value == pytest.approx(theirs.fpRate / 24)


def test_latency_runs_from_the_start_of_an_event_to_the_end_of_the_window_that_raised_it():
    watch = watching(recording("a", 60, [[20, 23], [40, 42]]))
    matches = watch.match(watch.bounds[:, 1] == 21.5 * RATE)
    np.testing.assert_array_equal(matches.latency_s, [1.5, np.nan])
    assert not len(matches.false)


def test_a_detector_that_is_always_on_scores_badly():
    windows = kt.window(study())
    task, tested = predictions(windows, np.ones(len(windows), bool))
    assert tested.scores.overall["false_alarms_per_hour"].value > 250
    assert not task.beats_baseline(windows, tested, 0)


def test_random_alarms_do_not_beat_the_baseline():
    windows, rng = kt.window(study()), np.random.default_rng(0)
    wins = 0
    for _ in range(40):
        task, tested = predictions(windows, rng.random(len(windows)) < rng.uniform(0.01, 0.1))
        wins += task.beats_baseline(windows, tested, 0)
    assert wins <= 2


def test_people_without_events_count_for_false_alarms():
    watch = watching(recording("a", 900, [[20, 23]]), recording("b", 900, [], seed=1))
    is_on = np.isin(watch.bounds[:, 0] - watch.truth.origins[watch.people], [200, 5000])
    scores = predictions(watch.windows, is_on)[1].scores
    np.testing.assert_allclose(scores.per_person["false_alarms_per_hour"], [4, 8])
    np.testing.assert_array_equal(scores.per_person["sensitivity"], [1, np.nan])
    assert scores.overall["false_alarms_per_hour"].value == pytest.approx(6)


def test_the_threshold_keeps_to_the_rate_and_spends_none_in_vain():
    watch = watching(recording("a", 3600, [[100, 102], [200, 202]]))
    levels, at = np.zeros(len(watch.rows)), lambda s: watch.bounds[:, 0] == s * RATE
    for second, level in {100: 20, 200: 6, 500: 10, 600: 8, 700: 2}.items():
        levels[at(second)] = level
    assert [watch.threshold(levels, rate) for rate in (0, 1, 2, 3)] == [15, 14, 4, 3]


def test_the_interval_of_a_rate_holds_where_people_differ():
    rng, held = np.random.default_rng(0), 0
    for _ in range(100):
        counts = rng.poisson(rng.gamma(0.7, 2 / 0.7, 10) * 0.5)
        _, low, high = rate_over_people(counts, np.full(10, 0.5), 0)
        held += low <= 2 <= high
    assert held >= 92


def test_knowing_only_who_has_events_does_not_beat_the_baseline():
    fallers = study(5).recordings[:4]
    watch = watching(*fallers, *(recording(name, 300, [], seed=ord(name)) for name in "wxyz"))
    is_on = (np.random.default_rng(0).random(len(watch.rows)) < 0.2) & (watch.people < 4)
    task, tested = predictions(watch.windows, is_on)
    assert tested.scores.headline.value > 0.7
    assert not task.beats_baseline(watch.windows, tested, 0)
