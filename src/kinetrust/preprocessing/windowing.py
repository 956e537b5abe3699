"""Cuts recordings into windows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from kinetrust.data.copies import touches
from kinetrust.data.dataset import Dataset
from kinetrust.data.events import covered
from kinetrust.data.findings import Finding
from kinetrust.data.metadata import Metadata
from kinetrust.data.modality import Cut
from kinetrust.data.recording import Recording
from kinetrust.data.setup import Setup
from kinetrust.data.windows import (
    SHORTEST_TRIAL,
    SHORTEST_WINDOW,
    UNUSED,
    Signal,
    Windows,
    checked_positive,
    short_trial_findings,
    similar_subject_findings,
)
from kinetrust.preprocessing.confounding import with_confounding
from kinetrust.preprocessing.duplicates import with_copies_marked
from kinetrust.preprocessing.events import (
    EVENT_OVERLAP,
    EVENT_STRETCH,
    choose_event,
    covering_starts,
    event_spans,
    filled,
)
from kinetrust.preprocessing.long_recordings import still_classes, with_wear
from kinetrust.preprocessing.trials import joined_trials
from kinetrust.preprocessing.turns import LEAST_DEGREES, find_turns
from kinetrust.preprocessing.whole_days import in_days
from kinetrust.preprocessing.window_labels import (
    MIXED,
    Labeller,
    average_amounts,
    count_losses,
    label_windows,
    recording_indices,
)
from kinetrust.runtime.arrays import Bools, Ints, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, duration, listing

MAX_WINDOWS = 5_000_000


class NoWindowsError(InputError):
    """The data is readable, but no window of this length fits in it."""


def window(
    recordings: Dataset | Iterable[Recording],
    *,
    length_s: float | None = None,
    overlap: float | None = None,
    boundaries: Literal["drop", "majority"] = "drop",
    whole: bool = False,
    turns: bool = False,
    amounts: bool | None = None,
    events: str | bool | None = None,
) -> Windows:
    """Cut sliding windows, or one for each trial or turn.

    Sliding windows step evenly from each recording's start, as they would on a device, and take no
    hint from where a label begins. None crosses a gap or non-wear. Data that came as windows or as
    ready features is returned as it came.
    Skeleton clips with one label are used whole, and activity counts in whole worn days,
    unless a length or overlap is given.

    Parameters
    ----------
    recordings
        What `load` returned, or some of its recordings.
    length_s
        2.56 seconds by default, or 60 epochs of activity counts.
    overlap
        The share of a window that the next one repeats; 0.5 by default.
    boundaries
        A window that spans two labels is dropped and counted, or takes the label that covers
        most of it.
    whole
        Make one window of each trial, however long: a recording with one label, or each labelled
        stretch of one with several. A brief gap does not split a trial.
    turns
        Make one window of each turn that a vehicle takes; see `find_turns`.
    amounts
        Whether the labels are amounts, so that a window gets their mean, and `boundaries` matters
        only where labels are missing. By default the labels decide.
    events
        A class to find as brief events, such as ``fall``. Windows then cover whole recordings, are
        twice as long, and overlap by 0.875. By default, a class whose spans are brief and rare
        against a background is taken so, unless `boundaries` is ``majority``; False takes none.

    Returns
    -------
    Windows
        With the people's attributes and each recording's set-up as `metadata`.

    Examples
    --------
    >>> kt.window(kt.simulate(people=2, seconds_per_class=12), length_s=2).x.shape[1:]
    (6, 100)
    """
    data, unsized = _as_dataset(recordings), length_s is None and overlap is None
    if data.ready and unsized and not (turns or events):
        return _described(data.ready, data)
    _check_cutting(data, boundaries, whole=whole, turns=turns, events=bool(events), unsized=unsized)
    if whole or (unsized and not (turns or events) and uses_whole_clips(data)):
        return _whole_trials(joined_trials(data), amounts)
    is_plain = turns or amounts or boundaries == "majority" or data.ready or uses_whole_clips(data)
    if label := choose_event(data, False if is_plain and not events else events):
        return event_windows(data, label, *_measure_for_events(data, length_s, overlap))[0]
    averaged = data.label_kind == "amounts" if amounts is None else amounts
    wants_days = unsized and not turns and data[0].modality.default_cut is Cut.DAYS
    audit = data.audit
    data, are_days = in_days(data, amounts=averaged) if wants_days else (data, False)
    labeller = partial(average_amounts if averaged else label_windows, data, boundaries=boundaries)
    if turns:
        return _turns(data, labeller)
    if are_days:
        return replace(_sliding(data, len(data[0]), len(data[0]), labeller, Cut.DAYS), audit=audit)
    return _sliding(data, *_measure(data, length_s, overlap), labeller)


def _check_cutting(
    data: Dataset, boundaries: str, *, whole: bool, turns: bool, events: bool, unsized: bool
) -> None:
    if events and not data.recordings:
        raise InputError(f"--events needs whole recordings, and {data.origin.title} came cut.")
    if not data.recordings:
        raise InputError(
            f"{data.origin.title} has no signal to cut. For a table of ready features, leave out "
            "the window length, overlap and turns."
        )
    if boundaries not in ("drop", "majority"):
        raise InputError(f"boundaries must be 'drop' or 'majority'; got {boundaries!r}.")
    if events and turns:
        raise InputError("Events are found in sliding windows. Leave out --turns or --events.")
    if turns and not unsized:
        raise InputError("Each turn is one window. Leave out the window length and overlap.")
    if whole and (turns or events or not unsized):
        raise InputError(
            "--whole makes one window of each trial. Leave out --window, --overlap, --turns and "
            "--events."
        )
    if whole and data[0].modality.default_cut is Cut.DAYS:
        raise InputError("Activity counts are judged by the day or the window. Leave out --whole.")


def _sliding(
    data: Dataset, length: int, hop: int, labeller: Labeller, cut: Cut = Cut.SLIDING
) -> Windows:
    if data.ready and length == data.ready.lengths[0] and hop == _usual_hop(data.ready):
        return _described(data.ready, data)
    offsets: list[Ints] = [np.arange(0, len(recording) - length + 1, hop) for recording in data]
    parts, classes, codes, labels = labeller(offsets, [first + length for first in offsets])
    findings = tuple(count_losses(data, parts, codes, classes, length, hop))
    unworn = _unworn(data, offsets, [first + length for first in offsets])
    unworn &= ~np.isin(labels, still_classes(data))
    kept = (codes >= 0) & ~unworn
    if not kept.any() and unworn.any():
        raise NoWindowsError(
            f"The device was not worn in any labelled window of {data.origin.title}. To see the "
            "signal, run `kinetrust inspect --out`."
        )
    if not kept.any():
        longest = max(span.stop - span.start for recording in data for span in recording.spans)
        raise NoWindowsError(
            f"No window of {duration(length / data[0].rate_hz)} fits inside one label in "
            f"{data.origin.title}: the longest labelled stretch is "
            f"{duration(longest / data[0].rate_hz)}. Choose a shorter window (--window), or use "
            "each stretch whole (--whole)."
        )
    labels = labels[kept]
    starts = np.concatenate(offsets)[kept]
    return _gather(
        data, cut, parts[kept], starts, np.full(len(starts), length), labels, findings, hop
    )


def windows_at(
    data: Dataset, bounds: list[Ints], cut: Cut, *, amounts: bool
) -> tuple[Windows, Ints]:
    """Label the windows that a model cut. Give those with a label, and their places among all.

    `bounds` are each recording's starts and stops, shaped (windows, 2).
    """
    # A clip is judged whole, though its label may leave out the first and last frames.
    boundaries = "majority" if cut is Cut.CLIPS else "drop"
    ends = [each[:, 0] for each in bounds], [each[:, 1] for each in bounds]
    parts, _, codes, labels = (average_amounts if amounts else label_windows)(
        data, *ends, boundaries
    )
    unworn = _unworn(data, *ends)
    if not (kept := np.flatnonzero((codes >= 0) & ~unworn)).size:
        raise NoWindowsError(
            f"No window of the model lies inside one label of {data.origin.title}"
            f"{', while the device was worn' if unworn.any() else ''}."
        )
    starts, stops = np.concatenate(bounds)[kept].T
    n_mixed = int((codes == MIXED).sum())
    message = f"Did not score {count(n_mixed, 'window')} in which a label begins or ends."
    findings = (Finding("label-boundary", "info", message),) if n_mixed else ()
    return _gather(data, cut, parts[kept], starts, stops - starts, labels[kept], findings), kept


def _unworn(data: Dataset, starts: list[Ints], stops: list[Ints]) -> Bools:
    each = zip(data, starts, stops, strict=True)
    return np.concatenate([touches(recording.unworn, *ends) for recording, *ends in each])


def event_windows(data: Dataset, label: str, length: int, hop: int) -> tuple[Windows, Ints]:
    """Cover all recordings. Give the worn windows that touch a label, and their places."""
    truth, title = event_spans(data, label, length), data.origin.title
    offsets = [covering_starts(len(recording), length, hop) for recording in data]
    parts, starts = recording_indices(offsets), np.concatenate(offsets)
    bounds = np.add.outer(truth.origins[parts] + starts, [0, length])
    unworn = _unworn(data, offsets, [first + length for first in offsets])
    if not (kept := np.flatnonzero((covered(truth.labelled, bounds) > 0) & ~unworn)).size:
        raise NoWindowsError(f"The device was not worn in any labelled window of {title}.")
    labels = np.where(truth.holds_event(bounds[kept]), label, truth.background)
    rest = "labelled time" if len(data.audit.classes) > 1 else "time"
    message = (
        f"Took “{label}” for events to find in whole recordings, of which {title} has "
        f"{len(truth.events):,}. All other {rest} counts as “{truth.background}”. To "
        "classify windows instead, say --task classification."
    )
    whole = replace(
        data, recordings=tuple(replace(r, samples=filled(r.samples, length)) for r in data)
    )
    lengths, findings = np.full(len(kept), length), (Finding("events", "info", message),)
    windows = _gather(whole, Cut.SLIDING, parts[kept], starts[kept], lengths, labels, findings, hop)
    return replace(windows, events=truth, audit=data.audit), kept


def _turns(data: Dataset, labeller: Labeller) -> Windows:
    found = [
        np.array([turn[:2] for turn in find_turns(recording)], dtype=int).reshape(-1, 2)
        for recording in data
    ]
    starts, stops = np.concatenate(found).T
    parts, classes, codes, labels = labeller([t[:, 0] for t in found], [t[:, 1] for t in found])
    brief = stops - starts < SHORTEST_WINDOW
    kept = (codes >= 0) & ~brief
    causes = [
        f"{n:,} {cause}"
        for n, cause in [
            (int((codes < 0).sum()), "without a single label"),
            (int((brief & (codes >= 0)).sum()), f"of under {SHORTEST_WINDOW} samples (see --rate)"),
        ]
        if n
    ]
    message = (
        f"Found {count(len(codes), 'turn')} of {LEAST_DEGREES:g} degrees or more in "
        f"{data.origin.title}{f', and dropped {listing(causes)}' if causes else ''}."
    )
    if not kept.any():
        raise NoWindowsError(f"{message} Leave out --turns, or record a route with corners.")
    findings = [Finding("turns", "info", message)]
    if gone := [f"“{label}”" for code, label in enumerate(classes) if code not in codes[kept]]:
        message = f"No turn is left of {listing(gone)}. Leave out --turns to learn every class."
        findings.append(Finding("class-lost-to-windows", "warning", message))
    labels = labels[kept]
    return _gather(
        data, Cut.TURNS, parts[kept], starts[kept], (stops - starts)[kept], labels, (*findings,)
    )


def uses_whole_clips(data: Dataset) -> bool:
    """Whether the data is of a kind that comes as clips, and each has one label."""
    return bool(data.recordings) and all(
        r.modality.default_cut is Cut.CLIPS
        and len({s.label for s in r.spans}) <= 1
        and r.amounts is None
        for r in data
    )


def _whole_trials(data: Dataset, amounts: bool | None) -> Windows:
    has_labels = any(recording.spans for recording in data)
    spans = [[span[:2] for span in r.spans] if has_labels else [(0, len(r))] for r in data]
    bounds = [np.array(each, dtype=int).reshape(-1, 2) for each in spans]
    starts, stops = np.concatenate(bounds).T
    if (longest := (stops - starts).max()) < SHORTEST_WINDOW:
        raise NoWindowsError(
            f"The longest trial in {data.origin.title} has {count(longest, 'sample')}, and "
            f"features need {SHORTEST_WINDOW}."
        )
    ends = [each[:, 0] for each in bounds], [each[:, 1] for each in bounds]
    # A label that is one number stays as it was written.
    varies = amounts is not False and any(recording.amounts is not None for recording in data)
    parts, _, codes, labels = (average_amounts if varies else label_windows)(
        data, *ends, "majority"
    )
    kept = (codes >= 0) & (stops - starts >= SHORTEST_TRIAL)
    findings = short_trial_findings(int((~kept).sum()))
    lengths = (stops - starts)[kept]
    return _gather(data, Cut.CLIPS, parts[kept], starts[kept], lengths, labels[kept], findings)


def _gather(
    data: Dataset,
    cut: Cut,
    parts: Ints,
    starts: Ints,
    lengths: Ints,
    labels: Texts,
    findings: tuple[Finding, ...],
    hop: int | None = None,
) -> Windows:
    arrays, first = tuple(recording.samples for recording in data), data[0]
    folds = np.array([data.official_folds.get(recording.name, UNUSED) for recording in data])
    copies = np.isin(parts, list(data.copies))
    for part, recording in enumerate(data):
        if recording.copied:
            rows = slice(*np.searchsorted(parts, [part, part + 1]))
            copies[rows] |= touches(recording.copied, starts[rows], starts[rows] + lengths[rows])
    windows = Windows(
        subjects=np.array([recording.subject for recording in data])[parts],
        labels=labels,
        recordings=np.array([recording.name for recording in data])[parts],
        starts=np.array([recording.start for recording in data])[parts] + starts,
        lengths=lengths,
        copies=copies,
        signal=Signal(
            arrays,
            parts,
            starts,
            first.channels,
            first.rate_hz,
            first.modality,
            cut,
            hop,
            data.recordings,
        ),
        official_folds=folds[parts] if data.official_folds else None,
        findings=findings,
    )
    return _described(windows, data)


def _described(windows: Windows, data: Dataset) -> Windows:
    """Carry over what the data set knows: its findings, its people's attributes, its set-ups."""
    setups = {(r.subject, r.name): r.setup for r in data} | {**data.table_setups}
    kinds = windows.recording_codes * len(windows.classes) + windows.class_codes
    _, firsts, rows = np.unique(kinds, return_index=True, return_inverse=True)
    keys = (windows.subjects[firsts], windows.recordings[firsts], windows.labels[firsts])
    cells = [
        {**data.attributes.get(subject, {}), **setups.get((subject, name), Setup()).columns(label)}
        for subject, name, label in zip(*keys, strict=True)
    ]
    return replace(
        windows,
        findings=(*data.findings, *windows.findings),
        origin=data.origin,
        audit=data.audit,
        metadata=windows.metadata.joined(Metadata.from_cells(cells, rows)),
    )


def usual_overlap(windows: Windows) -> float:
    return max(0, 1 - _usual_hop(windows) / int(windows.lengths[0]))


def _usual_hop(windows: Windows) -> int:
    """Give the hop in samples: for windows that came cut, the commonest within a recording."""
    if windows.signal and windows.signal.hop:
        return windows.signal.hop
    order = np.lexsort((windows.starts, windows.recording_codes))
    steps = np.diff(windows.starts[order])[np.diff(windows.recording_codes[order]) == 0]
    return Counter(steps.tolist()).most_common(1)[0][0] if steps.size else int(windows.lengths[0])


def _as_dataset(recordings: Dataset | Iterable[Recording]) -> Dataset:
    if isinstance(recordings, Dataset):
        return recordings
    items = tuple(recordings) if isinstance(recordings, Iterable) else ()
    if not items or not all(isinstance(item, Recording) for item in items):
        raise InputError("window takes the result of kt.load, or a list of its recordings.")
    if len({(item.channels, item.rate_hz) for item in items}) > 1:
        raise InputError("The recordings differ in channels or rate. Load them in one call.")
    findings = similar_subject_findings(item.subject for item in items)
    return with_confounding(with_wear(with_copies_marked(Dataset(items, findings=findings))))


def _measure(data: Dataset, length_s: float | None, overlap: float | None) -> tuple[int, int]:
    """Give the window's length and hop in samples."""
    modality = data[0].modality
    usual_s = modality.default_window_s(data[0].rate_hz)
    length_s = checked_positive(usual_s if length_s is None else length_s, "The window")
    overlap = modality.overlap if overlap is None else overlap
    if not 0 <= overlap < 1:
        raise InputError(f"The overlap is a share from 0 to below 1, such as 0.5; got {overlap}.")
    rate_hz, longest = data[0].rate_hz, max(len(recording) for recording in data)
    if length_s * rate_hz >= longest + 0.5:
        raise NoWindowsError(
            f"A window of {duration(length_s)} is longer than every recording in "
            f"{data.origin.title}: the longest runs {duration(longest / rate_hz)} without a gap. "
            "Choose a shorter window (--window, in seconds), or use each trial whole (--whole)."
            + " If the rows are ready features, say --kind features."
            * (not any(c.axis for c in data[0].channels))
        )
    length = max(1, round(length_s * rate_hz))
    hop = max(1, round(length * (1 - overlap)))
    if (n_windows := sum(len(recording) for recording in data) // hop) > MAX_WINDOWS:
        raise InputError(
            f"That would make about {n_windows:,} windows, and the limit is {MAX_WINDOWS:,}. "
            "Choose a longer window or less overlap."
        )
    return length, hop


def _measure_for_events(
    data: Dataset, length_s: float | None, overlap: float | None
) -> tuple[int, int]:
    if length_s is None:
        usual_s = EVENT_STRETCH * data[0].modality.default_window_s(data[0].rate_hz)
        # Trials may all be briefer than that.
        length_s = min(usual_s, max(map(len, data)) / data[0].rate_hz)
    return _measure(data, length_s, EVENT_OVERLAP if overlap is None else overlap)
