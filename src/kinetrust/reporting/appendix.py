"""What a recipe adds to a report: its own tables, and how it departs from its study."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class AppendixTable:
    """A table that is saved as `<name>.csv`, and unless it is too long to read, `shown`.

    With an `axis` title it is drawn: the first column along x, and a line for each of the others.
    """

    name: str
    title: str
    caption: str
    frame: pl.DataFrame
    shown: bool = True
    axis: str = ""


@dataclass(frozen=True, eq=False)
class Appendix:
    study: str
    tables: tuple[AppendixTable, ...]
    departures: tuple[str, ...]
