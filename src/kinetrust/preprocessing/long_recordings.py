"""Marks the stretches of long recordings in which the device was not worn, and reports them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.modality import Counts
from kinetrust.data.recording import Recording
from kinetrust.preprocessing.gravity_calibration import calibrate_to_gravity
from kinetrust.preprocessing.stillness import BlocksBySensor, accelerometers, measure_blocks
from kinetrust.preprocessing.wear import COOLING_MIN, unworn_in_acceleration, unworn_in_counts
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.kept import near
from kinetrust.runtime.text import duration, listing

NOT_WORN_CODE, STILL_CLASS_CODE = "not-worn", "still-class"
# A class is stillness itself where this share of it looks unworn, in most people who have it.
_STILL_CLASS_SHARE = 0.9


def with_wear(data: Dataset, *, calibrate: bool = False, learns: bool = True) -> Dataset:
    """Mark where devices were not worn, unless a recording says so already.

    Calibration changes the samples in place. Data that a model `learns` from keeps a class that is
    stillness itself.
    """
    if not data.recordings:
        return data
    calls = [partial(_examined, recording, calibrate) for recording in data]
    measured, unworn = zip(*near([recording.samples for recording in data], calls), strict=True)
    each = zip(data, unworn, strict=True)
    marked = replace(data, recordings=tuple(replace(r, unworn=found) for r, found in each))
    findings = [
        *(f for f in data.findings if f.code not in (NOT_WORN_CODE, STILL_CLASS_CODE)),
        *_wear_findings(marked, still_classes(marked) if learns else []),
        *(calibrate_to_gravity(data, measured) if calibrate else ()),
    ]
    return replace(marked, findings=tuple(findings))


def without_wear(data: Dataset) -> Dataset:
    """For a model that was taught stillness as a class, and so judges it itself."""
    if not (names := dict.fromkeys(recording.name for recording in data if recording.unworn)):
        return data
    note = Finding(
        STILL_CLASS_CODE,
        "warning",
        f"The device may not have been worn for part of {listing(names, most=3)}. The model was "
        "taught a class that is as still, so its answers stand there, and the time counts as worn.",
    )
    return replace(
        data,
        recordings=tuple(replace(recording, unworn=()) for recording in data),
        findings=(*(finding for finding in data.findings if finding.code != NOT_WORN_CODE), note),
    )


def _measured(recording: Recording) -> BlocksBySensor:
    if recording.rate_hz < 1 or len(recording) < 60 * COOLING_MIN * recording.rate_hz:
        return {}
    found = {
        tuple(rows): measure_blocks(recording, rows) for rows in accelerometers(recording.channels)
    }
    return {rows: blocks for rows, blocks in found.items() if blocks}


def _examined(
    recording: Recording, calibrate: bool
) -> tuple[BlocksBySensor, tuple[tuple[int, int], ...]]:
    """Give its blocks, and the stretches in which it was not worn."""
    measured = _measured(recording) if calibrate or not recording.unworn else {}
    if recording.unworn:
        return measured, recording.unworn
    if isinstance(recording.modality, Counts):
        unworn = unworn_in_counts(recording)
    elif measured:
        unworn = unworn_in_acceleration(recording, measured)
    else:
        return measured, ()
    return measured, tuple(map(tuple, unworn.tolist()))


def still_classes(data: Dataset) -> list[str]:
    """Name the classes that non-wear would all but remove, such as “on the table”."""
    if not any(recording.unworn for recording in data) or data.label_kind == "amounts":
        return []
    by_label = defaultdict(list)
    for (label, _), (unworn, size) in _labelled_sizes(data).items():
        by_label[label].append(unworn / size)
    return sorted(
        label
        for label, shares in by_label.items()
        if np.median(shares) > _STILL_CLASS_SHARE and len(by_label) > 1
    )


def _labelled_sizes(data: Dataset) -> dict[tuple[str, str], Floats]:
    """Give the unworn and all samples, by label and subject."""
    sizes: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(2))
    for recording in data:
        for start, stop, label in (span for span in recording.spans if span.stop > span.start):
            sizes[label, recording.subject] += recording.n_unworn(start, stop), stop - start
    return sizes


def _wear_findings(data: Dataset, kept: Sequence[str]) -> Iterator[Finding]:
    unworn, whole = Counter[str](), Counter[str]()
    for recording in data:
        unworn[recording.name] += recording.n_unworn(0, len(recording))
        whole[recording.name] += len(recording)
    if not (unworn := +unworn):
        return
    if kept:
        yield Finding(
            STILL_CLASS_CODE,
            "warning",
            f"Nearly all of {listing(f'“{label}”' for label in kept)} is as still as a device that "
            "is not worn. It is kept as a class, so the model judges stillness itself, and its "
            'timelines never say “not worn”. To leave it out, give --relabel "name=".',
        )
    by_label: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
    if data.label_kind != "amounts":
        for (label, _), sizes in _labelled_sizes(data).items():
            by_label[label] += sizes
    if (lost := unworn.total() - sum(by_label[label][0] for label in kept)) <= 0:
        return
    shares = {k: n / size for k, (n, size) in by_label.items() if n and k not in kept}
    classes = listing(
        (f"{_percent(share)} of “{k}”" for k, share in Counter(shares).most_common()), most=4
    )
    where = (f"{name} ({_percent(n / whole[name])})" for name, n in unworn.most_common())
    yield Finding(
        NOT_WORN_CODE,
        "warning",
        f"The device was not worn for {duration(lost / data[0].rate_hz)}, in "
        f"{listing(where, most=3)}.{f' That is {classes}.' if shares else ''} Such time is neither "
        "trained on nor scored, and a timeline calls it “not worn”. `kinetrust inspect --out` "
        "draws it.",
    )


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
