"""Checks skeleton clips that come as arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.data.findings import Finding
from kinetrust.data.layout import Layout
from kinetrust.data.layouts import joint_columns, layout_for, looks_like_skeleton, named_layout
from kinetrust.data.points import LONGEST_HOLE_S, fill_missing_points
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing

_SHAPES = (
    "(frames, joints, 2 or 3), (frames, 2 bodies, joints, 2 or 3), or (channels, frames) with "
    "channels named as in `left_wrist_x`"
)


def holds_clips(x: Any, names: Sequence[str] | None) -> bool:
    first = x[0] if isinstance(x, list | tuple | np.ndarray) and len(x) else None
    return getattr(first, "ndim", 0) in (3, 4) or bool(names and looks_like_skeleton(names))


def checked_clips(
    x: Any, names: Sequence[str] | None, layout: str | Layout | None, rate_hz: float
) -> tuple[list[Floats], Layout, list[Finding]]:
    """Give each clip as (joints x dimensions, frames), with short holes filled, and the layout."""
    given = named_layout(layout) if isinstance(layout, str) else layout
    try:
        clips = [np.array(clip, dtype=np.float32) for clip in x]
    except (TypeError, ValueError) as error:
        raise InputError(f"Each clip must be numbers shaped {_SHAPES}: {error}") from None
    if clips and all(clip.ndim == 4 and clip.shape[1] == 2 for clip in clips):
        given, names = layout_for(names or _numbered(clips[0].shape[2]), given).paired(), None
        clips = [np.concatenate(clip.swapaxes(0, 1), axis=1) for clip in clips]
    shapes = {clip.shape[1:] if clip.ndim == 3 else clip.shape[:1] for clip in clips}
    if len(shapes) != 1 or not all(clip.size for clip in clips):
        raise InputError(f"All clips need frames and the same joints, and the shape {_SHAPES}.")
    flat, found = (_from_points if clips[0].ndim == 3 else _from_channels)(
        clips, names or (), given
    )
    cleaned, filled, hidden = zip(
        *(fill_missing_points(clip, found, np.arange(clip.shape[1]) / rate_hz) for clip in flat),
        strict=True,
    )
    return list(cleaned), found, list(_hole_findings(filled, hidden))


def _from_channels(
    clips: list[Floats], names: Sequence[str], given: Layout | None
) -> tuple[list[Floats], Layout]:
    columns = joint_columns(*names)
    if not columns or clips[0].shape[:-1] != (len(names),):
        raise InputError(f"Each clip must be shaped {_SHAPES}; got {clips[0].shape}.")
    axes = [axis for axis in AXES if all(axis in joint for joint in columns.values())]
    rows = [names.index(joint[axis]) for joint in columns.values() for axis in axes]
    return [clip[rows] for clip in clips], layout_for(list(columns), given)


def _from_points(
    clips: list[Floats], names: Sequence[str], given: Layout | None
) -> tuple[list[Floats], Layout]:
    _, n_joints, n_dimensions = clips[0].shape
    if n_dimensions not in (2, 3):
        raise InputError(f"Each clip must be shaped {_SHAPES}; got {clips[0].shape}.")
    found = layout_for(names or _numbered(n_joints), given)
    if len(found.joints) != n_joints:
        raise InputError(f"Got {len(found.joints)} names for clips with {n_joints} joints.")
    if n_dimensions == 3 and all(map(_ends_in_confidence, clips)):
        raise InputError(
            "The third coordinate lies between 0 and 1 while x and y look like pixels, so it "
            "seems to be a confidence. Set doubtful points to NaN, and pass x[..., :2]."
        )
    return [np.ascontiguousarray(clip.reshape(len(clip), -1).T) for clip in clips], found


def _numbered(n_joints: int) -> list[str]:
    return [f"joint {number + 1}" for number in range(n_joints)]


def _hole_findings(filled: Sequence[int], hidden: Sequence[int]) -> Iterator[Finding]:
    for code, counts, wording in [
        ("points-filled", filled, f"Filled in {{}} in holes of up to {LONGEST_HOLE_S} s, in {{}}."),
        ("points-hidden", hidden, "Left {} missing in longer holes, in {}."),
    ]:
        if any(counts):
            clips = listing((f"clip {place}" for place in np.flatnonzero(counts)), most=3)
            message = wording.format(count(sum(counts), "key point"), clips)
            yield Finding(code, "info", f"{message} A point is missing if it is NaN or all zeros.")


def _ends_in_confidence(clip: Floats) -> bool:
    third = np.nan_to_num(clip[..., 2])
    return bool(
        third.min() >= 0 and 0 < third.max() <= 1 and np.nan_to_num(clip[..., :2]).max() > 20
    )
