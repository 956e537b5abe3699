"""A few recordings as they were read, as one HTML file that needs no network."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kinetrust._version import __version__
from kinetrust.data.channels import rows_by_source
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import FeatureTable
from kinetrust.data.locations import find_locations
from kinetrust.data.recording import Recording
from kinetrust.reporting.packing import Json, packed
from kinetrust.reporting.rendering import class_colours, render
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task

_MOST_RECORDINGS, _MOST_CHANNELS, _MOST_FEATURES = 12, 150, 200
_BINS, _CLOSE_UP, _POSES, _MOST_SPANS = 500, 500, 6, 400
# The parts of one file, which its gaps keep apart.
Parts = Sequence[Recording]


def inspection_page(data: Dataset, summary: Json, task: Task | None, study_file: str) -> str:
    classes = summary["data"]["classes"]
    drawn = [_drawn(parts, classes) for parts in _varied(data)]
    table = None if drawn or not data.ready else data.ready.table
    layout = data[0].layout if drawn else None
    colours = class_colours(classes)
    return render(
        "inspection.html",
        ["figure.js", "inspection.js"],
        version=__version__,
        summary=summary,
        task=task,
        audit=data.audit.pooled(task.amount) if isinstance(task, Regression) else data.audit,
        colours=colours,
        recordings=drawn,
        features=table and _ranges(table),
        study_file=study_file,
        payload={
            "summary": {"model": {"classes": classes}},
            "colours": list(colours.values()),
            "recordings": drawn,
            "limbs": layout and layout.limbs,
            "joints": layout and layout.joints,
        },
    )


def _varied(data: Dataset) -> list[Parts]:
    """Choose files that differ most in person, label, set-up, rate, gaps and non-wear."""
    files: dict[tuple[str, str], list[Recording]] = {}
    for recording in data:
        files.setdefault((recording.subject, recording.name), []).append(recording)

    def traits(parts: Parts) -> set[object]:
        first, labels = parts[0], {span.label for part in parts for span in part.spans}
        rate = float(f"{first.measured_hz or 0:.1g}")
        return {
            (first.subject,),
            *labels,
            *first.setup.facts.items(),
            rate,
            ("gaps", len(parts) > 1),
            ("unworn", any(part.unworn for part in parts)),
        }

    left = {key: traits(parts) for key, parts in files.items()}
    chosen, shown = list[Parts](), Counter[object]()
    while left and len(chosen) < _MOST_RECORDINGS:
        key = max(left, key=lambda key: sum(0.25 ** shown[trait] for trait in left[key]))
        shown.update(left.pop(key))
        chosen.append(files[key])
    return chosen


def _drawn(parts: Parts, classes: Sequence[str]) -> Json:
    first, longest = parts[0], max(parts, key=len)
    rate_hz, channels = first.rate_hz, first.channels[:_MOST_CHANNELS]
    middle = max(0, (len(longest) - _CLOSE_UP) // 2)
    close_up = longest.samples[: len(channels), middle : middle + _CLOSE_UP]
    # A page never holds a location.
    places = find_locations({c.name: row for c, row in zip(channels, close_up, strict=True)})
    sources = [
        rows
        for rows in rows_by_source(channels).values()
        if not any(channels[row].name in places for row in rows)
    ]
    kept = [row for rows in sources for row in rows]
    codes = {name: code for code, name in enumerate(classes)}
    spans = [
        [(part.start + start) / rate_hz, (part.start + stop) / rate_hz, codes[label]]
        for part in parts
        for start, stop, label in part.spans
        if label in codes
    ]
    poses = np.linspace(0, close_up.shape[1] - 1, _POSES).astype(int)
    whose = f"{first.subject}: " * bool(first.subject and first.subject not in first.name)
    return {
        "name": whose + first.name,
        "sources": [
            {
                "name": channels[rows[0]].source_in_words,
                "unit": channels[rows[0]].unit,
                "axes": {channels[row].axis: kept.index(row) for row in rows},
            }
            for rows in sources
        ],
        "whole": _view(*_envelope(parts, kept), rate_hz),
        "close": _view(
            longest.start + middle + np.arange(close_up.shape[1]), close_up[kept], rate_hz
        ),
        "spans": spans[:_MOST_SPANS],
        "gaps": [[(a.start + len(a)) / rate_hz, b.start / rate_hz] for a, b in pairwise(parts)][
            :_MOST_SPANS
        ],
        "unworn": [
            [(part.start + end) / rate_hz for end in ends] for part in parts for ends in part.unworn
        ][:_MOST_SPANS],
        "poses": first.layout and packed(longest.samples[:, middle + poses].T, "float32"),
    }


def _envelope(parts: Parts, rows: list[int]) -> tuple[Ints, Floats]:
    """Give the least and the most of each stretch, so that no spike hides, and NaN for each gap."""
    step = -(-sum(map(len, parts)) // _BINS)
    places, values = [], []
    for part in parts[: _MOST_SPANS + 1]:
        firsts = np.arange(0, len(part), step)
        ends = [side.reduceat(part.samples, firsts, axis=1)[rows] for side in (np.fmin, np.fmax)]
        places += [part.start + firsts.repeat(2), np.array([part.start + len(part)])]
        values += [np.stack(ends, axis=2).reshape(len(rows), -1), np.full((len(rows), 1), np.nan)]
    return np.concatenate(places), np.hstack(values)


def _view(places: Ints, values: Floats, rate_hz: float) -> Json:
    return {"times": (places / rate_hz).round(4).tolist(), "values": packed(values, "float32")}


def _ranges(table: FeatureTable) -> list[tuple[str, list[float], float]]:
    """Give each feature's name, its least, median and most, and its share of empty cells."""
    columns = zip(table.features[:_MOST_FEATURES], table.values.T, strict=False)
    return [
        (feature.name, np.nanquantile(values, [0, 0.5, 1]).tolist(), np.isnan(values).mean())
        for feature, values in columns
        if not np.isnan(values).all() and not find_locations({feature.name: values})
    ]
