"""Labelled stretches as they were written, before they are matched to recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from kinetrust.readers.tables.table import Table


class Annotation(NamedTuple):
    """One stretch from an annotation tool. An instant ends where it starts.

    Times are seconds, or as the data's own clock writes them. `names` are what the tool knows of
    the recording, the likeliest first, and `tier` is the set of labels that it belongs to.
    `may_count_rows` is for whole numbers from a tool that counts rows where it has no clock.
    """

    line: int
    start: str
    end: str
    label: str
    tier: str = ""
    subject: str = ""
    names: tuple[str, ...] = ()
    may_count_rows: bool = False


@dataclass(frozen=True, eq=False)
class SpanTable:
    """A table with a row for each span.

    Attributes
    ----------
    label
        Its column of labels. Without one, the spans only say when something happened.
    label_is_named
        Whether `--label` chose that column or tier, so that the data need not have it.
    names
        For each row, the names by which its recording may go, where no column says for sure.
    paths
        The files that it was read from.
    may_count_rows
        Whether its times may also be the numbers of rows.
    """

    table: Table
    label: str | None
    label_is_named: bool = False
    names: Sequence[tuple[str, ...]] = ()
    paths: tuple[Path, ...] = ()
    may_count_rows: bool = False


def file_at(address: str) -> PurePosixPath:
    """Give the file at the end of a URL, or of any system's path."""
    return PurePosixPath(unquote(address).replace("\\", "/").rpartition("/")[2])
