"""The files of three Kinect data sets, all at 30 frames a second."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.data.layout import joint_key
from kinetrust.data.layouts import LAYOUTS
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import check_file
from kinetrust.readers.mocap.pose import VIDEO_HZ, clip
from kinetrust.readers.tables.table import EmptyTableError
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

_GAIT_SCHEMA = {"joint": pl.String(), "x": pl.Float32(), "y": pl.Float32(), "z": pl.Float32()}


def is_kinect_gait(data: bytes) -> bool:
    return data[:200].lstrip()[:5].lower() == b"head;" and b"\nshoulder-cent" in data[:200].lower()


def read_kinect_gait(
    data: bytes, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    return [_walk(data, _parse_walks([data], name)[0], name, tally, known)]


def read_kinect_walks(
    files: Sequence[tuple[bytes, str, Mapping[str, str]]], tally: Tally
) -> list[RawRecording]:
    """Read several files with one parse, which is twice as fast."""
    parsed = _parse_walks([data for data, *_ in files], files[0][1])
    return [
        _walk(data, points, name, tally, known)
        for (data, name, known), points in zip(files, parsed, strict=True)
    ]


def _parse_walks(texts: Sequence[bytes], name: str) -> list[Floats]:
    """Give each text's lines of `joint;x;y;z` as an array shaped (lines, 3)."""
    data = b"".join(text if text.endswith(b"\n") else text + b"\n" for text in texts)
    try:
        scan = pl.scan_csv(
            data,
            has_header=False,
            separator=";",
            schema=_GAIT_SCHEMA,
            decimal_comma=b"," in data[:200],
        )
        rows = scan.drop("joint").collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{name} is not lines of joint;x;y;z: {str(error).splitlines()[0]}"
        ) from None
    sizes = [np.count_nonzero(np.frombuffer(text, np.uint8) == ord(";")) // 3 for text in texts]
    points = (rows if len(rows) == sum(sizes) else rows.drop_nulls()).to_numpy(order="c")
    if len(points) != sum(sizes):
        raise InputError(f"{name} has a line without its joint, x, y and z.")
    return np.split(points, np.cumsum(sizes)[:-1])


def _walk(
    data: bytes, points: Floats, name: str, tally: Tally, known: Mapping[str, str]
) -> RawRecording:
    layout = LAYOUTS["kinect-gait"]
    n_joints = len(layout.joints)
    n_frames, spare = divmod(len(points), n_joints)
    if not n_frames:
        raise EmptyTableError(name)
    first = [line.partition(b";")[0] for line in data[:4000].split()[:n_joints]]
    # If every frame is whole, the last head is followed by just the lines that are left over.
    left_over = data[data.rfind(first[0]) :].count(b";") // 3
    if tuple(
        joint_key(own.decode(errors="replace")) for own in first
    ) != layout.joints or left_over != (spare or n_joints):
        raise InputError(
            f"{name} does not list the same 20 joints in every frame. A line may be lost."
        )
    tally.add("rows-dropped", name, spare)
    return clip(
        points[: n_frames * n_joints].reshape(-1, n_joints, 3), layout, name, known, VIDEO_HZ
    )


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


def read_ntu(
    path: Path, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """Furniture is sometimes tracked as a body, so the one or two that move most are read."""
    n_bodies = options.bodies or 1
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
    tally.add("several-people", name, len(tracks) > n_bodies)
    tracks.sort(key=lambda track: -_movement(track[1]))
    points = np.full((n_frames, n_bodies, len(layout.joints), 3), np.nan, dtype=np.float32)
    for body_number, (frames, seen) in enumerate(tracks[:n_bodies]):
        points[frames, body_number] = seen
    layout = layout.paired() if n_bodies == 2 else layout
    return [clip(points.reshape(n_frames, -1, 3), layout, name, known, VIDEO_HZ)]


def _movement(points: Floats) -> float:
    """Distance from each joint's usual place, which jitter adds little to."""
    tracked = np.isfinite(points).all(axis=2) & points.any(axis=2)
    return float(np.abs(points - np.median(points, axis=0))[tracked].sum())
