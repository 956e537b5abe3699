"""The raw files of WISDM 1.1 and 2019: `user,activity,nanoseconds,x,y,z;`."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from kinetrust.data.channels import AXES
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import Table

_RECORD = re.compile(rb"\s*\d+,[A-Za-z]+,\d+(?:,[-+.\deE]*){3},?;")
_COLUMNS = ["user", "activity", "time (ns)"]
# The files of 2019 look alike, and only their names tell: `data_1600_gyro_watch.txt`.
_ACC, _GYRO = "acc_{} (m/s²)", "gyro_{} (rad/s)"


def is_wisdm(source: Source) -> bool:
    return bool(_RECORD.match(source.text_head))


def _raw_files(folder: Source) -> list[Source]:
    names = sorted(path.name for path in folder.path.glob("[!.]*_raw.txt") if path.is_file())
    return [*filter(is_wisdm, map(folder.file, names))]


def is_folder(folder: Source) -> bool:
    return bool(_raw_files(folder))


def read_folder(folder: Source) -> list[RawRecording]:
    """The published folder also has features that were computed from the raw file."""
    files = (replace(file, known=folder.known) for file in _raw_files(folder))
    return [raw for file in files for raw in read_wisdm(file)]


def read_wisdm(source: Source) -> list[RawRecording]:
    """A record ends at a semicolon, not at the end of its line."""
    sensor = _GYRO if "gyro" in source.path.name.casefold() else _ACC
    columns = [*_COLUMNS, *map(sensor.format, AXES)]
    records = (
        pl.DataFrame({"record": source.text().decode().split("\n")})
        .with_row_index("line", offset=1)
        .with_columns(pl.col("record").str.split(";"))
        .explode("record")
        .filter(pl.col("record").str.contains(r"\w"))
    )
    frame = (
        records["record"]
        .str.split_exact(",", len(columns) - 1)
        .struct.rename_fields(columns)
        .struct.unnest()
    )
    table = Table(source.name, frame, records["line"].to_numpy(), ".")
    # The logger wrote zero for the time of samples that it did not have.
    timed = table.numbers(_COLUMNS[2]).fill_null(0).to_numpy() != 0
    source.tally.add("rows-dropped", source.name, int(np.sum(~timed)))
    table = table.rows(timed) if timed.any() else table
    return read_long_table(table, source.with_options(time_unit="ns"))
