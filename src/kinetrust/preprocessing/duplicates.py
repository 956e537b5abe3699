"""Marks the recordings, and the stretches of them, that appear twice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.copies import DUPLICATE, Items, leave_out_copies
from kinetrust.data.dataset import Dataset
from kinetrust.data.overlap import is_copy
from kinetrust.data.recording import Recording, Span
from kinetrust.data.rounding import find_rounded
from kinetrust.data.shared_stretches import Shared, find_shared
from kinetrust.runtime.kept import fetch

_MOST_ALIKE = 20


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
    probes = fetch([(r.samples, np.s_[:, :: len(r) // 16 + 1]) for r in recordings])
    for place, recording in enumerate(recordings):
        earlier = alike.setdefault((len(recording), probes[place].tobytes()), [])
        samples = np.asarray(recording.samples) if earlier else probes[place]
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
