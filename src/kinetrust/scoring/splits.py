"""The splits behind the four protocols. Only a published split uses copied windows."""

import numpy as np

from kinetrust.core.arrays import Bools, Ints, rows_by_code
from kinetrust.core.evaluation import Split
from kinetrust.core.windows import Windows

SHUFFLED_FOLDS = 10
BLOCKS = 5


def original_rows(windows: Windows) -> Ints:
    return np.flatnonzero(~windows.copies)


def split_by_person(windows: Windows, n_folds: int, seed: int) -> list[Split]:
    """Hold out whole people: one at a time, or in `n_folds` groups when there are more."""
    rows = original_rows(windows)
    people, person = np.unique(windows.person_codes[rows], return_inverse=True)
    if len(people) <= n_folds:
        return _partition(rows, person)
    # Dealing people out by their commonest class spreads a person-level label over the folds.
    usual = np.array(
        [np.bincount(windows.class_codes[rows[r]]).argmax() for r in rows_by_code(person)]
    )
    return _partition(rows, _deal(usual, n_folds, seed)[person])


def split_shuffled(windows: Windows, seed: int) -> list[Split]:
    """Shuffle windows into stratified folds, regardless of whose they are."""
    rows = original_rows(windows)
    return _partition(rows, _deal(windows.class_codes[rows], SHUFFLED_FOLDS, seed))


def split_within_people(windows: Windows) -> list[Split]:
    """Test each person's own model on blocks of their time, with no sample on both sides."""
    rows = original_rows(windows)
    rows = rows[np.lexsort((windows.starts[rows], windows.recording_codes[rows]))]
    splits = []
    for own in (rows[r] for r in rows_by_code(windows.person_codes[rows])):
        by_class = rows_by_code(windows.class_codes[own])
        if len(by_class) < 2:
            continue
        blocks = np.empty(len(own), dtype=int)
        for members in by_class:
            blocks[members] = np.arange(len(members)) * BLOCKS // len(members)
        for train, test in _partition(own, blocks):
            train = train[~shares_samples(windows, train, test)]
            if len(np.unique(windows.class_codes[train])) > 1:
                splits.append(Split(train, test))
    return splits


def split_official(windows: Windows) -> list[Split]:
    test = windows.official_test
    if test is None or test.all() or not test.any():
        return []
    return [Split(np.flatnonzero(~test), np.flatnonzero(test))]


def shares_samples(windows: Windows, rows: Ints, others: Ints) -> Bools:
    """Mark the `rows` that have a sample in common with any of `others`."""
    span = int((windows.starts + windows.lengths).max() - windows.starts.min())

    def extent(which: Ints) -> tuple[Ints, Ints]:
        # Recordings are laid end to end on one line.
        starts = windows.recording_codes[which] * span + windows.starts[which]
        return starts, starts + windows.lengths[which]

    (starts, stops), (other_starts, other_stops) = extent(rows), extent(others)
    begun = np.searchsorted(np.sort(other_starts), stops, side="left")
    ended = np.searchsorted(np.sort(other_stops), starts, side="right")
    return begun > ended


def sample_evenly(person_codes: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Choose up to `limit` places at random, taking from each person in turn."""
    if len(person_codes) <= limit:
        return np.arange(len(person_codes))
    turns = np.empty(len(person_codes))
    for places in rows_by_code(person_codes):
        turns[places] = rng.permutation(len(places)) + rng.random()
    return np.sort(np.argsort(turns)[:limit])


def _deal(strata: Ints, n_folds: int, seed: int) -> Ints:
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    return np.argsort(order) % n_folds


def _partition(rows: Ints, folds: Ints) -> list[Split]:
    return [Split(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
