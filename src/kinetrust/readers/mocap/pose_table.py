"""Skeletons in tables: columns such as `left_wrist_x`, and DeepLabCut's three header rows."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kinetrust.data.channels import AXES
from kinetrust.data.column_use import ColumnUse, unused
from kinetrust.data.layout import Layout
from kinetrust.data.layouts import (
    CONFIDENCE,
    are_numbered,
    is_rotation,
    joint_columns,
    layout_for,
    looks_like_skeleton,
)
from kinetrust.data.options import Reading
from kinetrust.data.points import least_confidence
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.mocap.pose import (
    VIDEO_HZ,
    confident,
    frame_rate,
    given_layout,
    guess_layout,
    unscored,
)
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import column_key, columns_for, wanted_rows
from kinetrust.readers.tables.delimited import read_delimited
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import assign_roles, check_options_used
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

# As Kinect numbers its states; Azure Kinect's `low` is a joint that it predicts but cannot see.
_STATES = {
    **dict.fromkeys(["false", "no", "not tracked", "none"], "0"),
    **dict.fromkeys(["true", "yes", "inferred", "low"], "1"),
    **dict.fromkeys(["tracked", "medium", "high"], "2"),
}
# DeepLabCut files the points that belong to no animal, such as an arena's corners, under this name.
_LANDMARKS = "single"


def holds_skeleton(names: list[str], options: Reading) -> bool:
    if options.kind or options.layout:
        return options.kind in (None, "skeleton")
    if options.acc_unit:
        return False
    if not looks_like_skeleton(names):
        return False
    n_others = sum(not is_rotation(name) for name in names)
    return 2 * sum(map(len, joint_columns(*names).values())) > n_others


def read_pose_table(table: Table, source: Source) -> list[RawRecording]:
    return pose_rows(table, source, {table.name: slice(None)}).recordings(source)


def pose_rows(table: Table, source: Source, files: Mapping[str, slice]) -> LongTable:
    """`files` gives the rows of each file that the table holds."""
    names, options = table.frame.columns, source.options
    check_options_used(options, names, table.name)
    joints = joint_columns(*[names[i] for i in wanted_rows(names, options)])
    if len(joints) < 2:
        raise InputError(
            f"{table.name} needs columns such as `nose_x` and `nose_y` for two or more joints."
        )
    axes = [axis for axis in AXES if all(axis in columns for columns in joints.values())]
    coordinates = [columns[axis] for columns in joints.values() for axis in axes]
    layout = _layout(table, [*joints], coordinates, source, files)
    scores = {
        i: joint[CONFIDENCE] for i, joint in enumerate(joints.values()) if CONFIDENCE in joint
    }
    timed = _with_clock(table, source.with_options(channels=coordinates), files)
    roles = assign_roles(table, timed)
    uses = roles.uses | dict.fromkeys(scores.values(), ColumnUse("confidence"))
    if not (options.channels or options.ignore):
        no_joint = unused("it is no joint's coordinate")
        uses |= {name: no_joint for name, use in uses.items() if use.role == "left out"}
    roles = replace(roles, values={c: c for c in coordinates}, sensor=[], uses=uses)
    rows = LongTable(table, roles, timed, layout)
    points = rows.values.reshape(len(joints), len(axes), -1)
    confidences = _confidences(table, list(scores.values()))
    for name, at in files.items():
        confidences[:, at] /= 100 if (confidences[:, at] > 10).any() else 1
        confidences[unscored(points[list(scores), :, at], confidences[:, at]), at] = 1
        n_doubtful = int((confidences[:, at] < least_confidence(options)).sum())
        source.tally.add("low-confidence", name, n_doubtful)
    for joint, confidence in zip(scores, confidences, strict=True):
        points[joint] = confident(points[joint], confidence, options)
    return rows


def _confidences(table: Table, columns: list[str]) -> Floats:
    """Some trackers say in words whether they saw a joint."""
    worded = [
        pl.Series(name, [_STATES.get(column_key(text), text) for text in table.texts(name)])
        for name in columns
        if not table.is_numeric(name)
    ]
    return replace(table, frame=table.frame.with_columns(worded)).floats(columns)


def _layout(
    table: Table, joints: list[str], columns: list[str], source: Source, files: Mapping[str, slice]
) -> Layout:
    options, tally = source.options, source.tally
    if options.layout or not are_numbered(joints):
        return layout_for(joints, given_layout(options))
    points = table.floats(columns).T.reshape(len(table), len(joints), -1)
    layout, *others = {guess_layout(points[at], name, options, tally) for name, at in files.items()}
    if others:
        raise InputError(f"{listing(files)} differ in their layouts.")
    return layout


def _with_clock(table: Table, source: Source, files: Iterable[str]) -> Source:
    """Without a column of times, frames are counted at the given or the usual rate."""
    names = table.frame.columns
    if source.options.time or columns_for("time", names):
        return source
    # With any rate given, a column that rises steadily counts as the clock whatever its name.
    roles = assign_roles(table, source.with_options(rate_hz=source.options.rate_hz or VIDEO_HZ))
    if roles.time and not roles.clocks.counts_rows:
        return source.with_options(time=roles.time)
    counters = (name for name in columns_for("row number", names) if "frame" in column_key(name))
    (rate_hz,) = {frame_rate(name, source.options, source.tally) for name in files}
    return source.with_options(rate_hz=rate_hz, time=next(counters, None))


def is_deeplabcut(source: Source) -> bool:
    return source.text_head[:8].lstrip(b'"').startswith(b"scorer")


def read_deeplabcut(source: Source) -> list[RawRecording]:
    data, name = source.text(), source.name
    separator = next((mark for mark in ";\t" if mark.encode() in data[:9]), ",")
    lines = data.split(b"\n", 4)
    top = csv.reader([line.decode().strip("\r") for line in lines[:4]], delimiter=separator)
    header = {row[0]: row[1:] for row in top if row and row[0].isalpha()}
    if not {"bodyparts", "coords"} <= header.keys() or len({*map(len, header.values())}) != 1:
        raise InputError(f"{name} lacks DeepLabCut's header rows: scorer, bodyparts and coords.")
    animals = header.get("individuals", [""] * len(header["coords"]))
    names = [
        f"{part}_{coord}" for part, coord in zip(header["bodyparts"], header["coords"], strict=True)
    ]
    numbered = separator.join(["frame", *(f"c{i}" for i in range(len(names)))]).encode()
    body = b"\n".join(lines[len(header) :])
    table = read_delimited(b"\n" * (len(header) - 1) + numbered + b"\n" + body, name)
    return read_main_animal(table, animals, names, source)


def read_main_animal(
    table: Table, animals: list[str], names: list[str], source: Source
) -> list[RawRecording]:
    """Read the animal that was found with most confidence.

    After `frame`, the table's columns are `c0`, `c1` and so on, each with its animal and name.
    """
    name = source.name

    def certainty(animal: str) -> float:
        scores = [
            f"c{i}"
            for i, who in enumerate(animals)
            if who == animal and names[i].endswith("likelihood")
        ]
        return float(np.nansum(table.floats(scores)))

    bodies = [animal for animal in dict.fromkeys(animals) if animal != _LANDMARKS] or [_LANDMARKS]
    main = max(bodies, key=certainty)
    source.tally.add("several-people", name, len(bodies) > 1)
    for column, animal in zip(names, animals, strict=True):
        if animal not in bodies:
            source.tally.ignore_column(column, "a landmark that belongs to no body")
    kept = {"frame": "frame"} | {f"c{i}": names[i] for i, who in enumerate(animals) if who == main}
    if len(set(kept.values())) < len(kept):
        raise InputError(f"{name} names a body part twice.")
    return read_pose_table(replace(table, frame=table.frame[list(kept)].rename(kept)), source)
