"""Whole worn days, from midnight to midnight on the wall's clock, as windows of one length.

What a day lacks is filled from the same time on another of the person's days. Zeros or a mean in
its place would tell a model how long the device was off.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.recording import Recording, Span
from kinetrust.preprocessing.days import DAY_S, Day, DayPart, clipped, day_findings, local_days
from kinetrust.preprocessing.local_time import HOUR_S
from kinetrust.preprocessing.raw import NS_PER_S
from kinetrust.runtime.arrays import Bools, Floats, Texts, runs
from kinetrust.runtime.text import count, duration, listing

# A day is used if the device was worn for this long.
WORN_HOURS = 20


class WholeDays(NamedTuple):
    """Each day that was recorded; for those that can be used, by place, a recording of it alone."""

    days: list[Day]
    whole: dict[int, Recording]
    findings: tuple[Finding, ...]


class _Laid(NamedTuple):
    """A day on the clock: samples shaped (channels, epochs), and each epoch's label and state."""

    samples: Floats
    labels: Texts
    amounts: Floats
    worn: Bools
    copied: Bools


def epochs_a_day(rate_hz: float) -> int:
    """Give 0 unless epochs are short enough to show a day's rhythm, and fit an hour exactly."""
    n_hourly = round(HOUR_S * rate_hz)
    return 24 * n_hourly if abs(HOUR_S * rate_hz - n_hourly) < 1e-4 else 0


def whole_days(data: Dataset) -> WholeDays:
    days = local_days(data.recordings)
    whole: dict[int, Recording] = {}
    n_filled = 0
    dated = [place for place, day in enumerate(days) if day.date and epochs_a_day(data[0].rate_hz)]
    for _, group in groupby(dated, lambda place: days[place].person):
        laid = {place: _laid_out(days[place], data) for place in group}
        for place, each in laid.items():
            if each.worn.mean() < WORN_HOURS / 24:
                continue
            others = sorted(laid, key=lambda other: abs(days[other].number - days[place].number))
            samples = _filled(each, [laid[other] for other in others])
            if samples is not None:
                whole[place] = _as_recording(days[place], each._replace(samples=samples), data)
                n_filled += int((~each.worn).sum())
    findings = (*day_findings(data.recordings, days), *_findings(days, whole, n_filled, data))
    return WholeDays(days, whole, findings)


def in_days(data: Dataset, *, amounts: bool) -> tuple[Dataset, bool]:
    """Give the study as whole days if they suit it; else as it is, with a finding that says why."""
    found = whole_days(data)
    obstacle = _obstacle(data, found, amounts)
    if not obstacle:
        return as_days(data, found), True
    message = f"The windows slide, and are not whole days, since {obstacle}."
    finding = Finding("not-whole-days", "info", message)
    return replace(data, findings=(*data.findings, finding)), False


def _obstacle(data: Dataset, found: WholeDays, amounts: bool) -> str:
    if not epochs_a_day(data[0].rate_hz):
        return f"epochs of {duration(1 / data[0].rate_hz)} do not divide an hour"
    if not any(day.date for day in found.days):
        return "the recordings have no dates"
    n_people = len({day.person for day in found.days})
    n_lacking = n_people - len({found.days[place].person for place in found.whole})
    if 2 * n_lacking >= n_people:
        return f"{n_lacking:,} of {count(n_people, 'person', 'people')} gave no whole worn day"
    spanned = [day for day in found.whole.values() if day.spans]
    plain = [day for day in spanned if day.spans[0][:2] == (0, len(day)) and day.amounts is None]
    if 2 * len(plain) < len(spanned):
        return "the labels change within days"
    lost = set(data.audit.classes) - {day.spans[0].label for day in plain}
    if lost and not (amounts and plain):
        return f"no whole worn day is labelled {listing(f'“{c}”' for c in sorted(lost))}"
    return ""


def as_days(data: Dataset, found: WholeDays) -> Dataset:
    """Give the same study with one recording for each whole worn day."""
    findings = (*data.findings, *found.findings)
    return replace(data, recordings=(*found.whole.values(),), copies=frozenset(), findings=findings)


def _laid_out(day: Day, data: Dataset) -> _Laid:
    n_epochs = epochs_a_day(data[0].rate_hz)
    laid = _Laid(
        np.zeros((len(data[0].channels), n_epochs), np.float32),
        np.full(n_epochs, "", object),
        np.full(n_epochs, np.nan),
        np.zeros(n_epochs, bool),
        np.zeros(n_epochs, bool),
    )
    # Of an hour that comes twice, the first is laid last and stays.
    for part in sorted(day.parts, reverse=True):
        recording, first = data[part.place], _first_epoch(part, data[0].rate_hz)
        size = min(part.stop - part.start, n_epochs - first)
        there, here = slice(first, first + size), slice(part.start, part.start + size)
        laid.samples[:, there] = recording.samples[:, here]
        laid.labels[there], laid.worn[there] = "", True
        laid.copied[there] = part.place in data.copies
        for span in recording.spans:
            for start, stop in clipped([span[:2]], part):
                laid.labels[there][start:stop] = span.label
        for start, stop in clipped(recording.unworn, part):
            laid.worn[there][start:stop] = False
        for start, stop in clipped(recording.copied, part):
            laid.copied[there][start:stop] = True
        if recording.amounts is not None:
            laid.amounts[there] = recording.amounts[here]
    return laid


def _first_epoch(part: DayPart, rate_hz: float) -> int:
    return int(part.clock_s * rate_hz + 1e-3)


def _filled(day: _Laid, others: Sequence[_Laid]) -> Floats | None:
    """Take each missing epoch from the first of `others` that has it. Give None if none has."""
    samples, missing = day.samples.copy(), ~day.worn
    for other in others:
        if not missing.any():
            break
        samples[:, missing] = other.samples[:, missing]
        missing &= ~other.worn
    return None if missing.any() else samples


def _as_recording(day: Day, laid: _Laid, data: Dataset) -> Recording:
    part = day.parts[0]
    source = data[part.place]
    assert day.date
    midnight_s = (day.date - date(1970, 1, 1)).days * DAY_S
    start = max(0, source.start + part.start - _first_epoch(part, source.rate_hz))
    # An epoch that was not worn has the label of the last one that was.
    worn = np.flatnonzero(laid.worn)
    nearest = worn[(np.cumsum(laid.worn) - 1).clip(0)]
    labels, copied = laid.labels[nearest], laid.copied & laid.worn
    return replace(
        source,
        samples=laid.samples,
        spans=tuple(
            Span(int(first), int(stop), labels[first])
            for first, stop in zip(*runs(labels), strict=True)
            if labels[first]
        ),
        amounts=None if source.amounts is None else laid.amounts[nearest],
        copied=((0, len(labels)),) if copied.any() else (),
        unworn=(),
        start=start,
        origin_ns=midnight_s * NS_PER_S - round(start / source.rate_hz * NS_PER_S),
        utc_offset_s=None,
        time_zone=None,
        temperature=None,
    )


def _findings(
    days: list[Day], whole: dict[int, Recording], n_filled: int, data: Dataset
) -> Iterator[Finding]:
    n_uneven = sum(days[place].hours != 24 for place in whole)
    sentences = [
        f"Used {len(whole):,} of {count(len(days), 'day')}: those with {WORN_HOURS} hours of wear "
        "or more, from midnight to midnight."
    ]
    if n_filled:
        sentences.append(
            f"In them, filled {duration(n_filled / data[0].rate_hz)} that was not worn or not "
            "recorded from the same time on that person's nearest day."
        )
    if n_uneven:
        sentences.append(
            f"The clocks changed on {n_uneven:,} of them: an hour that was skipped is filled, and "
            "one that came twice is used once."
        )
    yield Finding("whole-days", "info", " ".join(sentences))
    judged = {days[place].person for place in whole}
    if lacking := dict.fromkeys(day.person for day in days if day.person not in judged):
        yield Finding(
            "no-whole-day",
            "warning",
            f"Found no whole worn day of {listing(lacking, most=3)}, so nothing of theirs is "
            "judged. Sliding windows (--window, in seconds, in training) need none.",
        )
