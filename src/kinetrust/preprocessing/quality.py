"""Signs of a faulty sensor, and of recordings that appear twice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import rows_by_source
from kinetrust.data.copies import DUPLICATE, Items, leave_out_copies
from kinetrust.data.dataset import Dataset
from kinetrust.data.overlap import is_copy
from kinetrust.data.recording import Recording, Span
from kinetrust.data.rounding import find_rounded
from kinetrust.data.shared_stretches import Shared, find_shared
from kinetrust.preprocessing.clock import Track
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Bools, Floats, runs
from kinetrust.runtime.spill import rows_of

_FLAT_S = 2.0
# A channel counts as clipped when this share of its samples is held at its highest or lowest value.
_CLIPPED_SHARE = 0.002
_FEWEST_CLIPPED = 5
_MOST_ALIKE = 20
_CHUNK_ROWS = 2**16


def check_sensors(track: Track, name: str, tally: Tally) -> None:
    values, channels = track.stream.values, track.stream.channels
    for source, rows in rows_by_source(channels).items():
        if not channels[rows[0]].axis or values.shape[1] < 2:
            continue
        # Parts that fit the processor's cache, each with the last sample of the one before.
        sensor, firsts = rows_of(values, rows), range(0, values.shape[1] - 1, _CHUNK_ROWS)
        parts = [sensor[:, first : first + _CHUNK_ROWS + 1] for first in firsts]
        n_held, lows, highs, may_be_flat = map(
            np.array, zip(*(_survey(part, track.rate_hz) for part in parts), strict=True)
        )
        if may_be_flat.any():
            still = np.hstack([_held(part).all(axis=0) for part in parts])
            tally.add("flat", f"{name} ({source})", _seconds_flat(still, track))
        n_steps, peaks = values.shape[1] - 1, np.maximum(highs, -lows)
        for axis, peak in enumerate(peaks.max(axis=0)):
            # A channel that mostly stands still is coarse or flat, not clipped. At rest, gravity's
            # axis sits near its largest value too, but hardly moves.
            moves = highs[:, axis].max() - lows[:, axis].min() > 0.25 * peak
            if moves and _FEWEST_CLIPPED <= n_held[:, axis].sum() < 0.8 * n_steps:
                reaching = [parts[i][axis] for i in np.flatnonzero(peaks[:, axis] == peak)]
                stuck = sum(
                    int(np.count_nonzero(_held(part) & (np.abs(part[1:]) == peak)))
                    for part in reaching
                )
                if is_clipped(stuck, n_steps) and _piles_up(np.abs(reaching[0]), peak):
                    tally.add("clipped", f"{name} ({source})", stuck)


def is_clipped(n_at_limit: int, n_samples: int) -> bool:
    return n_at_limit >= max(_FEWEST_CLIPPED, _CLIPPED_SHARE * n_samples)


def _piles_up(sizes: Floats, peak: float) -> bool:
    """A coarse sensor holds its rounded peaks too, but the next value down nearly as often."""
    n_below = np.count_nonzero(sizes == sizes.max(where=sizes < peak, initial=0))
    return bool(np.count_nonzero(sizes == peak) > 3 * n_below)


def _held(values: Floats) -> Bools:
    return values[..., 1:] == values[..., :-1]


def _survey(part: Floats, rate_hz: float) -> tuple[list[int], Floats, Floats, bool]:
    """Give each axis's repeats, lowest and highest value, and whether the sensor may be flat."""
    held = _held(part)
    n_held = [int(np.count_nonzero(axis)) for axis in held]
    # Wherever a flat stretch lies, it covers a whole piece of a quarter of its length.
    size = max(1, int(_FLAT_S * rate_hz / 4))
    pieces = held[:, : held.shape[1] // size * size].reshape(len(held), -1, size)
    may_be_flat = min(n_held) >= size and bool(np.all(pieces.all(axis=0), axis=1).any())
    return n_held, part[:, 1:].min(axis=1), part[:, 1:].max(axis=1), may_be_flat


def _seconds_flat(held: Bools, track: Track) -> float:
    starts, stops = runs(held)
    durations = (stops - starts)[held[starts]] / track.rate_hz
    return float(durations[durations >= _FLAT_S].sum())


def with_copies_marked(data: Dataset) -> Dataset:
    """Find the recordings, and the stretches of them, that repeat others exactly or nearly."""
    recordings = data.recordings
    equal = list(_equal_recordings(recordings))
    fresh = sorted({*range(len(recordings))} - {link.second for link in equal})
    near = (
        link._replace(first=fresh[link.first], second=fresh[link.second])
        for link in find_shared([recordings[place].samples for place in fresh])
    )
    rounded = (
        Shared(original, copy, 0, 0, len(recordings[copy]))
        for original, copy in find_rounded([recording.samples for recording in recordings])
    )
    items = Items(
        noun="recording",
        plural="recordings",
        subjects=np.array([recording.subject for recording in recordings]),
        lengths=np.array([len(recording) for recording in recordings]),
        name=lambda place: _whose(recordings[place]),
        spans=lambda place: _comparable_spans(recordings[place]),
    )
    left_out = leave_out_copies(items, [*equal, *rounded, *near])
    return replace(
        data,
        recordings=tuple(
            replace(recording, copied=tuple(left_out.stretches.get(place, ())))
            for place, recording in enumerate(recordings)
        ),
        copies=frozenset(np.flatnonzero(left_out.whole).tolist()),
        findings=(*left_out.findings, *(f for f in data.findings if f.code != DUPLICATE)),
    )


def _equal_recordings(recordings: Sequence[Recording]) -> Iterator[Shared]:
    """An exact copy of a whole recording counts even if it is brief, or has no noise."""
    alike: dict[tuple[int, bytes], list[int]] = {}
    for place, recording in enumerate(recordings):
        samples = recording.samples
        earlier = alike.setdefault(
            (len(recording), samples[:, :: len(recording) // 16 + 1].tobytes()), []
        )
        original = next((i for i in earlier if is_copy(samples, recordings[i].samples)), None)
        if original is None:
            # Many dead recordings would otherwise be compared with each other.
            earlier += [place] * (len(earlier) < _MOST_ALIKE)
        else:
            yield Shared(original, place, 0, 0, len(recording))


def _whose(recording: Recording) -> str:
    named = recording.subject in recording.name
    return recording.name if named else f"{recording.name} of {recording.subject}"


def _comparable_spans(recording: Recording) -> Sequence[Span]:
    """The mean of an amount that varies differs between a recording and a copied part of it."""
    if recording.amounts is None:
        return recording.spans
    return [span._replace(label="varying") for span in recording.spans]
