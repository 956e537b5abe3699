"""Text that is nearly a table, as serial monitors, firmware and spreadsheets leave it."""

import re
from collections import Counter
from io import BytesIO
from itertools import islice

# A board's start-up messages come before its samples.
_JUDGED_LINES = 60
_HEAD_BYTES = 2**14
_MONITOR_STAMP = re.compile(rb"(?m)^(\d\d:\d\d:\d\d\.\d{3}) -?> ")
# What Python prints around bytes, a tuple or a list, and a semicolon that ends a row of commas.
_WRAPPERS = [
    re.compile(rb"(?m)^b'([^'\\\n]*)(?:\\r)?(?:\\n)?'(?=\r?$)"),
    re.compile(rb"(?m)^[(\[]([^()\[\]\n]*)[)\]],?(?=\r?$)"),
    re.compile(rb"(?m)^([^;,\n]*,[^;\n]*);(?= *\r?$)"),
]
_NAME_OF_VALUE = re.compile(rb"(?<![\w.])([A-Za-z]\w{0,40}) ?[:=] *(?=[-+]?\d)")
_ONLY_NUMBERS = re.compile(rb"[-+\d.,;|:eE\s]*")
_BETWEEN_NUMBERS = re.compile(rb"\d *([\t;|, ]) *[-+]?\d")
_CELL = rb'(?:"[^"]{0,200}"|[^",;\t]*)'
_WHOLE_CELLS = re.compile(rb"%s(?:[,;\t]%s)*+" % (_CELL, _CELL))
_TWO_NUMBERS = re.compile(rb"(?:^|[,;\t])-?[\d.]+[,;\t]-?\d")


def as_table_text(data: bytes) -> tuple[bytes, int]:
    """Give text with one row a line, and how many lines were added above its data."""
    if b'"' in data[:_HEAD_BYTES]:
        data = _with_header_on_one_line(data)
    lines = data[:_HEAD_BYTES].splitlines()[:_JUDGED_LINES]
    last = lines[-2] if len(lines) > 2 else b""
    if wrapper := next((w for w in _WRAPPERS if w.match(last)), None):
        data, last = wrapper.sub(rb"\1", data), wrapper.sub(rb"\1", last)
        lines = [wrapper.sub(rb"\1", line) for line in lines]
    if stamp := _MONITOR_STAMP.match(last):
        separator = _separator(_NAME_OF_VALUE.sub(b"", last[stamp.end() :]))
        data = _MONITOR_STAMP.sub(rb"\1" + separator, data)
        lines = [_MONITOR_STAMP.sub(rb"\1" + separator, line) for line in lines]
    if len(_NAME_OF_VALUE.findall(last)) < 2:
        return data, 0
    return _with_names_on_top(data, lines)


def _separator(numbers: bytes) -> bytes:
    marks = set(_BETWEEN_NUMBERS.findall(numbers))
    return next((mark for mark in (b"\t", b";", b"|", b",", b" ") if mark in marks), b",")


def _with_names_on_top(data: bytes, lines: list[bytes]) -> tuple[bytes, int]:
    """Turn rows of `ax:0.1,ay:0.2`, as Arduino's plotter takes them, into a header and numbers."""
    found = [tuple(_NAME_OF_VALUE.findall(line)) for line in lines]
    names, n_rows = Counter(found[len(found) // 2 :]).most_common(1)[0]
    if len(names) < 2 or n_rows < max(2, 0.4 * len(lines)):
        return data, 0
    first = found.index(names)
    if not _ONLY_NUMBERS.fullmatch(numbers := _NAME_OF_VALUE.sub(b"", lines[first])):
        return data, 0
    separator = _separator(numbers)
    # A time may stand before the named values.
    unnamed = [b"time"] * bool(re.match(rb"\d\d:", numbers))
    body = data.split(b"\n", first)[-1]
    header = b"\n" * first + separator.join([*unnamed, *names])
    return header + b"\n" + _NAME_OF_VALUE.sub(b"", body), 1


def _with_header_on_one_line(data: bytes) -> bytes:
    """A spreadsheet saves a wrapped cell with its line break. Later rows keep their lines."""
    start = stop = n_quotes = 0
    for line in islice(BytesIO(data), 4 * _JUDGED_LINES):
        if _TWO_NUMBERS.search(line):
            break
        stop, n_quotes = stop + len(line), n_quotes + line.count(b'"')
        if n_quotes % 2:
            continue
        row = data[start:stop].rstrip(b"\r\n")
        if b"\n" in row and _WHOLE_CELLS.fullmatch(row):
            joined = b"\n" * row.count(b"\n") + re.sub(rb"\r?\n", b" ", row)
            return data[:start] + joined + data[start + len(row) :]
        start = stop
    return data
