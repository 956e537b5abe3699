"""Axivity's CWA files (AX3 and AX6), after Open Movement's `cwa.h`.

The sensor's own oscillator runs up to a few percent off its nominal rate, and drifts. Each block
ties one sample to the real-time clock, and the samples are resampled to the nominal rate between
those ties, a few blocks at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.channels import sensor_channels
from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.quality import is_clipped
from kinetrust.preprocessing.raw import RawRecording, Stream, Temperature
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.named_channels import as_chosen
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.spill import allocate

BLOCK_BYTES = 512
_FILE_HEADER_BLOCKS = 2
HEADER = np.dtype(
    [
        ("mark", "<u4"),
        ("fraction", "<u2"),
        ("session", "<u4"),
        ("sequence", "<u4"),
        ("stamp", "<u4"),
        ("scales", "<u2"),
        ("temperature", "<u2"),
        ("events", "u1"),
        ("battery", "u1"),
        ("rate", "u1"),
        ("packing", "u1"),
        ("stamped_row", "<i2"),
        ("count", "<u2"),
    ]
)
_PAYLOAD = slice(HEADER.itemsize, BLOCK_BYTES - 2)
# "AX", and the 508 bytes that follow.
MARK = 0x01FC5841
_PACKED = 0x30
# For each packing: the sensors in the order of the file, and the samples that a block holds.
_PACKINGS = {
    _PACKED: (("acc",), 120),
    0x32: (("acc",), 80),
    0x62: (("gyro", "acc"), 40),
    0x92: (("gyro", "acc", "mag"), 26),
}
_SLOWEST_RATE_CODE = 6
_RATE_TOLERANCE = 0.15
# Before the first tie and after the last, this many give the pace.
_PACE_KNOTS = 16
_VALUES_IN_MEMORY = 200_000_000
_CHUNK_BLOCKS = 2**12
_CHUNK_ROWS = 2**17
# Values this close to the sensor's range are at its limit.
_AT_LIMIT = 0.997
_Headers = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Consecutive blocks, from block `first` of the file on.

    `edges` are each block's first sample, and then the number of samples. Sample `rows[i]` was
    taken `ticks[i]` nominal steps after `start_ns`, the time of the first.
    """

    first: int
    headers: _Headers
    edges: Ints
    rows: Floats
    ticks: Floats
    start_ns: int

    def __len__(self) -> int:
        """The number of samples at the nominal rate."""
        return int(self.ticks[-1] + 1e-3) + 1


def read_cwa(source: Source) -> Iterator[RawRecording]:
    """Times are those of the device's clock, which has no zone."""
    path, name, tally = source.path, source.name, source.tally
    headers, stamps, sound = _read_headers(path, name, tally)
    rate_hz = 3200 / 2 ** (15 - int(headers["rate"][sound.argmax()] & 15))
    sensors = sorted(_PACKINGS[headers["packing"][sound.argmax()]][0])
    stretches = list(_stretches(headers, stamps, sound, rate_hz))
    edges = np.cumsum([0, *map(len, stretches)])
    shape = (3 * len(sensors), edges[-1])
    # A temporary file takes twice as long to fill, and one recording alone can do without.
    fits_memory = source.is_study and np.prod(shape) <= _VALUES_IN_MEMORY
    values = np.empty(shape, np.float32) if fits_memory else allocate(shape, np.float32)

    def fill(part: tuple[int, int]) -> Ints:
        number, tick = part
        out = values[:, edges[number] : edges[number + 1]][:, tick : tick + _CHUNK_ROWS]
        return _resample(path, stretches[number], tick, out)

    parts = [
        (number, tick)
        for number, stretch in enumerate(stretches)
        for tick in range(0, len(stretch), _CHUNK_ROWS)
    ]
    n_clipped = np.sum([*in_threads(fill, parts, step=f"Reading {name}", jobs=None)], axis=0)
    for sensor, n_samples in zip(sensors, n_clipped.tolist(), strict=True):
        # Interpolation rounds off the plateaus by which cleaning would find these.
        tally.add("clipped", f"{name} ({sensor})", n_samples * is_clipped(n_samples, edges[-1]))
    n_steps, n_ticks = np.sum([(s.rows[-1], s.ticks[-1]) for s in stretches], axis=0)
    starts = np.array([stretch.start_ns for stretch in stretches])
    times = EvenTimes(starts, edges, rate_hz, rate_hz * n_steps / n_ticks)
    celsius = (headers["temperature"][sound] & 0x3FF) * np.float32(75 / 256) - 50
    temperature = Temperature(stamps[sound], celsius)
    stream = Stream(sensor_channels(sensors), values, times, temperature=temperature)
    yield source.of_streams([as_chosen(source, stream)])


def _read_blocks(path: Path, first: int, n_blocks: int) -> NDArray[np.uint8]:
    data = np.fromfile(path, np.uint8, n_blocks * BLOCK_BYTES, offset=first * BLOCK_BYTES)
    return data.reshape(-1, BLOCK_BYTES)


def _read_headers(path: Path, name: str, tally: Tally) -> tuple[_Headers, Ints, Bools]:
    """Give every block's header, its timestamp, and whether it is undamaged."""
    n_blocks, spare = divmod(path.stat().st_size, BLOCK_BYTES)
    raw, sound = np.empty((n_blocks, HEADER.itemsize), np.uint8), np.empty(n_blocks, bool)
    for first in range(0, n_blocks, _CHUNK_BLOCKS):
        blocks = _read_blocks(path, first, min(_CHUNK_BLOCKS, n_blocks - first))
        raw[first : first + len(blocks)] = blocks[:, : HEADER.itemsize]
        sound[first : first + len(blocks)] = blocks.view("<u2").sum(axis=1, dtype=np.uint16) == 0
    headers = raw.view(HEADER)[:, 0]
    capacity = np.zeros(256, int)
    capacity[[*_PACKINGS]] = [n_samples for _, n_samples in _PACKINGS.values()]
    stamps, is_date = _timestamps(headers)
    sound &= (headers["mark"] == MARK) & is_date & (headers["rate"] & 15 >= _SLOWEST_RATE_CODE)
    sound &= (headers["count"] > 1) & (headers["count"] <= capacity[headers["packing"]])
    if not sound.any():
        raise InputError(
            f"{name} has no undamaged block of Axivity data. Check that the device recorded, and "
            "download the file from it again."
        )
    formats = headers["rate"].astype(int) << 8 | headers["packing"]
    sound &= formats == np.bincount(formats[sound]).argmax()
    # Unwritten blocks may follow the last one.
    n_used = np.flatnonzero((headers["mark"] != 0) & (headers["mark"] != 2**32 - 1))[-1] + 1
    n_damaged = np.count_nonzero(~sound[_FILE_HEADER_BLOCKS:n_used]) + bool(spare)
    tally.add("damaged-blocks", name, int(n_damaged))
    return headers, stamps, sound


def _timestamps(headers: _Headers) -> tuple[Ints, Bools]:
    """Give nanoseconds since 1970, and whether each is a possible date."""
    packed = headers["stamp"].astype(np.int32)
    month, day, hour = (packed >> 22 & 15) - 1, (packed >> 17 & 31) - 1, packed >> 12 & 31
    minute, second = packed >> 6 & 63, packed & 63
    # The six bits of the year count from 2000.
    month_starts = np.arange("2000-01", "2065-01", dtype="M8[M]").astype("M8[s]").astype(np.int64)
    seconds = month_starts[(packed >> 26 & 63) * 12 + month]
    seconds += day * 86_400 + hour * 3600 + minute * 60 + second
    is_date = (month >= 0) & (month < 12) & (day >= 0) & (hour < 24) & (minute < 60) & (second < 60)
    return seconds * NS_PER_S + (_fractions(headers) * NS_PER_S >> 15), is_date


def _fractions(headers: _Headers) -> Ints:
    """Give 32,768ths of a second. Without the top bit, the field is the device's number."""
    return np.maximum(headers["fraction"].astype(np.int64) - 0x8000, 0)


def _stretches(headers: _Headers, stamps: Ints, sound: Bools, rate_hz: float) -> Iterator[_Stretch]:
    counts = headers["count"].astype(np.int64)
    edges = np.append(0, counts.cumsum())
    # For old readers' sake, the firmware moved the row back to the whole second.
    rows = edges[:-1] + headers["stamped_row"] + (_fractions(headers) * int(rate_hz) >> 15)
    n_rows, n_ticks = np.diff(rows), np.diff(stamps) * (rate_hz / NS_PER_S)
    joined = sound[:-1] & sound[1:] & (np.diff(headers["sequence"]) == 1)
    joined &= np.abs(n_ticks - n_rows) <= _RATE_TOLERANCE * np.abs(n_rows) + counts[1:] / 2
    firsts = np.flatnonzero(sound & np.append(True, ~joined))
    stops = np.flatnonzero(sound & np.append(~joined, True)) + 1
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        inner_edges = edges[first : stop + 1] - edges[first]
        ticks = (stamps[first:stop] - stamps[first]) * (rate_hz / NS_PER_S)
        knots, ticks = _knots(rows[first:stop] - edges[first], ticks, int(inner_edges[-1]) - 1)
        start_ns = int(stamps[first]) + round(ticks[0] * NS_PER_S / rate_hz)
        yield _Stretch(first, headers[first:stop], inner_edges, knots, ticks - ticks[0], start_ns)


def _knots(rows: Ints, ticks: Floats, last_row: int) -> tuple[Floats, Floats]:
    """Keep the ties in which both clocks advance, and extend them to the first and last row."""
    advancing = np.ones(len(rows), bool)
    for clock in (rows, ticks):
        advancing[1:] &= clock[1:] > np.maximum.accumulate(clock)[:-1]
    rows, ticks = rows[advancing], ticks[advancing]
    knots = np.r_[0, rows[(rows > 0) & (rows < last_row)], last_row].astype(float)
    at_knots = np.interp(knots, rows, ticks)
    for end, near in [(0, slice(_PACE_KNOTS)), (-1, slice(-_PACE_KNOTS, None))]:
        pace = np.ptp(ticks[near]) / np.ptp(rows[near]) if len(rows) > 1 else 1.0
        beyond = knots[end] - knots[end].clip(rows[0], rows[-1])
        at_knots[end] += beyond * np.clip(pace, 1 - _RATE_TOLERANCE, 1 + _RATE_TOLERANCE)
    return knots, at_knots


def _resample(path: Path, stretch: _Stretch, tick: int, out: Floats) -> Ints:
    """Fill `out` with the samples from `tick` on, and count each sensor's clipped ones."""
    from kinetrust.readers.devices.cwa_kernels import interpolate

    ends = np.array([tick, tick + out.shape[1]], float)
    low, high = np.searchsorted(stretch.ticks, ends, side="right")
    near = slice(min(low, len(stretch.ticks) - 1) - 1, high + 1)
    rows, ticks = stretch.rows[near], stretch.ticks[near]
    first_row, last_row = np.interp(ends, ticks, rows).round().astype(int).tolist()
    first, last = np.searchsorted(stretch.edges[1:-1], [first_row - 2, last_row + 3]).tolist()
    stop = last + 1
    headers, skipped = stretch.headers[first:stop], int(stretch.edges[first])
    # The first sample is repeated once and the last twice, for the interpolation's reach.
    padded = np.empty((len(out), stretch.edges[stop] - skipped + 3), np.float32)
    limits = _decode(_read_blocks(path, stretch.first + first, stop - first), headers, padded)
    padded[:, 0], padded[:, -2:] = padded[:, 1], padded[:, -3:-2]
    for channel, target in zip(padded, out, strict=True):
        interpolate(channel, rows - skipped + 1, ticks - tick, target)
    used = padded[:, first_row - skipped + 1 : last_row - skipped + 1]
    return np.array([*map(_count_clipped, np.split(used, len(limits)), limits)])


def _decode(blocks: NDArray[np.uint8], headers: _Headers, out: Floats) -> list[float]:
    """Write the samples from the second column of `out` on, and give each sensor's range."""
    from kinetrust.readers.devices.cwa_kernels import unpack

    packing, counts = int(headers["packing"][0]), headers["count"].astype(np.int64)
    limits = {"acc": float(16 >> (headers["rate"][0] >> 6))}
    if packing == _PACKED:
        unpack(blocks[:, _PAYLOAD].copy().view("<i4"), counts, out)
        return [limits["acc"]]
    sensors, capacity = _PACKINGS[packing]
    gyro_code = headers["scales"] >> 10 & 7
    gyro_range = np.radians(8000 / 2.0 ** np.where(gyro_code, gyro_code, 2))
    limits |= {"gyro": gyro_range[0], "mag": np.inf}
    steps: dict[str, Any] = {
        "acc": 2.0 ** -(8.0 + (headers["scales"] >> 13)),
        "gyro": gyro_range / 32768,
        "mag": np.full(len(blocks), 1 / 16),
    }
    numbers = blocks[:, _PAYLOAD].view("<i2")[:, : capacity * len(out)]
    numbers = numbers.reshape(len(blocks), capacity, len(sensors), 3)
    filled = (
        np.s_[:] if counts.min() == capacity else (np.arange(capacity) < counts[:, None]).ravel()
    )
    for sensor, rows in zip(sorted(sensors), np.split(out, len(sensors)), strict=True):
        step = steps[sensor].astype(np.float32)[:, None]
        for axis, row in enumerate(rows):
            row[1:-2] = (numbers[:, :, sensors.index(sensor), axis] * step).ravel()[filled]
    return [limits[sensor] for sensor in sorted(sensors)]


def _count_clipped(values: Floats, limit: float) -> int:
    if max(values.max(initial=0), -values.min(initial=0)) < _AT_LIMIT * limit:
        return 0
    return int(np.count_nonzero(np.abs(values) >= _AT_LIMIT * limit))
