"""Brings every recording to the same units: g, rad/s and µT."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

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
from kinetrust.preprocessing.acceleration_units import Accelerometer, Sensor, judge_by_gravity
from kinetrust.preprocessing.gravity import measure_gravity
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.rotation_units import SURELY_DEGREES, Gyroscope, typical_peak
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

# People move differently, but not by the factor between g and m/s².
_SUSPECT_RATIO = 6


def unify_units(
    recordings: Sequence[Recording], options: Reading, tally: Tally, target: ModelInput | None
) -> list[Recording]:
    """Convert the samples in place, and give recordings that share one channel table."""
    table = list(recordings[0].channels)
    judged: dict[str, Accelerometer] = {}
    found_units: dict[str, list[str]] = {}
    # The others have no gravity to go by, so they come last and follow their device.
    sources = rows_by_source(table).values()
    for rows in sorted(sources, key=lambda rows: table[rows[0]].quantity not in ("acc", "gravity")):
        quantity, source = table[rows[0]].quantity, table[rows[0]].source
        sensors = [Sensor(recording, rows) for recording in recordings]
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
    sensors: list[Sensor],
    judged: dict[str, Accelerometer],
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
        rotation = Gyroscope(sensors, judged.get(device), tally, target)
        return rotation.units(units, is_forced=bool(forced))
    if quantity in ("acc", "gravity") and len(sensors[0].rows) == len(AXES):
        judged[device] = judge_by_gravity(sensors, units, tally, is_forced=bool(forced))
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


def _check_convertible(sensors: list[Sensor]) -> None:
    units = {sensor.channel.unit.casefold(): sensor for sensor in sensors if sensor.channel.unit}
    if len(units) > 1 and not all(_stated_unit(sensor.channel) for sensor in units.values()):
        first, second, *_ = units.values()
        raise InputError(
            f"{first.place} is in {first.channel.unit}, but {second.place} is in "
            f"{second.channel.unit}, and Kinetrust cannot convert these. Save them in one unit."
        )


def _stated_unit(channel: Channel) -> str:
    return channel.unit if conversion_factor(channel.quantity, channel.unit) else ""


def _convert(sensors: list[Sensor], units: list[str], tally: Tally) -> str:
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
            unit = unit or ("deg/s" if typical_peak(samples[rows]) > SURELY_DEGREES else "")
        elif quantity != "mag":
            unit = unit or shown.get(first.device, "")
        for row in rows:
            scales[row] = 1 / (conversion_factor(quantity, unit) or 1)
    return tuple(scales)


def _check_alike(sensors: list[Sensor]) -> None:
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
