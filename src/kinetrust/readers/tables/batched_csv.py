"""Parses small files of one dialect as one table."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinetrust.data.layouts import looks_like_skeleton
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import read_utf8
from kinetrust.readers.formats import Entry, has_own_reader, is_text_table
from kinetrust.readers.mocap.pose_table import holds_skeleton, pose_rows
from kinetrust.readers.tables.columns import is_known
from kinetrust.readers.tables.delimited import read_delimited
from kinetrust.readers.tables.long_table import LongTable
from kinetrust.readers.tables.roles import assign_roles
from kinetrust.readers.tables.table import decimal_mark
from kinetrust.runtime.errors import InputError

_JUDGED_ROWS = 4


class Plain(NamedTuple):
    """A file's text, and what it must share with another to be parsed with it."""

    text: bytes
    dialect: object


def read_plain(entry: Entry) -> Plain | None:
    """Give a text table that has one row a line, under a header that Kinetrust knows."""
    if not is_text_table(entry.path) or not entry.path.is_file():
        return None
    with entry.path.open("rb") as file:
        if not (separator := _separator(header := file.readline(2**16))):
            return None
        rows = b"".join(file.readline(2**16) for _ in range(_JUDGED_ROWS))
    if b'"' in (text := read_utf8(entry.path, entry.name)):
        return None
    mark = "."
    # What is 1.234 in one file may be 1234 in another.
    if separator != "," and b"," in text:
        lines = rows.decode(errors="replace").splitlines()
        if not (mark := decimal_mark(cell for line in lines for cell in line.split(separator))):
            return None
    dialect = (header, mark, entry.known.keys(), entry.rate_hz)
    return Plain(text if text.endswith(b"\n") else text + b"\n", dialect)


@lru_cache(maxsize=64)
def _separator(header: bytes) -> str:
    text = header.decode("utf-8-sig", errors="replace").strip()
    if len(found := [own for own in ",;\t|" if own in text]) != 1 or has_own_reader(header):
        return ""
    names = text.split(found[0])
    is_header = looks_like_skeleton(names) or sum(map(is_known, names)) > max(1, len(names) / 2)
    return found[0] if is_header else ""


def read_together(
    entries: Sequence[Entry], files: Sequence[Plain], options: Reading
) -> tuple[list[list[RawRecording]], Tally] | None:
    """Give nothing if any file is unusual. Read alone, it gets its own treatment or message."""
    first, tally = entries[0], Tally()
    header = files[0].text[: files[0].text.find(b"\n") + 1]
    bodies = [memoryview(file.text)[len(header) :] for file in files]
    n_lines = [np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) for body in bodies]
    first_lines = 2 + np.cumsum([0, *n_lines])
    try:
        table = read_delimited(b"".join([header, *bodies]), first.name)
        if table.lines[0] != first_lines[0]:
            return None
        parts = [
            slice(*own) for own in pairwise(np.searchsorted(table.lines, first_lines).tolist())
        ]
        if holds_skeleton(table.frame.columns, options):
            named = {entry.name: part for entry, part in zip(entries, parts, strict=True)}
            if len(named) < len(parts) or any(part.start == part.stop for part in parts):
                return None
            rows = pose_rows(table, options, tally, first.known, named)
        else:
            rows = LongTable(
                table, assign_roles(table, options, tally, first.known), options, tally
            )
        return [
            rows.recordings(entry.name, {"file": entry.name, **entry.known}, part)
            for entry, part in zip(entries, parts, strict=True)
        ], tally
    except InputError:
        return None
