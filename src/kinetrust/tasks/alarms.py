"""From windows' scores to alarms, and from alarms to hits and false alarms.

A run, `predict` and `Streamer` share this rule. It looks only at the past. Windows are given by
their starts and stops, shaped (windows, 2) and in order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.events import covered
from kinetrust.runtime.arrays import Bools, Floats, Ints, runs

# An alarm is judged in equal pieces of at least this length, so staying on costs false alarms.
PIECE_S = 10
# A model that has never seen a class gives it infinite log-odds.
_SUREST = 1e4
_AVERAGED_SHARE = 0.25


class Evidence(NamedTuple):
    """Each window's mean log-odds over the latest few, and the stretch that those cover."""

    levels: Floats
    reach: NDArray[Any]


class Alarms(NamedTuple):
    """Each one's stretch, when it was raised, and its first window and the one after its last."""

    spans: NDArray[Any]
    raised: NDArray[Any]
    windows: Ints


def windows_averaged(length: int, hop: int) -> int:
    """Give 2 at the usual overlap, and 1 where windows overlap by half or less."""
    return max(1, round(_AVERAGED_SHARE * length / hop))


def gather_evidence(log_odds: Floats, bounds: NDArray[Any], n_averaged: int) -> Evidence:
    """Never average across a gap. A window without a score is one, and raises no alarm."""
    scores = np.nan_to_num(log_odds.astype(float), nan=-_SUREST).clip(-_SUREST, _SUREST)
    places, is_blank = np.arange(len(scores)), np.isnan(log_odds)
    follows_gap = is_blank | np.append(True, (bounds[1:, 0] > bounds[:-1, 1]) | is_blank[:-1])
    oldest = np.maximum(np.maximum.accumulate(places * follows_gap), places - n_averaged + 1)
    earlier = (places - back for back in range(n_averaged))
    totals = sum(np.where(at >= oldest, scores[at.clip(0)], 0) for at in earlier)
    reach = np.column_stack([bounds[oldest, 0], bounds[:, 1]])
    return Evidence(totals / (places - oldest + 1), reach)


def find_alarms(is_on: Bools, reach: NDArray[Any]) -> Alarms:
    """Windows over the threshold are one alarm for as long as their stretches overlap."""
    on = np.flatnonzero(is_on)
    is_new = np.append(True, reach[on[1:], 0] > reach[on[:-1], 1])[: len(on)]
    firsts, stops = runs(np.cumsum(is_new))
    first, last = on[firsts], on[stops - 1]
    return Alarms(
        spans=np.column_stack([reach[first, 0], reach[last, 1]]),
        raised=reach[first, 1],
        windows=np.column_stack([first, last + 1]),
    )


def first_alarms(alarms: Alarms, events: Ints) -> Ints:
    """Give the first alarm that overlaps each event, or -1."""
    first = np.searchsorted(alarms.spans[:, 1], events[:, 0], "right")
    return np.where(np.append(alarms.spans[:, 0], np.inf)[first] < events[:, 1], first, -1)


def false_alarms(alarms: Alarms, events: Ints, rate_hz: float) -> tuple[Floats, Ints]:
    """Give the pieces of alarms that overlap no event, and the alarm of each."""
    lengths = np.diff(alarms.spans)[:, 0]
    n_pieces = np.maximum(1, lengths // (PIECE_S * rate_hz)).astype(int)
    owners = np.repeat(np.arange(len(lengths)), n_pieces)
    places = np.arange(len(owners)) - (np.cumsum(n_pieces) - n_pieces)[owners]
    shares = np.add.outer(places, [0, 1]) / n_pieces[owners, None]
    pieces = alarms.spans[owners, :1] + lengths[owners, None] * shares
    is_false = covered(events, pieces) == 0
    return pieces[is_false], owners[is_false]
