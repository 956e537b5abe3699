"""Bouts: how long each class lasts, what may follow it, and how many a timeline finds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from kinetrust.data.recording import Recording, Span
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.smoothing import MOST_STAGES, USUAL_DURATION_S, Smoothing

# Neighbouring windows share samples and errors, so each is less than one piece of evidence.
_WEIGHT = 0.8
# Fewer bouts than this do not show that a class's length is regular.
_FEW_BOUTS = 5
# An order is free if a recording typically has a class this many times, and if two bouts foretell
# the next four less often than this.
_VISITS, _CONTEXT, _AHEAD, _FORETOLD = 3, 2, 4, 1 / 3
# The share of changes that go to any class alike, so that no order is ruled out.
_ANY_ORDER = 0.25


class Bouts(NamedTuple):
    """What one person's labels show, in a form that adds up over people.

    Attributes
    ----------
    ended
        By class: how many bouts were seen to end, the sum of their seconds, and of their squares.
    cut_short
        By class, the sum and the longest of the rest, which outlast a recording or fill a trial.
    changes
        How often each class followed each.
    visits
        How often a recording with several classes has each of them.
    phrases
        How often each order of several bouts occurred.
    """

    ended: Floats
    cut_short: Floats
    changes: Floats
    visits: list[int]
    phrases: Counter[tuple[int, ...]]


def joined_spans(spans: Iterable[Span]) -> list[Span]:
    """Give the bouts: spans of one label that touch are one."""
    bouts: list[Span] = []
    for span in spans:
        if bouts and (bouts[-1].stop, bouts[-1].label) == (span.start, span.label):
            bouts[-1] = bouts[-1]._replace(stop=span.stop)
        elif span.stop > span.start:
            bouts.append(span)
    return bouts


def count_bouts(recordings: Iterable[Recording], classes: Sequence[str]) -> Bouts:
    n, codes = len(classes), {name: code for code, name in enumerate(classes)}
    counts = Bouts(np.zeros((3, n)), np.zeros((2, n)), np.zeros((n, n)), [], Counter())
    for recording in recordings:
        bouts = joined_spans(recording.spans)
        is_trial = len({bout.label for bout in bouts}) < 2
        bouts = [bout for bout in bouts if bout.label in codes]
        for start, stop, label in bouts:
            seconds, code = (stop - start) / recording.rate_hz, codes[label]
            if is_trial or stop == len(recording):
                total, longest = counts.cut_short[:, code]
                counts.cut_short[:, code] = total + seconds, max(longest, seconds)
            else:
                counts.ended[:, code] += 1, seconds, seconds**2
        order = [codes[label] for label, _ in groupby(bout.label for bout in bouts)]
        for change in pairwise(order):
            counts.changes[change] += 1
        counts.visits.extend(() if is_trial else Counter(order).values())
        counts.phrases.update(zip(*(order[i:] for i in range(_CONTEXT + _AHEAD)), strict=False))
    return counts


def learn_smoothing(people: Sequence[Bouts], n_windows: Ints) -> Smoothing | None:
    """`n_windows` says how common each class was in training. Give None where no bout ends."""
    n_ended, seconds, squares = np.sum([person.ended for person in people], axis=0)
    if not n_ended.any():
        return None
    totals, longest = np.stack([person.cut_short for person in people], axis=1)
    # A bout that was cut short adds time and no end. Alone, it says only "at least so long".
    durations = np.where(
        n_ended > 0,
        (seconds + totals.sum(axis=0)) / n_ended.clip(1),
        longest.max(axis=0).clip(USUAL_DURATION_S),
    )
    # A sum of k equal stages has a variance of its squared mean over k.
    variances = squares / n_ended.clip(1) - (seconds / n_ended.clip(1)) ** 2
    regularity = (seconds / n_ended.clip(1)) ** 2 / variances.clip(1e-9)
    stages = np.where(n_ended < _FEW_BOUTS, 1, regularity.clip(1, MOST_STAGES)).astype(int)
    return Smoothing(
        durations_s=tuple(durations.tolist()),
        stages=tuple(stages.tolist()),
        successors=tuple(map(tuple, _successors(people).tolist())),
        priors=tuple((n_windows.clip(1) / n_windows.clip(1).sum()).tolist()),
        weight=_WEIGHT,
    )


def _successors(people: Sequence[Bouts]) -> Floats:
    others = 1 - np.eye(len(people[0].changes))
    uniform = others / (len(others) - 1)
    if _may_be_scripted(people):
        return uniform
    counts = others + np.sum([person.changes for person in people], axis=0)
    return (1 - _ANY_ORDER) * counts / counts.sum(axis=1, keepdims=True) + _ANY_ORDER * uniform


def _may_be_scripted(people: Sequence[Bouts]) -> bool:
    """Whether the order may be a protocol's, or is too little seen to tell.

    A constraint, such as sitting up between lying and standing, rules some changes out and leaves
    a choice among the rest. A script visits each class once or twice, or leaves no choice.
    """
    if np.median([n for person in people for n in person.visits]) < _VISITS:
        return True
    phrases, commonest = Counter[tuple[int, ...]](), defaultdict[tuple[int, ...], int](int)
    for person in people:
        phrases.update(person.phrases)
    for phrase, n in phrases.items():
        commonest[phrase[:_CONTEXT]] = max(commonest[phrase[:_CONTEXT]], n)
    return sum(commonest.values()) >= _FORETOLD * phrases.total()


class TimelineScore(NamedTuple):
    """One way to label whole recordings, over all their labelled time.

    Attributes
    ----------
    accuracy, answered
        The shares of that time that get the right label, and any label.
    found
        By class, the bouts of which at least half gets the right label.
    """

    accuracy: Estimate
    answered: float
    found: dict[str, int]


@dataclass(frozen=True, eq=False)
class TimelineScores:
    """How the timelines of new people compare with their labels.

    Attributes
    ----------
    seconds, bouts
        The labelled time, and by class the number of bouts.
    ways
        ``default`` is `predict` as it comes; ``no_threshold`` answers however unsure it is, and
        ``unsmoothed`` also judges each window alone.
    smoothing
        The rule that all people give, which the exported model carries.
    """

    seconds: float
    bouts: dict[str, int]
    ways: dict[str, TimelineScore]
    smoothing: Smoothing
