"""What the page shows of a network's values in time, and of a graph network's components."""

import numpy as np

from kinetrust.attribution.explanation import Explanation, TemporalAttribution
from kinetrust.reporting.packing import Json, packed, packed_in_time, percentiles

_JOINTS, _MOST_DOTS = 9, 120
# With many classes and components, each swarm gets fewer dots.
_DOTS_IN_ALL = 400_000


def temporal_view(why: Explanation, course: TemporalAttribution) -> Json:
    windows = why.evaluation.windows
    n_swarms = len(course.sizes) * max(1, len(course.components))
    n_dots = min(_MOST_DOTS, _DOTS_IN_ALL // (n_swarms * (_JOINTS + 1)))
    return {
        "tracks": [track.replace("_", " ") for track in course.tracks],
        "length_s": windows.length_s,
        "sizes": list(map(packed_in_time, course.sizes)),
        "swarms": [_swarms(why, course, code, n_dots) for code in range(len(course.sizes))],
    }


def _swarms(why: Explanation, course: TemporalAttribution, code: int, n_dots: int) -> list[Json]:
    """For each component: its leading joints, and then all the others as one."""
    places = why.contested(code)
    if not (places.size and course.components):
        return []
    dots = np.unique(np.linspace(0, len(places) - 1, n_dots).astype(int))
    pushes, levels = (
        array.reshape(len(array), len(course.components), -1).transpose(1, 2, 0)
        for array in (why.evidence_for(code, places), course.levels[places[dots]])
    )
    swarms = []
    for component, level in zip(pushes, levels, strict=True):
        top, rest = np.split(np.argsort(-np.abs(component).mean(axis=1), kind="stable"), [_JOINTS])
        values = np.vstack([component[top], component[rest].sum(axis=0)])[:, dots]
        ranks = np.array([percentiles(level[joint]) for joint in top])
        swarms.append(
            {"joints": top.tolist(), "values": packed(values, "int16"), "ranks": packed(ranks)}
        )
    return swarms
