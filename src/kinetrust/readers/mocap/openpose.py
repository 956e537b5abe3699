"""OpenPose's output: a folder with one JSON file a frame."""

import json
import re
from pathlib import Path

import numpy as np

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.files import check_file
from kinetrust.readers.mocap.pose import clip, confident, frame_rate, guess_layout
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import natural_key

# A person is the one seen up to this many frames before, if within this share of their size.
_MEMORY_FRAMES, _NEAR = 90, 0.3
# What OpenPose has called the body's points, from the newest version to the oldest.
_KEYS = ("pose_keypoints_2d", "pose_keypoints", "body_parts")
_Track = dict[int, Floats]


def is_openpose(folder: Source) -> bool:
    if (first := min(folder.path.glob("[!.]*.json"), default=None)) is None or not first.is_file():
        return False
    return b'"people"' in folder.file(first.name).head[:200]


def read_openpose(source: Source) -> list[RawRecording]:
    """People are followed from frame to frame, and the one largest for longest is read."""
    name, options, tally = source.name, source.options, source.tally
    paths = sorted(source.path.glob("[!.]*.json"), key=lambda path: natural_key(path.name))
    numbers = [int((re.findall(r"\d{1,12}", path.stem) or [0])[-1]) for path in paths]
    numbers = numbers if len(set(numbers)) == len(paths) else list(range(len(paths)))
    tracks: list[_Track] = []
    recent: list[_Track] = []
    for frame, path in enumerate(paths):
        recent = [track for track in recent if frame - next(reversed(track)) <= _MEMORY_FRAMES]
        people = _read_people(path, f"{name}/{path.name}", options)
        tally.add("several-people", name, len(people) > 1 and not tally.has("several-people", name))
        for pose in sorted(people, key=_size, reverse=True):
            free = [track for track in recent if frame not in track]
            distances = [_distance(pose, next(reversed(track.values()))) for track in free]
            if distances and min(distances) < _NEAR:
                free[int(np.argmin(distances))][frame] = pose
            else:
                tracks.append({frame: pose})
                recent.append(tracks[-1])
    if not tracks:
        raise InputError(
            f"{name}: OpenPose found nobody in any frame. Try a lower --min-confidence."
        )
    main = max(tracks, key=lambda track: sum(map(_size, track.values())))
    points = np.full((len(paths), *next(iter(main.values())).shape), np.nan)
    points[list(main)] = list(main.values())
    layout = guess_layout(points, name, options, tally)
    return [clip(points, layout, source, frame_rate(name, options, tally), np.array(numbers))]


def _read_people(path: Path, name: str, options: Reading) -> list[Floats]:
    check_file(path, name)
    try:
        found = [
            np.array(person[next((k for k in _KEYS if k in person), _KEYS[0])], float).reshape(
                -1, 3
            )
            for person in json.loads(path.read_bytes())["people"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is not a frame of OpenPose's: {error!r}.") from None
    poses = (
        confident(xyc[:, :2], np.where(xyc[:, :2].any(1), xyc[:, 2], -1)[:, None], options)
        for xyc in found
    )
    return [pose for pose in poses if np.isfinite(pose).all(axis=1).sum() >= 2]


def _size(pose: Floats) -> float:
    return float(np.linalg.norm(np.nanmax(pose, axis=0) - np.nanmin(pose, axis=0)))


def _distance(pose: Floats, other: Floats) -> float:
    steps = np.linalg.norm(pose - other, axis=1) if pose.shape == other.shape else np.array([])
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) / (max(_size(pose), _size(other)) or 1) if steps.size else np.inf
