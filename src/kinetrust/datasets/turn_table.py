"""The FedTM table: 24 features for each turn of a car, a bus or a motorcycle, and no drivers."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from kinetrust.data.dataset import Dataset
from kinetrust.data.windows import Origin
from kinetrust.datasets.matrices import damaged
from kinetrust.readers.source import Source
from kinetrust.readers.tables.feature_table import read_feature_table
from kinetrust.readers.tables.loading import read_table, table_from_frame

ORIGIN = Origin("FedTM", "Cavalcante et al.", outcome="the transport mode")
_FILES = ("train1.csv", "train2.csv", "train3.csv", "test.csv")


def is_turn_table(folder: Path) -> bool:
    if not all((folder / name).is_file() for name in _FILES):
        return False
    with (folder / _FILES[0]).open("rb") as file:
        header = file.readline(1000)
    return all(name in header for name in (b"accX_std", b"long_mean", b"speed_std"))


def read_turn_table(study: Source) -> Dataset:
    """Join the authors' four files, which are shares of one table and not people."""
    frames = [read_table(study.path / name, name).frame for name in _FILES]
    for name, frame in zip(_FILES, frames, strict=True):
        if frame.columns != frames[0].columns or "y" not in frame.columns:
            raise damaged(study.path / name, "lacks some of the table's columns")
    joined = pl.concat(frames, how="vertical_relaxed").rename(
        {"accX_man": "accX_mean"}, strict=False
    )
    data = read_feature_table(table_from_frame(joined, ORIGIN.title), study.with_options(label="y"))
    return replace(data, origin=ORIGIN)
