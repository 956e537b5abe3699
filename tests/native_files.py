"""Writes the binary formats of devices and labs, plainly from their specifications."""

import io
import struct
import zipfile
from datetime import datetime, timedelta
from functools import reduce
from operator import xor

import numpy as np

START = datetime(2024, 2, 29, 23, 59, 50)
START_S = round((START - datetime(1970, 1, 1)).total_seconds())
START_NS = START_S * 10**9


def sway(seconds, hz=1.0):
    """Acceleration in g, shaped (3, samples), at any time."""
    phase = 2 * np.pi * hz * np.asarray(seconds)
    return np.stack([0.5 * np.sin(phase), 0.25 * np.cos(0.7 * phase), -1 + 0.1 * np.sin(2 * phase)])


def cwa_header():
    return b"MD\xfc\x03".ljust(36, b"\xff") + b"\x4a".ljust(988, b" ")


def cwa_blocks(acc, seconds, gyro=None, *, packed=True, fractions=True, first_number=0):
    """Give 100 Hz blocks for samples in g and deg/s that were taken at `seconds` after START."""
    per_block, packing = (40, 0x62) if gyro is not None else (120, 0x30) if packed else (80, 0x32)
    n_blocks = acc.shape[1] // per_block
    acc = acc[:, : n_blocks * per_block]
    fields = "u2 u2 u2 u4 u4 u4 u2 u2 u1 u1 u1 u1 i2 u2 480u1 u2"
    names = "ax length fraction session number stamp scales temp events battery rate packing row n"
    names += " data sum"
    blocks = np.zeros(n_blocks, [*zip(names.split(), fields.split(), strict=True)])
    if packing == 0x30:
        counts = np.rint(acc * 256).astype(np.int32)
        exponent = np.searchsorted([512, 1024, 2048], np.abs(counts).max(axis=0), side="right")
        x, y, z = (counts >> exponent) & 0x3FF
        data = (x | y << 10 | z << 20 | exponent << 30).astype("<u4")
    elif gyro is None:
        data = np.rint(acc.T * 256).astype("<i2", order="C")
    else:
        both = np.vstack([gyro[:, : acc.shape[1]] * 32768 / 1000, acc * 4096])
        data = np.rint(both.T).astype("<i2", order="C")
        blocks["scales"] = 4 << 13 | 3 << 10
    blocks["data"] = data.view(np.uint8).reshape(n_blocks, -1)
    firsts = np.arange(n_blocks) * per_block
    stamped = seconds[firsts + per_block // 2]
    whole = np.floor(stamped).astype(int)
    fraction = ((stamped - whole) * 32768).astype(int)
    if fractions:
        blocks["fraction"] = 0x8000 | fraction
        blocks["row"] = per_block // 2 - (2 * fraction * 100 >> 16)
    else:
        blocks["row"] = np.rint(per_block // 2 - (stamped - whole) / (seconds[1] - seconds[0]))
    moments = np.datetime64(START, "s") + whole
    months, days = moments.astype("M8[M]"), moments.astype("M8[D]")
    (year, month), second = divmod(months.astype(int) - 360, 12), (moments - days).astype(int)
    date = year << 26 | month + 1 << 22 | (days - months).astype(int) + 1 << 17
    blocks["stamp"] = date | second // 3600 << 12 | second // 60 % 60 << 6 | second % 60
    blocks["number"] = first_number + np.arange(n_blocks)
    fixed = {"ax": 0x5841, "length": 508, "temp": 256, "rate": 0x4A, "packing": packing}
    for name, value in (fixed | {"n": per_block}).items():
        blocks[name] = value
    blocks["sum"] = -blocks.view("<u2").reshape(n_blocks, -1).sum(axis=1, dtype=np.uint16)
    return blocks.tobytes()


def cwa(seconds=30, true_hz=100.0, hz=1.0, **options):
    times = np.arange(round(seconds * true_hz)) / true_hz
    return cwa_header() + cwa_blocks(sway(times, hz), times, **options)


def twelve_bits(values):
    digits = "".join(f"{value & 0xFFF:03X}" for value in values)
    return digits + "0" * (len(digits) % 2)


def geneactiv(acc, rate="50.0", page_s=6.0, starts=None, mark="."):
    lines = ["Device Identity", "Device Type:GENEActiv", "", f"Measurement Frequency:{rate} Hz"]
    lines += ["Time Zone:GMT +05:30", "", "Calibration Data"]
    gains, offsets = np.array([[25_000], [25_500], [26_000]]), np.array([[300], [-1_100], [0]])
    for axis, gain, offset in zip("xyz", gains[:, 0], offsets[:, 0], strict=True):
        lines += [f"{axis} gain:{gain}", f"{axis} offset:{offset}"]
    counts = np.rint((acc * gains + offsets) / 100).astype(int)
    pages = np.vstack([counts, np.full(acc.shape[1], 0xFFC)]).T.reshape(-1, 1200)
    for number, page in enumerate(pages):
        moment = START + timedelta(seconds=starts[number] if starts else number * page_s)
        lines += ["Recorded Data", "Device Unique Serial Code:1", f"Sequence Number:{number}"]
        lines += [f"Page Time:{moment:%Y-%m-%d %H:%M:%S}:{moment.microsecond // 1000:03}"]
        lines += ["Unassigned:", f"Temperature:{20 + number}.5", "Battery voltage:4.1"]
        lines += ["Device Status:Recording", f"Measurement Frequency:{rate}", twelve_bits(page)]
    return "\r\n".join([*lines, ""]).replace(".", mark).encode()


def gt3x_record(kind, second, payload):
    record = struct.pack("<BBIH", 0x1E, kind, START_S + second, len(payload)) + payload
    return record + bytes([~reduce(xor, record) & 0xFF])


def gt3x_seconds(counts, seconds, *, packed=False):
    """Give one record for each second, of counts shaped (3, samples)."""
    records = []
    for second, part in zip(seconds, np.split(counts, len(seconds), axis=1), strict=True):
        if packed:
            payload = bytes.fromhex(twelve_bits(part[[1, 0, 2]].T.ravel()))
        else:
            payload = part.T.astype("<i2").tobytes()
        records.append(gt3x_record(0 if packed else 26, second, payload))
    return records


def gt3x(members, serial="TAS1", rate_hz=30, stop_s=None, compression=zipfile.ZIP_STORED):
    ticks = (START - datetime.min) // timedelta(seconds=1) * 10**7
    info = [f"Serial Number: {serial}", f"Sample Rate: {rate_hz}", f"Start Date: {ticks}"]
    info += ["TimeZone: -05:00:00"] + [f"Last Sample Time: {ticks + (stop_s or 0) * 10**7}"] * bool(
        stop_s
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in {**members, "info.txt": "\r\n".join(info)}.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def edf(signals, n_records, notes=None, *, bdf=False, paused=False):
    """`signals` maps (label, unit) to values between -4,000 and 4,000; records last a second."""
    width, most = (3, 2**23 - 1) if bdf else (2, 2**15 - 1)
    rows = [
        (label, "", unit, -4000, 4000, -most, most, "", len(values) // n_records, "")
        for (label, unit), values in signals.items()
    ]
    rows += [("EDF Annotations", "", "", -1, 1, -most, most, "", 30, "")] * bool(notes)
    kind = ("EDF+D" if paused else "EDF+C") if notes else ""
    top = ("\xffBIOSEMI" if bdf else 0, "X", "X", f"{START:%d.%m.%y}", f"{START:%H.%M.%S}")
    top += (256 * len(rows) + 256, kind, n_records, 1, len(rows))
    cells = [*zip(top, [8, 80, 80, 8, 8, 8, 44, 8, 8, 4], strict=True)]
    for column, size in zip(
        zip(*rows, strict=True), [16, 80, 8, 8, 8, 8, 8, 80, 8, 32], strict=True
    ):
        cells += [(cell, size) for cell in column]
    data = "".join(str(cell).ljust(size) for cell, size in cells).encode("latin-1")
    for record in range(n_records):
        for values in signals.values():
            counts = np.rint(np.split(values, n_records)[record] * most / 4000).astype("<i4")
            data += counts.view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
        data += notes[record].encode().ljust(30 * width, b"\0") if notes else b""
    return data


def c3d(points, labels, analog=None, *, processor=84, scale=-1.0, more=None):
    """`points` are (frames, markers, 3) in mm at 100 Hz; `analog` (frames, samples, channels)."""
    order = ">" if processor == 86 else "<"

    def floats(values):
        if processor != 85:
            return np.asarray(values, f"{order}f4").tobytes()
        return (4 * np.asarray(values, "<f4")).ravel().view("<u2").reshape(-1, 2)[:, ::-1].tobytes()

    def integers(values):
        return np.rint([values]).astype(int).astype(f"{order}i2").tobytes()

    def entry(name, group, body):
        return (
            struct.pack("bb", len(name), group)
            + name.encode()
            + integers(len(body) + 3)
            + body
            + b"\0"
        )

    analog = np.zeros((len(points), 0, 0)) if analog is None else analog
    parameters = {"POINT:LABELS": labels, "POINT:UNITS": ["mm"], **(more or {})}
    groups = ["POINT", "ANALOG", "TRIAL"]
    section = b"".join(entry(group, -1 - n, b"") for n, group in enumerate(groups))
    for key, values in parameters.items():
        if isinstance(values[0], str):
            width = max(map(len, values))
            body = (
                bytes([255, 2, width, len(values)])
                + "".join(v.ljust(width) for v in values).encode()
            )
        elif isinstance(values[0], int):
            body = bytes([2, 1, len(values)]) + integers(values)
        else:
            body = bytes([4, 1, len(values)]) + floats(values)
        group, name = key.split(":")
        section += entry(name, groups.index(group) + 1, body)
    n_blocks = (len(section) + 4) // 512 + 1
    head = bytes([2, 0x50]) + integers(
        [len(labels), analog[0].size, 1, min(len(points), 0xFFFF), 0]
    )
    head += floats(scale) + integers([2 + n_blocks, analog.shape[1]]) + floats(100)
    hidden = np.isnan(points[..., :1])
    stored = np.concatenate(
        [np.where(hidden, 7, points) / max(scale, 1 if scale < 0 else 0), -1.0 * hidden], axis=2
    )
    frames = np.hstack([stored.reshape(len(points), -1), analog.reshape(len(points), -1)])
    section = (bytes([1, 0x50, n_blocks, processor]) + section).ljust(512 * n_blocks, b"\0")
    return head.ljust(512, b"\0") + section + (floats if scale < 0 else integers)(frames)


MARKERS = ["LASI", "RASI", "LKNE", "RKNE", "LANK", "RANK"]


def walking_markers(n_frames=200, hz=1.0, seed=0):
    """Give points in mm at 100 Hz, shaped (frames, markers, 3)."""
    rng = np.random.default_rng(seed)
    places = np.array([[side * 100, 50, height] for height in (950, 500, 90) for side in (1, -1)])
    swing = np.sin(2 * np.pi * hz * np.arange(n_frames) / 100)[:, None] * [
        0,
        0,
        100,
        -100,
        300,
        -300,
    ]
    return places + swing[..., None] * [0, 1, 0] + rng.normal(0, 2, (n_frames, 6, 3))
