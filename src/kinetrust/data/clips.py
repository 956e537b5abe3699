"""Checks skeleton clips that come as arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.data.findings import Finding
from kinetrust.data.layout import Layout
from kinetrust.data.layouts import joint_columns, layout_for, looks_like_skeleton, named_layout
from kinetrust.data.points import LONGEST_HOLE_S, mend_points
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
        joints = names or [f"joint {i + 1}" for i in range(clips[0].shape[2])]
        given, names = layout_for(joints, given).paired(), None
        clips = [np.concatenate(clip.swapaxes(0, 1), axis=1) for clip in clips]
    shapes = {clip.shape[1:] if clip.ndim == 3 else clip.shape[:1] for clip in clips}
    if not clips or len(shapes) != 1 or not all(clip.size for clip in clips):
        raise InputError(f"All clips need frames and the same joints, and the shape {_SHAPES}.")
    (shape,) = shapes
    if (
        names
        and clips[0].ndim == 2
        and shape == (len(names),)
        and (columns := joint_columns(*names))
    ):
        axes = [axis for axis in AXES if all(axis in own for own in columns.values())]
        rows = [names.index(own[axis]) for own in columns.values() for axis in axes]
        found, flat = layout_for(list(columns), given), [clip[rows] for clip in clips]
    elif clips[0].ndim == 3 and shape[1] in (2, 3):
        found = layout_for(names or [f"joint {i + 1}" for i in range(shape[0])], given)
        if len(found.joints) != shape[0]:
            raise InputError(f"Got {len(found.joints)} names for clips with {shape[0]} joints.")
        if shape[1] == 3 and all(_ends_in_confidence(clip) for clip in clips):
            raise InputError(
                "The third coordinate lies between 0 and 1 while x and y look like pixels, so it "
                "seems to be a confidence. Set doubtful points to NaN, and pass x[..., :2]."
            )
        flat = [np.ascontiguousarray(clip.reshape(len(clip), -1).T) for clip in clips]
    else:
        raise InputError(f"Each clip must be shaped {_SHAPES}; got {clips[0].shape}.")
    mended, filled, hidden = zip(
        *(mend_points(clip, found, np.arange(clip.shape[1]) / rate_hz) for clip in flat),
        strict=True,
    )
    return list(mended), found, list(_hole_findings(filled, hidden))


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
