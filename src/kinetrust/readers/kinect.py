"""The files of three Kinect data sets, all at 30 frames a second."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.core.arrays import Floats
from kinetrust.core.errors import InputError
from kinetrust.core.layouts import LAYOUTS, layout_for
from kinetrust.core.settings import Reading
from kinetrust.readers.files import check_file
from kinetrust.readers.pose import VIDEO_HZ, clip
from kinetrust.readers.table import EmptyTableError
from kinetrust.signal.raw import RawRecording
from kinetrust.signal.tally import Tally

_GAIT_SCHEMA = {"joint": pl.String(), "x": pl.Float32(), "y": pl.Float32(), "z": pl.Float32()}


def is_kinect_gait(data: bytes) -> bool:
    return data.lstrip()[:5].lower() == b"head;" and b"\nshoulder-cent" in data[:200].lower()


def read_kinect_gait(
    data: bytes, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """Lines of `joint;x;y;z`, twenty to a frame."""
    layout, commas = LAYOUTS["kinect-gait"], b"," in data[:200]
    n_joints = len(layout.joints)
    try:
        rows = pl.read_csv(
            data, has_header=False, separator=";", schema=_GAIT_SCHEMA, decimal_comma=commas
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{name} is not lines of joint;x;y;z: {str(error).splitlines()[0]}"
        ) from None
    rows = rows.drop_nulls("joint") if rows["joint"].has_nulls() else rows
    whole = len(rows) // n_joints * n_joints
    tally.add("rows-dropped", name, len(rows) - whole)
    joints = rows["joint"][:whole]
    if not whole:
        raise EmptyTableError(name)
    if layout_for(joints[:n_joints].to_list()).joints != layout.joints or not joints[
        n_joints:
    ].equals(joints[:-n_joints]):
        raise InputError(
            f"{name} does not list the same 20 joints in every frame. A line may be lost."
        )
    points = np.stack([rows[axis].to_numpy()[:whole] for axis in "xyz"], axis=1)
    return [clip(points.reshape(-1, n_joints, 3), layout, name, known, VIDEO_HZ)]


def read_utd_mhad(path: Path, name: str, known: Mapping[str, str]) -> list[RawRecording]:
    from scipy.io import loadmat

    check_file(path, name)
    try:
        points = np.asarray(loadmat(path, variable_names=["d_skel"])["d_skel"], dtype=np.float32)
    # SciPy raises many kinds of error on a damaged file.
    except Exception as error:
        raise InputError(
            f"{name} is not a MATLAB file with UTD-MHAD's `d_skel`: {error!r}."
        ) from None
    if points.ndim != 3 or points.shape[:2] != (20, 3) or not points.size:
        raise InputError(f"{name}: `d_skel` must be shaped (20, 3, frames); got {points.shape}.")
    return [clip(points.transpose(2, 0, 1), LAYOUTS["utd-mhad"], name, known, VIDEO_HZ)]


def read_ntu(path: Path, name: str, tally: Tally, known: Mapping[str, str]) -> list[RawRecording]:
    """Furniture is sometimes tracked as a body, so the one that moves most is read."""
    check_file(path, name)
    layout, lines = LAYOUTS["ntu25"], iter(filter(bytes.strip, path.read_bytes().splitlines()))
    # Identifiers stay text, since they are too long for a float.
    bodies: dict[bytes, dict[int, list[list[bytes]]]] = {}
    try:
        for frame in range(n_frames := int(next(lines, b"0"))):
            for _ in range(int(next(lines))):
                body = bodies.setdefault(next(lines).split()[0], {})
                body[frame] = [next(lines).split(maxsplit=3)[:3] for _ in range(int(next(lines)))]
        tracks = [
            (list(own), np.array(list(own.values()), dtype=np.float32).reshape(len(own), 25, 3))
            for own in bodies.values()
        ]
    except (StopIteration, ValueError):
        raise InputError(f"{name} ends early, or is not an NTU RGB+D skeleton file.") from None
    if not tracks:
        raise EmptyTableError(name)
    tally.add("several-people", name, len(tracks) > 1)
    frames, seen = max(tracks, key=lambda track: _movement(track[1]))
    points = np.full((n_frames, *seen.shape[1:]), np.nan, dtype=np.float32)
    points[frames] = seen
    return [clip(points, layout, name, known, VIDEO_HZ)]


def _movement(points: Floats) -> float:
    """Distance from each joint's usual place, which jitter adds little to."""
    tracked = np.isfinite(points).all(axis=2) & points.any(axis=2)
    return float(np.abs(points - np.median(points, axis=0))[tracked].sum())
