"""Biovision's BVH: a tree of joints, and each one's rotations and shifts in every frame."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from kinetrust.data.channels import AXES, MAX_CHANNELS, POSITION, Channel
from kinetrust.data.layout import NO_PARENT, joint_key
from kinetrust.preprocessing.raw import RawRecording, Stream, even_times
from kinetrust.readers.mocap.markers import chosen_markers, marker_recording
from kinetrust.readers.named_channels import as_chosen, unique_names
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate

_MOTION = re.compile(rb"(?i)\bMOTION\s+Frames:\s*(\d{1,9})\s+Frame +Time:\s*(\S+)")
_STATEMENT = re.compile(
    r"(?i)\b(ROOT|JOINT|End)[ \t]+([^{\n]*)|\bOFFSET((?:\s+[^\s{}]+){3})"
    r"|\bCHANNELS\s+\d+((?:\s+[XYZ](?:position|rotation))*)|(\})"
)
_CHUNK_FRAMES = 2**11


@dataclass
class _Joint:
    """`channels` are such as ``zrotation``, and each has its column in a frame."""

    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: dict[str, int] = field(default_factory=dict)


def read_bvh(source: Source) -> Iterator[RawRecording]:
    """Give the joints' positions, or for --kind signal their angles."""
    text = source.text()
    try:
        if not (motion := _MOTION.search(text)):
            raise ValueError("it lacks the lines MOTION, Frames and Frame Time")
        joints = _parse_hierarchy(text[: motion.start()].decode())
        rate_hz = _frame_rate(motion[2].decode())
        frames = _parse_frames(source, text[motion.end() :], joints, int(motion[1]))
    except (ValueError, IndexError) as error:
        raise InputError(f"{source.name} is not a whole BVH file: {error}.") from None
    seconds = np.arange(len(frames)) / rate_hz
    labels = [joint.name for joint in joints]
    labels = unique_names(labels, [*map(joint_key, labels)])
    target = source.target
    if target.channels[0].quantity != POSITION if target else source.options.kind == "signal":
        columns = {
            Channel(f"{label}_{kind[0]}", label, kind[0], "deg"): column
            for label, joint in zip(labels, joints, strict=True)
            for kind, column in joint.channels.items()
            if kind.endswith("rotation")
        }
        angles = frames.T[[*columns.values()]].astype(np.float32)
        stream = Stream(tuple(columns), angles, even_times(len(frames), rate_hz))
        yield source.of_streams([as_chosen(source, stream)])
        return
    chosen = chosen_markers(source, labels)
    points = allocate((len(chosen), len(AXES), len(frames)), np.float32)
    for first in range(0, len(frames), _CHUNK_FRAMES):
        part = slice(first, first + _CHUNK_FRAMES)
        points[..., part] = _positions(joints, frames[part])[[*chosen]].transpose(0, 2, 1)
    parents = {}
    for place, name in chosen.items():
        above = joints[place].parent
        while above != NO_PARENT and above not in chosen:
            above = joints[above].parent
        parents[name] = chosen.get(above, "")
    yield marker_recording(source, [*chosen.values()], points, seconds, parents)


def _parse_hierarchy(text: str) -> list[_Joint]:
    """An end site, such as the top of the head, is a joint too unless it lies on its parent."""
    joints: list[_Joint] = []
    open_joints, n_columns = [NO_PARENT], 0
    for keyword, name, offset, channels, closing in _STATEMENT.findall(text):
        if keyword:
            is_end = keyword.casefold() == "end"
            name = f"{joints[open_joints[-1]].name} end" if is_end else name.strip()
            joints.append(_Joint(name, open_joints[-1]))
            open_joints.append(len(joints) - 1)
        elif offset:
            joints[-1].offset = [*map(float, offset.split())]
        elif closing:
            is_last = open_joints.pop() == len(joints) - 1
            if is_last and not joints[-1].channels and not any(joints[-1].offset):
                joints.pop()
        for channel in channels.casefold().split():
            joints[-1].channels[channel], n_columns = n_columns, n_columns + 1
    if open_joints != [NO_PARENT] or not n_columns or len(joints) > MAX_CHANNELS:
        raise ValueError(f"its braces do not match, or it does not have 1 to {MAX_CHANNELS} joints")
    if not all(abs(length) < 1e9 for joint in joints for length in joint.offset):
        raise ValueError("an offset is not a length")
    return joints


def _frame_rate(frame_time: str) -> float:
    """A frame's time is rounded, so 0.0083 stands for 120 frames a second."""
    if not 1e-4 <= (step := float(frame_time)) <= 1:
        raise ValueError(f"a frame cannot last {frame_time} s")
    whole, decimals = round(1 / step), len(frame_time.partition(".")[2])
    # Programs cut the digits off as well as round them. The roundest rate that fits is taken.
    fitting = (rate for rate in (round(whole, -1), whole) if rate)
    last_digit = 10.0 ** -np.clip(decimals, 4, 6)
    return next((rate for rate in fitting if abs(1 / rate - step) < last_digit), 1 / step)


def _parse_frames(source: Source, text: bytes, joints: list[_Joint], n_stated: int) -> Floats:
    """Give an array shaped (frames, columns). A damaged line is a frame of NaN."""
    width = max(column for joint in joints for column in joint.channels.values()) + 1
    lines = [*filter(bytes.strip, text.splitlines())]
    if 2 * sum(len(line) >= 2 * width - 1 for line in lines) <= len(lines):
        raise ValueError(f"its frames are not lines of {width} numbers")
    frames = np.full((len(lines), width), np.nan, np.float32)
    for frame, line in zip(frames, lines, strict=True):
        with suppress(ValueError), np.errstate(over="ignore"):
            frame[:] = np.fromstring(line, sep=" ").reshape(width)
    damaged = ~(np.abs(frames) < 1e9).all(axis=1)
    if damaged.all():
        raise ValueError(f"its frames are not lines of {width} numbers")
    frames[damaged] = np.nan
    source.tally.add("damaged-blocks", source.name, int(np.sum(damaged)))
    source.tally.add("file-cut-short", source.name, len(lines) < n_stated - 1)
    return frames


def _positions(joints: list[_Joint], frames: Floats) -> Floats:
    """Forward kinematics. The result is shaped (joints, frames, 3)."""
    positions = np.zeros((len(joints) + 1, len(frames), 3))
    # Rows of the world's axes, columns of the joint's. The last stands for the root's parent.
    turns = np.tile(np.eye(3), (len(joints) + 1, len(frames), 1, 1))
    for place, joint in enumerate(joints):
        shift, turn = np.tile(joint.offset, (len(frames), 1)), turns[place]
        turn[:] = turns[joint.parent]
        for kind, column in joint.channels.items():
            axis = AXES.index(kind[0])
            if kind.endswith("position"):
                shift[:, axis] = frames[:, column]
                continue
            angle = np.radians(frames[:, column, None], dtype=float)
            u, v = turn[..., (axis + 1) % 3], turn[..., (axis + 2) % 3]
            cos, sin = np.cos(angle), np.sin(angle)
            u[:], v[:] = cos * u + sin * v, cos * v - sin * u
        moved = np.einsum("fij,fj->fi", turns[joint.parent], shift)
        positions[place] = positions[joint.parent] + moved
    return positions[:-1]
