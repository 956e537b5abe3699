"""Recognises a class of brief events, and covers whole recordings with windows to find them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.events import EventSpans
from kinetrust.data.recording import Recording
from kinetrust.data.spelling import spelling_key
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

# A longer window than an activity's also shows what came before an event, and after it.
EVENT_STRETCH, EVENT_OVERLAP = 2, 0.875
# Events typically last no longer than this, fill at most this share of the time, and are this many.
_BRIEF_S, _RARE, _FEWEST = 15, 0.25, 10
# The background fills this share of the time, and borders this share of the events.
_MOST_TIME, _MOST_EVENTS = 0.5, 0.8
# An event that runs up to a gap and on after it is one, unless the gap is longer than this.
_BRIDGED_S = 10
_NO_LABEL = ""


def usual_event(data: Dataset) -> str | None:
    """Name the only class whose spans are brief and rare, and interrupt one background."""
    lengths: dict[str, list[int]] = defaultdict(list)
    borders: dict[str, Counter[str]] = defaultdict(Counter)
    for recording in data:
        spans = recording.spans
        for place, (start, stop, label) in enumerate(spans):
            lengths[label].append(stop - start)
            near = spans[max(place - 1, 0) : place + 2]
            touching = {s.label for s in near if s.stop == start or s.start == stop}
            # What borders no label lies in unlabelled time, unless it is a whole clip.
            is_whole = stop - start == len(recording)
            borders[label].update(touching or ([] if is_whole else [_NO_LABEL]))
    totals = Counter({label: sum(each) for label, each in lengths.items()})
    if len(totals) < 2:
        return None
    (background, most), *others = totals.most_common()
    brief = [
        label
        for label, total in others
        if total <= _RARE * totals.total()
        and np.median(lengths[label]) <= _BRIEF_S * data[0].rate_hz
    ]
    if len(brief) != 1 or most < _MOST_TIME * totals.total():
        return None
    n_events = len(lengths[brief[0]])
    interrupts = (
        borders[brief[0]][background] + borders[brief[0]][_NO_LABEL] >= _MOST_EVENTS * n_events
    )
    return brief[0] if interrupts and n_events >= _FEWEST else None


def choose_event(data: Dataset, events: str | bool | None) -> str | None:
    """Give the class that `window` was asked to find, if any. True asks for the `usual_event`."""
    classes = data.audit.classes
    if events is False or (events is None and data.label_kind != "classes"):
        return None
    label = as_spelt(data, events) if isinstance(events, str) else usual_event(data)
    if events is None or label in classes:
        return label
    known = f"has {listing(classes, most=12)}" if classes else "has no labels"
    raise InputError(f"--events must name the class to find, and {data.origin.title} {known}.")


def as_spelt(data: Dataset, name: str) -> str:
    """Give a class as the data spells it."""
    alike = [label for label in data.audit.classes if spelling_key(label) == spelling_key(name)]
    return alike[0] if alike and name not in alike else name


def covering_starts(n_samples: int, length: int, hop: int) -> Ints:
    """Step evenly, and end on the last sample. A recording that is too short gets one window."""
    last = max(n_samples - length, 0)
    return np.append(np.arange(0, last, hop), last)


def filled(samples: Floats, length: int) -> Floats:
    """Lengthen what is shorter than a window with its mirror image, which adds no jump."""
    missing = length - samples.shape[1]
    return np.pad(samples, [(0, 0), (0, missing)], mode="symmetric") if missing > 0 else samples


def event_spans(data: Dataset, label: str, length: int) -> EventSpans:
    """Where no other class is labelled, all the rest of the time is the background."""
    others = [name for name in data.audit.classes if name != label]
    background = others[0] if len(others) == 1 else f"no {label}"
    origins = _origins(data.recordings, length)
    events: list[list[int]] = []
    labelled, activities = [], []
    for part, (recording, origin) in enumerate(zip(data, origins, strict=True)):
        for start, stop, name in recording.spans:
            if name != label or stop == start:
                continue
            if start == 0 and part and _runs_on(data[part - 1], recording, label):
                events[-1][1] = origin + stop
            else:
                events.append([origin + start, origin + stop])
        for start, stop, name in recording.spans if others else [(0, len(recording), background)]:
            labelled.append([origin + start, origin + stop])
            activities.append(name)
    return EventSpans(
        label=label,
        background=background,
        origins=origins,
        events=np.array(events, dtype=int).reshape(-1, 2),
        labelled=np.array(labelled, dtype=int).reshape(-1, 2),
        activities=np.array(activities),
    )


def _origins(recordings: Sequence[Recording], length: int) -> Ints:
    """The parts of one recording keep their distance."""
    steps = [
        max(max(len(first), length) + 1, (second.start - first.start) * _is_one(first, second))
        for first, second in pairwise(recordings)
    ]
    return np.cumsum([0, *steps])


def _is_one(first: Recording, second: Recording) -> bool:
    return (first.subject, first.name) == (second.subject, second.name)


def _runs_on(first: Recording, second: Recording, label: str) -> bool:
    gap_s = (second.start - first.start - len(first)) / first.rate_hz
    ends_in_event = any(span[1:] == (len(first), label) for span in first.spans[-1:])
    return _is_one(first, second) and 0 <= gap_s <= _BRIDGED_S and ends_in_event
