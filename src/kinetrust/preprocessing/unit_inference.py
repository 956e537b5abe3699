"""Brings every recording to the same units: g, rad/s and µT."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrust.data.channels import AXES, Channel, rows_by_source, split_unit, vector_rows
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording
from kinetrust.data.units import STANDARD_UNITS, conversion_factor
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import rows_of

_GRAVITY_RANGE_G = (0.6, 1.6)
# No gyroscope for people reads more than 2,000 deg/s, which is 35 rad/s.
_SURELY_DEGREES = 35
_LIKELY_DEGREES = 10
# People move differently, but not by the factor between g and m/s².
_SUSPECT_RATIO = 6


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


def unify_units(
    recordings: Sequence[Recording], options: Reading, tally: Tally, target: ModelInput | None
) -> list[Recording]:
    """Convert the samples in place, and give recordings that share one channel table."""
    table = list(recordings[0].channels)
    judged: dict[str, list[str]] = {}
    found_units: dict[str, list[str]] = {}
    # Body acceleration has no gravity to go by, so it comes last and follows its device.
    sources = rows_by_source(table).values()
    for rows in sorted(sources, key=lambda rows: table[rows[0]].quantity == "body_acc"):
        quantity, device = table[rows[0]].quantity, table[rows[0]].device
        sensors = [_Sensor(recording, rows) for recording in recordings]
        _check_convertible(sensors)
        if quantity not in STANDARD_UNITS:
            continue
        forced = _given_unit(quantity, options)
        units = [forced or _stated_unit(sensor.channel) for sensor in sensors]
        guessed = ""
        if quantity == "gyro" and not all(units):
            stated, units = units, _judge_rotation(sensors, units, target)
            guessed = "" if any(stated) else units[0]
        elif quantity in ("acc", "gravity") and not forced:
            units = judged[device] = _judge_by_gravity(sensors, units)
        elif quantity == "body_acc" and device in judged:
            units = [unit or other for unit, other in zip(units, judged[device], strict=True)]
        standard = _convert(sensors, units, tally)
        found_units[f"the unit of {table[rows[0]].source}"] = _spelled_alike(quantity, units)
        for row in rows:
            name, written = split_unit(table[row].name)
            # A name must not go on stating a unit that its values no longer have.
            name = name if (conversion_factor(quantity, written) or 1) != 1 else table[row].name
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


def _given_unit(quantity: str, options: Reading) -> str | None:
    unit = {"gyro": options.gyro_unit, "mag": None}.get(quantity, options.acc_unit)
    if unit and conversion_factor(quantity, unit) is None:
        raise InputError(f"{unit!r} is no unit of {quantity}. Use g, mg, m/s2, rad/s or deg/s.")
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
        if quantity != "mag":
            _check_alike(sensors)
            tally.add("units-unknown", sensors[0].channel.source)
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


def _judge_by_gravity(sensors: list[_Sensor], stated: list[str]) -> list[str]:
    if len(sensors[0].rows) != len(AXES):
        return stated
    # The parts of one recording share its unit, and the longest shows it best.
    longest = {
        (s.recording.subject, s.recording.name): s
        for s in sorted(sensors, key=lambda s: len(s.recording))
    }
    shown = {
        key: unit_shown_by_gravity(s.values, s.recording.rate_hz) for key, s in longest.items()
    }
    if sum(map(bool, shown.values())) < len(shown) / 2:
        # These few are chance: the signal is free of gravity, or in raw counts.
        return stated
    units = []
    for sensor, header in zip(sensors, stated, strict=True):
        unit = shown[sensor.recording.subject, sensor.recording.name]
        if (
            header
            and unit
            and (conversion_factor("acc", header) or 1) > (conversion_factor("acc", unit) or 1)
        ):
            raise InputError(
                f"The header of {sensor.place} says {header}, but gravity shows {unit}. "
                "Correct the header, or give --acc-unit."
            )
        units.append(header or unit)
    return units


def unit_shown_by_gravity(values: Floats, rate_hz: float) -> str:
    """Give the unit in which the typical mean over a second is about 1 g, if there is one."""
    second = min(values.shape[1], max(1, round(rate_hz)))
    means = values[:, : values.shape[1] // second * second].reshape(3, -1, second).mean(axis=2)
    size = np.sort(np.sqrt(np.square(means, dtype=float).sum(axis=0)))[means.shape[1] // 2]
    low, high = _GRAVITY_RANGE_G
    factors = {unit: conversion_factor("acc", unit) or 1 for unit in ("g", "m/s²", "mg")}
    return next((unit for unit, factor in factors.items() if low < size * factor < high), "")


def scales_from_standard(
    channels: Sequence[Channel], samples: Floats, rate_hz: float
) -> tuple[float, ...]:
    """Give what turns each channel from its standard unit into that of `samples`.

    Arrays come in their caller's units, and where these are not stated, the values show them.
    """
    shown = {
        channels[rows[0]].device: unit_shown_by_gravity(samples[rows], rate_hz)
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
    sizes = np.abs(values).max(axis=0)
    high = len(sizes) * 99 // 100
    return float(np.partition(sizes, high)[high])


def _judge_rotation(
    sensors: list[_Sensor], stated: list[str], target: ModelInput | None
) -> list[str]:
    """Judge person by person, since a still recording looks the same in either unit."""
    peaks: dict[str, float] = defaultdict(float)
    # Files to predict may come from anywhere, unless the model knows such files to be in deg/s.
    apart = target and not any(channel.guessed_unit == "deg/s" for channel in target.channels)
    for sensor, unit in zip(sensors, stated, strict=True):
        if not unit:
            subject = sensor.recording.subject or (sensor.recording.name if apart else "")
            peaks[subject] = max(peaks[subject], _peak(sensor.values))
    if max(peaks.values()) <= _SURELY_DEGREES:
        return [unit or "rad/s" for unit in stated]
    if slow := [subject for subject, peak in peaks.items() if 0 < peak < _LIKELY_DEGREES]:
        raise InputError(
            f"The unit of {sensors[0].channel.source} is ambiguous: some subjects reach "
            f"{max(peaks.values()):.0f}, as in deg/s, but {slow[0]} only {peaks[slow[0]]:.2g}, as "
            "in rad/s. Put the unit in the headers, as in `gyro_x (deg/s)`, or give --gyro-unit."
        )
    return [unit or "deg/s" for unit in stated]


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
