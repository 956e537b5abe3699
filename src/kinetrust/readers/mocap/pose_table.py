"""Skeletons in tables: columns such as `left_wrist_x`, and DeepLabCut's three header rows."""

import csv
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.data.layouts import (
    CONFIDENCE,
    are_numbered,
    joint_columns,
    layout_for,
    looks_like_skeleton,
)
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.mocap.pose import confident, frame_rate, given_layout, guess_layout
from kinetrust.readers.tables.columns import column_key, columns_for, wanted_rows
from kinetrust.readers.tables.delimited import read_delimited
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import LEFT_OUT, assign_roles, check_options_used
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


def holds_skeleton(names: list[str], options: Reading) -> bool:
    if options.kind or options.layout:
        return options.kind in (None, "skeleton")
    if options.acc_unit:
        return False
    return looks_like_skeleton(names) and 2 * sum(map(len, joint_columns(*names).values())) > len(
        names
    )


def read_pose_table(
    table: Table, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    rows = pose_rows(table, options, tally, known, {table.name: slice(None)})
    return rows.recordings(table.name, known)


def pose_rows(
    table: Table,
    options: Reading,
    tally: Tally,
    known: Mapping[str, str],
    files: Mapping[str, slice],
) -> LongTable:
    """`files` gives the rows of each file that the table holds."""
    names = table.frame.columns
    check_options_used(options, names, table.name)
    columns = joint_columns(*[names[i] for i in wanted_rows(names, options)])
    if len(columns) < 2:
        raise InputError(
            f"{table.name} needs columns such as `nose_x` and `nose_y` for two or more joints."
        )
    axes = [axis for axis in AXES if all(axis in own for own in columns.values())]
    coordinates = [own[axis] for own in columns.values() for axis in axes]
    if are_numbered(list(columns)) and not options.layout:
        points = table.floats(coordinates).T.reshape(len(table), len(columns), -1)
        layout, *others = {guess_layout(points[at], n, options, tally) for n, at in files.items()}
        if others:
            raise InputError(f"{listing(files)} differ in their layouts.")
    else:
        layout = layout_for(list(columns), given_layout(options))
    scores = {
        joint: own[CONFIDENCE] for joint, own in enumerate(columns.values()) if CONFIDENCE in own
    }
    counters = [name for name in columns_for("row number", names) if "frame" in column_key(name)]
    own = replace(options, channels=coordinates, ignore=None)
    if not (options.time or columns_for("time", names)):
        (rate_hz,) = {frame_rate(name, options, tally) for name in files}
        own = replace(own, rate=rate_hz, time=next(iter(counters), None))
    roles = replace(
        assign_roles(table, own, tally, known), values={c: c for c in coordinates}, sensor=[]
    )
    rows = LongTable(table, roles, own, tally, layout)
    points = rows.values.reshape(len(columns), len(axes), -1)
    confidences = table.floats(list(scores.values()))
    for at in files.values():
        confidences[:, at] /= 100 if (confidences[:, at] > 10).any() else 1
    for joint, confidence in zip(scores, confidences, strict=True):
        points[joint] = confident(points[joint], confidence, options)
    for name in names:
        if tally.columns.get(name) == LEFT_OUT and not (options.channels or options.ignore):
            tally.ignore_column(name, "it is no joint's coordinate")
    tally.columns.update(dict.fromkeys(scores.values(), "confidence"))
    return rows


def is_deeplabcut(data: bytes) -> bool:
    return data[:8].lstrip(b'"').startswith(b"scorer")


def read_deeplabcut(
    data: bytes, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """With several animals, the one that was found with most confidence is read."""
    separator = next((mark for mark in ";\t" if mark.encode() in data[:9]), ",")
    lines = data.split(b"\n", 4)
    top = csv.reader([line.decode().strip("\r") for line in lines[:4]], delimiter=separator)
    header = {row[0]: row[1:] for row in top if row and row[0].isalpha()}
    if not {"bodyparts", "coords"} <= header.keys() or len({*map(len, header.values())}) != 1:
        raise InputError(f"{name} lacks DeepLabCut's header rows: scorer, bodyparts and coords.")
    animals = header.get("individuals", [""] * len(header["coords"]))
    own = [
        f"{part}_{coord}" for part, coord in zip(header["bodyparts"], header["coords"], strict=True)
    ]
    numbered = separator.join(["frame", *(f"c{i}" for i in range(len(own)))]).encode()
    body = b"\n".join(lines[len(header) :])
    table = read_delimited(b"\n" * (len(header) - 1) + numbered + b"\n" + body, name)

    def certainty(animal: str) -> float:
        scores = [
            f"c{i}"
            for i, who in enumerate(animals)
            if who == animal and own[i].endswith("likelihood")
        ]
        return float(np.nansum(table.floats(scores)))

    main = max(dict.fromkeys(animals), key=certainty)
    tally.add("several-people", name, len(set(animals)) > 1)
    kept = {"frame": "frame"} | {f"c{i}": own[i] for i, who in enumerate(animals) if who == main}
    if len(set(kept.values())) < len(kept):
        raise InputError(f"{name} names a body part twice.")
    return read_pose_table(
        replace(table, frame=table.frame[list(kept)].rename(kept)), options, tally, known
    )
