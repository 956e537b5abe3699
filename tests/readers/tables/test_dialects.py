"""One known recording, saved in any dialect, reads as itself or is refused with the cause."""

import gzip
import os
import random
import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from samples import motion

import kinetrust as kt

MAY_S = 1_715_680_800
NAMES = [
    ("acc_{}", "gyro_{}"),
    ("a{}", "g{}"),
    ("{}_acc", "{}_gyro"),
    ("Accelerometer {}", "Gyroscope {}"),
    ("Acc.{}", "Gyr.{}"),
    ("accel_{}_list", "gyro_{}_list"),
    ("ACCELERATION-{}", "ANGULAR VELOCITY-{}"),
]
ACC_UNITS = {"g": 1, "mg": 1000, "m/s^2": 9.80665, "m/s²": 9.80665}
GYRO_UNITS = {"rad/s": 1, "deg/s": 180 / np.pi, "°/s": 180 / np.pi}
TIME_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
TIME_NAMES = ["time", "Timestamp", "t", "SampleTimeFine", "Zeit", "imu_stamp", "q"]
DATE_LAYOUTS = ["%Y-%m-%dT%H:%M:%S%.6fZ", "%Y-%m-%d %H:%M:%S%.3f", "%d.%m.%Y %T%.3f", "%T%.3f"]
# A refusal must name an option that settles it.
WAY_OUT = re.compile(r"`(time_unit|rate_hz|time|acc_unit|gyro_unit|columns|kind)`")


@dataclass
class Column:
    name: str
    cells: list[str]
    unit: str = ""


@dataclass
class Dialect:
    """A file as it is being made up, with the options that its author would know to give."""

    rng: random.Random
    rate_hz: float
    options: dict = field(default_factory=dict)
    is_timed_by_row: bool = True

    def chance(self, share):
        return self.rng.random() < share


def known_recording(rate_hz):
    """Eight seconds in g and rad/s. The sensor rocks about x, and gravity follows that."""
    seconds = np.arange(round(8 * rate_hz)) / rate_hz
    turn = 2 * np.pi * 0.9
    angle, speed = 0.5 * np.sin(turn * seconds), 0.5 * turn * np.cos(turn * seconds)
    gravity = np.array([0 * angle, np.sin(angle), np.cos(angle)])
    sway = motion(seconds) - [[0], [0], [1]]
    rotation = np.array([speed, 0 * speed, 0 * speed]) + 0.1 * sway[::-1]
    return seconds, np.vstack([gravity + 0.3 * sway, rotation])


def clock_column(dialect, seconds):
    rng, name = dialect.rng, dialect.rng.choice(TIME_NAMES)
    kind = rng.choice(
        ["number"] * 5 + ["text", "text", "wraps", "days", "seconds", "count", "none"]
    )
    dialect.is_timed_by_row = kind not in ("count", "none", "seconds", "wraps")
    if kind in ("count", "none"):
        dialect.options["rate_hz"] = dialect.rate_hz
        counter = (np.arange(len(seconds)) + 200) % rng.choice([2**8, 2**16])
        return Column("PacketCounter", [*map(str, counter)]) if kind == "count" else None
    if kind == "text":
        stamps = pl.Series(MAY_S * 10**9 + np.rint(seconds * 1e9).astype(int)).cast(
            pl.Datetime("ns")
        )
        return Column(name, stamps.dt.strftime(rng.choice(DATE_LAYOUTS)).to_list())
    if kind == "days":
        days = rng.choice([25_569, 719_529]) + (MAY_S + seconds) / 86_400
        return Column(name, [f"{day:.11f}" for day in days])
    if kind == "seconds":
        return Column(name, [str(int(MAY_S + 0.4 + second + 1e-6)) for second in seconds])
    if kind == "wraps":
        ticks = (np.rint(seconds * 1e6).astype(int) - rng.randrange(10**6, 7 * 10**6)) % 2**32
        return Column(name, [*map(str, ticks)], rng.choice(["", "us"]))
    unit, start = rng.choice([*TIME_UNITS]), rng.choice([0, 0, 37, 86_000, MAY_S])
    if unit == "s":
        cells = [f"{start + second:.6f}" for second in seconds]
    else:
        cells = [str(start * TIME_UNITS[unit] + round(s * TIME_UNITS[unit])) for s in seconds]
    return Column(name, cells, rng.choice(["", unit]))


def signal_columns(dialect, values):
    rng, columns = dialect.rng, []
    spellings, states_units = rng.choice(NAMES), dialect.chance(0.5)
    for spelling, units, rows in zip(
        spellings, (ACC_UNITS, GYRO_UNITS), (values[:3], values[3:]), strict=True
    ):
        unit = rng.choice([*units])
        for axis, row in zip("xyz", rows * units[unit], strict=True):
            name = spelling.format(axis if spelling[0].islower() else axis.upper())
            columns.append(Column(name, [f"{v:.6f}" for v in row], unit * states_units))
    return columns


def titled(column):
    return f"{column.name} ({column.unit})" if column.unit else column.name


def one_row_a_channel(clock, signals):
    names = [titled(column) for _ in clock.cells for column in signals]
    cells = [
        cell for row in zip(*(column.cells for column in signals), strict=True) for cell in row
    ]
    times = [cell for cell in clock.cells for _ in signals]
    return [Column(clock.name, times, clock.unit), Column("channel", names), Column("value", cells)]


def one_row_a_sensor(clock, signals):
    """`signals` are in their first order, and a cell has no room for a unit."""
    times = [cell for cell in clock.cells for _ in range(2)]
    columns = [
        Column(clock.name, times, clock.unit),
        Column("sensor", ["acc", "gyro"] * len(clock.cells)),
    ]
    for axis, acc, gyro in zip("xyz", signals[:3], signals[3:], strict=True):
        pairs = zip(acc.cells, gyro.cells, strict=True)
        columns.append(Column(axis, [cell for pair in pairs for cell in pair]))
    return columns


def arranged(dialect, clock, signals):
    rng = dialect.rng
    if clock and dialect.chance(0.1):
        return one_row_a_sensor(clock, signals)
    if clock and dialect.chance(0.1):
        first, second = rng.choice([(clock.name, clock.name + " 2"), ("acc_time", "gyro_time")])
        clocks = [Column(name, clock.cells, clock.unit) for name in (first, second)]
        return [clocks[0], *signals[:3], clocks[1], *signals[3:]]
    if dialect.chance(0.5):
        rng.shuffle(signals)
    if clock and dialect.chance(0.15):
        return one_row_a_channel(clock, signals)
    place = rng.choice([0, 0, rng.randrange(7)])
    return [*signals[:place], *filter(None, [clock]), *signals[place:]]


def extra_columns(dialect, n_rows):
    extras = {
        "note": ["ok"] * n_rows,
        "subject": ["007"] * n_rows,
        "label": ["walk" if row < n_rows / 2 else "run" for row in range(n_rows)],
        "index": [*map(str, range(n_rows))],
        "battery": [str(90 - 3 * row // n_rows) for row in range(n_rows)],
    }
    return [Column(name, cells) for name, cells in extras.items() if dialect.chance(0.15)]


def header_rows(dialect, columns):
    style = dialect.rng.choice(["names", "names", "row of units", "none"])
    if style == "none":
        dialect.options["columns"] = [*map(titled, columns)]
        return []
    title = [["Walking trial 3"], []] * dialect.chance(0.2)
    if style == "row of units" and sum(bool(column.unit) for column in columns) > 1:
        return [*title, [c.name for c in columns], [c.unit for c in columns]]
    return [*title, [*map(titled, columns)]]


def disordered(rng, rows, rows_a_sample):
    first, second, third = (rows_a_sample * sample for sample in (60, 80, 100))
    return rng.choice(
        [
            rows[::-1],
            rows[:first] + rows[second:third] + rows[first:second] + rows[third:],
            rows[:third] + rows[first:],
        ]
    )


def save(seed, folder):
    """Give a file, the options to read it with, and the rate and values that it holds."""
    rng = random.Random(seed)
    dialect = Dialect(rng, rng.choice([20, 25, 50, 50, 100, 200]))
    seconds, values = known_recording(dialect.rate_hz)
    clock, columns = clock_column(dialect, seconds), signal_columns(dialect, values)
    columns = arranged(dialect, clock, columns)
    columns += extra_columns(dialect, len(columns[0].cells))
    rows = [*zip(*(column.cells for column in columns), strict=True)]
    if dialect.is_timed_by_row and dialect.chance(0.2):
        rows = disordered(rng, rows, len(rows) // len(seconds))
    separator = rng.choice(",,;\t|")
    if separator in ";\t" and dialect.chance(0.5):
        rows = [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    lines = [separator.join(row) for row in [*header_rows(dialect, columns), *rows]]
    text = rng.choice(["\n", "\r\n"]).join([*lines, ""]).encode(rng.choice(["utf-8", "utf-8-sig"]))
    path = folder / f"{seed}.csv{'.gz' * dialect.chance(0.15)}"
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path, dialect.options, dialect.rate_hz, values


def test_any_dialect_gives_the_recording_or_names_the_cause(tmp_path):
    n_examples, refusals = int(os.environ.get("EXAMPLES", 120)), []
    # The last has no header, and a first row that looks like one.
    for seed in [*range(n_examples), 2484]:
        path, options, rate_hz, values = save(seed, tmp_path)
        try:
            (recording,) = kt.load(path, **options)
        except kt.InputError as error:
            refusals.append(str(error))
            continue
        found = [(channel.quantity, channel.axis) for channel in recording.channels]
        assert found == [(quantity, axis) for quantity in ("acc", "gyro") for axis in "xyz"], path
        assert recording.rate_hz == rate_hz, path
        np.testing.assert_allclose(recording.samples, values, atol=1e-4, err_msg=str(path))
    assert [refusal for refusal in refusals if not WAY_OUT.search(refusal)] == []
    assert len(refusals) <= 0.05 * n_examples, refusals
