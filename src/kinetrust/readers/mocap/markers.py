"""Makes a skeleton of a motion capture file's markers or joints."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import AXES, MAX_CHANNELS
from kinetrust.data.column_use import LEFT_OUT, ColumnUse
from kinetrust.data.layout import Layout, joint_key
from kinetrust.data.layouts import layout_for
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.readers.mocap.pose import given_layout
from kinetrust.readers.named_channels import unique_names
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import matches
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_METRES = {"mm": 1e-3, "cm": 1e-2, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_LENGTH_SPELLINGS = {"millimet": "mm", "centimet": "cm", "met": "m", "inch": "in", "feet": "ft"}
# How Vicon, Motive and Cortex name a point that was tracked but not identified.
_UNLABELLED = re.compile(r"\*\d+|unlabell?ed.*|u_\d+", re.IGNORECASE)
# The words of animation rigs, which `Layout` does not place.
_PARTS = {
    "trunk": r"hips",
    "arm": r"(left|right)_.*(arm|collar).*",
    "leg": r"(left|right)_.*(leg|thigh|shank|shin).*",
}


def metres_per(unit: str, source: Source) -> float:
    """Give 1 for a length of unknown unit, with a finding."""
    unit = unit.strip().casefold()
    unit = next(
        (short for start, short in _LENGTH_SPELLINGS.items() if unit.startswith(start)), unit
    )
    source.tally.add("length-unit-unknown", source.name, unit not in _METRES)
    return _METRES.get(unit, 1.0)


def chosen_markers(source: Source, labels: Sequence[str]) -> dict[int, str]:
    """Give the markers to read, by their places, without the prefix that names their wearer.

    Of several people and props, the one with most markers is read, unless --channels chooses.
    """
    options = source.options
    wearers, names = [], []
    for label in labels:
        wearer, _, name = label.rpartition(":")
        wearers.append(wearer)
        names.append(name.strip())

    def is_wanted(place: int) -> bool:
        spellings = (labels[place], names[place], f"{joint_key(names[place])}_x")
        is_chosen = _any_fits(spellings, options.channels or ["*"])
        return is_chosen and not _any_fits(spellings, options.ignore or [])

    labelled = [p for p, name in enumerate(names) if name and not _UNLABELLED.fullmatch(name)]
    wanted = [place for place in labelled or range(len(labels)) if is_wanted(place)]
    kept = _on_main_body(source, {place: wearers[place] for place in wanted})
    for place, label in enumerate(labels):
        if place in kept:
            source.tally.columns[label] = ColumnUse("joint")
        elif place in wanted or (labelled and place not in labelled):
            source.tally.ignore_column(label or "unnamed", "it is no marker of the main body")
        else:
            source.tally.columns[label] = LEFT_OUT
    if not 2 <= len(kept) <= MAX_CHANNELS // len(AXES):
        raise InputError(
            f"{source.name} gives {len(kept):,} markers, and a skeleton has 2 to "
            f"{MAX_CHANNELS // len(AXES)}. Choose with --channels among {listing(labels, most=12)}."
        )
    chosen = [names[place] for place in sorted(kept)]
    return dict(zip(sorted(kept), unique_names(chosen, [*map(joint_key, chosen)]), strict=True))


def _any_fits(spellings: Sequence[str], globs: Sequence[str]) -> bool:
    return any(matches(spelling, glob) for spelling in spellings for glob in globs)


def _on_main_body(source: Source, wearers: Mapping[int, str]) -> set[int]:
    """Give the places of the markers on the person or prop that has most."""
    counts = Counter(wearers.values())
    main = max(counts, key=counts.__getitem__, default="")
    source.tally.add("several-people", source.name, len(counts.keys() - {""}) > 1)
    return {place for place, wearer in wearers.items() if wearer == main}


def marker_recording(
    source: Source,
    names: Sequence[str],
    points: Floats,
    seconds: Floats,
    parents: Mapping[str, str] | None = None,
) -> RawRecording:
    """Wrap points shaped (markers, 3, frames), which are NaN where a marker is hidden."""
    if not len(seconds) or not np.abs(seconds).max() < 4e9:
        raise InputError(f"{source.name} has no frames, or impossible times.")
    given = given_layout(source.options)
    layout = Layout.of(names, parents) if parents and not given else layout_for(names, given)
    parts = [_part(joint, part) for joint, part in zip(layout.joints, layout.parts, strict=True)]
    layout = replace(layout, parts=tuple(parts))
    values = points.reshape(-1, len(seconds)).astype(np.float32, copy=False)
    times = np.rint(seconds * NS_PER_S).astype(np.int64)
    return source.of_streams([Stream(layout.channels(len(AXES)), values, times, layout=layout)])


def _part(joint: str, part: str) -> str:
    if part != "other":
        return part
    part = next((name for name, pattern in _PARTS.items() if re.fullmatch(pattern, joint)), part)
    return f"{'left' if joint[0] == 'l' else 'right'} {part}" if part in ("arm", "leg") else part
