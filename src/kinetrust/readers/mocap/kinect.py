"""The files of three Kinect data sets, all at 30 frames a second."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kinetrust.data.layout import joint_key
from kinetrust.data.layouts import LAYOUTS
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.mocap.pose import VIDEO_HZ, clip
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import EmptyTableError
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

UTD_NAME = re.compile(r"(?:.*/)?a(\d+)_s(\d+)_t(\d+)_skeleton\.mat")
_GAIT = LAYOUTS["kinect-gait"]
_GAIT_SCHEMA = {"joint": pl.String(), "x": pl.Float32(), "y": pl.Float32(), "z": pl.Float32()}


def is_walk(source: Source) -> bool:
    start = source.text_head[:200].lower()
    return start.lstrip().startswith(b"head;") and b"\nshoulder-cent" in start


def read_walk(source: Source) -> list[RawRecording]:
    text = source.text()
    return [_walk(text, _parse_walks([text], source.name)[0], source)]


def read_walks(sources: Sequence[Source]) -> Iterator[list[RawRecording] | None]:
    """Read several files with one parse, which is twice as fast."""
    texts = [source.text() for source in sources]
    try:
        parsed = _parse_walks(texts, sources[0].name)
    # Read alone, the faulty file is named.
    except InputError:
        return
    for text, points, source in zip(texts, parsed, sources, strict=True):
        yield [_walk(text, points, source)] if len(points) >= len(_GAIT.joints) else None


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


def _walk(data: bytes, points: Floats, source: Source) -> RawRecording:
    name, n_joints = source.name, len(_GAIT.joints)
    n_frames, spare = divmod(len(points), n_joints)
    if not n_frames:
        raise EmptyTableError(name)
    first = [line.partition(b";")[0] for line in data[:4000].split()[:n_joints]]
    # If every frame is whole, the last head is followed by just the lines that are left over.
    left_over = data[data.rfind(first[0]) :].count(b";") // 3
    joints = tuple(joint_key(joint.decode(errors="replace")) for joint in first)
    if joints != _GAIT.joints or left_over != (spare or n_joints):
        raise InputError(
            f"{name} does not list the same 20 joints in every frame. A line may be lost."
        )
    source.tally.add("rows-dropped", name, spare)
    return clip(points[: n_frames * n_joints].reshape(-1, n_joints, 3), _GAIT, source, VIDEO_HZ)


def read_ntu(source: Source) -> list[RawRecording]:
    """Furniture is sometimes tracked as a body, so the one or two that move most are read."""
    path, name, n_bodies = source.path, source.name, source.options.bodies or 1
    layout, lines = LAYOUTS["ntu25"], iter(filter(bytes.strip, path.read_bytes().splitlines()))
    # Identifiers stay text, since they are too long for a float.
    bodies: dict[bytes, dict[int, list[list[bytes]]]] = {}
    try:
        for frame in range(n_frames := int(next(lines, b"0"))):
            for _ in range(int(next(lines))):
                body = bodies.setdefault(next(lines).split()[0], {})
                body[frame] = [next(lines).split(maxsplit=3)[:3] for _ in range(int(next(lines)))]
        tracks = [
            (list(body), np.array(list(body.values()), dtype=np.float32).reshape(len(body), 25, 3))
            for body in bodies.values()
        ]
    except (StopIteration, ValueError):
        raise InputError(f"{name} ends early, or is not an NTU RGB+D skeleton file.") from None
    if not tracks:
        raise EmptyTableError(name)
    source.tally.add("several-people", name, len(tracks) > n_bodies)
    tracks.sort(key=lambda track: -_movement(track[1]))
    points = np.full((n_frames, n_bodies, len(layout.joints), 3), np.nan, dtype=np.float32)
    for body_number, (frames, seen) in enumerate(tracks[:n_bodies]):
        points[frames, body_number] = seen
    layout = layout.paired() if n_bodies == 2 else layout
    return [clip(points.reshape(n_frames, -1, 3), layout, source, VIDEO_HZ)]


def _movement(points: Floats) -> float:
    """Distance from each joint's usual place, which jitter adds little to."""
    tracked = np.isfinite(points).all(axis=2) & points.any(axis=2)
    return float(np.abs(points - np.median(points, axis=0))[tracked].sum())
