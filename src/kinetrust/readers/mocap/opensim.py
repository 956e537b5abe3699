"""OpenSim's text files: markers in TRC, and joint angles, forces or states in MOT and STO."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.readers.mocap.markers import chosen_markers, marker_recording, metres_per
from kinetrust.readers.named_channels import as_chosen, channel_in, unique_names
from kinetrust.readers.source import Source
from kinetrust.readers.tables.delimited import read_delimited
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

_END_OF_HEADER = re.compile(rb"(?im)^[ \t]*endheader[ \t,;]*\r?\n\s*")
# A cell of these types is several numbers with commas between them.
_COMPONENTS = {"vec3": AXES, "quaternion": ("w", *AXES)}
# OpenSim works in SI units, and a column's name shows its quantity.
_UNITS = [
    (re.compile(pattern, re.IGNORECASE), unit)
    for pattern, unit in [
        (r"(_moment|torque_?[xyz]|_m[xyz])$", "N m"),
        (r"(_force|force\d?(_[lr])?_v[xyz])$", "N"),
        (r"(_t[xyz]|trans[xyz]|_p[xyz])(/value)?$", "m"),
        (r"_t[xyz](/speed|_u)$", "m/s"),
        (r"(activation|fiber_length|excitation)$", ""),
    ]
]
_ANGLE = re.compile(r"angle|flex|add|rot|tilt|list|bend|extension|pro_sup", re.IGNORECASE)


def is_trc(source: Source) -> bool:
    return b"pathfiletype" in source.text_head[:32].lower()


def read_trc(source: Source) -> Iterator[RawRecording]:
    """The file rounds its times, so the frames' numbers and the rate give them if they agree."""
    lines = source.text().split(b"\n", 5)
    if len(lines) < 6:
        raise EmptyTableError(source.name)
    separator = next((mark for mark in "\t;," if mark.encode() in lines[3]), None)
    keys, values, heads = (
        [cell.strip() for cell in line.decode().split(separator)] for line in lines[1:4]
    )
    facts = dict(zip(map(str.casefold, filter(None, keys)), filter(None, values), strict=False))
    labels = [*filter(None, heads[2:])]
    if separator and any(heads[3::3] + heads[4::3]):
        raise InputError(f"{source.name}, line 4: every marker needs three columns, as in TRC.")
    if separator and labels:
        labels = heads[2 : len(heads) - heads[::-1].index(labels[-1]) : 3]
    chosen = chosen_markers(source, labels)
    names = ["frame", "time", *(f"{n}_{axis}" for n in range(len(labels)) for axis in AXES)]
    table = _read_rows(source, names, lines[5], separator, first_line=6)
    points = table.floats([f"{place}_{axis}" for place in chosen for axis in AXES])
    points *= metres_per(facts.get("units", ""), source)
    frames, seconds = (table.numbers(name).to_numpy().astype(float) for name in names[:2])
    timed = np.isfinite(frames) & np.isfinite(seconds)
    source.tally.add("rows-dropped", source.name, int(np.sum(~timed)))
    seconds = _unrounded(seconds[timed], frames[timed], facts.get("datarate", ""))
    points = points[:, timed].reshape(len(chosen), len(AXES), -1)
    yield marker_recording(source, [*chosen.values()], points, seconds)


def _unrounded(seconds: Floats, frames: Floats, stated_hz: str) -> Floats:
    stated = re.fullmatch(r"[1-9]\d{0,5}(\.\d+)?", stated_hz.replace(",", "."))
    if not stated or not len(seconds):
        return seconds
    even = seconds[0] + (frames - frames[0]) / float(stated[0])
    # Some programs write only two decimals.
    return even if np.abs(even - seconds).max() <= 0.0101 else seconds


def _read_rows(
    source: Source, names: Sequence[str], body: bytes, separator: str | None, first_line: int
) -> Table:
    """Parse as any table, under plain names, with the file's own line numbers."""
    header = (separator or " ").join(names).encode()
    return read_delimited(b"\n" * (first_line - 2) + header + b"\n" + body, source.name)


def read_storage(source: Source) -> Iterator[RawRecording]:
    text = source.text()
    if not (end := _END_OF_HEADER.search(text)):
        raise InputError(f"{source.name} lacks the line `endheader`, which OpenSim's files have.")
    head = text[: end.end()].decode().casefold()
    line, _, body = text[end.end() :].partition(b"\n")
    separator = next((mark for mark in "\t;," if mark.encode() in line), None)
    time, *labels = [*filter(None, map(str.strip, line.decode().split(separator)))] or [""]
    if time.casefold() != "time":
        raise InputError(f"{source.name}: the first column must be `time`, not {time[:40]!r}.")
    kind = re.search(r"datatype *= *(\w+)", head)
    if components := _COMPONENTS.get(kind[1] if kind else ""):
        channels = [channel_in(f"{label}_{part}", "") for label in labels for part in components]
        body = body.replace(b",", (separator or " ").encode())
    else:
        channels = [channel_in(name, _unit(name, head)) for name in unique_names(labels)]
    if separator == "\t" and body.count(b"\t", 0, 2**16) < body.count(b"\n", 0, 2**16):
        separator = None
    names = ["time", *(f"c{place}" for place in range(len(channels)))]
    table = _read_rows(source, names, body, separator, first_line=head.count("\n") + 2)
    seconds = table.numbers("time").to_numpy().astype(float)
    timed = np.abs(seconds) < 4e9
    source.tally.add("rows-dropped", source.name, int(np.sum(~timed)))
    times = np.rint(seconds[timed] * NS_PER_S).astype(np.int64)
    stream = Stream(tuple(channels), table.floats(names[1:])[:, timed], times)
    yield source.of_streams([as_chosen(source, stream)])


def _unit(name: str, head: str) -> str:
    for pattern, unit in _UNITS:
        if pattern.search(name):
            return unit
    in_degrees = bool(re.search(r"indegrees *= *yes|angles are in degrees", head))
    if not (_ANGLE.search(name) or head.startswith("coordinates")):
        return ""
    return ("deg" if in_degrees else "rad") + "/s" * name.endswith(("/speed", "_u"))
