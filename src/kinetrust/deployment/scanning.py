"""Runs a model along recordings, and gives every moment a label."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.dataset import Dataset
from kinetrust.data.modality import Cut
from kinetrust.data.recording import Recording
from kinetrust.data.units import conversion_factor
from kinetrust.data.windows import SHORTEST_WINDOW
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.deciding import REASONS, decide, is_unfamiliar, smoothed, steadied
from kinetrust.deployment.runtime import Model
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.resampling import resample
from kinetrust.preprocessing.turns import find_turns
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import listing

_STEP = "Predicting"


@dataclass(frozen=True, eq=False)
class Scan:
    """The decisions along one unbroken recording. Times are seconds from its file's first sample.

    Attributes
    ----------
    windows
        Each window's start and end, shaped (windows, 2).
    spans
        The time that each decision stands for. Those of overlapping windows meet midway.
    codes, confidence
        As in `Decided`.
    probabilities
        The model's own, before smoothing.
    """

    subject: str
    name: str
    origin_ns: int | None
    windows: Floats
    spans: Floats
    codes: Ints
    confidence: Floats
    probabilities: Floats


class _Cuts(NamedTuple):
    """Starts and stops in samples, shaped (windows, 2)."""

    bounds: Ints
    sliding: bool


def target_of(model: Model) -> ModelInput:
    contract = model.contract
    columns = contract.about.get("trained_on", {}).get("columns", {})
    return ModelInput(model.name, contract.rate_hz, contract.channels, columns)


def by_person(scans: list[Scan], threshold: float) -> list[Scan]:
    """Give each person one label, by the mean probability of their windows, as a run scores them.

    Without a subject, each recording is a person. Unfamiliar stretches stay unknown.
    """
    groups: dict[tuple[str, str], list[Scan]] = {}
    for scan in scans:
        groups.setdefault((scan.subject, "" if scan.subject else scan.name), []).append(scan)
    decided = []
    for group in groups.values():
        judged = np.vstack([scan.probabilities[~np.isnan(scan.confidence)] for scan in group])
        mean = judged.sum(axis=0, keepdims=True) / max(len(judged), 1)
        code, sureness = decide(mean, np.zeros(1, bool), threshold)
        for scan in group:
            unjudged = np.isnan(scan.confidence)
            codes, confidence = (
                np.where(unjudged, scan.codes, code),
                np.where(unjudged, np.nan, sureness),
            )
            decided.append(replace(scan, codes=codes, confidence=confidence))
    return decided


def scan_recordings(model: Model, data: Dataset, *, smooth: bool, threshold: float) -> list[Scan]:
    contract, title = model.contract, data.origin.title
    if not data.recordings:
        raise InputError(f"{title} holds ready features, and {model.name} needs a signal.")
    inputs = {table: _inputs(model, table, title) for table in {r.channels for r in data}}
    recordings = [_at_rate(recording, contract.rate_hz) for recording in data]
    cuts = [_cut(recording, contract) for recording in recordings]
    tasks = [
        (recording, batch)
        for recording, (bounds, sliding) in zip(recordings, cuts, strict=True)
        for batch in (
            model.batches(bounds, contract.window_samples) if sliding else bounds[:, None]
        )
    ]

    def run(task: tuple[Recording, Ints]) -> Floats:
        recording, bounds = task
        samples, (rows, scales) = recording.samples, inputs[recording.channels]
        x = np.stack([samples[:, start:stop] for start, stop in bounds])[:, rows] * scales
        return np.column_stack(model.run(x))

    outputs = np.concatenate(
        [
            np.empty((0, len(contract.classes) + 1), np.float32),
            *in_threads(run, tasks, step=_STEP, jobs=None),
        ]
    )
    parts = np.split(outputs, np.cumsum([len(cut.bounds) for cut in cuts])[:-1])
    return [
        _scan(*scanned, contract, smooth, threshold)
        for scanned in zip(recordings, cuts, parts, strict=True)
    ]


def scan_rows(model: Model, data: Dataset, *, threshold: float) -> Iterator[Scan]:
    """Rows of ready features have no time, so each takes one unit, and none is smoothed."""
    if not data.ready or not (table := data.ready.table):
        raise InputError(f"{data.origin.title} holds a signal, and {model.name} needs features.")
    columns = {f.name: values for f, values in zip(table.features, table.values.T, strict=True)}
    # Data that was loaded without the model has lost its empty columns.
    empty = [name for name, use in data.columns.items() if use.role == "empty"]
    columns |= dict.fromkeys(empty, np.full(len(data.ready), np.nan))
    if missing := [c.name for c in model.contract.channels if c.name not in columns]:
        raise InputError(
            f"{data.origin.title} lacks the features {listing(missing)}, which {model.name} needs."
        )
    x = np.column_stack([columns[c.name] for c in model.contract.channels])
    for rows in rows_by_code(data.ready.recording_codes):
        outputs = [model.run(x[batch]) for batch in model.batches(rows, 1)]
        chances, unfamiliarity = map(np.concatenate, zip(*outputs, strict=True))
        spans = np.column_stack([rows, rows + 1.0])
        decided = decide(chances, is_unfamiliar(chances, unfamiliarity), threshold)
        subject, name = str(data.ready.subjects[rows[0]]), str(data.ready.recordings[rows[0]])
        yield Scan(subject, name, None, spans, spans, *decided, chances)


def _inputs(model: Model, channels: tuple[Channel, ...], title: str) -> tuple[list[int], Floats]:
    """Give the model's channels' rows, and their factors. An unknown unit is left as it is."""
    rows, scales = target_of(model).rows_in(channels, title), []
    for wanted, scale, row in zip(
        model.contract.channels, model.contract.scales, rows, strict=True
    ):
        given = channels[row]
        # Only fast rotation shows deg/s, so slow rotation is in the unit of the training files.
        if given.guessed_unit == "rad/s":
            scale *= conversion_factor(given.quantity, wanted.guessed_unit) or 1
        if factor := conversion_factor(given.quantity, given.unit):
            scales.append(factor * scale)
        elif given.unit and wanted.unit and given.unit.casefold() != wanted.unit.casefold():
            raise InputError(
                f"{given.name} in {title} is in {given.unit}, and {model.name} needs "
                f"{wanted.unit}. Kinetrust cannot convert these; save it in {wanted.unit}."
            )
        else:
            scales.append(1)
    return rows, np.array(scales, dtype=np.float32)[:, None]


def _at_rate(recording: Recording, rate_hz: float) -> Recording:
    """Files are cleaned at the model's rate, but what was loaded earlier may have another."""
    if (ratio := rate_hz / recording.rate_hz) == 1 or len(recording) < 2:
        return replace(recording, rate_hz=rate_hz)
    seconds = np.arange(len(recording)) / recording.rate_hz
    grid = np.arange(int((len(recording) - 1) * ratio + 0.1) + 1) / rate_hz
    samples = resample(recording.samples, seconds, grid, rate_hz)
    return replace(
        recording, samples=samples, rate_hz=rate_hz, start=round(recording.start * ratio)
    )


def _cut(recording: Recording, contract: Contract) -> _Cuts:
    n_samples, length = len(recording), contract.window_samples
    if contract.cutting is Cut.TURNS:
        turns = np.array([turn[:2] for turn in find_turns(recording)], dtype=int).reshape(-1, 2)
        return _Cuts(turns[turns[:, 1] - turns[:, 0] >= SHORTEST_WINDOW], False)
    # A recording far longer than any training clip holds more than one action.
    if (
        contract.cutting is Cut.CLIPS
        and SHORTEST_WINDOW <= n_samples <= 2 * contract.longest_samples
    ):
        return _Cuts(np.array([[0, n_samples]]), False)
    starts = np.arange(0, n_samples - length + 1, contract.hop_samples)
    return _Cuts(np.column_stack([starts, starts + length]), True)


def _scan(
    recording: Recording,
    cuts: _Cuts,
    outputs: Floats,
    contract: Contract,
    smooth: bool,
    threshold: float,
) -> Scan:
    rate_hz, n_classes = contract.rate_hz, len(contract.classes)
    windows: Floats = cuts.bounds.astype(float)
    spans, raw = windows, outputs[:, :-1]
    chances, odd = raw, is_unfamiliar(raw, outputs[:, -1])
    if cuts.sliding and smooth and len(raw) > 1:
        hop_s, window_s = contract.hop_samples / rate_hz, contract.window_samples / rate_hz
        chances = steadied(smoothed(raw, odd, hop_s, window_s), raw, odd)
    codes, confidence = decide(chances, odd, threshold)
    if cuts.sliding:
        edges = np.r_[0, (windows[1:, 0] + windows[:-1, 1]) / 2, len(recording)]
        spans = np.column_stack([edges[:-1], edges[1:]])
        if not len(raw):
            codes, confidence = (
                np.array([n_classes + REASONS.index("too short")]),
                np.array([np.nan]),
            )
            windows, raw = spans, np.full((1, n_classes), np.nan, dtype=np.float32)
    windows, spans = ((times + recording.start) / rate_hz for times in (windows, spans))
    return Scan(
        recording.subject,
        recording.name,
        recording.origin_ns,
        windows,
        spans,
        codes,
        confidence,
        raw,
    )
