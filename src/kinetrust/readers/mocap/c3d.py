"""C3D files, after "The C3D File Format" by Motion Lab Systems: markers, or analog channels."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.channels import AXES, POSITION, Channel
from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.readers.mocap.markers import chosen_markers, marker_recording, metres_per
from kinetrust.readers.named_channels import channel_in, chosen_channels, unique_names
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import matches
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate

_BLOCK_BYTES = 512
_KEY = 0x50
_INTEL, _DEC, _MIPS = 84, 85, 86
_TEXT, _BYTE, _INTEGER, _FLOAT = -1, 1, 2, 4
# A model's outputs are stored as if they were markers, and these parameters list them.
_OUTPUTS = {"ANGLE": "deg", "FORCE": "", "MOMENT": "", "POWER": "", "SCALAR": "", "REACTION": ""}
_CHUNK_BYTES = 2**22
_Parameters = dict[str, list[Any]]


@dataclass(frozen=True)
class _Header:
    """A frame is four numbers for each point, then `n_analog` samples of all analog channels."""

    processor: int
    parameters: _Parameters
    n_points: int
    n_analog: int
    n_analog_values: int
    first_frame: int
    n_frames: int
    rate_hz: float
    scale: float
    data_start: int

    @property
    def kind(self) -> int:
        return _FLOAT if self.scale < 0 else _INTEGER

    @property
    def frame_bytes(self) -> int:
        return (4 * self.n_points + self.n_analog_values) * self.kind

    def listed(self, name: str, kind: type = str) -> list[Any]:
        """A list of over 255 entries goes on in LABELS2, LABELS3 and so on."""
        names = takewhile(self.parameters.__contains__, (f"{name}{n}" for n in count(2)))
        values = [value for part in (name, *names) for value in self.parameters.get(part, [])]
        return [value for value in values if isinstance(value, kind)]

    def each(self, name: str, n_entries: int, default: Any) -> list[Any]:
        return (self.listed(name, type(default)) + [default] * n_entries)[:n_entries]


def read_c3d(source: Source) -> Iterator[RawRecording]:
    """Markers are read unless --kind, --channels or a model asks for the other channels."""
    header = _read_header(source)
    labels = header.each("POINT:LABELS", header.n_points, "")
    units = {
        label: header.each(f"POINT:{output}_UNITS", 1, unit)[0]
        for output, unit in _OUTPUTS.items()
        for label in header.listed(f"POINT:{output}S")
    }
    markers = [place for place, label in enumerate(labels) if label not in units]
    outputs = [place for place, label in enumerate(labels) if label in units]
    n_channels = header.n_analog and header.n_analog_values // header.n_analog
    names = [f"{labels[place].rpartition(':')[2]}_{axis}" for place in outputs for axis in AXES]
    names = unique_names(names + header.each("ANALOG:LABELS", n_channels, ""))
    signal_units = [units[labels[place]] for place in outputs for _ in AXES]
    channels = [*map(channel_in, names, signal_units + header.each("ANALOG:UNITS", n_channels, ""))]
    if not _wants_markers(source, [labels[place] for place in markers], channels):
        yield source.of_streams(_signals(source, header, outputs, channels))
        return
    others = f"{source.name} (analog channels or angles, which --kind signal reads)"
    source.tally.add("signals-not-read", others, bool(channels))
    chosen = chosen_markers(source, [labels[place] for place in markers])
    points = _read_points(source, header, [markers[place] for place in chosen])
    points *= metres_per(header.each("POINT:UNITS", 1, "")[0], source)
    seconds = (header.first_frame + np.arange(header.n_frames)) / header.rate_hz
    yield marker_recording(source, [*chosen.values()], points, seconds)


def _wants_markers(source: Source, markers: list[str], channels: list[Channel]) -> bool:
    if source.target:
        return source.target.channels[0].quantity == POSITION
    if source.options.kind:
        return source.options.kind == "skeleton"
    globs = [entry.rpartition("=")[2] for entry in source.options.channels or []]
    if any(matches(marker, glob) for marker in markers for glob in globs):
        return True
    return len(markers) > 1 and not any(matches(c.name, glob) for c in channels for glob in globs)


def _signals(
    source: Source, header: _Header, outputs: list[int], channels: list[Channel]
) -> Iterator[Stream]:
    chosen, n_outputs = chosen_channels(source, channels), len(AXES) * len(outputs)
    start = np.array([round(header.first_frame / header.rate_hz * NS_PER_S)])

    def stream(rows: list[int], values: Floats, rate_hz: float) -> Stream:
        times = EvenTimes(start, np.array([0, values.shape[1]]), rate_hz)
        return Stream(tuple(chosen[row] for row in rows), values, times)

    if rows := [row for row in chosen if row < n_outputs]:
        values = _read_points(source, header, outputs).reshape(n_outputs, -1)
        yield stream(rows, values[rows], header.rate_hz)
    if rows := [row for row in chosen if row >= n_outputs]:
        values = _read_analog(source, header, [row - n_outputs for row in rows])
        yield stream(rows, values, header.rate_hz * header.n_analog)


def _numbers(data: Any, kind: int, processor: int) -> NDArray[Any]:
    order = ">" if processor == _MIPS else "<"
    if kind != _FLOAT:
        return np.frombuffer(data, "u1" if kind == _BYTE else f"{order}i2")
    if processor == _DEC:
        # DEC's floats have their halves swapped, and an exponent that is higher by two.
        data = np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].tobytes()
    values = np.frombuffer(data, f"{order}f4")
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(values) < 1e18, values, np.nan) / (4 if processor == _DEC else 1)


def _read_header(source: Source) -> _Header:
    head, size = source.head, source.path.stat().st_size
    if len(head) < _BLOCK_BYTES or not head[0] or head[1] != _KEY:
        raise InputError(f"{source.name} does not start as a C3D file does.")
    with source.path.open("rb") as file:
        file.seek((head[0] - 1) * _BLOCK_BYTES)
        section = file.read(255 * _BLOCK_BYTES)
    if len(section) < 4 or (processor := section[3]) not in (_INTEL, _DEC, _MIPS):
        raise InputError(f"{source.name} is damaged: its C3D parameters cannot be found.")
    words = _numbers(head[:24], _INTEGER, processor).astype(np.uint16).tolist()
    n_points, n_analog_values, first, last = words[1:5]
    scale, rate_hz = _numbers(head[12:16] + head[20:24], _FLOAT, processor).tolist()
    parameters = _parse_parameters(section, processor)
    first, n_stated = _frame_range(parameters, first, last)
    start, n_analog = (words[8] - 1) * _BLOCK_BYTES, words[9] * bool(n_analog_values)
    frame_bytes = (4 * n_points + n_analog_values) * (_FLOAT if scale < 0 else _INTEGER)
    n_frames = min(n_stated, (size - start) // (frame_bytes or math.inf))
    is_uneven = n_analog_values % n_analog if n_analog else n_analog_values
    if not (1 <= rate_hz <= 1e6 and math.isfinite(scale) and start > 0 < n_frames) or is_uneven:
        raise InputError(f"{source.name} has no frames, or a damaged C3D header.")
    source.tally.add("file-cut-short", source.name, n_frames < n_stated)
    counts = (n_points, n_analog, n_analog_values, max(first - 1, 0), int(n_frames))
    return _Header(processor, parameters, *counts, rate_hz, scale, start)


def _frame_range(parameters: _Parameters, first: int, last: int) -> tuple[int, int]:
    """Give the first frame's number and the number of frames. The header counts to 65,535 only."""

    def numbers(name: str) -> list[int]:
        return [int(n) for n in parameters.get(name, []) if isinstance(n, float) and abs(n) < 2**31]

    if last == 0xFFFF or last < first:
        ends = [numbers(f"TRIAL:ACTUAL_{end}_FIELD") for end in ("START", "END")]
        if all(len(halves) == 2 for halves in ends):
            first, last = (low % 2**16 + high % 2**16 * 2**16 for low, high in ends)
        else:
            return first, max(
                [last - first + 1, *numbers("POINT:LONG_FRAMES"), *numbers("POINT:FRAMES")]
            )
    return first, last - first + 1


def _parse_parameters(section: bytes, processor: int) -> _Parameters:
    """Follow the chain of groups and parameters as far as it is whole."""
    link = struct.Struct(">H" if processor == _MIPS else "<H")
    groups: dict[int, str] = {}
    found: dict[tuple[int, str], list[Any]] = {}
    at = 4
    while at + 2 <= len(section):
        length, group = struct.unpack_from("bb", section, at)
        body = at + 2 + abs(length)
        if not length or body + 4 > len(section):
            break
        name, (step,) = (
            section[at + 2 : body].decode("latin-1").upper(),
            link.unpack_from(section, body),
        )
        if group < 0:
            groups[-group] = name
        else:
            found[group, name] = _parse_value(
                section[body + 2 : body + step if step else None], processor
            )
        at = body + step if step else len(section)
    return {f"{groups.get(group)}:{name}": values for (group, name), values in found.items()}


def _parse_value(data: bytes, processor: int) -> list[Any]:
    kind, n_dimensions = struct.unpack("bB", data[:2].ljust(2, b"\0"))
    shape, rest = [*data[2 : 2 + n_dimensions]], data[2 + n_dimensions :]
    n_bytes = math.prod(shape) * abs(kind)
    if kind not in (_TEXT, _BYTE, _INTEGER, _FLOAT) or not 0 < n_bytes <= len(rest):
        return []
    if kind != _TEXT:
        return _numbers(rest[:n_bytes], kind, processor).astype(float).tolist()
    width = shape[0] if shape else 1
    texts = (rest[at : at + width] for at in range(0, n_bytes, width))
    return [text.decode(errors="replace").strip(" \0") for text in texts]


def _frames(source: Source, header: _Header) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Give some frames at a time, one a row."""
    step = _CHUNK_BYTES // header.frame_bytes + 1
    with source.path.open("rb") as file:
        file.seek(header.data_start)
        for first in range(0, header.n_frames, step):
            n_frames = min(step, header.n_frames - first)
            numbers = _numbers(
                file.read(n_frames * header.frame_bytes), header.kind, header.processor
            )
            yield slice(first, first + n_frames), numbers.reshape(n_frames, -1)


def _read_points(source: Source, header: _Header, places: list[int]) -> Floats:
    points = allocate((len(places), len(AXES), header.n_frames), np.float32)
    for frames, numbers in _frames(source, header):
        stored = numbers[:, : 4 * header.n_points].reshape(len(numbers), -1, 4)[:, places]
        scaled = stored[..., :3] * (header.scale if header.kind == _INTEGER else 1)
        # The fourth number is negative where no camera saw the marker.
        points[..., frames] = np.where(stored[..., 3:] < 0, np.nan, scaled).transpose(1, 2, 0)
    return points


def _read_analog(source: Source, header: _Header, rows: list[int]) -> Floats:
    n_channels = header.n_analog_values // header.n_analog
    gains = np.array(header.each("ANALOG:SCALE", n_channels, 1.0))[rows]
    gains *= header.each("ANALOG:GEN_SCALE", 1, 1.0)[0]
    offsets = np.array(header.each("ANALOG:OFFSET", n_channels, 0.0))[rows]
    is_unsigned = header.listed("ANALOG:FORMAT") == ["UNSIGNED"]
    values = allocate((len(rows), header.n_frames, header.n_analog), np.float32)
    for frames, numbers in _frames(source, header):
        counts = numbers[:, 4 * header.n_points :].reshape(len(numbers), -1, n_channels)[..., rows]
        if is_unsigned and header.kind == _INTEGER:
            counts = counts.astype(np.uint16)
        with np.errstate(over="ignore"):
            scaled = (counts - (offsets % 2**16 if is_unsigned else offsets)) * gains
            values[:, frames] = scaled.transpose(2, 0, 1)
    return values.reshape(len(rows), -1)
