"""What the readers of skeletons share: confidence, frame rates, and the choice of layout."""

from itertools import combinations
from pathlib import Path

import numpy as np

from kinetrust.data.layout import Layout
from kinetrust.data.layouts import LAYOUTS, layout_for, named_layout
from kinetrust.data.options import Reading
from kinetrust.data.points import least_confidence
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import is_table
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import column_key
from kinetrust.readers.tables.loading import read_table
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError

VIDEO_HZ = 30.0
# In the right layout, limbs are under this share of the mean distance between two joints.
_LIMB_SHARE = 0.45


def given_layout(options: Reading) -> Layout | None:
    """Give the layout that the user named, or listed in a table of joint, parent and part."""
    layout = options.layout
    if layout is None or isinstance(layout, Layout):
        return layout
    if not is_table(str(layout)):
        return named_layout(str(layout))
    table = read_table(Path(layout), Path(layout).name)
    cells = {column_key(name): table.texts(name) for name in table.frame.columns}
    if "joint" not in cells:
        raise InputError(f"{table.name} needs a `joint` column, and may have `parent` and `part`.")
    parents, parts = (
        dict(zip(cells["joint"], cells.get(key, []), strict=False)) for key in ("parent", "part")
    )
    return Layout.of(cells["joint"], parents, parts)


def unscored(points: Floats, confidences: Floats) -> Bools:
    """Mark the joints that a tracker derives and never scores, as some do the trunk's.

    Their confidence is mostly exactly 0, yet they move among the seen joints, as a guess at a limb
    outside the picture does not. `points` are shaped (joints, axes, frames).
    """
    never = np.mean(confidences == 0, axis=1) > 0.5
    if never.all() or not never.any():
        return np.zeros_like(never)
    low, high = np.fmin.reduce(points[~never]), np.fmax.reduce(points[~never])
    margin = 0.1 * (high - low).max(axis=0)
    among = ((points > low - margin) & (points < high + margin)).all(axis=1)
    return never & (among.mean(axis=1) > 0.5) & np.diff(points).any(axis=(1, 2))


def confident(points: Floats, confidence: Floats, options: Reading) -> Floats:
    """Make the points of low confidence missing. `confidence` must broadcast against them."""
    return np.where(confidence < least_confidence(options), np.nan, points)


def frame_rate(name: str, options: Reading, tally: Tally) -> float:
    if not options.rate_hz:
        tally.add("rate-assumed", name)
    return options.rate_hz or VIDEO_HZ


def guess_layout(points: Floats, name: str, options: Reading, tally: Tally) -> Layout:
    """Name numbered joints. Several layouts have one length, so the limbs must also be short."""
    numbered = [f"joint {place + 1}" for place in range(points.shape[1])]
    if given := given_layout(options):
        return layout_for(numbered, given)
    some = points[:: len(points) // 50 + 1]

    def mean_length(pairs: list[tuple[int, int]]) -> float:
        first, second = np.transpose(pairs)
        lengths = np.linalg.norm(some[:, first] - some[:, second], axis=2)
        return float(np.nansum(lengths) / max(np.isfinite(lengths).sum(), 1))

    alike = [layout for layout in LAYOUTS.values() if len(layout.joints) == len(numbered)]
    lengths = sorted((mean_length(layout.limbs), layout.name) for layout in alike)
    limit = _LIMB_SHARE * mean_length(list(combinations(range(len(numbered)), 2)))
    if lengths and lengths[0][0] < min([limit, *(0.85 * length for length, _ in lengths[1:])]):
        tally.add("layout-inferred", lengths[0][1])
        return LAYOUTS[lengths[0][1]]
    tally.add("layout-unknown", name)
    return Layout.of(numbered)


def clip(
    points: Floats, layout: Layout, source: Source, rate_hz: float, frames: Ints | None = None
) -> RawRecording:
    """Wrap points shaped (frames, joints, dimensions). `frames` numbers them if some are absent."""
    numbers = np.arange(len(points)) if frames is None else frames
    stream = Stream(
        layout.channels(points.shape[2]),
        np.ascontiguousarray(points.reshape(len(points), -1).T, dtype=np.float32),
        np.rint(numbers * (NS_PER_S / rate_hz)).astype(np.int64),
        layout=layout,
    )
    return source.of_streams([stream])
