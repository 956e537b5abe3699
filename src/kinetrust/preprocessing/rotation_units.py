"""A gyroscope's unit, from the size of its values and from how gravity moves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kinetrust.data.channels import AXES
from kinetrust.data.units import conversion_factor
from kinetrust.preprocessing.acceleration_units import Accelerometer, Sensor
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.per_recording import map_recordings
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.tilt import Tilt, measure_tilt
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import rows_of

# Few gyroscopes for people read more than 2,000 deg/s, which is 35 rad/s, and none for long.
_SURELY_COUNTS = 2500
SURELY_DEGREES = 35
_LIKELY_DEGREES = 10
# No gyroscope is this many rad/s off at rest: data sheets allow up to 20 deg/s.
_LARGEST_BIAS = 0.5
# Gravity gives a rotation's scale to within this factor, or by sizes alone, to within the second.
_SCALE_ERROR, _ROUGH_ERROR = 3, 12
_MOST_JUDGED, _MOST_SAMPLES = 8, 2**18
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Gyroscope:
    """One gyroscope in all recordings, judged person by person: a still one shows little."""

    sensors: list[Sensor]
    accelerometer: Accelerometer | None
    tally: Tally
    target: ModelInput | None

    @property
    def was_trained_on_degrees(self) -> bool:
        return (
            any(c.guessed_unit == "deg/s" for c in self.target.channels) if self.target else False
        )

    def units(self, stated: list[str], *, is_forced: bool) -> tuple[list[str], str]:
        """Give each recording's unit, and the channels' `guessed_unit`."""
        # Files to predict may come from anywhere, unless the model knows such files to be in deg/s.
        apart = self.target and not self.was_trained_on_degrees
        groups: dict[tuple[str, str], list[Sensor]] = defaultdict(list)
        for sensor, unit in zip(self.sensors, stated, strict=True):
            owner = sensor.recording.subject or (sensor.recording.name if apart else "")
            groups[unit, owner].append(sensor)
        with_unit = {key: group for key, group in groups.items() if key[0]}
        peaks, tilts = self._measured(with_unit)
        for key, group in with_unit.items():
            self._check(group[0].place, key[0], peaks[key], tilts[key], is_forced=is_forced)
        unstated = {owner: group for (unit, owner), group in groups.items() if not unit}
        guess, is_radians = self._guess(unstated) if unstated else ("", False)
        # Where gravity shows rad/s, a model must not fall back on its training files' unit.
        return [unit or guess for unit in stated], "" if is_radians or any(stated) else guess

    def _tilt(self, group: list[Sensor]) -> Tilt | None:
        acc = self.accelerometer
        if not acc or not acc.has_gravity or len(group[0].rows) != len(AXES):
            return None
        some = group[:: len(group) // _MOST_JUDGED + 1]
        pairs = [(rows_of(s.recording.samples, acc.rows), s.values) for s in some]
        return measure_tilt(pairs, group[0].recording.rate_hz)

    def _measured(
        self, groups: Mapping[_Key, list[Sensor]]
    ) -> tuple[dict[_Key, float], dict[_Key, Tilt | None]]:
        """Give each group's peak, and how it compares with gravity."""
        found = map_recordings(
            lambda group, _: (max(typical_peak(s.values) for s in group), self._tilt(group)),
            [*groups.values()],
            self.tally,
            n_rows=lambda group: len(group[0].recording),
        )
        pairs = [*zip(groups, found, strict=True)]
        return {key: peak for key, (peak, _) in pairs}, {key: tilt for key, (_, tilt) in pairs}

    def _check(
        self, place: str, unit: str, peak: float, tilt: Tilt | None, *, is_forced: bool
    ) -> None:
        """Test a unit that the header or the user gave."""
        factor = conversion_factor("gyro", unit) or 1
        if peak * factor > 2 * SURELY_DEGREES and not is_forced:
            raise InputError(
                f"The header of {place} says {unit}, but it keeps reaching {peak:.0f}, which is "
                f"{peak * factor / (2 * np.pi):.0f} turns a second. Correct the header, or give "
                "--gyro-unit."
            )
        self._report(place, tilt, factor)

    def _report(self, place: str, tilt: Tilt | None, factor: float) -> None:
        if not tilt:
            return
        if tilt.scale and not 1 / _SCALE_ERROR < tilt.scale * factor < _SCALE_ERROR:
            problem = f"it turns {tilt.scale * factor:.2g} times as fast as gravity does"
        elif not tilt.scale and _is_too_fast(tilt, factor):
            problem = "it turns while gravity stays in place"
        else:
            return
        self.tally.add("units-contradicted", f"{place} ({problem})")

    def _guess(self, groups: dict[str, list[Sensor]]) -> tuple[str, bool]:
        """Give the unit, and whether gravity shows it to be rad/s."""
        source = self.sensors[0].channel.source
        peaks, tilts = self._measured(groups)
        if self._is_raw(max(peaks.values())):
            self.tally.add("raw-counts", source + _shown_scale(tilts.values()))
            return "", False
        shown = {owner: _rotation_unit(peaks[owner], tilts[owner]) for owner in groups}
        _check_one_unit(source, shown, peaks)
        in_degrees = "deg/s" in shown.values()
        unit = "deg/s" if in_degrees else "rad/s"
        for owner, group in groups.items():
            if in_degrees or not self.was_trained_on_degrees:
                self._report(group[0].place, tilts[owner], conversion_factor("gyro", unit) or 1)
        is_untested = not (in_degrees or self.target or any(tilts.values()))
        self.tally.add("unit-assumed", source, is_untested and any(peaks.values()))
        return unit, "rad/s" in shown.values()

    def _is_raw(self, peak: float) -> bool:
        if self.was_trained_on_degrees:
            return False
        if self.accelerometer and self.accelerometer.is_raw:
            # A board that logs one sensor in counts logs the other so too.
            return True
        return peak > _SURELY_COUNTS


def _shown_scale(tilts: Iterable[Tilt | None]) -> str:
    scales = [tilt.scale for tilt in tilts if tilt and tilt.scale]
    if not scales:
        return ""
    return f" (gravity shows about {np.radians(np.median(scales)):.3g} counts/dps)"


def _check_one_unit(source: str, shown: dict[str, str], peaks: dict[str, float]) -> None:
    """Refuse a gyroscope that seems to be in deg/s for one person and in rad/s for another."""
    in_degrees = [owner for owner, unit in shown.items() if unit == "deg/s"]
    # Without gravity to go by, someone far slower than those in deg/s may be in rad/s.
    is_fast = max(peaks.values()) > SURELY_DEGREES
    in_radians = [
        owner
        for owner, unit in shown.items()
        if unit == "rad/s" or (not unit and is_fast and 0 < peaks[owner] < _LIKELY_DEGREES)
    ]
    if in_degrees and in_radians:
        first, second = in_degrees[0], in_radians[0]
        raise InputError(
            f"The unit of {source} is ambiguous: {first} reaches {peaks[first]:.2g} and seems "
            f"to be in deg/s, but {second} reaches {peaks[second]:.2g} and seems to be in "
            "rad/s. Put the unit in the headers, as in `gyro_x (deg/s)`, or give --gyro-unit."
        )


def _is_too_fast(tilt: Tilt, factor: float) -> bool:
    return tilt.rough_scale * factor > _ROUGH_ERROR and tilt.speed * factor > _LARGEST_BIAS


def _rotation_unit(peak: float, tilt: Tilt | None) -> str:
    """Give the unit that one person's rotation shows, if it shows one."""
    if peak > SURELY_DEGREES:
        return "deg/s"
    if tilt and tilt.scale:
        fits = {"rad/s": tilt.scale, "deg/s": np.radians(tilt.scale)}
        return next((u for u, fit in fits.items() if 1 / _SCALE_ERROR < fit < _SCALE_ERROR), "")
    if tilt and _is_too_fast(tilt, 1) and (tilt.offset > _LARGEST_BIAS or peak > _LIKELY_DEGREES):
        return "deg/s"
    return ""


def typical_peak(values: Floats) -> float:
    """Give the 99th percentile of the largest axis."""
    sizes = np.abs(values[:, :: values.shape[1] // _MOST_SAMPLES + 1]).max(axis=0)
    high = len(sizes) * 99 // 100
    return float(np.partition(sizes, high)[high])
