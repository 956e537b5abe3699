"""What a paper says of the data: its source, preparation, outcome, predictors and people."""

from collections.abc import Iterable, Mapping

import numpy as np

from kinetrust.data.covariates import FAMILY as COVARIATE
from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.data.splits import original_rows
from kinetrust.data.windows import Windows
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.reporting.paper.findings import finding_table
from kinetrust.reporting.paper.flow import Flow
from kinetrust.reporting.paper.outline import Methods, Passages, Results, Table, paragraph
from kinetrust.runtime.text import count, duration, listing, rate
from kinetrust.tasks.events import Events, Watch
from kinetrust.tasks.levels import unit_means
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.regression import Regression
from kinetrust.validation.evaluation import Evaluation

# By a finding's code, what was done to the data.
_CLEANING = {
    "file-excluded": "left out the files that we had named",
    "rows-reordered": "put rows in order of time",
    "rows-repeated": "merged identical rows",
    "clock-restart": "began a new recording where a clock restarted",
    "bursts-evened": "evened out the times of samples that arrived in packets",
    "epochs-added": "added shorter epochs up to one length",
    "resampled": "resampled the signals to one even rate",
    "units-converted": "converted readings to standard units",
    "gravity-calibrated": "calibrated long recordings to gravity",
    "absurd-values": "removed impossible readings",
    "absurd-frames": "removed frames that no body can make",
    "spellings-merged": "merged the spellings of one name",
    "relabelled": "renamed or merged labels",
    "label-boundary": "dropped windows in which a label began or ended",
    "short-recording": "skipped stretches that were too short for a window",
    "duplicate-recording": "kept copied data out of the splits by person",
}
_MISSING = {
    "gap": "Recordings were split at gaps, and no window crossed one.",
    "trial-joined": "Whole trials were kept in one piece across brief gaps.",
    "missing-values": "Short holes in a signal were interpolated, and long ones counted as gaps.",
    "not-worn": "Time in which a device was not worn was left out.",
    "whole-days": "Time that was missing from a worn day was filled from the same time on that "
    "person’s nearest day.",
    "low-confidence": "Key points of low confidence counted as missing.",
    "points-filled": "Short holes in key points were filled.",
    "points-hidden": "Key points stayed missing in longer holes.",
    "empty-cells": "Empty cells of features were filled from each fold’s training people, unless "
    "the model accepts them.",
    "channel-dropped": "Channels that many recordings lacked were left out.",
    "recording-skipped": "Recordings that lacked samples or a needed channel were left out.",
    "unlabelled": "Data without a label was neither learnt from nor scored.",
    "subject-unlabelled": "People without a label were left out.",
}
_WHOLES = {
    Cut.CLIPS: "Each whole trial, whatever its length, was one window",
    Cut.TURNS: "Each turn that was found in the signal was one window",
    Cut.DAYS: "Each whole worn day, from midnight to midnight, was one window",
    Cut.ROWS: "Each row of a table of ready features was one window",
}
_MOST_NAMED = 30


def data_passages(result: Evaluation, flow: Flow) -> Passages:
    windows, findings = result.windows, result.findings
    yield Methods.DATA, _source(windows, flow)
    cutting = _cutting(windows) if result.folds else "The data was cut as the model requires."
    steps = _noted(_CLEANING, findings)
    cleaning = f"In preparing the data we {listing(steps, most=len(steps))}." if steps else ""
    yield Methods.PREPARATION, paragraph(cutting, cleaning)
    yield Methods.PREPARATION, _alignment(result)
    if notes := [f for f in findings if f.severity == "info"]:
        caption = "Repairs and omissions, as the software recorded them."
        yield Methods.PREPARATION, finding_table(caption, "Note", notes)
    missing = _noted(_MISSING, findings) or ["The checks noted no missing samples or labels."]
    yield Methods.MISSING, paragraph(*missing)
    yield Methods.OUTCOME, _outcome(result)
    yield Methods.PREDICTORS, _predictors(result)
    yield Results.PARTICIPANTS, paragraph(_participants(flow), _labels(result, flow))
    if result.covariates:
        rows = result.characteristics()
        columns = ["Characteristic", *list(rows[0])[1:]]
        caption = "Characteristics of the analysed people."
        yield Results.PARTICIPANTS, Table(caption, columns, [[*row.values()] for row in rows])


def _noted(wordings: Mapping[str, str], findings: Iterable[Finding]) -> list[str]:
    codes = {finding.code for finding in findings}
    return [text for code, text in wordings.items() if code in codes]


def _source(windows: Windows, flow: Flow) -> str:
    origin, signal = windows.origin, windows.signal
    source = f", from {origin.title} ({origin.credit})" if origin.credit else ""
    sentences = [f"The data covered {flow.read.in_words}{source}."]
    if origin.simulated:
        sentences.append("All of it was simulated, and comes from no real person.")
    if signal and signal.layout:
        points = count(len(signal.layout.joints), "key point")
        sentences.append(f"Each recording had {points}, at {rate(signal.rate_hz)}.")
    elif signal:
        sources = listing(dict.fromkeys(channel.source for channel in signal.channels), most=12)
        channels = count(len(signal.channels), "channel")
        sentences.append(f"We used {channels} ({sources}), at {rate(signal.rate_hz)}.")
    return paragraph(*sentences)


def _cutting(windows: Windows) -> str:
    each = _WHOLES.get(windows.cut)
    if not each:
        made = "was divided into" if windows.signal and windows.signal.hop else "came in"
        each = (
            f"The signal {made} windows of {duration(windows.length_s or 0)} with "
            f"{usual_overlap(windows):.0%} overlap"
        )
    return f"{each}. The model gave one prediction for each window."


def _alignment(result: Evaluation) -> str:
    if not result.alignment:
        return ""
    n_turned = len({person for people in result.alignment.ways.values() for person in people})
    return (
        "Each device was aligned to the way in which most training people wore it, by one of the "
        "48 ways to swap and reverse its axes. Training people were aligned with the help of their "
        "labels; a test person’s way was found without labels, from a reference that did not "
        f"include them. {count(n_turned, 'person', 'people') if n_turned else 'Nobody'} wore a "
        "device unlike the others."
    )


def _outcome(result: Evaluation) -> str:
    task, windows = result.task, result.windows
    if isinstance(task, Events):
        return f"The outcome was each “{task.positive}” event, to be found in whole recordings."
    each = f"It was scored for each {result.level}."
    if isinstance(task, Ordinal):
        grades = listing(task.grades, most=_MOST_NAMED)
        return f"The outcome was {task.amount}, in the ordered grades {grades}. {each}"
    if isinstance(task, Regression):
        unit = f" in {task.unit}" if task.unit else ""
        return f"The outcome was {task.amount}, a continuous amount{unit}. {each}"
    if not result.tested.scores.per_class:
        return f"The outcome was {windows.origin.outcome}. {each}"
    classes = listing((f"“{name}”" for name in windows.classes), most=_MOST_NAMED)
    positive = f"“{result.positive}” was the class to detect." if result.positive else ""
    return paragraph(
        f"The outcome was one of {len(windows.classes)} classes: {classes}.", positive, each
    )


def _predictors(result: Evaluation) -> str:
    """A frozen model computes its own, and says so under its heading."""
    features, feature_set = result.features.features, result.features.feature_set
    if not result.folds:
        return ""
    inputs = [feature.name for feature in features if feature.family == COVARIATE]
    measured = f"{len(features) - len(inputs):,} {feature_set.description.rstrip(',')}"
    return paragraph(
        f"Each window was described by {measured}.",
        f"The model also received {listing(inputs, most=12)}." if inputs else "",
    )


def _participants(flow: Flow) -> str:
    analysed = f"{flow.analysed.in_words}, in {count(flow.windows, 'window')}"
    if not flow.reasons:
        text = f"We analysed all {analysed}."
    else:
        text = (
            f"Of {flow.read.in_words}, we analysed {analysed}. We left out "
            f"{listing(flow.reasons, most=_MOST_NAMED)}."
        )
    if flow.tested_windows == flow.windows:
        return text
    tested = f"{flow.tested.in_words}, in {count(flow.tested_windows, 'window')}"
    return f"{text} The test data were {tested}."


def _labels(result: Evaluation, flow: Flow) -> str:
    task, windows = result.task, result.windows
    if flow.by_class:
        sizes = (f"{n:,} had “{name}”" for name, n in flow.by_class.items())
        return f"Of these people, {listing(sizes, most=_MOST_NAMED)}."
    if isinstance(task, Events):
        watch = Watch(windows, result.tested.rows)
        people = count(len(np.unique(watch.event_people)), "person", "people")
        return (
            f"The {duration(3600 * watch.hours.sum())} that were tested held "
            f"{count(len(watch.events), 'event')}, in {people}."
        )
    if not isinstance(task, Regression):
        return ""
    rows = original_rows(windows)
    values = task.targets(windows)[unit_means(windows, result.level, rows, np.zeros(len(rows)))[0]]
    if isinstance(task, Ordinal):
        counts = np.bincount(task.nearest(values), minlength=len(task.grades))
        sizes = (f"{name} (n = {n:,})" for name, n in zip(task.grades, counts, strict=True))
        return f"By {result.level}, the grades were {listing(sizes, most=_MOST_NAMED)}."
    low, first, median, third, high = map(task.metric.number, np.quantile(values, np.arange(5) / 4))
    return (
        f"By {result.level}, the median of {task.amount} was {f'{median} {task.unit}'.strip()} "
        f"(interquartile range {first} to {third}; range {low} to {high})."
    )
