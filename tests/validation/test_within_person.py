import numpy as np
import polars as pl
import pytest
from scipy.signal import detrend

import kinetrust as kt
from kinetrust.validation import within_person
from kinetrust.validation.within_person import split_within_people

LENGTH = 100


def noise(hop, seed=0, shuffle=True):
    """Windows of pure noise, with each one's person, label, recording and start."""
    rng = np.random.default_rng(seed)
    signals = rng.normal(size=(16, 3, LENGTH + 39 * hop))
    places = np.array([(r, i * hop) for r in range(16) for i in range(40)])
    recording, start = (rng.permutation(places) if shuffle else places).T
    x = np.stack([signals[r, :, at : at + LENGTH] for r, at in zip(recording, start, strict=True)])
    return x, recording // 4, recording % 2, recording, start


def table(x, people, labels, **more):
    statistics = {"mean": x.mean(2), "std": x.std(2), "min": x.min(2), "max": x.max(2)}
    columns = {f"acc_{a}_{s}": v[:, i] for s, v in statistics.items() for i, a in enumerate("xyz")}
    return pl.DataFrame(columns | {"subject": people, "label": labels} | more)


def assert_no_shared_samples(windows, recording, start):
    splits = split_within_people(windows)
    assert splits
    for train, test in splits:
        near = np.abs(start[train, None] - start[test]) < LENGTH
        assert not (near & (recording[train, None] == recording[test])).any()


@pytest.mark.parametrize("hop", [10, 50, 80])
@pytest.mark.parametrize("axis", [2, (1, 2)])
def test_windows_normalised_one_by_one_are_placed(hop, axis):
    x, people, labels, recording, start = noise(hop)
    x = (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)
    windows = kt.Windows.from_arrays(x, labels=labels, subjects=people, rate_hz=50)
    np.testing.assert_array_equal(windows.starts, start)
    assert not windows.findings
    assert_no_shared_samples(windows, recording, start)


@pytest.mark.parametrize("hop", [10, 50])
@pytest.mark.parametrize(
    "change", [detrend, lambda x: x + np.random.default_rng(1).normal(0, 0.05, x.shape)]
)
def test_overlap_that_cannot_be_placed_skips_own_models(hop, change):
    x, people, labels, *_ = noise(hop)
    windows = kt.Windows.from_arrays(change(x), labels=labels, subjects=people, rate_hz=50)
    result = kt.evaluate(windows, calibrate=False)
    assert "order cannot be recovered" in result.skipped["same_subject"]
    assert result.inflation_parts is None
    assert not windows.copies.any()


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.with_row_index("index"),
        lambda frame: frame.sort("subject", "label", maintain_order=True),
        lambda frame: frame.sort("acc_x_std"),
    ],
)
def test_a_table_out_of_order_skips_own_models(arrange):
    x, people, labels, *_ = noise(hop=10)
    result = kt.evaluate(kt.window(kt.load(arrange(table(x, people, labels)))), calibrate=False)
    assert "no order in time" in result.skipped["same_subject"]


def test_a_shuffled_table_is_split_by_its_recordings():
    x, people, labels, recording, _ = noise(hop=10)
    splits = split_within_people(kt.window(kt.load(table(x, people, labels, trial=recording))))
    assert sum(len(test) for _, test in splits) == len(x)
    assert not any({*recording[train]} & {*recording[test]} for train, test in splits)
    assert all(labels[train].mean() == 0.5 for train, _ in splits)


@pytest.mark.parametrize("hop", [10, 25, 50])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_table_in_order_or_with_a_clock_loses_all_that_overlaps(hop, shuffle):
    x, people, labels, recording, start = noise(hop, shuffle=shuffle)
    clock = {"time": 100 * recording + start / 50} if shuffle else {}
    windows = kt.window(kt.load(table(x, people, labels, **clock), kind="features"))
    assert_no_shared_samples(windows, recording, start)


@pytest.mark.parametrize("hop", [10, 50])
def test_a_clock_that_restarts_with_each_label(hop):
    x, people, _, recording, start = noise(hop)
    windows = kt.window(kt.load(table(x, people, recording % 4, time=start / 50), kind="features"))
    assert_no_shared_samples(windows, recording, start)


def test_a_large_study_tests_the_own_models_of_some_people(cohort, monkeypatch):
    def people():
        return {cohort.person_codes[test[0]] for _, test in split_within_people(cohort)}

    monkeypatch.setattr(within_person, "_MOST_PEOPLE", 3)
    assert len(people()) == 8
    monkeypatch.setattr(within_person, "_MANY_WINDOWS", len(cohort) - 1)
    assert len(people()) == 3
