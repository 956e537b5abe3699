"""ActiGraph's GT3X files, after its "GT3X File Format" and, for the old layout, "NHANES" one."""

import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinetrust.data.channels import sensor_channels
from kinetrust.preprocessing.cleaning import MAX_VALUES
from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.local_time import written_offset_s
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.readers.devices.twelve_bit import twelve_bit_values
from kinetrust.readers.files import open_zip
from kinetrust.readers.named_channels import as_chosen
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import EmptyTableError
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate

# The types of record.
_PACKED, _EVENT, _PARAMETERS, _IMU, _PLAIN = 0, 3, 21, 25, 26
_RECORD_HEADER = struct.Struct("<xBIH")
_SEPARATOR = re.compile(b"\x1e")
_NOT_ZERO = re.compile(b"[^\0]")
_FALLS_ASLEEP = 8
_SCALE_KEY = b"\0\0\x37\0"
# Counts in 1 g by the serial number's start, where the file does not state them.
_SCALES = {"NEO": 341, "CLE": 341, "MRA": 341, "MOS": 256, "TAS": 256}
_TICKS_PER_S = 10**7
_S_FROM_YEAR_1_TO_1970 = 62_135_596_800
_DAY_S = 86_400
_LONGEST_SLEEP_S = _DAY_S
_CHUNK_BYTES = 9 * 2**16
_HOW_TO_EXPORT = "Export it from ActiLife or CentrePoint as a raw CSV."
# A damaged directory makes zipfile seek anywhere, or ask for a password or another method.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)
_Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Info:
    """What `info.txt` says. Times are local, in seconds from 1970; `stop_s` may be unknown."""

    rate_hz: int
    start_s: int
    stop_s: int | None
    utc_offset_s: int | None
    counts_per_g: float | None


def read_gt3x(source: Source) -> Iterator[RawRecording]:
    """Idle sleep is filled with the last sample, as ActiLife does. Other absences are gaps."""
    with open_zip(source.path, source.name) as archive:
        names = archive.namelist()
        if "info.txt" not in names or not {"log.bin", "activity.bin"} & {*names}:
            raise InputError(f"{source.name} lacks a GT3X file's info.txt, or its samples.")
        try:
            info = _parse_info(archive.read("info.txt").decode("latin-1"), source.name)
            if "calibration.json" in names:
                _check_calibrated(archive.read("calibration.json"), source.name)
            if "log.bin" in names:
                values, seconds = _decode_log(_unpack_log(archive, source), info, source)
                local = EvenTimes.of_blocks(seconds * NS_PER_S, info.rate_hz, info.rate_hz)
            else:
                values = _decode_activity(archive, _counts_per_g(info.counts_per_g, source.name))
                edges = np.array([0, values.shape[1]])
                local = EvenTimes(np.array([info.start_s * NS_PER_S]), edges, info.rate_hz)
        except _ZIP_ERRORS as error:
            raise InputError(f"{source.name} is damaged: {error}. Download it again.") from None
    if not len(local):
        raise EmptyTableError(source.name)
    times = local + -(info.utc_offset_s or 0) * NS_PER_S
    stream = Stream(sensor_channels(["acc"]), values, times, utc_offset_s=info.utc_offset_s)
    yield source.of_streams([as_chosen(source, stream)])


def _parse_info(text: str, name: str) -> _Info:
    fields = dict(re.findall(r"(?m)^([^:\n]+): *(.*?)\s*$", text[: 2**12]))

    def seconds(field: str) -> int | None:
        ticks = fields.get(field, "")
        if not re.fullmatch(r"6[3-5][0-9]{16}", ticks):
            return None
        return int(ticks) // _TICKS_PER_S - _S_FROM_YEAR_1_TO_1970

    rate, start_s = fields.get("Sample Rate", ""), seconds("Start Date")
    if not re.fullmatch(r"[1-9][0-9]{0,3}", rate) or start_s is None:
        raise InputError(f"{name}: its info.txt lacks the sample rate or the start date.")
    zone = re.match(r"([-+]?)(\d\d):(\d\d)", fields.get("TimeZone", ""))
    ahead_s = written_offset_s(*zone.groups()) if zone else None
    stated = re.match(r"\d{1,5}", fields.get("Acceleration Scale", ""))
    scale = float(stated[0]) if stated else _SCALES.get(fields.get("Serial Number", "")[:3])
    return _Info(int(rate), start_s, seconds("Last Sample Time"), ahead_s, scale)


def _check_calibrated(text: bytes, name: str) -> None:
    with suppress(ValueError, AttributeError):
        if json.loads(text).get("isCalibrated", True):
            return
    raise InputError(
        f"{name} holds uncalibrated samples, and ActiGraph does not publish how to calibrate "
        f"them. {_HOW_TO_EXPORT}"
    )


def _counts_per_g(scale: float | None, name: str) -> float:
    if not scale or not 1 <= scale < 2**16:
        raise InputError(f"{name} does not state its acceleration's scale. {_HOW_TO_EXPORT}")
    return scale


def _in_g(counts: Ints, order: list[int], counts_per_g: float) -> Floats:
    return counts.reshape(-1, 3).T[order] / np.float32(counts_per_g)


def _decode_activity(archive: zipfile.ZipFile, counts_per_g: float) -> Floats:
    """The old layout is one unbroken run of y, x and z, in four and a half bytes a sample."""
    values = allocate((3, archive.getinfo("activity.bin").file_size * 2 // 9), np.float32)
    n_rows = 0
    with archive.open("activity.bin") as file:
        while chunk := file.read(_CHUNK_BYTES):
            counts = twelve_bit_values(np.frombuffer(chunk, np.uint8))
            part = _in_g(counts[: len(counts) // 3 * 3], [1, 0, 2], counts_per_g)
            values[:, n_rows : n_rows + part.shape[1]] = part
            n_rows += part.shape[1]
    return values[:, :n_rows]


def _unpack_log(archive: zipfile.ZipFile, source: Source) -> _Bytes:
    # Each record has a checksum, so the zip's one for the whole would only cost sound records.
    member = copy(archive.getinfo("log.bin"))
    del member.CRC
    log, n_bytes = allocate((member.file_size,), np.uint8), 0
    with archive.open(member) as file, suppress(zlib.error, EOFError):
        while chunk := file.read1(2**14):  # type: ignore[attr-defined]
            log[n_bytes : n_bytes + len(chunk)] = np.frombuffer(chunk, np.uint8)
            n_bytes += len(chunk)
    source.tally.add("file-cut-short", source.name, n_bytes < len(log))
    return log[:n_bytes]


def _find_records(log: _Bytes, info: _Info, source: Source) -> Iterator[tuple[int, int, int, int]]:
    """Give each undamaged record's type, second, and its payload's place and size."""
    # The exclusive or of any range is then that of two values, whatever size a record claims.
    running = allocate((len(log) + 1,), np.uint8)
    running[0] = 0
    np.bitwise_xor.accumulate(log, out=running[1:])
    data, sums = log.data, running.data
    # The device logs its set-up before it starts, and may wait months for either end.
    earliest, latest = info.start_s - 366 * _DAY_S, (info.stop_s or info.start_s) + 366 * _DAY_S
    done = at = 0
    while (found := _SEPARATOR.search(data, at)) and found.end() + 8 <= len(log):
        at = found.start()
        kind, second, size = _RECORD_HEADER.unpack_from(data, at)
        stop = at + size + 9
        if stop > len(log) or sums[at] ^ sums[stop] != 0xFF or not earliest <= second <= latest:
            at += 1
            continue
        # Zeros may lie between records.
        if at > done and _NOT_ZERO.search(data, done, at):
            source.tally.add("damaged-blocks", source.name)
        yield kind, second, at + 8, size
        done = at = stop
    source.tally.add("damaged-blocks", source.name, bool(_NOT_ZERO.search(data, done)))


def _decode_log(log: _Bytes, info: _Info, source: Source) -> tuple[Floats, Ints]:
    """Give the samples, and each second that they cover."""
    records = np.fromiter(_find_records(log, info, source), np.dtype((np.int64, 4)))
    kinds, seconds, places, sizes = records.T
    if (kinds == _IMU).any():
        source.tally.add("signals-not-read", f"{source.name} (its IMU, which ActiLife exports)")
    is_packed = np.count_nonzero(kinds == _PACKED) > np.count_nonzero(kinds == _PLAIN)
    size = math.ceil(4.5 * info.rate_hz) if is_packed else 6 * info.rate_hz
    is_activity = kinds == (_PACKED if is_packed else _PLAIN)
    # A record of one byte only says that the device was plugged in.
    n_odd = np.count_nonzero(is_activity & (sizes != size) & (sizes > 1))
    source.tally.add("damaged-blocks", source.name, int(n_odd))
    awake = np.flatnonzero(is_activity & (sizes == size))
    if not awake.size:
        raise InputError(
            f"{source.name} has no raw acceleration in the published GT3X format. {_HOW_TO_EXPORT}"
        )
    settings = [log[at : at + n].tobytes() for *_, at, n in records[kinds == _PARAMETERS][:1]]
    scale = _counts_per_g(_stated_scale(b"".join(settings)) or info.counts_per_g, source.name)
    sleeps = np.flatnonzero((kinds == _EVENT) & (sizes == 1) & (log[places] == _FALLS_ASLEEP))
    asleep_s = _seconds_asleep(seconds[awake], seconds[sleeps], info.stop_s)
    source.tally.add("idle-sleep", source.name, int(asleep_s.sum()))
    slots = np.append(0, np.cumsum(asleep_s + 1))
    if 3 * slots[-1] * info.rate_hz > MAX_VALUES:
        raise InputError(f"{source.name} lasts {slots[-1] / _DAY_S:,.0f} days, which is too long.")
    values = allocate((3, slots[-1], info.rate_hz), np.float32)
    payloads, step = sliding_window_view(log, size), _CHUNK_BYTES // size
    for first in range(0, len(awake), step):
        data = payloads[places[awake[first : first + step]]]
        counts = twelve_bit_values(data) if is_packed else data.view("<i2")
        part = _in_g(counts, [1, 0, 2] if is_packed else [0, 1, 2], scale)
        values[:, slots[:-1][first : first + step]] = part.reshape(3, -1, info.rate_hz)
    for record in np.flatnonzero(asleep_s).tolist():
        values[:, slots[record] + 1 : slots[record + 1]] = values[:, slots[record], -1, None, None]
    covered = np.repeat(seconds[awake] - slots[:-1], asleep_s + 1) + np.arange(slots[-1])
    return values.reshape(3, -1), covered


def _stated_scale(parameters: bytes) -> float | None:
    """Keys and values have four bytes; this value is a 24-bit fraction and its exponent."""
    for at in range(0, len(parameters) - 7, 8):
        if parameters[at : at + 4] == _SCALE_KEY:
            fraction = int.from_bytes(parameters[at + 4 : at + 7], "little", signed=True)
            return math.ldexp(
                fraction, int.from_bytes(parameters[at + 7 : at + 8], signed=True) - 23
            )
    return None


def _seconds_asleep(awake: Ints, sleeps: Ints, stop_s: int | None) -> Ints:
    """Give how long the device slept after each second in which it was awake."""
    following = np.append(awake[1:], stop_s or awake[-1])
    absent = following - awake - 1
    sleeps = np.sort(sleeps)
    fell_asleep = np.searchsorted(sleeps, following) > np.searchsorted(sleeps, awake)
    return np.where(fell_asleep & (absent <= _LONGEST_SLEEP_S), absent, 0)
