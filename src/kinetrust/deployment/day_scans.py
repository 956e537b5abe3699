"""Runs a model of whole days, and lays its answers back on the recordings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.recording import Recording
from kinetrust.deployment.heads.head import Scan
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.scanning import at_rate, scan
from kinetrust.preprocessing.days import Day, clipped
from kinetrust.preprocessing.whole_days import WORN_HOURS, WholeDays, as_days, whole_days
from kinetrust.runtime.errors import InputError


def days_for(model: Model, data: Dataset) -> WholeDays:
    """Take data at the model's rate, and refuse it if it has no whole worn day."""
    found = whole_days(data)
    if not found.whole:
        lack = f"no day that was worn for {WORN_HOURS} hours, with another to fill the rest from"
        lack = lack if any(day.date for day in found.days) else "no dates"
        raise InputError(
            f"{model.name} judges whole days, and {data.origin.title} has {lack}. Give it longer "
            "recordings with their dates, or train on sliding windows (--window)."
        )
    return found


def scan_days(model: Model, data: Dataset) -> tuple[list[Scan], tuple[Finding, ...]]:
    """Give a scan of one row for each stretch of a day that was worn, or not worn, throughout."""
    data = replace(data, recordings=tuple(at_rate(r, model.contract.rate_hz) for r in data))
    found = days_for(model, data)
    answers = dict(zip(found.whole, scan(model, as_days(data, found)), strict=True))
    any_answer = next(iter(answers.values()))
    no_answer = replace(
        any_answer, outputs=np.full_like(any_answer.outputs, np.nan), unfamiliar=np.ones(1, bool)
    )
    scans = []
    for place, day in enumerate(found.days):
        pieces = list(_pieces(day, data))
        n_worn = sum(stop - start for _, start, stop, is_worn in pieces if is_worn)
        for recording, start, stop, is_worn in pieces:
            bounds = np.array([[start, stop]])
            seconds = (bounds + recording.start) / recording.rate_hz
            scans.append(
                replace(
                    answers.get(place, no_answer) if is_worn else no_answer,
                    subject=recording.subject,
                    name=recording.name,
                    origin_ns=recording.origin_ns,
                    bounds=bounds,
                    windows=seconds,
                    spans=seconds,
                    unworn=np.array([not is_worn]),
                    too_short=is_worn and place not in answers,
                    weight=(stop - start) / n_worn if is_worn else 0,
                )
            )
    return scans, found.findings


def _pieces(day: Day, data: Dataset) -> Iterator[tuple[Recording, int, int, bool]]:
    for part in day.parts:
        recording = data[part.place]
        edges = [part.start + edge for ends in clipped(recording.unworn, part) for edge in ends]
        for number, (start, stop) in enumerate(pairwise([part.start, *edges, part.stop])):
            if start < stop:
                yield recording, start, stop, number % 2 == 0
