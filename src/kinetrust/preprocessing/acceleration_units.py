"""An accelerometer's unit, from the length of gravity."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.recording import Recording
from kinetrust.data.units import conversion_factor
from kinetrust.preprocessing.gravity import FEWEST_COUNTS, Gravity, measure_gravity
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import rows_of

# Gravity-free acceleration keeps an offset of up to this many g.
_OFFSET_G = 0.06
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Sensor:
    """One source of one recording."""

    recording: Recording
    rows: list[int]

    @property
    def channel(self) -> Channel:
        return self.recording.channels[self.rows[0]]

    @property
    def values(self) -> Floats:
        return rows_of(self.recording.samples, self.rows)

    @property
    def place(self) -> str:
        return f"{self.channel.source} in {self.recording.name}"

    @property
    def owner(self) -> tuple[str, str]:
        """What the parts of one recording share."""
        return self.recording.subject, self.recording.name

    @cached_property
    def gravity(self) -> Gravity:
        return measure_gravity(self.values, self.recording.rate_hz)


@dataclass(frozen=True)
class Accelerometer:
    """What a device's accelerometer tells about its other sensors."""

    rows: list[int]
    units: list[str]
    has_gravity: bool

    @property
    def is_raw(self) -> bool:
        return self.has_gravity and not any(self.units)


def judge_by_gravity(
    sensors: list[Sensor], stated: list[str], tally: Tally, *, is_forced: bool
) -> Accelerometer:
    # The parts of one recording share its unit, and the longest shows it best.
    longest = {s.owner: s for s in sorted(sensors, key=lambda s: len(s.recording))}
    headers = {sensor.owner: unit for sensor, unit in zip(sensors, stated, strict=True)}
    steady = [s.gravity for owner, s in longest.items() if _has_gravity(s.gravity, headers[owner])]
    rows, source = sensors[0].rows, sensors[0].channel.source
    if len(steady) < len(longest) / 2:
        # These few are chance.
        tally.add("no-gravity", source, any(sensor.gravity.length for sensor in longest.values()))
        return Accelerometer(rows, stated, has_gravity=False)
    shown = Counter(gravity.unit for gravity in steady if gravity.unit)
    usual = shown.most_common(1)[0][0] if shown.total() >= len(longest) / 2 else ""
    if not usual and not any(stated):
        return Accelerometer(rows, stated, has_gravity=_is_raw_counts(steady, source, tally))
    is_unanimous = len(shown) == 1 and shown.total() >= _NEARLY_ALL * len(longest)
    units = {}
    for owner, sensor in longest.items():
        unit = _shown_unit(sensor.gravity, usual, is_unanimous=is_unanimous)
        units[owner] = headers[owner] or unit
        if not (is_unanimous and _may_be_one_g(sensor.gravity, units[owner])):
            _check_gravity(sensor, units[owner], tally, is_forced=is_forced)
    return Accelerometer(rows, [units[sensor.owner] for sensor in sensors], has_gravity=True)


def _is_raw_counts(steady: list[Gravity], source: str, tally: Tally) -> bool:
    length = float(np.median([gravity.still_length or gravity.length for gravity in steady]))
    is_raw = length > FEWEST_COUNTS
    tally.add("raw-counts", f"{source} (gravity shows about {length:.0f} counts/g)", is_raw)
    return is_raw


def _shown_unit(gravity: Gravity, usual: str, *, is_unanimous: bool) -> str:
    """Without gravity, a length near 1 is chance, and only the other recordings can tell."""
    if gravity.unit and gravity.is_steady:
        return gravity.unit
    return usual if is_unanimous or gravity.unit == usual else ""


def _may_be_one_g(gravity: Gravity, unit: str) -> bool:
    """A recording that never rests says little against many others, short of a factor of two."""
    size_g = gravity.length * (conversion_factor("acc", unit) or 0)
    return not gravity.still_length and 0.5 < size_g < 2


def _has_gravity(gravity: Gravity, header: str) -> bool:
    factor = conversion_factor("acc", header)
    is_offset = (
        factor and gravity.length * factor < _OFFSET_G and not gravity.is_one_g(gravity.unit)
    )
    return gravity.is_one_g(header) or (gravity.is_steady and not is_offset)


def _check_gravity(sensor: Sensor, unit: str, tally: Tally, *, is_forced: bool) -> None:
    gravity, factor = sensor.gravity, conversion_factor("acc", unit)
    if not factor or not gravity.length or gravity.is_one_g(unit):
        return
    other = conversion_factor("acc", gravity.unit)
    if other and not 0.5 < factor / other < 2 and gravity.is_steady and not is_forced:
        raise InputError(
            f"The header of {sensor.place} says {unit}, but gravity shows {gravity.unit}. "
            "Correct the header, or give --acc-unit."
        )
    length_g = (gravity.still_length or gravity.length) * factor
    # A few seconds of hard movement can average to anything.
    if gravity.still_length or len(sensor.recording) > 4 * sensor.recording.rate_hz:
        tally.add("units-contradicted", f"{sensor.place} (gravity is {length_g:.2g} g)")
