"""The rows of ActiLife's exports of counts, with or without names and times."""

import re
from dataclasses import replace

from kinetrust.preprocessing.raw import DATED_NS, RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.loading import read_text_table
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.runtime.errors import InputError

# The bits of the header's mode that add a column to the first axis, in the columns' order.
_MODE_COLUMNS = {4: "Axis2", 8: "Axis3", 1: "Steps", 2: "HR", 16: "Lux"}


def read_counts(source: Source, head: str, start_ns: int) -> list[RawRecording]:
    """`head` is the text above the table, and `source` has the rate of its epochs."""
    n_lines = head.count("\n") + 1
    body = b"\n" * n_lines + source.text().split(b"\n", n_lines)[-1]
    table = read_text_table(body, source.name, source.options.columns or ())
    if not table.has_names:
        mode = re.search(r"mode\s*=\s*(\d+)", head, re.I)
        names = ["Axis1", *(n for bit, n in _MODE_COLUMNS.items() if mode and int(mode[1]) & bit)]
        if not mode or table.frame.width < len(names):
            raise InputError(
                f"{source.name} has no column names, and its header's mode does not give them. "
                "Name them with --columns, such as axis1,axis2,axis3,steps."
            )
        # The inclinometer's columns follow, and differ between versions.
        source.tally.add("signals-not-read", source.name, table.frame.width > len(names))
        frame = table.frame[:, : len(names)]
        table = replace(table, frame=frame.rename(dict(zip(frame.columns, names, strict=True))))
    raws = read_long_table(table, source)
    return [raw if raw.streams[0].times[0] > DATED_NS[0] else raw.shifted(start_ns) for raw in raws]
