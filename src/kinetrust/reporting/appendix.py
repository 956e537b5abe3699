"""What a recipe or a federation adds to a report: its own tables and statements."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True, eq=False)
class AppendixTable:
    """A table that is saved as `<name>.csv`, and unless it is too long to read, `shown`.

    A `folded` one opens on a click.
    With an `axis` title it is drawn: the first column along x, and a line for each of the others.
    The lines are shades of one colour, unless they have no order and need `distinct` ones.
    """

    name: str
    title: str
    caption: str
    frame: pl.DataFrame
    shown: bool = True
    axis: str = ""
    distinct: bool = False
    folded: bool = False


@dataclass(frozen=True, eq=False)
class Appendix:
    """The section on a `study`, or with a `label` and a `lead` of its own, on something else.

    `statements` are lists of sentences by heading. `summary` is added to the run's summary.
    """

    study: str
    tables: tuple[AppendixTable, ...]
    departures: tuple[str, ...] = ()
    label: str = "Study"
    lead: str = ""
    statements: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    summary: Mapping[str, Any] = field(default_factory=dict)

    @property
    def plots(self) -> list[dict[str, Any]]:
        return [
            {
                "name": table.name,
                "axis": table.axis,
                "distinct": table.distinct,
                "columns": table.frame.columns,
                "rows": table.frame.rows(),
            }
            for table in self.tables
            if table.axis
        ]
