"""The files `Participant_N.csv` of Shoaib and others' sensors data set: five phones at 50 Hz."""

import re
from dataclasses import replace

import polars as pl

from kinetrust.data.channels import AXES
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.delimited import read_delimited
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.runtime.errors import InputError

POSITIONS = ("left_pocket", "right_pocket", "wrist", "upper_arm", "belt")
_SENSORS = {"acc": "m/s²", "body_acc": "m/s²", "gyro": "rad/s", "mag": "µT"}
_BLOCK_WIDTH, _LABEL_COLUMN, _RATE_HZ = 14, 69, 50.0
_NAME = re.compile(r"(?:.*/)?participant_(\d+)\.csv", re.I)


def is_shoaib(source: Source) -> bool:
    top = source.text_head[:2000].split(b"\n")[0]
    return (
        top.count(b",") >= _LABEL_COLUMN - _BLOCK_WIDTH
        and b"pocket" in top.lower()
        and b",,,," in top
    )


def read_shoaib(source: Source) -> list[RawRecording]:
    """Columns are taken by position: the names repeat, and the label's is sometimes missing."""
    names = [f"unused {place}" for place in range(_LABEL_COLUMN)] + ["label"]
    for block, position in enumerate(POSITIONS):
        columns = [
            f"{position}_{sensor}_{axis} ({unit})"
            for sensor, unit in _SENSORS.items()
            for axis in AXES
        ]
        names[block * _BLOCK_WIDTH + 1 : block * _BLOCK_WIDTH + 13] = columns
    name = source.name
    if len(lines := source.text().split(b"\n", 2)) < 3:
        raise InputError(f"{name} has the two header rows of the SHOAIB set, and no data.")
    table = read_delimited(b"\n" + ",".join(names).encode() + b"\n" + lines[2], name)
    # The five phones have their own clocks, and the authors aligned the rows.
    frame = table.frame.select(pl.exclude("^unused .*$")).with_columns(
        pl.col("label").str.strip_chars().replace("upsatirs", "upstairs")
    )
    if number := _NAME.fullmatch(name):
        source = replace(source, known={"subject": number[1], **source.known})
    return read_long_table(replace(table, frame=frame), source.with_options(rate_hz=_RATE_HZ))
