"""ActiLife's CSV export of raw ActiGraph data."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import polars as pl

from kinetrust.core.errors import InputError
from kinetrust.core.settings import Reading
from kinetrust.readers.delimited import read_delimited
from kinetrust.readers.long_table import read_long_table
from kinetrust.signal.raw import NS_PER_S, RawRecording
from kinetrust.signal.tally import Tally

_HEADER_LINES = 10
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_HOW_TO_EXPORT = (
    "In ActiLife, open the .gt3x file with File > Import/Export/Convert > RAW > RAW to CSV."
)


def is_actigraph(data: bytes) -> bool:
    return b"data file created by actigraph" in data[:200].lower()


def read_actigraph(
    data: bytes, name: str, options: Reading, tally: Tally, known: Mapping[str, str]
) -> list[RawRecording]:
    *lines, body = data.split(b"\n", _HEADER_LINES)
    head = b"\n".join(lines).decode()

    def fact(pattern: str, what: str) -> str:
        if match := re.search(pattern, head, re.I):
            return match[1]
        raise InputError(f"{name}: the ActiGraph header lacks {what}. {_HOW_TO_EXPORT}")

    if (epoch := fact(r"epoch period\D*(\d+:\d+:\d+)", "its epoch period")).strip("0:"):
        raise InputError(
            f"{name} holds ActiGraph counts for epochs of {epoch}, not raw acceleration. "
            f"{_HOW_TO_EXPORT}"
        )
    rate_hz = float(fact(r"at ([1-9]\d*) Hz", "its rate"))
    layout = re.sub(
        "|".join(_DATE_PARTS),
        lambda m: _DATE_PARTS[m[0]],
        fact(r"date format (\S+)", "its date format"),
    )
    written = (
        fact(r"start date ([^\s,;]+)", "its start date"),
        fact(r"start time ([\d:]+)", "its start time"),
    )
    try:
        start = datetime.strptime(" ".join(written), f"{layout} %H:%M:%S")
    except (ValueError, re.error):
        raise InputError(
            f"{name}: the start, {' '.join(written)}, does not fit the header's date format."
        ) from None
    start_ns = round((start - datetime(1970, 1, 1)).total_seconds()) * NS_PER_S

    table = read_delimited(b"\n" * _HEADER_LINES + body, name)
    columns = table.frame.columns
    axes = [column for column in columns if column.casefold().startswith("accelerometer")]
    if len(axes := axes or columns[-3:]) != 3:
        raise InputError(f"{name} does not have three columns of acceleration. {_HOW_TO_EXPORT}")
    frame = table.frame.select(
        pl.col(c).alias(f"Accelerometer {a} (g)") for c, a in zip(axes, "XYZ", strict=True)
    )
    # Timestamps show where the device slept; without them, the rows are evenly spaced.
    if stamped := "timestamp" in columns[0].casefold():
        frame = frame.insert_column(0, table.frame[columns[0]].alias("Timestamp"))
    raws = read_long_table(
        replace(table, frame=frame), replace(options, rate=rate_hz), tally, known
    )
    if stamped:
        # The header's date format settles whether the day or the month comes first.
        day_ns = 86_400 * NS_PER_S
        start_ns = (
            (start_ns // day_ns - int(raws[0].streams[0].times[0]) // day_ns) * day_ns
            if raws
            else 0
        )
    return [
        replace(raw, streams=tuple(replace(s, times=s.times + start_ns) for s in raw.streams))
        for raw in raws
    ]
