"""Finds stretches of signal that occur twice, in time that grows with the data and not its square.

As in audio fingerprinting, the shape around each peak is hashed, so that only peaks of one shape
are compared. A pair counts as a copy when one signal predicts the other far better than the other's
own past does: two performances of a movement share its shape, but only a copy shares its noise.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.kept import Piece, fetch, of_pieces

_REACH = 12  # samples on each side of a peak that describe it
_MOST_PEAKS = 50_000  # about; more data is searched at its higher peaks only
_CHUNK = 2**18
_HASH_BITS = 20
_NEIGHBOURS = 4  # a shape that more peaks than this have is a pattern, not a copy
_PIECE = 26  # samples that are judged together
_ORDER = 5  # of the autoregression
_NOISE_FLOOR = 2e-3  # as a share of the spread
_SLACK = 2  # samples that resampling may add to a copy, or shift it by
_BETTER = 0.25  # a copy's error, as a share of the autoregression's


class Shared(NamedTuple):
    """Array `first` from `first_start` on equals array `second` from `second_start` on."""

    first: int
    second: int
    first_start: int
    second_start: int
    length: int

    def swapped(self) -> "Shared":
        return Shared(self.second, self.first, self.second_start, self.first_start, self.length)


class _Candidates(NamedTuple):
    """Pairs of peaks that look alike, the closest first. Both are shaped (pairs, 2)."""

    arrays: Ints
    positions: Ints
    channels: Ints


def find_shared(
    arrays: Sequence[Floats], *, apart: Ints | None = None, crowded: bool = False
) -> Iterator[Shared]:
    """Search arrays shaped (channels, samples), whatever each channel's gain and level.

    With `apart`, only arrays whose codes differ are compared. With `crowded`, a shape counts
    however often it occurs.
    """
    candidates = _find_candidates(arrays, crowded)
    if apart is not None:
        kept = np.ptp(apart[candidates.arrays], axis=1) > 0
        candidates = candidates._replace(
            arrays=candidates.arrays[kept], positions=candidates.positions[kept]
        )
    return _confirm(arrays, candidates)


def _find_candidates(arrays: Sequence[Floats], crowded: bool) -> _Candidates:
    channels = _moving_channels(arrays)
    bounds = np.cumsum([0, *(array.shape[1] for array in arrays)])
    block = max(6, min(int(bounds[-1]) // _MOST_PEAKS, int(np.median(np.diff(bounds))) // 8, 4096))
    searched = channels[:: -(-len(channels) // 3) or 1]
    found = [
        of_pieces(partial(_describe_peaks, start=start, bounds=bounds, block=block), pieces)
        for start, pieces in _chunks(arrays, searched)
    ]
    pairs: list[Ints] = [np.empty((0, 2), dtype=int)]
    distances: list[Floats] = [np.empty(0)]
    for peaks in zip(*found, strict=True):
        places, shapes = map(np.concatenate, zip(*peaks, strict=True))
        for seed in range(2):
            rows, distance = _close_pairs(shapes, seed, crowded)
            pairs.append(np.sort(places[rows], axis=1))
            distances.append(distance)
    order = np.argsort(np.concatenate(distances), kind="stable")
    ranked, is_exact = np.concatenate(pairs)[order], np.concatenate(distances)[order] < 1e-3
    firsts = np.sort(np.unique(ranked @ [bounds[-1], 1], return_index=True)[1])
    ranked, is_exact = ranked[firsts], is_exact[firsts]
    owners = np.searchsorted(bounds, ranked, side="right") - 1
    # Noise can give just two repeats of a pattern the same peak, but hardly twice.
    _, pair, votes = np.unique(owners @ [len(arrays), 1], return_inverse=True, return_counts=True)
    kept = is_exact | (votes[pair] > 1) | crowded
    return _Candidates(owners[kept], (ranked - bounds[owners])[kept], channels)


def _confirm(arrays: Sequence[Floats], candidates: _Candidates) -> Iterator[Shared]:
    """Give the whole stretch around each pair of peaks that proves to be a copy."""
    known: defaultdict[tuple[int, int], list[Shared]] = defaultdict(list)
    failures: Counter[tuple[int, int]] = Counter()
    # For each array, those that are copies of it from end to end.
    twins = {place: {place} for place in range(len(arrays))}
    # Repetitive data has look-alikes without end. Copies come first, and each earns more tries.
    tries = 40 + sum(array.shape[1] for array in arrays) // 50_000
    channels = candidates.channels
    each = zip(candidates.arrays.tolist(), candidates.positions.tolist(), strict=True)
    for (first, second), (at, other_at) in each:
        pair, a, b = (first, second), arrays[first], arrays[second]
        if failures[pair] > 2 + len(known[pair]) + a.shape[1] // 500 or any(
            0 <= at - s.first_start < s.length and 0 <= other_at - s.second_start < s.length
            for s in known[pair]
        ):
            continue
        before, after = min(at, other_at), min(a.shape[1] - at, b.shape[1] - other_at)
        if first == second:
            # A stretch cannot be a copy of itself.
            before = min(before, (other_at - at) // 2)
            after = min(after, other_at - at - before)
        views = a[:, at - before : at + after], b[:, other_at - before : other_at + after]
        # Two copies of a third need no proof, or ten copies would take 45.
        is_implied = first != second and second in twins[first] and abs(at - other_at) <= _SLACK
        extent = (0, before + after) if is_implied else _copied_extent(*views, before, channels)
        if extent and (is_implied or not _is_periodic(a, at, channels)):
            if extent[1] - extent[0] >= max(a.shape[1], b.shape[1]) - _SLACK:
                both = twins[first] | twins[second]
                twins |= dict.fromkeys(both, both)
            shift = extent[0] - before
            known[pair].append(Shared(*pair, at + shift, other_at + shift, extent[1] - extent[0]))
            tries += 3
            yield known[pair][-1]
        else:
            failures[pair] += 1
            tries -= 1
            if not tries:
                return


def _moving_channels(arrays: Sequence[Floats]) -> Ints:
    """Choose up to six channels that change, spread over the sensors or joints."""
    some = arrays[:: len(arrays) // 32 + 1]
    heads = fetch([(array, np.s_[:, :: array.shape[1] // 256 + 1]) for array in some])
    changes = sum((np.abs(np.diff(head)) > 0).sum(axis=1) for head in heads)
    moving = np.flatnonzero(changes >= np.max(changes) / 2)
    return moving[np.linspace(0, len(moving) - 1, min(6, len(moving))).round().astype(int)]


def _chunks(arrays: Sequence[Floats], channels: Ints) -> Iterator[tuple[int, list[Piece]]]:
    """Lay the arrays end to end, and give that line in parts of bounded size."""
    start, size, held = 0, 0, list[Piece]()
    for array in arrays:
        for at in range(0, array.shape[1], _CHUNK):
            rows = slice(None) if len(channels) == len(array) else channels
            held.append((array, np.s_[rows, at : at + _CHUNK]))
            size += min(_CHUNK, array.shape[1] - at)
            if size >= _CHUNK:
                yield start, held
                start, size, held = start + size, 0, []
    if held:
        yield start, held


def _describe_peaks(
    parts: list[Floats], start: int, bounds: Ints, block: int
) -> list[tuple[Ints, Floats]]:
    """For each channel, give its peaks' places and the slopes of all channels around them."""
    chunk = np.hstack(parts) if parts[1:] else parts[0]
    offsets = np.arange(-_REACH, _REACH + 1, 2 if len(chunk) > 1 else 1)
    described = []
    for channel in chunk:
        blocks = channel[: len(channel) // block * block].reshape(-1, block)
        tops = blocks.argmax(axis=1) + block * np.arange(len(blocks))
        heights = channel[tops]
        peaks = tops[1:-1][(heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])]
        peaks = peaks[(peaks >= _REACH) & (peaks < len(channel) - _REACH)]
        left, right = (
            np.searchsorted(bounds, start + peaks + at, "right") for at in offsets[[0, -1]]
        )
        peaks = peaks[left == right]
        slopes = np.diff([row.take(peaks[:, None] + offsets) for row in chunk])
        shapes = np.hstack([*_unit_length(slopes)])
        described.append((start + peaks, _unit_length(shapes).astype(np.float32)))
    return described


def _unit_length(values: Floats) -> Floats:
    """Scale along the last axis. What is flat, missing or absurd becomes zero."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("...i,...i", values, values))[..., None]
        return np.where((lengths > 0) & (lengths < np.inf), values / lengths, 0)


def _close_pairs(shapes: Floats, seed: int, crowded: bool) -> tuple[Ints, Floats]:
    """Sort by a locality-sensitive hash, and give the neighbours that are unusually close."""
    planes = np.random.default_rng(seed).normal(size=(shapes.shape[1], _HASH_BITS + 1))
    sides = shapes @ planes.astype(np.float32)
    bits = (sides[:, 1:] > 0).astype(np.float32) @ 2 ** np.arange(_HASH_BITS, dtype=np.float32)
    keys = bits.astype(float) + np.arctan(sides[:, 0]) / 4
    order = np.argsort(keys)
    shapes = shapes[order]
    distances = np.full((2, _NEIGHBOURS, len(order)), 2, dtype=np.float32)
    for step in range(1, _NEIGHBOURS + 1):
        apart = (1 - np.einsum("ij,ij->i", shapes[:-step], shapes[step:])).clip(min=1e-6)
        distances[0, step - 1, :-step] = distances[1, step - 1, step:] = apart
    steps, rows = np.nonzero(distances[0] < 0.12)
    ends = np.stack([rows, rows + steps + 1], axis=1)
    around = distances.reshape(2 * _NEIGHBOURS, -1)[:, ends]
    crowd = np.sort(around, axis=0)[_NEIGHBOURS - 1].min(axis=1)
    distance = distances[0, steps, rows]
    stands_out = crowded | (distance < crowd / 4)
    for pair in [] if crowded else np.flatnonzero(stands_out).tolist():
        # Noise scatters a common shape over nearby hashes, so look further for its crowd.
        row = rows[pair]
        alike = shapes[max(0, row - 1000) : row + 1000] @ shapes[row] > 1 - 4 * distance[pair]
        stands_out[pair] = np.count_nonzero(alike) <= _NEIGHBOURS
    return order[ends[stands_out]], distance[stands_out]


def _copied_extent(a: Floats, b: Floats, at: int, channels: Ints) -> tuple[int, int] | None:
    """Judge two aligned signals around `at`, and if one is a copy, find how far that holds."""
    n_pieces = min(5, (a.shape[1] - _ORDER - 2) // _PIECE)
    if n_pieces < 1:
        return None
    size = n_pieces * _PIECE + _ORDER + 2
    start = min(max(at - size // 2, 0), a.shape[1] - size)
    x, y = (np.nan_to_num(v[channels, start : start + size]).astype(float) for v in (a, b))
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    if not (_is_rounded(x, y) or _is_rounded(y, x) or _predicts(x, y) or _predicts(y, x)):
        return None
    gain, error = _gain_and_error(x[:, -n_pieces * _PIECE :], y[:, -n_pieces * _PIECE :])
    onward = _agreeing(a[:, at:], b[:, at:], channels, gain, error)
    back = _agreeing(a[:, :at][:, ::-1], b[:, :at][:, ::-1], channels, gain, error)
    if back + onward <= 2 * _PIECE and back + onward < a.shape[1]:
        return None
    # The ends of the extent may reach a piece beyond the copy.
    core = slice(at - min(back - _PIECE, 2048), at + min(onward - _PIECE, 2048))
    if core.stop - core.start > _PIECE and not _move_alike(a[channels, core], b[channels, core]):
        return None
    return at - back, at + onward


def _move_alike(a: Floats, b: Floats) -> bool:
    """Simulations may lay different movements over the same noise, and those are no copies."""
    x, y = (np.nan_to_num(v).astype(float) for v in (a, b))
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    explained = (x * y).sum(axis=1) ** 2 / (x * x).sum(axis=1).clip(min=1e-60)
    return bool(explained.sum() > 0.75 * (y * y).sum())


def _gain_and_error(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Fit each channel in its best piece, since another may lie beyond the copy's end."""
    x, y = (v.reshape(len(v), -1, _PIECE) for v in (x, y))
    gains = y.std(axis=2) / x.std(axis=2).clip(min=1e-30)
    errors = (y - gains[..., None] * x).std(axis=2)
    best = ((errors + 1e-30) / (y.std(axis=2) + 1e-30)).argmin(axis=1)[:, None]
    return np.take_along_axis(gains, best, 1), np.take_along_axis(errors, best, 1)


def _predicts(x: Floats, y: Floats) -> bool:
    """Whether, in most pieces, `x` tells what the past of `y` cannot."""
    near_x, near_y = (
        sliding_window_view(v, _ORDER + 3, axis=1).reshape(-1, _PIECE, _ORDER + 3) for v in (x, y)
    )
    target = near_y[..., _ORDER]
    moves = (np.diff(target) != 0).mean(axis=1) > 0.5
    if moves.sum() < 3:
        return False
    surprise = _regression_error(near_y[moves, :, :_ORDER], target[moves])
    # One jump, as into a dropout, spoils a least-squares fit but not the last sample as a guess.
    surprise = np.minimum(surprise, np.median(np.abs(np.diff(target[moves])), axis=1))
    # Two samples on each side allow for a grid that was shifted by part of a step.
    error = _regression_error(near_x[moves, :, _ORDER - 2 :], target[moves])
    # A formula without noise is predicted by its past as well as by any look-alike.
    noisy = surprise > _NOISE_FLOOR * target[moves].std(axis=1)
    # A missing row spoils its piece, which may be half of a brief clip.
    exact = np.mean(noisy & (error < 0.01 * surprise)) >= 0.4 and noisy.mean() > 0.8
    # One stride of a steady runner foretells the next, so a few pieces must agree more closely.
    better = _BETTER * max(1 / 3, min(1, x.shape[1] // _PIECE / 3, moves.sum() / 15))
    return bool(exact or np.mean(noisy & (error < better * surprise)) > 0.6)


def _is_rounded(x: Floats, y: Floats) -> bool:
    """Whether `y` is `x` to within half a step of a coarser scale, which hides the noise of `x`."""
    gaps = np.diff(np.sort([x, y]))
    step = np.where(gaps[1] > 0, gaps[1], np.inf).min(axis=1)
    n_levels = np.count_nonzero(gaps, axis=2) + 1
    judged = (n_levels[1] >= 3) & (n_levels[0] >= 2 * n_levels[1])
    if judged.sum() < min(3, len(x)) or n_levels[1, judged].sum() < 16:
        return False
    x, y = x[judged], y[judged]
    gain = (x * y).sum(axis=1, keepdims=True) / (x * x).sum(axis=1, keepdims=True)
    if (np.abs(y - gain * x).mean(axis=1) > 0.3 * step[judged]).any():
        return False
    past = sliding_window_view(x, _ORDER + 1, axis=1)[:, :_PIECE]
    surprise = _regression_error(past[..., :-1], past[..., -1])
    return bool(np.mean(surprise > _NOISE_FLOOR * x.std(axis=1)) > 0.5)


def _regression_error(inputs: Floats, target: Floats) -> Floats:
    """Give the median error of many small least-squares fits."""
    basis = np.linalg.qr(np.concatenate([inputs, np.ones_like(inputs[..., :1])], axis=2))[0]
    fitted = basis @ (basis.swapaxes(1, 2) @ target[..., None])
    return np.sort(np.abs(target - fitted[..., 0]), axis=1)[:, _PIECE // 2]


def _agreeing(a: Floats, b: Floats, channels: Ints, gain: Floats, error: Floats) -> int:
    """Count the samples from the start until two pieces in a row disagree."""
    done, size = 0, 16 * _PIECE
    while (n_pieces := min(size, a.shape[1] - done) // _PIECE) > 1:
        x, y = (
            _finite(v[channels, done : done + n_pieces * _PIECE]).reshape(-1, n_pieces, _PIECE)
            for v in (a, b)
        )
        wrong = _spread(y - gain[..., None] * x) > 2 * error + 0.5 * _spread(y)
        differs = wrong.mean(axis=0) >= 0.5
        if (ends := np.flatnonzero(differs[:-1] & differs[1:])).size:
            return done + int(ends[0]) * _PIECE + _PIECE
        done, size = done + (n_pieces - 1) * _PIECE, min(2 * size, _CHUNK)
    return a.shape[1]


def _finite(values: Floats) -> Floats:
    values = values.astype(float)
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def _spread(pieces: Floats) -> Floats:
    """The standard deviation, for which NumPy is slow on a short axis."""
    centred = pieces - pieces @ np.full((_PIECE, 1), 1 / _PIECE)
    return np.sqrt(np.einsum("...i,...i", centred, centred) / _PIECE)


def _is_periodic(array: Floats, at: int, channels: Ints) -> bool:
    """Whether the signal at `at` comes again nearby, so that meeting it elsewhere says nothing."""
    start = max(0, at - 400)
    slopes = np.nan_to_num(np.diff(array[channels, start : at + 400].astype(float)))
    shapes = sliding_window_view(slopes, min(2 * _PIECE, slopes.shape[1] // 2), axis=1)
    here = min(max(at - start - _PIECE, 0), shapes.shape[1] - 1)
    products = np.einsum("cpi,ci->p", shapes, shapes[:, here])
    energies = np.einsum("cpi,cpi->p", shapes, shapes)
    alike = products > 0.99 * np.sqrt(energies * energies[here])
    # A smooth signal is like itself a moment later, which is no period.
    return bool(np.count_nonzero(np.diff(alike, prepend=False, append=False)) > 2)
