"""Lays a recording's labels on its evenly spaced samples."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from kinetrust.data.recording import Span
from kinetrust.preprocessing.clock import Track
from kinetrust.preprocessing.grid import Grid
from kinetrust.preprocessing.raw import NS_PER_S, UNLABELLED, RawRecording
from kinetrust.runtime.arrays import runs

_DISPUTED = -2


class Stretch(NamedTuple):
    """A label from `start` to `stop`, in seconds from the recording's origin.

    `is_stated` if a table of spans gives it, and not a run of rows.
    """

    start: float
    stop: float
    label: str
    is_stated: bool = False


def labelled_stretches(raw: RawRecording, tracks: list[Track], origin_ns: int) -> list[Stretch]:
    if spans := raw.spans:
        starts, stops = ((times - origin_ns) / NS_PER_S for times in (spans.starts, spans.stops))
        rows = zip(starts.tolist(), stops.tolist(), spans.labels, strict=True)
        return [Stretch(*row, is_stated=True) for row in rows]
    if raw.label:
        return [Stretch(-np.inf, np.inf, raw.label)]
    labelled = [track for track in tracks if track.stream.labels is not None]
    if not labelled:
        return []
    track = max(labelled, key=lambda track: len(track.stream))
    codes = track.stream.labels
    assert codes is not None
    firsts, _ = runs(codes)
    # The label changes midway between two rows.
    changes = (track.seconds(firsts[1:] - 1) + track.seconds(firsts[1:])) / 2
    edges = [-np.inf, *changes.tolist(), np.inf]
    return [
        Stretch(edges[i], edges[i + 1], track.stream.classes[code])
        for i, code in enumerate(codes[firsts].tolist())
        if code != UNLABELLED
    ]


def count_label_uses(stretches: Iterable[list[Stretch]]) -> Counter[str]:
    return Counter(stretch.label for group in stretches for stretch in group)


def spans_on_grid(
    stretches: list[Stretch], grid: Grid, names: Mapping[str, str]
) -> tuple[Span, ...]:
    """A sample that two different labels claim gets neither.

    A stated span that is briefer than a sample, such as an instant, takes the nearest one.
    """
    # One label for a whole file is the usual case in a study of many short ones.
    if len(stretches) == 1 and stretches[0][:2] == (-np.inf, np.inf):
        return _joined([Span(0, grid.n_samples, names[stretches[0].label])])
    # A nudge keeps a sample that lies exactly on an edge from falling to either side by rounding.
    seconds = np.reshape([stretch[:2] for stretch in stretches], (-1, 2)) - grid.start - 1e-7
    samples = np.ceil(seconds * grid.rate_hz).clip(0, grid.n_samples).astype(int)
    if not any(stretch.is_stated for stretch in stretches):
        laid = zip(samples.tolist(), stretches, strict=True)
        return _joined([Span(a, b, names[stretch.label]) for (a, b), stretch in laid if b > a])
    is_stated = np.array([stretch.is_stated for stretch in stretches], dtype=bool)
    brief = np.flatnonzero(is_stated & (np.diff(seconds)[:, 0] * grid.rate_hz < 1 - 1e-6))
    nearest = np.rint(seconds[brief].mean(axis=1) * grid.rate_hz)
    samples[brief] = (nearest[:, None] + [0, 1]).clip(0, grid.n_samples)
    # Labels are laid on the pieces between edges, which are far fewer than the samples.
    edges, bounds = np.unique(samples, return_inverse=True)
    classes: dict[str, int] = {}
    codes = np.full(max(len(edges) - 1, 0), UNLABELLED, dtype=np.int32)
    instants = dict.fromkeys(brief.tolist())
    for row in [*(row for row in range(len(stretches)) if row not in instants), *instants]:
        claimed, label = codes[slice(*bounds[row])], names[stretches[row].label]
        if claimed.size and label:
            code = classes.setdefault(label, len(classes))
            is_free = (claimed == UNLABELLED) | (claimed == code) | (row in instants)
            claimed[:] = np.where(is_free, code, _DISPUTED)
    labels, (starts, stops) = list(classes), runs(codes)
    each = zip(edges[starts].tolist(), edges[stops].tolist(), codes[starts].tolist(), strict=True)
    return tuple(Span(start, stop, labels[code]) for start, stop, code in each if code >= 0)


def _joined(spans: list[Span]) -> tuple[Span, ...]:
    """Runs of rows never overlap, so they only need joining where one label goes on."""
    joined: list[Span] = []
    for span in spans:
        if joined and (joined[-1].stop, joined[-1].label) == (span.start, span.label):
            joined[-1] = joined[-1]._replace(stop=span.stop)
        elif span.label:
            joined.append(span)
    return tuple(joined)
