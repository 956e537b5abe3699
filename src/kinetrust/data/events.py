"""Where the events lie in the recordings that some windows were cut from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts

# A window is the event's when they share this much of the shorter of the two.
_ENOUGH = 0.6


@dataclass(frozen=True, eq=False)
class EventSpans:
    """The truth behind windows that were cut to find events.

    All recordings lie on one axis of samples, in order and never touching. Spans are starts and
    stops on it, shaped (spans, 2).

    Attributes
    ----------
    label, background
        The class to find, and the name of all else.
    origins
        Where each of the signal's arrays begins.
    events
        One that a gap interrupts is still one.
    labelled, activities
        The time that is scored, and each of those spans' label in the data.
    """

    label: str
    background: str
    origins: Ints
    events: Ints
    labelled: Ints
    activities: Texts

    def holds_event(self, bounds: Ints) -> Bools:
        """Mark the windows that count as the event."""
        lengths = np.append(np.diff(self.events), 1)
        event = lengths[np.searchsorted(self.events[:, 1], bounds[:, 0], "right")]
        shorter = np.minimum(event, bounds[:, 1] - bounds[:, 0])
        return covered(self.events, bounds) >= _ENOUGH * shorter

    def is_clear(self, bounds: Ints) -> Bools:
        """Mark the windows that are the event, or labelled throughout and free of it."""
        is_labelled = covered(self.labelled, bounds) == bounds[:, 1] - bounds[:, 0]
        return self.holds_event(bounds) | (is_labelled & (covered(self.events, bounds) == 0))


def covered(spans: Ints, bounds: NDArray[Any]) -> Floats:
    """Give how much of each of `bounds` lies in `spans`, which are in order and apart."""
    if not len(spans):
        return np.zeros(len(bounds))
    before = np.append(0, np.cumsum(np.diff(spans)))
    totals = np.interp(bounds, spans.ravel(), np.repeat(before, 2)[1:-1])
    return totals[:, 1] - totals[:, 0]
