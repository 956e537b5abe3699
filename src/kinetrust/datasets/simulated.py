"""A simulated cohort, for the demo and for tests that need to know the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrust.data.channels import sensor_channels
from kinetrust.data.dataset import Dataset
from kinetrust.data.recording import Recording, Span
from kinetrust.data.windows import Origin
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

RATE_HZ = 50.0
# Each class differs from standing in one source only.
PLANTED_SOURCES = {
    "standing": "",
    "sitting": "acc",
    "walking": "acc",
    "stairs": "acc",
    "turning": "gyro",
    "tremor": "gyro",
}
_BOUTS = 3


@dataclass(frozen=True)
class Person:
    phone: Floats  # turns the body's forward, left and up into the phone's axes
    stoop: float
    recline: float
    cadence_hz: float
    bounce: float
    heel_strike: float
    strike_phase: float
    sway: float
    tremor_hz: float
    tremor: float


def simulate(
    *,
    people: int = 16,
    seconds_per_class: float = 45,
    classes: Sequence[str] = tuple(PLANTED_SOURCES),
    seed: int = 0,
) -> Dataset:
    """Simulate a phone's accelerometer and gyroscope, one recording a person.

    People differ in gait, posture and phone angle. ``sitting``, ``walking`` and ``stairs`` differ
    from ``standing`` only in the accelerometer; ``turning`` and ``tremor`` only in the gyroscope.

    Parameters
    ----------
    people
        How many people.
    seconds_per_class
        How long each person does each class, in three bouts in random order.
    classes
        Which of the six classes to simulate.
    seed
        The same seed gives the same people.

    Returns
    -------
    Dataset
        Labelled recordings at 50 Hz, with samples shaped (6, samples).

    Examples
    --------
    >>> cohort = kt.simulate(people=3, seconds_per_class=6, classes=["sitting", "walking"])
    >>> len(cohort), cohort[0].samples.shape
    (3, (6, 600))
    """
    if unknown := [label for label in classes if label not in PLANTED_SOURCES]:
        known = listing(PLANTED_SOURCES, most=9)
        raise InputError(f"Cannot simulate {listing(unknown)}. The classes are {known}.")
    length = round(seconds_per_class / _BOUTS * RATE_HZ)
    if people < 1 or length < 1 or not classes:
        raise InputError("A cohort needs a person, a class and some seconds.")
    channels = sensor_channels(["acc", "gyro"])
    recordings = []
    for number in range(1, people + 1):
        rng = np.random.default_rng([seed, number])
        person = draw_person(rng)
        labels = [classes[i] for _ in range(_BOUTS) for i in rng.permutation(len(classes))]
        samples = np.hstack(
            [simulate_bout(label, person, length, rng) for label in labels], dtype=np.float32
        )
        spans = tuple(Span(i * length, (i + 1) * length, label) for i, label in enumerate(labels))
        name = f"sim{number:02}"
        recordings.append(Recording(name, name, samples, channels, RATE_HZ, spans))
    return Dataset(tuple(recordings), origin=Origin("a simulated cohort", simulated=True))


def draw_person(rng: np.random.Generator) -> Person:
    roll, pitch, yaw = rng.normal(0, [0.15, 0.12, 0.5])
    return Person(
        phone=axis_rotation(0, roll) @ axis_rotation(1, pitch) @ axis_rotation(2, yaw),
        stoop=rng.normal(0, 0.06),
        recline=rng.normal(0.55, 0.1),
        cadence_hz=rng.normal(1.85, 0.16),
        bounce=rng.lognormal(np.log(0.2), 0.25),
        heel_strike=rng.lognormal(np.log(0.35), 0.25),
        strike_phase=rng.normal(0, 0.45),
        sway=rng.lognormal(0, 0.3),
        tremor_hz=rng.uniform(4, 7),
        tremor=rng.lognormal(np.log(0.045), 0.35),
    )


def simulate_bout(label: str, person: Person, length: int, rng: np.random.Generator) -> Floats:
    time = np.arange(length) / RATE_HZ

    def drift(n_axes: int, seconds: float) -> Floats:
        knots = np.arange(0, time[-1] + 2 * seconds, seconds)
        return np.array(
            [np.interp(time, knots, rng.normal(size=len(knots))) for _ in range(n_axes)]
        )

    def phase(rate_hz: float) -> Floats:
        wandering = rate_hz * (1 + 0.03 * drift(1, 3)[0])
        return 2 * np.pi * (np.cumsum(wandering) / RATE_HZ + rng.random())

    tilt = person.stoop + rng.normal(0, 0.03) + person.recline * (label == "sitting")
    acc = axis_rotation(1, tilt)[:, 2:] + 0.012 * person.sway * drift(3, 0.6)
    gyro = 0.05 * person.sway * drift(3, 0.4)
    if label in ("walking", "stairs"):
        climbing = label == "stairs"
        step = phase(person.cadence_hz * (0.86 if climbing else 1) * rng.normal(1, 0.02))
        strike = person.heel_strike * (0.7 if climbing else 1)
        up = np.sin(step) + strike * np.sin(2 * step + person.strike_phase + 0.7 * climbing)
        gait = np.array([0.5 * np.cos(step + person.strike_phase), 0.3 * np.sin(step / 2), up])
        acc += person.bounce * (1.15 if climbing else 1) * (gait + 0.2 * drift(3, 0.1))
    elif label == "turning":
        gyro[2] += rng.uniform(0.4, 0.9) * np.sin(phase(0.3))
    elif label == "tremor":
        gyro += person.tremor * np.array([[1], [0.6], [0.3]]) * np.sin(phase(person.tremor_hz))
    noise = rng.normal(size=(6, length)) * np.repeat([0.008, 0.02], 3)[:, None]
    return np.vstack([person.phone @ acc, person.phone @ gyro]) + noise


def axis_rotation(axis: int, angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], axis, axis=(0, 1))
