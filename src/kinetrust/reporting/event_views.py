"""What a run of events adds to the summary, the terminal and the report."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import json_numbers
from kinetrust.tasks.events import Detections, Events, Matches, Watch
from kinetrust.validation.evaluation import Evaluation


def summarise_events(result: Evaluation) -> Json:
    task, tested = result.task, result.tested
    if not (isinstance(task, Events) and isinstance(tested, Detections)):
        return {}
    watch, scores = Watch(result.windows, tested.rows), tested.scores.overall
    matches = watch.match(tested.predicted == task.code)
    rates, shares = watch.curve(tested.margins)
    summary = {
        "count": len(watch.events),
        "found": int(matches.found.sum()),
        **dict(zip(scores, json_numbers(each.value for each in scores.values()), strict=True)),
        "intervals": {name: json_numbers(each[1:]) for name, each in scores.items()},
        "false_alarms": len(matches.false),
        "false_alarms_during": dict(Counter(watch.activities(matches.false)).most_common()),
        "hours": float(watch.hours.sum()),
        "by_subject": _by_subject(watch, matches),
        "target_false_alarms_per_hour": task.false_alarms,
        "threshold": tested.threshold,
        "curve": {"false_alarms_per_hour": rates.tolist(), "sensitivity": json_numbers(shares)},
    }
    return {"events": {task.positive: summary}}


def _by_subject(watch: Watch, matches: Matches) -> dict[str, dict[str, float]]:
    events, found, false = (
        np.bincount(owners, minlength=len(watch.hours)).tolist()
        for owners in (watch.event_people, watch.event_people[matches.found], matches.false_people)
    )
    return {
        watch.windows.people[code]: {
            "count": events[code],
            "found": found[code],
            "false_alarms": false[code],
            "hours": float(watch.hours[code]),
        }
        for code in np.unique(watch.people).tolist()
    }


def event_lines(result: Evaluation) -> Iterator[str]:
    """Yield the counts behind the headline, for the terminal."""
    task, tested = result.task, result.tested
    if not isinstance(task, Events):
        return
    watch = Watch(result.windows, tested.rows)
    matches = watch.match(tested.predicted == task.code)
    _, rate, latency = (task.metrics[k].with_interval(v) for k, v in tested.scores.overall.items())
    yield (
        f"Found {matches.found.sum():,} of {len(watch.events):,} “{task.positive}”. False alarms: "
        f"{len(matches.false):,} in {watch.hours.sum():.3g} h, or {rate}. Median latency: "
        f"{latency}."
    )
