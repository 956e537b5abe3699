"""Finds where ready-cut windows came from, so that shared samples never cross a split."""

from collections.abc import Sequence

import numpy as np

from kinetrust.core.arrays import Bools, Floats, Ints, rows_by_code

_PROBE = 4  # samples compared in the quick search; whole overlaps are then confirmed


def find_copies(windows: Sequence[Floats]) -> Bools:
    """Mark the windows that equal an earlier one. Flat windows are alike by nature."""
    first_row: dict[int, int] = {}
    copies = np.zeros(len(windows), dtype=bool)
    for row, window in enumerate(windows):
        earlier = first_row.setdefault(hash(window.tobytes()), row)
        copies[row] = earlier != row and is_copy(window, windows[earlier])
    return copies


def is_copy(samples: Floats, original: Floats) -> bool:
    moves = (np.abs(samples - samples[:, :1]) > 0).any() or np.isnan(samples[:, 0]).any()
    return bool(moves) and np.array_equal(samples, original, equal_nan=True)


def chain_windows(x: Sequence[Floats], owners: Ints) -> tuple[Ints, Ints]:
    """Link each window to the one whose end it repeats, among the windows of one owner.

    Returns, for each window, the row that heads its chain and its start within that chain.
    """
    heads, starts = np.arange(len(x)), np.zeros(len(x), dtype=int)
    for rows in rows_by_code(owners):
        following = _find_following(np.stack([x[row] for row in rows]))
        followers = {later for later, _ in following.values()}
        for head in following.keys() - followers:
            row, start = head, 0
            while row in following:
                row, hop = following[row]
                start += hop
                heads[rows[row]], starts[rows[row]] = rows[head], start
    return heads, starts


def _find_following(x: Floats) -> dict[int, tuple[int, int]]:
    """Map a window to the next one that starts inside it, and the hop between them."""
    if x.shape[2] <= _PROBE:
        return {}
    marks = _fingerprints(x)
    # A start that several windows share, as flat ones do, cannot be placed.
    openings, openers, repeats = np.unique(marks[:, 0], return_index=True, return_counts=True)
    places = np.searchsorted(openings, marks).clip(max=len(openings) - 1)
    hits = (openings[places] == marks) & (repeats[places] == 1)
    hits[:, 0] = False
    following: dict[int, tuple[int, int]] = {}
    taken: set[int] = set()
    for hop, row in np.argwhere(hits.T).tolist():
        later = int(openers[places[row, hop]])
        if row in following or later in taken or later == row:
            continue
        if np.array_equal(x[row, :, hop:], x[later, :, :-hop]):
            following[row] = later, hop
            taken.add(later)
    return following


def _fingerprints(x: Floats) -> Ints:
    """Hash every run of `_PROBE` samples, over all channels."""
    bits = np.ascontiguousarray(x, dtype=np.float32).view(np.uint32)
    mixer = np.uint64(0x9E3779B97F4A7C15)
    samples = np.zeros((len(x), x.shape[2]), dtype=np.uint64)
    for channel in range(x.shape[1]):
        samples = samples * mixer + bits[:, channel]
    positions = x.shape[2] - _PROBE + 1
    marks = samples[:, :positions]
    for shift in range(1, _PROBE):
        marks = marks * (mixer + np.uint64(2)) + samples[:, shift : shift + positions]
    return marks
