"""The European Data Format: EDF, EDF+ with its annotations and pauses, and 24-bit BDF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.raw import RawRecording, Stream, TimedLabels
from kinetrust.readers.named_channels import channel_in, chosen_channels, motion_rows, unique_names
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate, columns_of

_HEADER_BYTES = 256
# The width of each field that a signal has. Each is stored for all signals before the next.
_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "low": 8,
    "high": 8,
    "lowest_count": 8,
    "highest_count": 8,
    "filter": 80,
    "samples": 8,
    "reserved": 32,
}
_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_SECONDS = rb"\d{1,8}(?:\.\d{0,30})?"
# An onset, perhaps a duration, and texts. The first of a record gives the record's own start.
_ANNOTATION = re.compile(rb"([-+]%b)(?:\x15(%b))?\x14([^\0]*)" % (_SECONDS, _SECONDS))
_CHUNK_BYTES = 2**22
_Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Signal:
    """`place` is its bytes within a record. A count times `gain`, plus `offset`, is in `unit`."""

    label: str
    unit: str
    n_samples: int
    place: slice
    gain: float
    offset: float


@dataclass(frozen=True)
class _Header:
    signals: list[_Signal]
    sample_bytes: int
    n_records: int
    record_s: float
    start_ns: int
    is_continuous: bool


def is_edf(source: Source) -> bool:
    """Eye trackers' files have the same suffix."""
    return source.head.startswith((b"0       ", b"\xffBIOSEMI"))


def read_edf(source: Source) -> Iterator[RawRecording]:
    """Motion sensors are read if there are any, else all signals. Timed annotations are labels."""
    header = _read_header(source)
    signals = [signal for signal in header.signals if signal.label not in _ANNOTATIONS]
    names = unique_names([signal.label for signal in signals])
    channels = [channel_in(name, signal.unit) for name, signal in zip(names, signals, strict=True)]
    chosen = chosen_channels(source, channels, usual=motion_rows(channels))
    by_rate: dict[int, list[int]] = {}
    for row in chosen:
        by_rate.setdefault(signals[row].n_samples, []).append(row)
    arrays, texts = _read_records(source, header, signals, by_rate)
    starts, sound = _record_starts(header, texts)
    source.tally.add("damaged-blocks", source.name, int(np.sum(~sound)))
    if not sound.any():
        raise InputError(f"{source.name} has pauses, but no record of it says when it starts.")
    streams = []
    for n_samples, rows in by_rate.items():
        values = arrays[n_samples].reshape(len(rows), -1)
        values = values if sound.all() else columns_of(values, sound.repeat(n_samples))
        times = EvenTimes.of_blocks(starts[sound], n_samples, n_samples / header.record_s)
        streams.append(Stream(tuple(chosen[row] for row in rows), values, times))
    recording = source.of_streams(streams)
    options = source.options
    is_labelled = recording.label or options.spans is not None or options.participants is not None
    yield recording if is_labelled else replace(recording, spans=_spans(header, texts))


def _read_records(
    source: Source, header: _Header, signals: list[_Signal], by_rate: dict[int, list[int]]
) -> tuple[dict[int, Floats], list[bytes]]:
    """Give each rate's values, shaped (signals, records, samples), and each record's notes."""
    arrays = {
        n_samples: allocate((len(rows), header.n_records, n_samples), np.float32)
        for n_samples, rows in by_rate.items()
    }
    notes = [signal.place for signal in header.signals if signal.label in _ANNOTATIONS]
    texts: list[bytes] = []
    for first, records in _records(source, header):
        for n_samples, rows in by_rate.items():
            for row, out in zip(rows, arrays[n_samples], strict=True):
                out[first : first + len(records)] = _decode(records, signals[row], header)
        if notes:
            texts += map(bytes, np.hstack([records[:, place] for place in notes]))
    return arrays, texts


def _read_header(source: Source) -> _Header:
    text, sample_bytes = source.head[:_HEADER_BYTES].decode("latin-1"), 2 + (source.head[0] == 255)
    try:
        n_stated, record_s, n_signals = int(text[236:244]), float(text[244:252]), int(text[252:])
        with source.path.open("rb") as file:
            file.seek(_HEADER_BYTES)
            signals = _parse_signals(file.read(max(n_signals, 0) * _HEADER_BYTES), sample_bytes)
        if not 0 < len(signals) == n_signals or not 1e-6 <= record_s <= 1e6:
            raise ValueError("it has no signal, or its records no duration")
        day, month, year, *time = map(int, re.split(r"\D", f"{text[168:176]}.{text[176:184]}"))
        # Two digits stand for 1985 to 2084.
        start = datetime(1985 + (year - 85) % 100, month, day, *time[:3])  # type: ignore[arg-type]
    except (ValueError, ArithmeticError) as error:
        raise InputError(f"{source.name} has a damaged EDF header: {error}.") from None
    n_bytes = source.path.stat().st_size - _HEADER_BYTES * (n_signals + 1)
    n_present, spare = divmod(n_bytes, signals[-1].place.stop)
    # A recorder that did not close the file left -1.
    n_records = min(n_present, n_stated) if n_stated > 0 else n_present
    is_cut = n_present < n_stated if n_stated > 0 else spare > 0
    source.tally.add("file-cut-short", source.name, is_cut)
    if not 0 < n_records * record_s < 1e9:
        raise InputError(f"{source.name} has no whole record of data, or they last for decades.")
    start_ns = (start - datetime(1970, 1, 1)) // timedelta(seconds=1) * NS_PER_S
    return _Header(signals, sample_bytes, n_records, record_s, start_ns, text[195:197] != "+D")


def _parse_signals(data: bytes, sample_bytes: int) -> list[_Signal]:
    n_signals, text, at = len(data) // _HEADER_BYTES, data.decode("latin-1"), 0
    fields: list[dict[str, str]] = [{} for _ in range(n_signals)]
    for field, width in _FIELDS.items():
        for signal in fields:
            signal[field], at = text[at : at + width].strip(" \0"), at + width
    signals, n_bytes = [], 0
    for signal in fields:
        low, high, lowest, highest = (
            float(signal[field].replace(",", "."))
            for field in ("low", "high", "lowest_count", "highest_count")
        )
        gain, n_samples = (high - low) / (highest - lowest), int(signal["samples"])
        if n_samples < 1 or not abs(gain) + abs(low) + abs(lowest) < 1e12:
            raise ValueError(f"the range or the rate of {signal['label']!r} is impossible")
        place = slice(n_bytes, n_bytes + n_samples * sample_bytes)
        offset, n_bytes = low - gain * lowest, place.stop
        signals.append(_Signal(signal["label"], signal["unit"], n_samples, place, gain, offset))
    return signals


def _records(source: Source, header: _Header) -> Iterator[tuple[int, _Bytes]]:
    """Give some records at a time, one a row, with the number of the first."""
    size = header.signals[-1].place.stop
    step = _CHUNK_BYTES // size + 1
    for first in range(0, header.n_records, step):
        offset = _HEADER_BYTES * (len(header.signals) + 1) + first * size
        n_bytes = min(step, header.n_records - first) * size
        yield first, np.fromfile(source.path, np.uint8, n_bytes, offset=offset).reshape(-1, size)


def _decode(records: _Bytes, signal: _Signal, header: _Header) -> Floats:
    data = records[:, signal.place]
    counts: Ints
    if header.sample_bytes == 2:
        counts = data.view("<i2")
    else:
        high = data[:, 2::3].astype(np.int8).astype(np.int32)
        counts = high << 16 | data[:, 1::3].astype(np.int32) << 8 | data[:, ::3]
    return counts * signal.gain + signal.offset


def _record_starts(header: _Header, texts: list[bytes]) -> tuple[Ints, Bools]:
    """Give each record's time, and whether it is known."""
    stamped = [_ANNOTATION.match(text) for text in (texts[:1] if header.is_continuous else texts)]
    onsets = np.array([float(found[1]) if found else np.nan for found in stamped] or [0])
    if header.is_continuous or not texts:
        onsets = np.nan_to_num(onsets[0]) + np.arange(header.n_records) * header.record_s
    starts = np.rint(np.nan_to_num(onsets) * NS_PER_S).astype(np.int64)
    return header.start_ns + starts, ~np.isnan(onsets)


def _spans(header: _Header, texts: list[bytes]) -> TimedLabels | None:
    found = [
        (float(onset), float(onset) + float(duration), label.decode(errors="replace").strip())
        for text in texts
        if b"\x15" in text
        for onset, duration, labels in _ANNOTATION.findall(text)
        for label in labels.split(b"\x14")
        if label.strip() and float(duration or 0)
    ]
    if not found:
        return None
    *seconds, names = zip(*found, strict=True)
    starts, stops = header.start_ns + np.rint(np.array(seconds) * NS_PER_S).astype(np.int64)
    return TimedLabels(starts, stops, names)
