"""WISDM 1.1's raw file: `user,activity,nanoseconds,x,y,z;`."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import Table

_RECORD = re.compile(rb"\s*\d+,[A-Za-z]+,\d+(?:,[-+.\deE]*){3},?;")
_COLUMNS = ["user", "activity", "time (ns)", "acc_x (m/s²)", "acc_y (m/s²)", "acc_z (m/s²)"]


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
    records = (
        pl.DataFrame({"record": source.text().decode().split("\n")})
        .with_row_index("line", offset=1)
        .with_columns(pl.col("record").str.split(";"))
        .explode("record")
        .filter(pl.col("record").str.contains(r"\w"))
    )
    frame = (
        records["record"]
        .str.split_exact(",", len(_COLUMNS) - 1)
        .struct.rename_fields(_COLUMNS)
        .struct.unnest()
    )
    table = Table(source.name, frame, records["line"].to_numpy(), ".")
    # The logger wrote zero for the time of samples that it did not have.
    timed = table.numbers(_COLUMNS[2]).fill_null(0).to_numpy() != 0
    source.tally.add("rows-dropped", source.name, int(np.sum(~timed)))
    table = table.rows(timed) if timed.any() else table
    return read_long_table(table, source.with_options(time_unit="ns"))
