"""WISDM 1.1's raw file: `user,activity,nanoseconds,x,y,z;`."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import Table

_RECORD = re.compile(rb"\s*\d+,[A-Za-z]+,\d+(?:,[-+.\deE]*){3},?;")
_COLUMNS = ["user", "activity", "time (ns)", "acc_x (m/s²)", "acc_y (m/s²)", "acc_z (m/s²)"]


def is_wisdm(data: bytes) -> bool:
    return bool(_RECORD.match(data))


def read_wisdm(
    data: bytes, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    """A record ends at a semicolon, not at the end of its line."""
    records = (
        pl.DataFrame({"record": data.decode().split("\n")})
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
    table = Table(name, frame, records["line"].to_numpy(), ".")
    # The logger wrote zero for the time of samples that it did not have.
    timed = table.numbers(_COLUMNS[2]).fill_null(0).to_numpy() != 0
    tally.add("rows-dropped", name, int(np.sum(~timed)))
    table = table.rows(timed) if timed.any() else table
    return read_long_table(table, replace(options, time_unit="ns"), tally, known)
