"""Finds where ready-cut windows came from, so that shared samples never cross a split."""

from collections.abc import Sequence

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints, rows_by_code

_PROBE = 4  # samples compared in the quick search; whole overlaps are then confirmed
_SIEVE_BITS = 18


def find_originals(windows: Sequence[Floats]) -> Ints:
    """Give for each window the first that equals it. Flat windows are alike by nature."""
    first_row: dict[int, int] = {}
    originals = np.arange(len(windows))
    for row, window in enumerate(windows):
        earlier = first_row.setdefault(hash(window.tobytes()), row)
        if earlier != row and is_copy(window, windows[earlier]):
            originals[row] = earlier
    return originals


def is_copy(samples: Floats, original: Floats) -> bool:
    moves = (np.abs(samples - samples[:, :1]) > 0).any() or np.isnan(samples[:, 0]).any()
    return bool(moves) and np.array_equal(samples, original, equal_nan=True)


def chain_windows(
    x: Sequence[Floats], owners: Ints, *, rescaled: bool = False
) -> tuple[Ints, Ints]:
    """Link each window to the one whose end it repeats, among the windows of one owner.

    With `rescaled`, each window may have its own gain and level in each channel.
    Returns, for each window, the row that heads its chain and its start within that chain.
    """
    heads, starts = np.arange(len(x)), np.zeros(len(x), dtype=int)
    for rows in rows_by_code(owners):
        following = _find_following(np.stack([x[row] for row in rows]), rescaled)
        followers = {later for later, _ in following.values()}
        for head in following.keys() - followers:
            row, start = head, 0
            while row in following:
                row, hop = following[row]
                start += hop
                heads[rows[row]], starts[rows[row]] = rows[head], start
    return heads, starts


def stitch(chain: Sequence[Floats], starts: Ints, rescaled: bool) -> Floats:
    """Put the ordered windows of a chain together again, on the scale of the first."""
    if len(chain) == 1:
        return chain[0]
    length, end = chain[0].shape[1], 0
    signal = np.empty((len(chain[0]), starts[-1] + length), dtype=np.float32)
    for window, start in zip(chain, starts.tolist(), strict=True):
        rest = window[:, end - start :]
        if rescaled and end:
            (level, spread), (old_level, old_spread) = map(
                _scale, (window[:, : end - start], signal[:, start:end])
            )
            rest = (rest - level) / spread * old_spread + old_level
        signal[:, end : start + length], end = rest, start + length
    return signal


def _scale(samples: Floats) -> tuple[Floats, Floats]:
    spread = samples.std(axis=1, keepdims=True)
    return samples.mean(axis=1, keepdims=True), np.where(spread > 0, spread, 1)


def _same(a: Floats, b: Floats, rescaled: bool) -> bool:
    if not rescaled:
        return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)
    (level, spread), (other_level, other_spread) = _scale(a), _scale(b)
    return not (np.abs((a - level) / spread - (b - other_level) / other_spread) > 0.01).any()


def _shapes(x: Floats) -> Floats:
    """Give each step's coarse size against the next, which no gain or level changes."""
    steps = np.diff(np.nan_to_num(x[:, :: x.shape[1] // 6 + 1]))
    sizes = np.abs(steps[..., :-1]) + np.abs(steps[..., 1:])
    # The odd factor keeps the simple ratios of a coarse sensor off the boundaries.
    return np.floor(steps[..., :-1] / np.where(sizes > 0, sizes, 1) * 7.318 + 8.4142)


def _find_following(x: Floats, rescaled: bool) -> dict[int, tuple[int, int]]:
    """Map a window to the next one that starts inside it, and the hop between them."""
    # A shape says less than a value, so it takes more of them.
    probe = max(_PROBE, 12 // x.shape[1]) if rescaled else _PROBE
    if x.shape[2] <= probe + 2 * rescaled:
        return {}
    marks = _fingerprints(_shapes(x) if rescaled else x, probe)
    # A start that several windows share, as flat ones do, cannot be placed.
    openings, openers, repeats = np.unique(marks[:, 0], return_index=True, return_counts=True)
    openings, openers = openings[repeats == 1], openers[repeats == 1]
    # A table of the hashes' first bits spares most of them the search.
    is_opening = np.zeros(2**_SIEVE_BITS, bool)
    is_opening[openings >> 64 - _SIEVE_BITS] = True
    hops, rows = np.nonzero(is_opening[marks[:, 1:] >> 64 - _SIEVE_BITS].T)
    sieved = marks[rows, hops + 1]
    places = np.searchsorted(openings[:-1], sieved)
    hits = np.column_stack([hops + 1, rows, openers[places]])[openings[places] == sieved]
    following: dict[int, tuple[int, int]] = {}
    taken: set[int] = set()
    for hop, row, later in hits.tolist():
        if row in following or later in taken or later == row:
            continue
        if _same(x[row, :, hop:], x[later, :, :-hop], rescaled):
            following[row] = later, hop
            taken.add(later)
    return following


def _fingerprints(x: Floats, probe: int) -> Ints:
    """Hash every run of `probe` samples, over all channels."""
    bits = np.ascontiguousarray(x, dtype=np.float32).view(np.uint32)
    mixer = np.uint64(0x9E3779B97F4A7C15)
    samples = np.zeros((len(x), x.shape[2]), dtype=np.uint64)
    for channel in range(x.shape[1]):
        samples *= mixer
        samples += bits[:, channel]
    positions = x.shape[2] - probe + 1
    marks = samples[:, :positions]
    for shift in range(1, probe):
        marks = marks * (mixer + np.uint64(2)) + samples[:, shift : shift + positions]
    return marks
