"""The ways in which a model is tested."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kinetrust.data import splits
from kinetrust.data.covariates import categories
from kinetrust.data.features import Extractor
from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.features.extract import compute_table
from kinetrust.runtime.arrays import Floats, Texts, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import with_columns
from kinetrust.runtime.text import encode, listing
from kinetrust.tasks.predictions import Estimator, Predictions
from kinetrust.tasks.task import Task
from kinetrust.validation import within_person

_MOST_GROUPS, _TURNS = 40, 5


@dataclass(frozen=True)
class Protocol:
    """One way to test a model. Give it to `evaluate` among the ``protocols``.

    Parameters
    ----------
    name, title
        Its key in the results, and what the report calls it.
    split
        From the windows and a seed to pairs of training and test rows, with no row tested twice.
        Without it, the models of ``new_subject`` are tested again, each on its own people.
    change
        Alters test windows shaped (windows, channels, samples) before their features are computed.
    adapt
        From a fitted model and one test person's features, without labels, to that person's model.
    inflated
        Whether its scores flatter a model, as those of shuffled folds do.
    personal
        Whether its models are one person's. These are not kept, and if one cannot be fitted, the
        protocol is skipped.
    design
        Finishes “accuracy was 97%” in a paper.
    groups
        A column of the metadata, for each value of which it is also scored.
    why_not
        Says why some windows have no such split.
    on_strata
        Whether `split` sees an amount as classes, which are its halves or thirds.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=4, seconds_per_class=8))
    >>> turned = kt.Protocol("turned", "Upside down", change=lambda x: -x)
    >>> result = kt.evaluate(windows, protocols=[turned], features="classic")
    >>> result.scores["turned"].accuracy.value < result.accuracy.value
    True
    """

    name: str
    title: str
    split: Callable[[Windows, int], Iterable[Any]] | None = None
    change: Callable[[Floats], Floats] | None = None
    adapt: Callable[[Estimator, Floats], Estimator] | None = None
    inflated: bool = False
    personal: bool = False
    design: str = ""
    groups: str = ""
    why_not: Callable[[Windows], str] | None = None
    on_strata: bool = True

    def title_of(self, tested: Predictions) -> str:
        """Give the title, with a warning where it hides that people were on both sides."""
        hides = tested.shares_people and not (self.inflated or self.personal)
        return self.title + " (shares people)" * hides


NEW_SUBJECT = Protocol("new_subject", "New person")
SAME_SUBJECT = Protocol(
    "same_subject",
    "Own model, new data",
    lambda windows, _: within_person.split_within_people(windows),
    personal=True,
    design=f"for personal models tested on {within_person.BLOCKS} contiguous blocks",
    why_not=within_person.why_no_blocks,
)
MIXED = Protocol(
    "mixed",
    "Shuffled folds (inflated)",
    splits.split_shuffled,
    inflated=True,
    design="in shuffled folds",
)
OFFICIAL = Protocol(
    "official",
    "Official split",
    lambda windows, _: splits.split_official(windows),
    design="on the published split",
    why_not=lambda _: "This data has no published split, and no column that says train or test.",
)
GIVEN = replace(OFFICIAL, title="Your own split", design="on a split that was fixed beforehand")
SAME_SUBJECT_MIXED = Protocol(
    "same_subject_mixed",
    "Own model, shuffled (inflated)",
    within_person.split_shuffled_within_people,
    inflated=True,
    personal=True,
    why_not=lambda _: within_person.TOO_FEW,
)
USUAL = (SAME_SUBJECT, MIXED, OFFICIAL)
# It stands for all the changes that a modality lists, and for the ranking of devices.
ROBUSTNESS = Protocol("robustness", "What would break it?")
PROTOCOLS = {p.name: p for p in (NEW_SUBJECT, *USUAL, SAME_SUBJECT_MIXED, ROBUSTNESS)}


def choose_protocols(given: Iterable[str | Protocol]) -> list[Protocol]:
    """Give the protocols beside ``new_subject``: the named ones in their order, then others."""
    given = [given] if isinstance(given, str | Protocol) else list(given)
    given = [p.name if p in PROTOCOLS.values() and isinstance(p, Protocol) else p for p in given]
    added = [protocol for protocol in given if isinstance(protocol, Protocol)]
    names = {str(name) for name in given if not isinstance(name, Protocol)}
    if unknown := sorted(names - PROTOCOLS.keys()):
        raise InputError(
            f"There is no protocol {listing(unknown)}. Choose from {listing(PROTOCOLS)}."
        )
    chosen = [
        *(p for name, p in PROTOCOLS.items() if name in names and p is not NEW_SUBJECT),
        *added,
    ]
    if len({NEW_SUBJECT.name, *(protocol.name for protocol in chosen)}) <= len(chosen):
        raise InputError("Each protocol needs a different name, and none may be new_subject.")
    return chosen


def new_subject(folds: Any) -> Protocol:
    """Hold people out in one split, in at most so many folds, or as a splitter says."""
    if not isinstance(folds, int | np.integer):
        design = f"splitting the people with scikit-learn’s {type(folds).__name__}"
        return replace(NEW_SUBJECT, split=partial(_split_people, folds), design=design)
    if folds == 1:
        return replace(NEW_SUBJECT, split=splits.split_once)
    return replace(NEW_SUBJECT, split=lambda w, seed: splits.split_by_person(w, int(folds), seed))


def new_subject_by_site(windows: Windows, column: str, task: Task, n_features: int) -> Protocol:
    """Hold people out within one site at a time, in the very folds of a federation."""
    sites, people = encode(group_names(windows, column))[1], windows.person_codes
    if np.unique([people, sites], axis=1).shape[1] > len(windows.people):
        raise InputError(f"--folds needs each person at one site, and `{column}` has some at two.")

    def split(labelled: Windows, seed: int) -> Iterator[Split]:
        rows = splits.original_rows(labelled)
        for site in np.unique(sites[rows]):
            here, elsewhere = np.flatnonzero(sites == site), rows[sites[rows] != site]
            strata = task.strata(labelled.only(sites == site))
            for train, test in splits.split_at_site(strata, n_features, seed):
                yield Split(np.union1d(elsewhere, here[train]), here[test])

    design = f"holding people out within each value of {column}"
    return replace(NEW_SUBJECT, split=split, design=design, on_strata=False)


def _split_people(splitter: Any, windows: Windows, seed: int) -> list[Split]:
    """The splitter sees one row a person, so that even a plain `KFold` keeps people apart."""
    rows = splits.original_rows(windows)
    people, person = np.unique(windows.person_codes[rows], return_inverse=True)
    usual = [np.bincount(windows.class_codes[rows[some]]).argmax() for some in rows_by_code(person)]
    names = np.array(windows.people)[people]
    if getattr(splitter, "shuffle", True) and getattr(splitter, "random_state", 0) is None:
        splitter = copy(splitter)
        splitter.random_state = seed
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(splitter.split(names[:, None], np.array(usual), names))
    except ValueError as error:
        raise InputError(f"{splitter} cannot split {len(people)} people: {error}") from None
    if any(np.intersect1d(*pair).size for pair in pairs):
        raise InputError(f"{splitter} puts someone on both sides of a split.")
    return [Split(*(rows[np.isin(person, side)] for side in pair)) for pair in pairs]


def new_group(windows: Windows, column: str) -> Protocol:
    """Hold out each value of a column of the metadata, such as a site, and its people with it."""
    groups = group_names(windows, column)
    rows, people = splits.original_rows(windows), windows.person_codes
    names, codes = encode(groups[rows])
    known = [code for code, name in enumerate(names) if name]
    if len(known) < 2:
        raise InputError(f"--hold-out needs two or more values of `{column}`; it has {len(known)}.")

    def split(_: Windows, seed: int) -> Iterator[Split]:
        for held in np.array_split(known, len(known) if len(known) <= _MOST_GROUPS else 10):
            inside = np.isin(codes, held)
            # Whoever is also in another group would be known from there, so those go in turns.
            shared = np.intersect1d(people[rows[inside]], people[rows[~inside]])
            turns = np.zeros(len(windows.people), dtype=int)
            turns[shared] = splits.deal(0 * shared, _TURNS, seed)
            for turn in np.unique(turns[people[rows[inside]]]):
                test = rows[inside & (turns[people[rows]] == turn)]
                yield Split(rows[~inside & ~np.isin(people[rows], people[test])], test)

    design = f"with each value of {column} held out in turn"
    return Protocol("new_group", f"New {column.lower()}", split, design=design, groups=column)


def group_names(windows: Windows, column: str) -> Texts:
    return categories(windows.metadata.table[column])[windows.metadata.rows]


def checked_splits(protocol: Protocol, windows: Windows, task: Task, seed: int) -> list[Split]:
    assert protocol.split
    every, seen = np.arange(len(windows)), task.strata(windows) if protocol.on_strata else windows
    found = [Split(every[train], every[test]) for train, test in protocol.split(seen, seed)]
    tested = np.zeros(len(windows), dtype=bool)
    for train, test in found:
        if not (train.size and test.size) or np.isin(test, train).any():
            raise InputError(f"Each split of {protocol.name} needs training and other test rows.")
        if tested[test].any():
            raise InputError(
                f"{protocol.name} tests some rows twice, which would count them twice. Use folds "
                "that do not repeat, or a single split."
            )
        tested[test] = True
    return found


def changed_windows(windows: Windows, change: Callable[[Floats], Floats]) -> Windows:
    arrays: list[Any] = [None] * len(windows)
    for rows in rows_by_code(np.unique(windows.lengths, return_inverse=True)[1]):
        before = windows.take(rows)
        if np.shape(after := change(before)) != before.shape:
            raise InputError(f"A change must keep the shape {before.shape}; got {np.shape(after)}.")
        for row, window in zip(rows, np.asarray(after, before.dtype), strict=True):
            arrays[row] = window
    return with_arrays(windows, arrays)


def with_arrays(windows: Windows, arrays: Sequence[Floats]) -> Windows:
    """Give each window other samples, of its own length."""
    assert windows.signal
    parts = np.arange(len(windows))
    signal = replace(
        windows.signal, arrays=tuple(arrays), parts=parts, offsets=0 * parts, recordings=()
    )
    return replace(windows, signal=signal, table=None)


def changed_features(changed: Windows, extractor: Extractor, x: Floats, jobs: int | None) -> Floats:
    """Give `x` again for `changed_windows`. Covariates come after the features, and stay."""
    measured = compute_table(changed, extractor, jobs, x.shape[2:]).values
    return with_columns(measured, x[:, measured.shape[1] :])
