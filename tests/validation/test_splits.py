import math
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import noise_windows

import kinetrust as kt
from kinetrust.data import splits
from kinetrust.data.channels import describe_channels
from kinetrust.validation import within_person


@st.composite
def cohorts(draw):
    """Windows in which every sample has its own value, so that sharing can be seen."""
    recordings, first = [], 0
    for number in range(draw(st.integers(2, 12))):
        edges = np.cumsum([0, *draw(st.lists(st.integers(20, 90), min_size=1, max_size=4))])
        spans = [kt.Span(a, b, draw(st.sampled_from("abc"))) for a, b in pairwise(edges)]
        samples = np.arange(first, first := first + edges[-1], dtype=np.float32)[None]
        subject = str(number if number < 2 else draw(st.integers(0, 7)))
        recordings.append(
            kt.Recording(f"r{number}", subject, samples, describe_channels(["n"]), 10, tuple(spans))
        )
    overlap = draw(st.sampled_from([0, 0.5, 0.9]))
    return kt.window(
        recordings,
        length_s=1,
        overlap=overlap,
        boundaries=draw(st.sampled_from(["drop", "majority"])),
    )


@given(cohorts(), st.integers(2, 10), st.integers(0, 5))
def test_no_fold_shares_a_person(windows, n_folds, seed):
    folds = splits.split_by_person(windows, n_folds, seed)
    assert 2 <= len(folds) <= n_folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(windows)))
    for train, test in folds:
        assert not set(windows.subjects[train]) & set(windows.subjects[test])


def test_people_who_do_everything_are_left_out_one_at_a_time(cohort):
    folds = splits.split_by_person(cohort, 40, seed=0)
    assert [set(cohort.subjects[test]) for _, test in folds] == [{name} for name in cohort.people]
    assert all(len(train) + len(test) == len(cohort) for train, test in folds)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=3), st.integers(2, 12))
def test_every_fold_of_a_diagnosis_trains_on_the_same_classes(sizes, n_folds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = splits.split_by_person(noise_windows(labels, np.arange(len(labels))), n_folds, seed=0)
    expected = [size - math.ceil(size / len(folds)) for size in sizes]
    assert all(np.bincount(labels[train]).tolist() == expected for train, _ in folds)


@given(cohorts())
def test_own_models_share_no_sample_and_lose_no_other(windows):
    x = windows.x[:, 0]
    for train, test in within_person.split_within_people(windows):
        (person,) = set(windows.subjects[train]) | set(windows.subjects[test])
        tested = set(x[test].ravel())
        apart = [
            row for row in np.flatnonzero(windows.subjects == person) if not tested & set(x[row])
        ]
        assert sorted(train) == apart
        assert len(set(windows.labels[train])) > 1


def test_own_models_are_tested_on_contiguous_blocks(cohort):
    for _, test in within_person.split_within_people(cohort):
        for label in cohort.classes:
            alike = np.flatnonzero(
                (cohort.subjects == cohort.subjects[test[0]]) & (cohort.labels == label)
            )
            assert (np.diff(np.flatnonzero(np.isin(alike, test))) == 1).all()


def test_shuffled_folds_are_ten_stratified_and_seeded(cohort):
    folds = splits.split_shuffled(cohort, seed=0)
    counts = np.array([np.bincount(cohort.class_codes[fold.test]) for fold in folds])
    assert len(folds) == 10
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.array_equal(folds[0].test, splits.split_shuffled(cohort, seed=0)[0].test)
    assert not np.array_equal(folds[0].test, splits.split_shuffled(cohort, seed=1)[0].test)


def test_samples_take_from_each_person_in_turn():
    people = np.repeat([0, 1, 2], [100, 3, 50])
    chosen = splits.sample_evenly(people, 23, np.random.default_rng(0))
    assert np.bincount(people[chosen]).tolist() == [10, 3, 10]
