"""Works out how ready-cut windows relate: which overlap, and which are copies."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from kinetrust.data.copies import Items, leave_out_copies, touches
from kinetrust.data.findings import Finding
from kinetrust.data.overlap import chain_windows, find_originals, stitch
from kinetrust.data.recording import Span
from kinetrust.data.rounding import find_rounded
from kinetrust.data.shared_stretches import Shared, find_shared
from kinetrust.data.spelling import encode_people
from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts, rows_by_code

# Whether windows overlap in some unusual way is tried on this many people, and their first windows.
_TRIED_PEOPLE, _TRIED_WINDOWS = 3, 2000


class Relations(NamedTuple):
    """For each window: its recording, its start there, and whether it is a copy."""

    recordings: Texts
    starts: Ints
    copies: Bools
    adjacency_known: bool
    findings: tuple[Finding, ...]


def relate_windows(
    x: Sequence[Floats], subjects: Texts, labels: Texts, recordings: Texts | None
) -> Relations:
    """Without `recordings`, each chain of overlapping windows counts as one."""
    rows, lengths = np.arange(len(x)), np.array([window.shape[1] for window in x])
    originals, person = find_originals(x), encode_people(subjects)[1]
    if recordings is not None:
        named = person * len(x) + np.unique(recordings, return_inverse=True)[1]
    source = person if recordings is None else np.unique(named, return_inverse=True)[1]
    repeats = originals != rows
    heads: Ints = rows
    starts, rescaled = np.zeros_like(heads), False
    if (lengths == lengths[0]).all():
        # Copies are chained apart, since a repeated start could not be placed.
        heads, starts, rescaled = _chain(x, 2 * source + repeats)
    leaders, chain = np.unique(heads, return_inverse=True)
    members = rows_by_code(chain)
    members = [some[np.argsort(starts[some])] if len(some) > 1 else some for some in members]
    signals = [stitch([x[row] for row in some], starts[some], rescaled) for some in members]

    fresh = np.flatnonzero(~repeats[leaders])
    owners, searched = source[leaders[fresh]], [signals[place] for place in fresh]
    known = not _overlap_unplaced(searched, owners, np.bincount(chain)[fresh])
    shared = [
        link._replace(first=int(fresh[link.first]), second=int(fresh[link.second]))
        for link in find_shared(searched, apart=None if known else owners)
    ]
    shared += [
        Shared(*map(int, (*chain[pair], *starts[pair], lengths[pair[0]])))
        for pair in np.array([*np.stack([originals, rows], axis=1)[repeats], *find_rounded(x)])
    ]

    @cache
    def spans(place: int) -> list[Span]:
        return [Span(starts[r], starts[r] + lengths[r], labels[r]) for r in members[place]]

    items = Items(
        noun="window" if len(leaders) == len(x) else "run of windows",
        plural="windows" if len(leaders) == len(x) else "runs of windows",
        subjects=subjects[leaders],
        lengths=np.array([signal.shape[1] for signal in signals]),
        name=lambda place: f"window {leaders[place]} of {subjects[leaders[place]]}",
        spans=spans,
    )
    left_out = leave_out_copies(items, shared)
    copies = left_out.whole[chain]
    for place, stretches in left_out.stretches.items():
        some = members[place]
        copies[some] = touches(stretches, starts[some], starts[some] + lengths[some])
    if recordings is None:
        recordings = np.char.add("from window ", heads.astype(str))
    else:
        starts = starts + _end_to_end(source[leaders], items.lengths)[chain]
    return Relations(recordings, starts, copies, known, left_out.findings)


def _end_to_end(recordings: Ints, lengths: Ints) -> Ints:
    """Give each chain's start when those of a recording follow one another in the order given."""
    starts = np.zeros_like(lengths)
    for chains in rows_by_code(recordings):
        starts[chains] = np.cumsum(lengths[chains]) - lengths[chains]
    return starts


def _chain(x: Sequence[Floats], owners: Ints) -> tuple[Ints, Ints, bool]:
    """Chain by equal samples or, where that links more, by samples that were scaled one by one."""
    heads, starts = chain_windows(x, owners)
    if np.mean(starts > 0) < 0.5:
        tried = _tried(owners)
        placed = chain_windows([x[row] for row in tried], owners[tried], rescaled=True)[1]
        if np.mean(placed > 0) > np.mean(starts[tried] > 0) + 0.05:
            return *chain_windows(x, owners, rescaled=True), True
    return heads, starts, False


def _tried(owners: Ints) -> Ints:
    largest = sorted(rows_by_code(owners), key=len)[-_TRIED_PEOPLE:]
    return np.concatenate([rows[:_TRIED_WINDOWS] for rows in largest])


def _overlap_unplaced(signals: list[Floats], owners: Ints, n_windows: Ints) -> bool:
    """Whether one person's chains still overlap, as windows do that were filtered one by one."""
    tried = _tried(owners)
    some = [signals[place] for place in tried]
    overlaps = (
        link
        for link in find_shared(some, crowded=True)
        if owners[tried[link.first]] == owners[tried[link.second]]
        and abs(link.first_start - link.second_start) > 2
        and link.length < min(some[link.first].shape[1], some[link.second].shape[1])
    )
    # A few are left out as copies.
    enough = int(np.clip(n_windows[tried].sum() // 50, 3, 20))
    return len(list(islice(overlaps, enough))) == enough
