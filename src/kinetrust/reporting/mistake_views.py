"""Missed events and false alarms, each with its signal, its score over time and its reasons."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.attribution.explanation import Explanation
from kinetrust.reporting.explanation_views import shown_sources, signal_traces, strongest
from kinetrust.reporting.packing import Json, rounded
from kinetrust.tasks.events import Detections, Events, Watch
from kinetrust.validation.evaluation import Evaluation

# How many windows' lengths are shown on each side of the deciding one.
_CONTEXT = 2


def mistakes_view(result: Evaluation, why: Explanation | None) -> list[Json]:
    task, tested = result.task, result.tested
    if not (isinstance(task, Events) and isinstance(tested, Detections)):
        return []
    watch, kinds = Watch(result.windows, tested.rows), task.mistakes(result.windows, tested)
    why = why if why and why.protocol == result.headline else None
    leading = why.importance("source").names if why else ()
    return [
        {"is_missed": is_missed, "during": activity, "span": _seconds(watch, peak, span)}
        | _around(watch, tested, peak, leading)
        | {"force": why and _force(why, tested.rows[peak], task.code)}
        for is_missed, (spans, peaks) in zip((True, False), (k.shown() for k in kinds), strict=True)
        for span, peak, activity in zip(spans, peaks, watch.activities(spans), strict=True)
    ]


def _seconds(watch: Watch, place: int, samples: NDArray[Any]) -> list[float]:
    """Give places on the events' axis as times in the recording of one tested window."""
    origin = watch.bounds[place, 0] - watch.windows.starts[watch.rows[place]]
    return ((samples - origin) / watch.rate_hz).round(3).tolist()


def _around(watch: Watch, tested: Detections, place: int, leading: tuple[str, ...]) -> Json:
    windows, row, signal = watch.windows, watch.rows[place], watch.windows.signal
    assert signal
    length, offset = windows.lengths[row], signal.offsets[row]
    first = max(0, offset - _CONTEXT * length)
    samples = signal.arrays[signal.parts[row]][:, first : offset + (_CONTEXT + 1) * length]
    start = watch.bounds[place, 0] - offset + first
    shown = start + np.array([0, samples.shape[1]])
    near = slice(*np.searchsorted(watch.bounds[:, 1], shown, "right"))
    events = watch.events[(watch.events[:, 0] < shown[1]) & (watch.events[:, 1] > shown[0])]
    # A skeleton's hidden joints cannot be drawn.
    whole = [
        name for name, rows in shown_sources(signal).items() if np.isfinite(samples[rows]).all()
    ]
    ranked = [name for name in leading or whole if name in whole]
    return {
        "subject": str(windows.subjects[row]),
        "recording": str(windows.recordings[row]),
        "shown": _seconds(watch, place, shown),
        "window": _seconds(watch, place, watch.bounds[place]),
        "events": _seconds(watch, place, events),
        "traces": signal_traces(signal, samples, ranked[:2]),
        "times": _seconds(watch, place, watch.bounds[near, 1]),
        "levels": tested.levels[near].round(2).tolist(),
        "threshold": float(tested.levels[place] - tested.margins[place]),
    }


def _force(why: Explanation, row: int, code: int) -> Json | None:
    """Give the pushes toward the event, whichever way the window was decided."""
    if not (places := np.flatnonzero(why.rows == row)).size:
        return None
    toward = np.eye(2)[code] - np.eye(2)[1 - code] * (why.rivals is not None)
    groups, shares = why.membership("group")
    names, (pushes,) = strongest(groups, (why.values[places] @ toward) @ shares, "groups")
    return {
        "base": float(why.base[places[0]] @ toward),
        "names": names,
        "pushes": rounded(pushes),
        "predicted": code,
        "rival": None if why.rivals is None else 1 - code,
    }
