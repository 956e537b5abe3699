"""Label Studio's exports of a time-series project: JSON, JSON-MIN, CSV and TSV."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from kinetrust.readers.labels.span_table import Annotation, file_at
from kinetrust.runtime.errors import InputError

# A time series' regions, and the seconds of a sound or video that was labelled in its place.
_LABEL_KEYS = ("timeserieslabels", "labels")
_IN_A_CELL = re.compile(rb'""(?:timeseries)?labels"": ?\[')
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def is_label_studio_table(data: bytes) -> bool:
    return bool(_IN_A_CELL.search(data))


def read_label_studio(data: bytes, name: str) -> list[Annotation]:
    try:
        tasks = _rows(data) if is_label_studio_table(data) else json.loads(data)
        tasks = [tasks] if isinstance(tasks, dict) else tasks
        annotations = [found for pair in enumerate(tasks, 1) for found in _annotations(*pair)]
    except (ValueError, RecursionError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} is damaged: {str(error).splitlines()[0]}.") from None
    except (TypeError, AttributeError):
        annotations = []
    if not annotations:
        raise InputError(
            f"{name} is not a Label Studio export with labelled regions of a time series. From "
            "BORIS, export the aggregated events; from other tools, a table of spans."
        )
    return annotations


def _rows(data: bytes) -> list[dict[str, Any]]:
    header = data.partition(b"\n")[0]
    separator = max(",\t;", key=lambda mark: header.count(mark.encode()))
    frame = pl.read_csv(data, separator=separator, infer_schema=False)
    return [
        {key: json.loads(cell) if cell.startswith("[{") else cell for key, cell in row.items()}
        for row in frame.fill_null("").iter_rows(named=True)
    ]


def _annotations(number: int, task: Mapping[str, Any]) -> Iterator[Annotation]:
    data = task["data"] if isinstance(task.get("data"), dict) else task
    files = (file_at(v.partition("?X-")[0]) for v in data.values() if _is_path(v))
    names = [_UPLOAD_PREFIX.sub("", file.name) for file in files]
    stems = [file_at(name).stem for name in names]
    for tier, region in _regions(task):
        if isinstance(region, dict) and {"start", "end"} <= region.keys():
            times = str(region["start"]), str(region["end"])
            for label in (label for key in _LABEL_KEYS for label in region.get(key, ())):
                is_whole = all(map(str.isdecimal, times))
                yield Annotation(number, *times, str(label), tier, "", (*names, *stems), is_whole)


def _is_path(value: object) -> bool:
    return isinstance(value, str) and "@" not in value and bool(re.search(r"\.[A-Za-z]", value))


def _regions(task: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A model's `predictions` are not labels, and nor is what an annotator skipped."""
    if not isinstance(task.get("data"), dict):
        lists = ((key, value) for key, value in task.items() if isinstance(value, list))
        yield from ((key, region) for key, regions in lists for region in regions)
    for annotation in task.get("annotations") or task.get("completions") or ():
        if not annotation.get("was_cancelled"):
            results = annotation.get("result", ())
            yield from ((str(r.get("from_name", "")), r.get("value")) for r in results)
