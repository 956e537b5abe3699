"""Picks what the explanation's figures show, so that the page stays small."""

from collections.abc import Sequence
from functools import singledispatch
from weakref import WeakKeyDictionary

import numpy as np

from kinetrust.attribution.explanation import Explanation, source_names
from kinetrust.attribution.fold_values import AMOUNT
from kinetrust.attribution.shift import Shift
from kinetrust.data.channels import rows_by_source
from kinetrust.data.locations import find_locations
from kinetrust.data.modality import Cut, Modality, ReadyFeatures, Skeletons
from kinetrust.data.windows import Signal, Windows
from kinetrust.reporting.packing import Json, packed_in_time, percentiles, rounded
from kinetrust.reporting.skeleton_views import clip_view, skeleton_view
from kinetrust.reporting.temporal_views import temporal_view
from kinetrust.reporting.wording import shap_unit
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.kept import fetch
from kinetrust.runtime.text import duration

_BARS = 40
_SWARM_FEATURES, _SWARM_DOTS = 10, 240
_PUSHES = 7
_TRACE_POINTS, _TRACE_SOURCES = 512, 3
# Every figure of a window asks for them.
_SHOWN: WeakKeyDictionary[Signal, dict[str, list[int]]] = WeakKeyDictionary()


def explanation_views(why: Explanation) -> Json:
    names = source_names(why.evaluation.windows)
    bars, layout = {}, why.evaluation.windows.layout
    for by in (*why.levels, "group"):
        importance = why.importance(by)
        # The leaders overall, and those of each class.
        leaders = np.argsort(-importance.values, axis=0)[:12].ravel()
        shown = np.union1d(np.arange(min(_BARS, len(importance.names))), leaders)
        labels = [importance.names[i] for i in shown]
        bars[by] = {
            "names": [names.get(label, label) for label in labels] if by == "source" else labels,
            "values": rounded(importance.values[shown]),
            "parts": rounded(100 * importance.parts[shown]),
        }
    return {
        "protocol": why.protocol,
        "unit": shap_unit(why),
        "is_amount": why.is_amount,
        "bars": bars,
        "swarms": [_swarm(why, code) for code in range(why.values.shape[2])],
        "examples": _examples(why),
        "course": why.course and temporal_view(why, why.course),
        "skeleton": layout and skeleton_view(why, layout),
    }


def _swarm(why: Explanation, code: int) -> list[Json]:
    if not (places := why.contested(code)).size:
        return []
    top = np.argsort(-why.contested_sizes[code], kind="stable")[:_SWARM_FEATURES]
    dots = places[np.unique(np.linspace(0, len(places) - 1, _SWARM_DOTS).astype(int))]
    evidence, table, levels = why.evidence_for(code, dots), why.evaluation.features, None
    if why.course:
        levels = why.course.levels[dots]
    elif why.features == table.features:
        levels = table.values[why.rows[dots]]
    rows = []
    for column in top:
        ranks = None if levels is None else percentiles(levels[:, column])
        name = why.features[column].description
        rows.append({"name": name, "values": rounded(evidence[:, column]), "ranks": ranks})
    return rows


def _examples(why: Explanation) -> list[Json]:
    windows = why.evaluation.windows
    groups, shares = why.membership("group")
    leading = why.importance("source").names
    examples, truth = [], why.evaluation.task.targets(windows)
    for number, place in enumerate(why.examples.tolist()):
        row, contrast = why.rows[place], why.contrast(place, why.rival_of(place))
        names, (values,) = strongest(groups, contrast.values[None] @ shares, "groups")
        examples.append(
            {
                "where": _where(windows, row),
                "label": truth[row].item(),
                "predicted": why.predicted[place].item(),
                "rival": contrast.rival,
                "base": contrast.base,
                "names": names,
                "pushes": rounded(values),
                "course": why.course and packed_in_time(why.course.examples[number]),
                "traces": [],
                "clip": None,
                **window_figure(windows.modality, why, place, leading),
            }
        )
    return examples


def strongest(names: Sequence[str], pushes: Floats, noun: str) -> tuple[list[str], Floats]:
    """Keep the names that push hardest in any row, and add up the rest."""
    top = np.argsort(-np.abs(pushes).max(axis=0), kind="stable")[:_PUSHES]
    if len(names) == len(top):
        return [names[i] for i in top], pushes[:, top]
    rest = pushes.sum(axis=1) - pushes[:, top].sum(axis=1)
    shown = [*(names[i] for i in top), f"{len(names) - len(top)} other {noun} together"]
    return shown, np.column_stack([pushes[:, top], rest])


def shift_views(shift: Shift) -> Json:
    result, names = shift.evaluation, [feature.description for feature in shift.features]
    weights = np.concatenate(
        [shift.importance, shift.importance.sum(axis=2, keepdims=True)], axis=2
    )
    shown = np.unique(np.argsort(-weights.max(axis=0), axis=0)[: max(shift.top, 10)])
    tested = [result.predictions[protocol] for protocol in shift.protocols]
    pairs, truth = [], result.task.targets(result.windows)
    for place, row in enumerate(shift.rows):
        leaders, pushes = strongest(names, shift.evidence[:, place], "features")
        sides = zip(shift.bases[:, place].tolist(), rounded(pushes), strict=True)
        pairs.append(
            {
                "label": truth[row].item(),
                "where": _where(result.windows, row),
                "given": [
                    side.predicted[np.searchsorted(side.rows, row)].item() for side in tested
                ],
                "predicted": shift.predicted[place].item(),
                "rival": shift.rivals[place],
                "names": leaders,
                "sides": [{"base": base, "pushes": values} for base, values in sides],
            }
        )
    return {
        "protocols": [result.titles[protocol] for protocol in shift.protocols],
        "unit": shap_unit(shift),
        "is_amount": shift.unit == AMOUNT,
        "classes": () if shift.unit == AMOUNT else result.windows.classes,
        "names": [names[i] for i in shown],
        "importance": rounded(shift.importance[:, shown]),
        "pairs": pairs,
    }


def shown_sources(signal: Signal) -> dict[str, list[int]]:
    """A page never holds a location."""
    if signal not in _SHOWN:
        _SHOWN[signal] = _without_locations(signal)
    return _SHOWN[signal]


def _without_locations(signal: Signal) -> dict[str, list[int]]:
    channels, some = signal.channels, signal.arrays[:: len(signal.arrays) // 100 + 1]
    samples = np.hstack(fetch([(array, np.s_[:, :: array.shape[1] // 100 + 1]) for array in some]))
    places = find_locations({c.name: row for c, row in zip(channels, samples, strict=True)})
    return {
        source: rows
        for source, rows in rows_by_source(channels).items()
        if not any(channels[row].name in places for row in rows)
    }


@singledispatch
def window_figure(modality: Modality, why: Explanation, index: int, leading: Sequence[str]) -> Json:
    """Give the `traces` or `clip` that show an explained window."""
    windows, row = why.evaluation.windows, why.rows[index]
    assert windows.signal
    return {"traces": signal_traces(windows.signal, windows.take([row])[0], leading)}


def signal_traces(signal: Signal, samples: Floats, leading: Sequence[str]) -> list[Json]:
    """Give the `leading` sources of some of a signal's samples, thinned for a figure."""
    stride, sources = -(-samples.shape[1] // _TRACE_POINTS), shown_sources(signal)
    ranked = [sources[source] for source in leading if source in sources]
    return [
        {
            "name": signal.channels[tracks[0]].source_in_words,
            "unit": signal.channels[tracks[0]].unit,
            "step_s": stride / signal.rate_hz,
            "tracks": tracks,
            "axes": {signal.channels[i].axis: rounded(samples[i, ::stride]) for i in tracks},
        }
        for tracks in ranked[:_TRACE_SOURCES]
    ]


@window_figure.register
def _clip(modality: Skeletons, why: Explanation, index: int, leading: Sequence[str]) -> Json:
    return {"clip": clip_view(why, index, modality.layout)}


@window_figure.register
def _row(modality: ReadyFeatures, why: Explanation, index: int, leading: Sequence[str]) -> Json:
    return {}


def _where(windows: Windows, row: int) -> Json:
    """Name a window as predictions.csv does."""
    where: Json = {"window": int(row), "subject": str(windows.subjects[row])}
    if windows.signal:
        where["recording"] = str(windows.recordings[row])
    if windows.signal and windows.cut is not Cut.CLIPS:
        start_s = windows.starts[row] / windows.signal.rate_hz
        where["start"] = f"at {start_s:.1f} s" if start_s < 3600 else f"after {duration(start_s)}"
    return where
