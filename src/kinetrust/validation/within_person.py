"""The splits that test each person's own model."""

from collections.abc import Iterable, Iterator

import numpy as np

from kinetrust.data.splits import SHUFFLED_FOLDS, Split, deal, original_rows, partition, time_blocks
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Bools, Ints, rows_by_code

BLOCKS = 5
# In a study of more windows than this, that many people show how well own models do.
_MANY_WINDOWS, _MOST_PEOPLE = 200_000, 100
TOO_FEW = "No person has enough windows of two classes to train their own model."


def why_no_blocks(windows: Windows) -> str:
    if windows.adjacency_known:
        return TOO_FEW
    cause = (
        "The windows overlap, but were changed one by one, so their order cannot be recovered"
        if windows.signal
        else "The rows show no order in time, so it is unknown which windows overlap"
    )
    return (
        f"{cause}, and a person's own model could be tested on samples that it learnt from. "
        "Give the data in its original form, or several named recordings of each person."
    )


def split_within_people(windows: Windows) -> list[Split]:
    """Test each person's own model on blocks of their time, with no sample on both sides."""
    if not windows.adjacency_known:
        return _with_two_classes(windows, _split_by_recording(windows))
    splits = (
        Split(train[~shares_samples(windows, train, test)], test)
        for rows in _rows_by_person(windows)
        for train, test in partition(rows, time_blocks(windows.class_codes[rows], BLOCKS))
    )
    return _with_two_classes(windows, splits)


def _split_by_recording(windows: Windows) -> Iterator[Split]:
    """Hold out whole recordings, and test the classes that the person's other ones hold."""
    # Ready windows have no recordings but those that their overlaps showed.
    for rows in [] if windows.signal else _rows_by_person(windows):
        classes = windows.class_codes
        recording = np.unique(windows.recording_codes[rows], return_inverse=True)[1]
        held = [str(np.unique(classes[rows[some]])) for some in rows_by_code(recording)]
        # One recording of each kind at a time, or training would lean against the tested class.
        folds = np.empty(len(held), dtype=int)
        for alike in rows_by_code(np.unique(held, return_inverse=True)[1]):
            folds[alike] = np.arange(len(alike)) % BLOCKS
        for train, test in partition(rows, folds[recording]):
            if (known := test[np.isin(classes[test], classes[train])]).size:
                yield Split(train, known)


def split_shuffled_within_people(windows: Windows, seed: int) -> list[Split]:
    """Shuffle each person's own windows into stratified folds."""
    splits = (
        split
        for rows in _rows_by_person(windows)
        for split in partition(rows, deal(windows.class_codes[rows], SHUFFLED_FOLDS, seed))
    )
    return _with_two_classes(windows, splits)


def _rows_by_person(windows: Windows) -> list[Ints]:
    rows = original_rows(windows)
    rows = rows[np.lexsort((windows.starts[rows], windows.recording_codes[rows]))]
    people = [rows[some] for some in rows_by_code(windows.person_codes[rows])]
    if len(rows) <= _MANY_WINDOWS:
        return people
    people = [theirs for theirs in people if np.ptp(windows.class_codes[theirs])]
    chosen = np.random.default_rng(0).permutation(len(people))[:_MOST_PEOPLE]
    return [people[place] for place in sorted(chosen)]


def _with_two_classes(windows: Windows, splits: Iterable[Split]) -> list[Split]:
    return [split for split in splits if len(np.unique(windows.class_codes[split.train])) > 1]


def shares_samples(windows: Windows, rows: Ints, others: Ints) -> Bools:
    """Mark the `rows` that have a sample in common with any of `others`."""
    both = np.concatenate([rows, others])
    span = int((windows.starts[both] + windows.lengths[both]).max() - windows.starts[both].min())

    def extent(which: Ints) -> tuple[Ints, Ints]:
        # Recordings are laid end to end on one line.
        starts = windows.recording_codes[which] * span + windows.starts[which]
        return starts, starts + windows.lengths[which]

    (starts, stops), (other_starts, other_stops) = extent(rows), extent(others)
    begun = np.searchsorted(np.sort(other_starts), stops, side="left")
    ended = np.searchsorted(np.sort(other_stops), starts, side="right")
    return begun > ended
