from dataclasses import replace

import numpy as np
import pytest
from stumbles import RATE, recording, study

import kinetrust as kt
from kinetrust.data.dataset import Dataset
from kinetrust.preprocessing.events import usual_event
from kinetrust.tasks.events import Events, Watch


def relabelled(data, rename):
    def spans(each):
        return tuple(s._replace(label=rename(i, s)) for i, s in enumerate(each.spans))

    return Dataset(tuple(replace(each, spans=spans(each)) for each in data))


def test_only_one_brief_and_rare_class_against_a_background_is_taken_for_events():
    data = study()
    assert usual_event(data) == "fall"
    assert usual_event(study(seconds=36)) is None, "not rare"
    assert usual_event(study(each=1)) is None, "too few"
    assert usual_event(kt.simulate(people=2, seconds_per_class=8)) is None
    apart = [replace(r, spans=r.spans[1::2] or r.spans) for r in data]
    assert usual_event(Dataset(tuple(apart))) == "fall", "in unlabelled time"
    clips = [recording("a", 3, [[0, 3]], name=str(i)) for i in range(12)]
    assert usual_event(Dataset((*clips, data[-1]))) is None, "whole clips"
    two = relabelled(data, lambda i, span: "turn" if i % 4 == 1 else span.label)
    assert usual_event(two) is None, "two brief classes"
    many = relabelled(data, lambda i, span: span.label if i % 2 else f"activity {i % 3}")
    assert usual_event(many) is None, "no background"
    assert kt.window(many, events="Fall").classes == ("fall", "no fall")


def test_plain_windows_can_be_asked_for():
    assert kt.window(study()).events
    assert not kt.window(study(), events=False).events
    assert not kt.window(study(), boundaries="majority").events
    with pytest.raises(kt.InputError, match="has fall and walk"):
        kt.window(study(), events="freeze")


def test_no_event_is_lost_at_an_edge_in_a_short_recording_or_to_a_gap():
    recordings = (
        recording("a", 30.3, [[0, 0.3], [30, 30.3]]),
        recording("a", 1.5, [[0.5, 1]], name="short"),
        recording("b", 20, [[16, 20]]),
        recording("b", 20, [[0, 1]], start=21 * RATE),
    )
    windows = kt.window(Dataset(recordings), events="fall")
    watch = Watch(windows, np.arange(len(windows)))
    assert watch.match(windows.labels == "fall").found.tolist() == [True] * 4
    assert watch.hours.sum() * 3600 == pytest.approx(71.8)
    assert windows.x.shape[2] == windows.lengths[0]


def test_windows_at_the_edge_of_an_event_are_tested_but_not_trained_on():
    data = Dataset((recording("a", 20, [[10, 13]]),))
    windows = kt.window(data, events="fall", length_s=2, overlap=0.5)
    seconds = windows.starts / RATE
    assert seconds.tolist() == list(range(19))
    assert seconds[windows.labels == "fall"].tolist() == [10, 11]
    assert seconds[~Events().trainable(windows)].tolist() == [9, 12]


def test_unlabelled_time_is_background_only_where_nothing_else_is_labelled():
    whole = recording("a", 100, [[10, 13], [20, 23]])
    for spans, seconds in [(whole.spans[:4], 23), (whole.spans[1::2], 100)]:
        windows = kt.window(Dataset((replace(whole, spans=spans),)), events="fall")
        assert Watch(windows, np.arange(len(windows))).hours * 3600 == pytest.approx([seconds])
