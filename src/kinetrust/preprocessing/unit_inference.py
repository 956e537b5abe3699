"""Brings every recording to the same units: g, rad/s and µT."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from kinetrust.data.channels import (
    AXES,
    Channel,
    describe_channel,
    rows_by_source,
    split_unit,
    vector_rows,
)
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording
from kinetrust.data.units import STANDARD_UNITS, conversion_factor
from kinetrust.preprocessing.gravity import FEWEST_COUNTS, Gravity, measure_gravity
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.per_recording import map_recordings
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.tilt import Tilt, measure_tilt
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import rows_of

# Gravity-free acceleration keeps an offset of up to this many g.
_OFFSET_G = 0.06
_NEARLY_ALL = 0.9
# Few gyroscopes for people read more than 2,000 deg/s, which is 35 rad/s, and none for long.
_SURELY_COUNTS = 2500
_SURELY_DEGREES = 35
_LIKELY_DEGREES = 10
# No gyroscope is this many rad/s off at rest: data sheets allow up to 20 deg/s.
_LARGEST_BIAS = 0.5
# Gravity gives a rotation's scale to within this factor, or by sizes alone, to within the second.
_SCALE_ERROR, _ROUGH_ERROR = 3, 12
_MOST_JUDGED, _MOST_SAMPLES = 8, 2**18
# People move differently, but not by the factor between g and m/s².
_SUSPECT_RATIO = 6

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class _Sensor:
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
class _Accelerometer:
    """What a device's accelerometer tells about its other sensors."""

    rows: list[int]
    units: list[str]
    has_gravity: bool

    @property
    def is_raw(self) -> bool:
        return self.has_gravity and not any(self.units)


def unify_units(
    recordings: Sequence[Recording], options: Reading, tally: Tally, target: ModelInput | None
) -> list[Recording]:
    """Convert the samples in place, and give recordings that share one channel table."""
    table = list(recordings[0].channels)
    judged: dict[str, _Accelerometer] = {}
    found_units: dict[str, list[str]] = {}
    # The others have no gravity to go by, so they come last and follow their device.
    sources = rows_by_source(table).values()
    for rows in sorted(sources, key=lambda rows: table[rows[0]].quantity not in ("acc", "gravity")):
        quantity, source = table[rows[0]].quantity, table[rows[0]].source
        sensors = [_Sensor(recording, rows) for recording in recordings]
        _check_convertible(sensors)
        if quantity not in STANDARD_UNITS:
            continue
        units, guessed = _source_units(sensors, judged, options, tally, target)
        standard = _convert(sensors, units, tally)
        spelled = found_units[f"the unit of {source}"] = _spelled_alike(quantity, units)
        if quantity != "mag":
            tally.guesses["gyro_unit" if quantity == "gyro" else "acc_unit"].update(spelled)
        for row in rows:
            name = _converted_name(table[row])
            table[row] = replace(table[row], name=name, unit=standard, guessed_unit=guessed)
    shared = tuple(table)
    return [
        replace(
            recording,
            channels=shared,
            setup=recording.setup.with_facts({name: u[place] for name, u in found_units.items()}),
        )
        for place, recording in enumerate(recordings)
    ]


def _source_units(
    sensors: list[_Sensor],
    judged: dict[str, _Accelerometer],
    options: Reading,
    tally: Tally,
    target: ModelInput | None,
) -> tuple[list[str], str]:
    """Give one source's unit in each recording, and its channels' `guessed_unit`.

    An accelerometer is added to `judged`, under its device.
    """
    channel = sensors[0].channel
    quantity, device = channel.quantity, channel.device
    forced = _given_unit(quantity, options)
    units = [forced or _stated_unit(sensor.channel) for sensor in sensors]
    if quantity == "gyro":
        rotation = _Rotation(sensors, judged.get(device), tally, target)
        return rotation.units(units, is_forced=bool(forced))
    if quantity in ("acc", "gravity") and len(sensors[0].rows) == len(AXES):
        judged[device] = _judge_by_gravity(sensors, units, tally, is_forced=bool(forced))
        units = judged[device].units
    elif quantity == "body_acc" and device in judged:
        units = [unit or other for unit, other in zip(units, judged[device].units, strict=True)]
    is_raw = device in judged and judged[device].is_raw
    if not (any(units) or is_raw or quantity == "mag"):
        _check_alike(sensors)
        tally.add("units-unknown", channel.source)
    return units, ""


def _converted_name(channel: Channel) -> str:
    """A name must not go on stating a unit that its values no longer have."""
    name, written = split_unit(channel.name)
    if (conversion_factor(channel.quantity, written) or 1) == 1:
        return channel.name
    # `X [mg]` and `X [dps]` differ in nothing else.
    return name if describe_channel(name).quantity else f"{channel.source}_{channel.axis}"


def _given_unit(quantity: str, options: Reading) -> str | None:
    unit = {"gyro": options.gyro_unit, "mag": None}.get(quantity, options.acc_unit)
    if unit and conversion_factor(quantity, unit) is None:
        raise InputError(
            f"{unit!r} is no unit of {quantity}. Use g, mg, m/s2, rad/s or deg/s, or for raw "
            'counts their scale, as in "16384 counts/g" or "131 counts/dps".'
        )
    return unit


def _spelled_alike(quantity: str, units: list[str]) -> list[str]:
    spellings = {conversion_factor(quantity, unit): unit or "not given" for unit in units}
    return [spellings[conversion_factor(quantity, unit)] for unit in units]


def _check_convertible(sensors: list[_Sensor]) -> None:
    units = {sensor.channel.unit.casefold(): sensor for sensor in sensors if sensor.channel.unit}
    if len(units) > 1 and not all(_stated_unit(sensor.channel) for sensor in units.values()):
        first, second, *_ = units.values()
        raise InputError(
            f"{first.place} is in {first.channel.unit}, but {second.place} is in "
            f"{second.channel.unit}, and Kinetrust cannot convert these. Save them in one unit."
        )


def _stated_unit(channel: Channel) -> str:
    return channel.unit if conversion_factor(channel.quantity, channel.unit) else ""


def _convert(sensors: list[_Sensor], units: list[str], tally: Tally) -> str:
    """Give the unit that the values are now in."""
    quantity = sensors[0].channel.quantity
    if not any(units):
        return sensors[0].channel.unit
    converted = set()
    for sensor, unit in zip(sensors, units, strict=True):
        if not unit and quantity != "mag" and np.ptp(sensor.values, axis=1).any():
            raise InputError(
                f"The unit of {sensor.place} is ambiguous: its header has none, and it does not "
                "show gravity as g or m/s² like the other recordings. Put the unit in the header, "
                "as in `acc_x (g)`, or give --acc-unit."
            )
        if (factor := conversion_factor(quantity, unit) or 1) != 1:
            for row in sensor.rows:
                sensor.recording.samples[row] *= factor
            converted.add((sensor.recording.subject, sensor.recording.name, unit))
    for *_, unit in converted:
        tally.add(
            "units-converted",
            f"{sensors[0].channel.source} from {unit} to {STANDARD_UNITS[quantity]}",
        )
    return STANDARD_UNITS[quantity]


def _judge_by_gravity(
    sensors: list[_Sensor], stated: list[str], tally: Tally, *, is_forced: bool
) -> _Accelerometer:
    # The parts of one recording share its unit, and the longest shows it best.
    longest = {s.owner: s for s in sorted(sensors, key=lambda s: len(s.recording))}
    headers = {sensor.owner: unit for sensor, unit in zip(sensors, stated, strict=True)}
    steady = [s.gravity for owner, s in longest.items() if _has_gravity(s.gravity, headers[owner])]
    rows, source = sensors[0].rows, sensors[0].channel.source
    if len(steady) < len(longest) / 2:
        # These few are chance.
        tally.add("no-gravity", source, any(sensor.gravity.length for sensor in longest.values()))
        return _Accelerometer(rows, stated, has_gravity=False)
    shown = Counter(gravity.unit for gravity in steady if gravity.unit)
    usual = shown.most_common(1)[0][0] if shown.total() >= len(longest) / 2 else ""
    if not usual and not any(stated):
        return _Accelerometer(rows, stated, has_gravity=_shows_counts(steady, source, tally))
    is_unanimous = len(shown) == 1 and shown.total() >= _NEARLY_ALL * len(longest)
    units = {}
    for owner, sensor in longest.items():
        unit = _shown_unit(sensor.gravity, usual, is_unanimous=is_unanimous)
        units[owner] = headers[owner] or unit
        if not (is_unanimous and _may_be_one_g(sensor.gravity, units[owner])):
            _check_gravity(sensor, units[owner], tally, is_forced=is_forced)
    return _Accelerometer(rows, [units[sensor.owner] for sensor in sensors], has_gravity=True)


def _shows_counts(steady: list[Gravity], source: str, tally: Tally) -> bool:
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


def _check_gravity(sensor: _Sensor, unit: str, tally: Tally, *, is_forced: bool) -> None:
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


@dataclass(frozen=True)
class _Rotation:
    """One gyroscope in all recordings, judged person by person: a still one shows little."""

    sensors: list[_Sensor]
    accelerometer: _Accelerometer | None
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
        groups: dict[tuple[str, str], list[_Sensor]] = defaultdict(list)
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

    def _tilt(self, group: list[_Sensor]) -> Tilt | None:
        acc = self.accelerometer
        if not acc or not acc.has_gravity or len(group[0].rows) != len(AXES):
            return None
        some = group[:: len(group) // _MOST_JUDGED + 1]
        pairs = [(rows_of(s.recording.samples, acc.rows), s.values) for s in some]
        return measure_tilt(pairs, group[0].recording.rate_hz)

    def _measured(
        self, groups: Mapping[_Key, list[_Sensor]]
    ) -> tuple[dict[_Key, float], dict[_Key, Tilt | None]]:
        """Give each group's peak, and how it compares with gravity."""
        found = map_recordings(
            lambda group, _: (max(_peak(s.values) for s in group), self._tilt(group)),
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
        if peak * factor > 2 * _SURELY_DEGREES and not is_forced:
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

    def _guess(self, groups: dict[str, list[_Sensor]]) -> tuple[str, bool]:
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
    is_fast = max(peaks.values()) > _SURELY_DEGREES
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
    if peak > _SURELY_DEGREES:
        return "deg/s"
    if tilt and tilt.scale:
        fits = {"rad/s": tilt.scale, "deg/s": np.radians(tilt.scale)}
        return next((u for u, fit in fits.items() if 1 / _SCALE_ERROR < fit < _SCALE_ERROR), "")
    if tilt and _is_too_fast(tilt, 1) and (tilt.offset > _LARGEST_BIAS or peak > _LIKELY_DEGREES):
        return "deg/s"
    return ""


def scales_from_standard(
    channels: Sequence[Channel], samples: Floats, rate_hz: float
) -> tuple[float, ...]:
    """Give what turns each channel from its standard unit into that of `samples`.

    Arrays come in their caller's units, and where these are not stated, the values show them.
    """
    shown = {
        channels[rows[0]].device: measure_gravity(samples[rows], rate_hz).unit
        for rows in vector_rows(channels).values()
        if channels[rows[0]].quantity in ("acc", "gravity", "")
    }
    scales = [1.0] * len(channels)
    for rows in rows_by_source(channels).values():
        first = channels[rows[0]]
        quantity, unit = first.quantity or "acc" * bool(first.axis), first.unit
        if quantity == "gyro":
            unit = unit or ("deg/s" if _peak(samples[rows]) > _SURELY_DEGREES else "")
        elif quantity != "mag":
            unit = unit or shown.get(first.device, "")
        for row in rows:
            scales[row] = 1 / (conversion_factor(quantity, unit) or 1)
    return tuple(scales)


def _peak(values: Floats) -> float:
    sizes = np.abs(values[:, :: values.shape[1] // _MOST_SAMPLES + 1]).max(axis=0)
    high = len(sizes) * 99 // 100
    return float(np.partition(sizes, high)[high])


def _check_alike(sensors: list[_Sensor]) -> None:
    """Refuse values of unknown unit whose scale differs between people as g does from m/s²."""
    peaks: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    classes: dict[str, set[str]] = defaultdict(set)
    for sensor in sensors:
        classes[sensor.recording.subject] |= {span.label for span in sensor.recording.spans}
    for sensor in sensors:
        # Only people who did the same things can be compared.
        subject = sensor.recording.subject
        peers = peaks[tuple(sorted(classes[subject]))]
        peers[subject] = max(peers.get(subject, 0), float(np.abs(sensor.values).mean()))
    for peers in peaks.values():
        low, high = min(peers, key=peers.__getitem__), max(peers, key=peers.__getitem__)
        if 0 < _SUSPECT_RATIO * peers[low] < peers[high]:
            raise InputError(
                f"The unit of {sensors[0].channel.source} is ambiguous: nothing shows it, and the "
                f"values of {high} are {peers[high] / peers[low]:.0f} times those of {low}. Put "
                "the unit in the headers, as in `acc_x (g)`, or give --acc-unit if they share "
                "one."
            )
