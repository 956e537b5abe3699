"""A label that is measured along with the signal, such as a speed, kept as one number a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinetrust.data.amounts import are_measured, label_numbers, number_labels
from kinetrust.data.recording import Recording, Span
from kinetrust.preprocessing.clock import Track
from kinetrust.preprocessing.grid import Grid
from kinetrust.preprocessing.raw import UNLABELLED, Stream
from kinetrust.runtime.arrays import Floats, runs

# A label that typically lasts longer than this many rows is kept as spans.
_LONGEST_RUN = 64


def label_varies(stream: Stream) -> bool:
    """Whether the rows' label is an amount that keeps changing, or is given only now and then."""
    if stream.labels is None or len(stream.classes) < 8:
        return False
    codes = stream.labels[stream.labels != UNLABELLED]
    n_changes = int(np.count_nonzero(codes[1:] != codes[:-1]))
    return n_changes * _LONGEST_RUN > len(codes) and are_measured(stream.classes)


@dataclass(frozen=True, eq=False)
class Trace:
    """Amounts, and their times in seconds from the recording's origin."""

    seconds: Floats
    amounts: Floats

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self | None:
        if not (varying := [track for track in tracks if label_varies(track.stream)]):
            return None
        track = max(varying, key=lambda track: len(track.stream))
        amounts = np.append(label_numbers(track.stream.classes), np.nan)[track.stream.labels]
        known = np.flatnonzero(~np.isnan(amounts))
        return cls(track.seconds(known), amounts[known]) if len(known) > 1 else None

    def laid_on(self, recording: Recording, grid: Grid) -> Recording:
        """Each sample takes the nearest amount, unless that is over 1.5 usual steps away."""
        times = grid.seconds()
        # Only those nearby, since a file may have any number of gaps.
        first, last = np.searchsorted(self.seconds, times[[0, -1]])
        near = slice(max(first - 2, 0), last + 2)
        seconds, steps = self.seconds[near], np.diff(self.seconds[near])
        nearest = np.searchsorted(seconds[:-1] + steps / 2, times)
        reach = 1.5 * max(float(np.median(steps)), 1 / grid.rate_hz)
        known = np.abs(seconds[nearest] - times) <= reach
        if not known.any():
            return recording
        amounts = np.where(known, self.amounts[near][nearest], np.nan)
        mean = str(number_labels(np.nanmean(amounts, keepdims=True))[0])
        spans = [Span(int(a), int(b), mean) for a, b in zip(*runs(known), strict=True) if known[a]]
        return replace(recording, spans=tuple(spans), amounts=amounts)
