"""From windows to a table of features."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinetrust.data.channels import Channel, rows_by_source
from kinetrust.data.features import FeatureTable
from kinetrust.data.layout import Layout
from kinetrust.data.windows import SHORTEST_WINDOW, Signal, Windows
from kinetrust.features.pose import Pose, RawSignal, pose_frames
from kinetrust.features.sensor.classic import classic_features
from kinetrust.features.sensor.feature_set import FeatureSet
from kinetrust.features.sensor.rich import rich_features
from kinetrust.features.sensor.turn import turn_features
from kinetrust.features.skeleton.body import vertical_axis, visible_joints
from kinetrust.features.skeleton.limbs import LimbFeatures
from kinetrust.features.skeleton.motion import MotionFeatures
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.cluster import is_clustered, remotely
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.spill import allocate
from kinetrust.runtime.text import listing

if TYPE_CHECKING:
    import polars as pl

FEATURE_SETS = {"rich": rich_features, "classic": classic_features, "turn": turn_features}
_SKELETON_SETS = ("motion", "limbs")
Features = FeatureSet | MotionFeatures | LimbFeatures | RawSignal
# What networks read. These keep the axis of time.
SEQUENCES = ("raw", "pose", "pose-full")
# Windows go through in chunks of about this many samples, small enough for the processor's cache.
_CHUNK_SAMPLES, _CHUNK_FRAMES = 2**15, 2**11
_CHUNKS_A_JOURNEY = 16
# Below this range, the floor under variances and energies would blur a signal's features.
_SMALLEST_RANGE = 1e-3


def extract_features(
    windows: Windows, *, features: str = "auto", jobs: int | None = None
) -> "pl.DataFrame":
    """Compute a table with one row a window and one column a feature.

    Parameters
    ----------
    features
        ``rich`` or ``classic`` for sensors, ``motion`` or ``limbs`` for skeletons, or ``ready`` for
        those that came with the data. ``auto`` is the first of these that applies.
    jobs
        Threads to use; all cores by default.

    See Also
    --------
    describe_features : What each column measures.
    """
    import polars as pl

    if features in SEQUENCES:
        raise InputError(f"{features} is what a network reads, and no table. See windows.x.")
    table = compute_features(windows, features, jobs)
    return pl.DataFrame(table.values, [feature.name for feature in table.features], orient="row")


def describe_features(windows: Windows, *, features: str = "auto") -> "pl.DataFrame":
    """List the columns of `extract_features`: name, description, sources, signal and family."""
    import polars as pl

    name = resolve_feature_set(windows, features)
    described = (
        windows.table if windows.table and name == "ready" else build_features(windows, name)
    ).features
    return pl.DataFrame([vars(feature) | {"sources": [*feature.sources]} for feature in described])


def resolve_feature_set(windows: Windows, name: str) -> str:
    # Of sensor windows, only turns differ in length.
    sensors = [*FEATURE_SETS, "raw"] if windows.length_s else ["turn"]
    own = [*_SKELETON_SETS, *SEQUENCES] if windows.layout else sensors if windows.signal else []
    possible = [*own, *(["ready"] if windows.table else [])]
    # A network for any signal reads the pose of clips that differ in length.
    if name == "raw" and windows.layout and not windows.length_s:
        name = "pose"
    if name != "auto" and name not in possible:
        raise InputError(
            f"This data has no feature set {name!r}. Choose {listing(possible, last='or')}."
        )
    return possible[0] if name == "auto" else name


def compute_features(windows: Windows, name: str, jobs: int | None) -> FeatureTable:
    name = resolve_feature_set(windows, name)
    if windows.table and name == "ready":
        return windows.table
    return compute_table(windows, build_features(windows, name), jobs)


class FeaturePlan(NamedTuple):
    """All that a feature function depends on, so that it can be rebuilt without the data.

    `n_samples` is the shortest window, or a pose's frames. `gains` are as in `FeatureSet`, and
    `vertical` as in `MotionFeatures`.
    """

    name: str
    channels: tuple[Channel, ...]
    rate_hz: float
    n_samples: int
    layout: Layout | None
    anchors: Layout | None
    gains: tuple[float, ...] = ()
    vertical: int = 1

    def build(self) -> Features:
        name, channels, rate_hz, n_samples, layout, anchors, gains, vertical = self
        if name == "raw":
            return RawSignal(channels, n_samples)
        if not layout:
            feature_set = FEATURE_SETS[name](channels, n_samples, rate_hz)
            feature_set.gains = gains
            return feature_set
        if name == "limbs":
            return LimbFeatures(layout)
        if name in SEQUENCES:
            return Pose(channels, n_samples, anchors or layout)
        return MotionFeatures(
            layout, len(channels) // len(layout.joints), rate_hz, anchors, vertical
        )


def build_features(windows: Windows, name: str) -> Features:
    return plan_features(windows, name).build()


def plan_features(windows: Windows, name: str) -> FeaturePlan:
    assert windows.signal
    channels, layout, rate_hz = windows.signal.channels, windows.layout, windows.signal.rate_hz
    if (n_samples := int(windows.lengths.min())) < SHORTEST_WINDOW:
        raise InputError(
            f"The windows have {n_samples} samples ({n_samples / rate_hz:.3g} s), and features "
            f"need {SHORTEST_WINDOW} ({SHORTEST_WINDOW / rate_hz:.3g} s). Choose longer windows."
        )
    anchors = visible_joints(layout, windows.signal.arrays) if layout else None
    if name.startswith("pose"):
        n_samples = pose_frames(windows.lengths, rate_hz, full=name != "pose")
    gains = _gains(windows.signal) if name == "rich" else ()
    vertical = vertical_axis(anchors, windows.signal.arrays) if anchors and name == "motion" else 1
    return FeaturePlan(name, channels, rate_hz, n_samples, layout, anchors, gains, vertical)


def _gains(signal: Signal) -> tuple[float, ...]:
    """Give the powers of 1,000 that bring tiny signals, such as an EMG in volts, above 1."""
    gains, some = np.ones(len(signal.channels)), signal.arrays[:: len(signal.arrays) // 200 + 1]
    for rows in rows_by_source(signal.channels).values():
        if signal.channels[rows[0]].quantity in ("", "mag"):
            spans = (np.ptp(a[:, :: a.shape[1] // 10_000 + 1][rows], axis=1).max() for a in some)
            if 0 < (span := float(max(spans))) < _SMALLEST_RANGE:
                gains[rows] = 1000 ** min(10.0, np.ceil(-np.log10(span) / 3))
    return tuple(gains.tolist()) if gains.max() > 1 else ()


def compute_table(windows: Windows, feature_set: Features, jobs: int | None) -> FeatureTable:
    in_time = [feature_set.n_samples] if isinstance(feature_set, RawSignal) else []
    values = allocate((len(windows), len(feature_set.features), *in_time), np.float32)
    chunk_samples = _CHUNK_FRAMES if windows.layout else _CHUNK_SAMPLES
    chunks = [
        alike[first : first + size]
        for alike in rows_by_code(windows.lengths)
        for size in [max(1, chunk_samples // int(windows.lengths[alike[0]]))]
        for first in range(0, len(alike), size)
    ]

    # A chunk alone takes less time than its journey to a cluster.
    size = _CHUNKS_A_JOURNEY if is_clustered() else 1
    bundles = [chunks[first : first + size] for first in range(0, len(chunks), size)]

    def fill(bundle: list[Ints]) -> None:
        computed = remotely(_compute, feature_set, list(map(windows.take, bundle)))
        for rows, chunk in zip(bundle, computed, strict=True):
            values[rows] = chunk
            # Only a skeleton's hidden joints leave a feature empty.
            if (broken := np.isinf(chunk) if windows.layout else ~np.isfinite(chunk)).any():
                row = rows[broken.nonzero()[0][0]]
                raise InputError(
                    f"{windows.recordings[row]} has values up to "
                    f"{np.nanmax(np.abs(windows.take([row]))):.3g}, too large for a sensor. Leave "
                    "out that column, or rescale it."
                )

    list(in_threads(fill, bundles, step="Computing features", jobs=jobs))
    return FeatureTable(values, feature_set.features)


def _compute(feature_set: Features, chunks: list[Floats]) -> list[Floats]:
    with np.errstate(all="ignore"):
        return list(map(feature_set, chunks))
