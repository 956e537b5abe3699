"""`--relabel` and `--background`: from the labels that there are to the classes wanted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording, Span
from kinetrust.data.setup import Setup
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.raw import NS_PER_S, UNLABELLED, RawRecording, Stream, TimedLabels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.span_times import extent
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key

# Before and after any clock's times, with room to subtract one.
_FOREVER_NS = 2**62
NO_SPANS = TimedLabels(np.zeros(0, np.int64), np.zeros(0, np.int64), ())


def new_labels(
    labels: Iterable[str], options: Reading, tally: Tally, *, is_whole: bool = True
) -> dict[str, str]:
    """Map each label by the first rule that fits it; to nothing, if it is dropped.

    If these are all of a study's labels, a rule that changes none is a mistake.
    """
    renamed = {label: label for label in sorted({*labels} - {""}, key=natural_key)}
    waiting = [*renamed]
    for rule in options.relabel or ():
        old, is_rule, new = (text.strip() for text in rule.rpartition("="))
        if not is_rule or not old:
            raise InputError(f'--relabel takes rules such as "D*=daily"; got {rule!r}.')
        fitting = [label for label in waiting if _fits(label, old)]
        if renamed and is_whole and not fitting:
            left = f"Those left are {listing(waiting, most=12)}." if waiting else "None is left."
            raise InputError(f"--relabel {rule!r} fits no label that earlier rules leave. {left}")
        renamed |= dict.fromkeys(fitting, new)
        waiting = [label for label in waiting if not _fits(label, old)]
        done = f"to “{new}”" if new else "left out"
        tally.add("relabelled", f"{listing(fitting, most=2)} {done}", len(fitting))
    if renamed and is_whole and not any(renamed.values()):
        raise InputError("--relabel leaves out every label.")
    return renamed


def _fits(label: str, old: str) -> bool:
    globs = (spelling_key(glob).replace("[", "[[]") for glob in [old, *old.split(",")])
    return any(fnmatchcase(spelling_key(label), glob) for glob in globs)


def relabel_recordings(raws: Sequence[RawRecording], study: Source) -> list[RawRecording]:
    options, tally = study.options, study.tally
    background = (options.background or "").strip()
    if options.relabel or background:
        labels = [label for raw in raws for label in _labels_of(raw)]
        names = new_labels(labels, options, tally, is_whole=not study.target)
        # Data without any label has no foreground either.
        raws = [_relabelled(raw, names, background if labels else "", tally) for raw in raws]
    for raw in raws:
        tally.add("spans-overlap", raw.name, _n_overlapping(raw.spans) if raw.spans else 0)
    return [*raws]


def _labels_of(raw: RawRecording) -> Sequence[str]:
    if raw.spans:
        return raw.spans.labels
    return [raw.label] if raw.label else [name for s in raw.streams for name in s.classes]


def _relabelled(
    raw: RawRecording, names: Mapping[str, str], background: str, tally: Tally
) -> RawRecording:
    raw = replace(raw, setup=_setup(raw.setup, names))
    if not _labels_of(raw):
        tally.add("all-background", raw.name, bool(background))
        return replace(raw, label=background, spans=None) if background else raw
    if raw.spans:
        return replace(raw, spans=_spans(raw.spans, names, background, raw))
    if raw.label:
        # Without spans, a dropped label would uncover those of the rows.
        return replace(raw, label=names[raw.label], spans=None if names[raw.label] else NO_SPANS)
    return replace(raw, streams=tuple(_rows(stream, names, background) for stream in raw.streams))


def _setup(setup: Setup, names: Mapping[str, str]) -> Setup:
    keys = {spelling_key(old): spelling_key(new) for old, new in names.items() if setup.by_label}
    return replace(setup, by_label={keys.get(k, k): facts for k, facts in setup.by_label.items()})


def _rows(stream: Stream, names: Mapping[str, str], background: str) -> Stream:
    if stream.labels is None:
        return stream
    # The last is for the rows without a label.
    new = [*(names[name] for name in stream.classes), background]
    classes = tuple(dict.fromkeys(filter(None, new)))
    places = {name: place for place, name in enumerate(classes)}
    codes = np.array([places.get(name, UNLABELLED) for name in new], dtype=np.int32)
    return replace(stream, labels=codes[stream.labels], classes=classes)


def _spans(
    spans: TimedLabels, names: Mapping[str, str], background: str, raw: RawRecording
) -> TimedLabels:
    """The background fills what no other span covers, not even one that is left out."""
    labels = (names.get(label, "") for label in spans.labels)
    rows = sorted(zip(spans.starts.tolist(), spans.stops.tolist(), labels, strict=True))
    if background:
        rows = [row for row in rows if spelling_key(row[2]) != spelling_key(background)]
        first, last = extent(raw)
        # Between spans that end at 9.99 s and start at 10 s lies no background.
        covered, step_ns = -_FOREVER_NS, (last - first) // len(raw.streams[0])
        for start, stop, _ in [*rows, (_FOREVER_NS, _FOREVER_NS, "")]:
            if start > covered + step_ns:
                rows.append((covered, start, background))
            covered = max(covered, stop)
    kept = [row for row in rows if row[2]]
    edges: Ints = np.array([row[:2] for row in kept], dtype=np.int64).reshape(-1, 2)
    return TimedLabels(edges[:, 0], edges[:, 1], tuple(row[2] for row in kept))


def _n_overlapping(spans: TimedLabels) -> int:
    """Count the spans that another label claims for over a second, or for most of their length."""
    order = np.argsort(spans.starts, kind="stable").tolist()
    n_found, reach, reaching = 0, -_FOREVER_NS, ""
    for row in order:
        start, stop, label = int(spans.starts[row]), int(spans.stops[row]), spans.labels[row]
        shared = min(reach, stop) - start
        if spelling_key(label) != spelling_key(reaching) and stop > start:
            n_found += shared > min(NS_PER_S, (stop - start) / 2)
        if stop > reach:
            reach, reaching = stop, label
    return n_found


def relabel_dataset(data: Dataset, study: Source) -> Dataset:
    """For data that is labelled as it is built: a public set, or a table of features."""
    options, tally = study.options, Tally()
    if not options.relabel and not options.background:
        return data
    names = new_labels(data.audit.classes, options, tally, is_whole=not study.target)
    ready = data.ready
    if ready and names:
        distinct, codes = np.unique(ready.labels, return_inverse=True)
        labels = np.array([names.get(label, "") for label in distinct.tolist()])[codes]
        ready = replace(ready, labels=labels).only(labels != "")
    background = (options.background or "").strip()
    return replace(
        data,
        recordings=tuple(replace(r, spans=_sample_spans(r, names, background)) for r in data),
        ready=ready,
        table_setups={key: _setup(setup, names) for key, setup in data.table_setups.items()},
        findings=(
            *(f for f in data.findings if not (background and f.code == "unlabelled")),
            *tally.findings(),
        ),
    )


def _sample_spans(
    recording: Recording, names: Mapping[str, str], background: str
) -> tuple[Span, ...]:
    labels = {span.start: names.get(span.label, span.label) for span in recording.spans}
    edges = {0, len(recording), *(edge for span in recording.spans for edge in span[:2])}
    spans: list[Span] = []
    for start, stop in pairwise(sorted(edges)):
        label = labels.get(start, background)
        if spans and spans[-1].label == label:
            start = spans.pop().start
        spans.append(Span(start, stop, label))
    return tuple(span for span in spans if span.label)
