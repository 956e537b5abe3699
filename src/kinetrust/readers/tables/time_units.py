"""The unit of a numeric clock: from its name, or from the dates, rates and rhythms it gives."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from kinetrust.data.channels import AXES, split_unit
from kinetrust.preprocessing.gravity import USUAL_ROWS, lengths, measure_gravity
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_DAY, NS_PER_S
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import CACHED_NAMES, listing, words


@dataclass(frozen=True)
class TimeUnit:
    """`zero` is what the clock read at the start of 1970, if it counts from another date.

    A local clock shows what a clock on the wall did; other numbers that give dates are in UTC.
    `doubt` has the readings between which nothing could decide, if the unit was only assumed.
    """

    ns: float
    meaning: str
    zero: int = 0
    is_local: bool = False
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class ClockEvidence:
    """What else is known of the rows whose clock is judged.

    Attributes
    ----------
    motion
        Gives their acceleration or rotation, shaped (channels, rows), if they have any.
    wall_ns
        Their times by another column, which has them written out.
    are_counts
        Whether they hold activity counts, which come once a second at most.
    """

    motion: Callable[[], Floats] | None = None
    wall_ns: Ints | None = None
    are_counts: bool = False


UNITS = {
    "s": TimeUnit(NS_PER_S, "seconds"),
    "ms": TimeUnit(10**6, "milliseconds"),
    "us": TimeUnit(10**3, "microseconds"),
    "ns": TimeUnit(1, "nanoseconds"),
    "min": TimeUnit(60 * NS_PER_S, "minutes"),
    "h": TimeUnit(3600 * NS_PER_S, "hours"),
    "d": TimeUnit(NS_PER_DAY, "days"),
}
_SPELLINGS = {
    "ns": r"ns|nsecs?|nano(?:s|secs?|seconds?)?",
    "us": r"[uµμ]s|[uµμ]secs?|micro(?:s|secs?|seconds?)?",
    "ms": r"ms|msecs?|milli(?:s|secs?|seconds?)?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"days",
}
# These are a thousand times apart, so at most two of them give a possible rate.
_DECIMAL = [UNITS[name] for name in ("s", "ms", "us", "ns")]
# The ticks of some devices' timers, which no header states.
TICKS = {
    name: TimeUnit(NS_PER_S / hz, f"ticks of {name}")
    for name, hz in {"10ms": 100, "0.1ms": 10**4, "1/32768s": 2**15, "100ns": 10**7}.items()
}
SPREADSHEET_1970 = 25_569
_DAY_NUMBERS = [
    TimeUnit(NS_PER_DAY, "a spreadsheet's days", SPREADSHEET_1970, is_local=True),
    TimeUnit(NS_PER_DAY, "MATLAB's days", 719_529, is_local=True),
    TimeUnit(NS_PER_DAY, "days since 1970"),
]
_CALENDARS = [
    *(TimeUnit(unit.ns, f"{unit.meaning} since 1970") for unit in _DECIMAL),
    TimeUnit(100, ".NET's ticks", 621_355_968 * 10**9, is_local=True),
    TimeUnit(100, "Windows' ticks", 116_444_736 * 10**9),
    *_DAY_NUMBERS,
]
_POSSIBLE_HZ = (0.9, 4500)
_FASTEST_HZ = 20_000
_EPOCHS_S = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600])
# Half of a moving body's power lies below a frequency in this range.
_BODY_HZ = (0.1, 15)
# The same for an acceleration whose length varies by this share of gravity. Any slower, and the
# body would rise and fall by more than it can.
_BOUNCE_HZ, _BOUNCE_G = (0.45, 15), 0.15
# A rhythm of more cycles a sample than this may be the alias of a faster one.
_ALIASED = 0.1
_LEVEL_ROWS = 200
# Motion is mostly sampled within this range.
_USUAL_HZ = (11, 1100)


@lru_cache(maxsize=CACHED_NAMES)
def stated_unit(column: str) -> str:
    """Give the unit that a name such as `time_ms` or `Time (s)` states, if any."""
    stem, unit = split_unit(column)
    parts = words(unit) + words(stem)
    return next((u for u, p in _SPELLINGS.items() if any(re.fullmatch(p, w) for w in parts)), "")


def counted_at(rate_hz: float) -> TimeUnit:
    return TimeUnit(NS_PER_S / rate_hz, f"a count of samples at {rate_hz:g} Hz")


def judge_unit(
    ticks: Floats | Ints, rate_hz: float | None, evidence: ClockEvidence, place: str
) -> TimeUnit:
    """Give the one unit that fits a recording's ticks, or ask for it."""
    ordered = np.sort(ticks)
    steps = np.diff(ordered).astype(float)
    forward = np.sort(steps[steps > 1e-12])
    if not forward.size:
        return TimeUnit(1, "an unknown unit")
    # Bursts make the usual step short, so the mean step leaves out only the longest few.
    step = float(steps[steps <= 5 * forward[(len(forward) - 1) * 9 // 10]].mean())
    level = float(ordered[len(ordered) // 2])
    dated = [unit for unit in _CALENDARS if _gives_dates(unit, level, step)]
    # Ticks since a device started can pass for dates, if those are some seconds apart.
    sure = [
        unit
        for unit in dated
        if evidence.motion is None or not 1.1 < step * unit.ns / NS_PER_S < 25
    ]
    fitting = sure[:1] or _by_wall_clock(ticks, evidence.wall_ns)
    if not fitting and not dated and step >= 0.5 and np.mean(forward == 1) > 0.9:
        if rate_hz:
            return counted_at(rate_hz)
        raise InputError(
            f"{place} goes up by 1, which may be seconds, milliseconds or a count of samples. "
            "Give --time-unit, or the sampling rate with --rate."
        )
    is_tested = bool(fitting)
    possible = fitting or [*dated, *_by_rate(step, rate_hz, are_counts=evidence.are_counts)]
    fitting = fitting or _narrowed(possible, step, rate_hz, evidence)
    if len(fitting) == 1:
        (unit,) = fitting
        is_tested |= unit not in _DECIMAL or _is_near(_rate(step, unit), rate_hz)
        doubt = "" if is_tested else _doubt(unit, possible, step, evidence, place)
        return replace(unit, meaning=f"{unit.meaning} (inferred)", doubt=doubt)
    rates = [_in_words(step, unit) for unit in possible]
    problem = (
        f"which is {listing(rates, last='or')}" if rates else "which gives a usual rate in no unit"
    )
    raise InputError(
        f"{place} has steps of {step:.3g}, {problem}. Give --time-unit, or the sampling rate with "
        "--rate."
    )


def _rate(step: float, unit: TimeUnit) -> float:
    return NS_PER_S / (step * unit.ns)


def _is_near(measured_hz: float, given_hz: float | None) -> bool:
    return bool(given_hz and 0.8 < measured_hz / given_hz < 1.25)


def _in_words(step: float, unit: TimeUnit) -> str:
    return f"{_rate(step, unit):.4g} Hz in {unit.meaning}"


def _doubt(
    unit: TimeUnit, possible: list[TimeUnit], step: float, evidence: ClockEvidence, place: str
) -> str:
    """Test a unit that only gave a possible rate against the others, and a timer's ticks."""
    rivals = [tick for tick in TICKS.values() if _USUAL_HZ[0] < _rate(step, tick) < _USUAL_HZ[1]]
    rivals += [other for other in possible if other != unit and other in _DECIMAL]
    if not rivals or not evidence.motion or step < 1:
        return ""
    rate_hz, cycles = _rate(step, unit), _bounce_frequency(evidence.motion())

    def fits(hz: float) -> bool:
        if cycles is None:
            return True
        return (cycles > _ALIASED or _BOUNCE_HZ[0] < cycles * hz) and cycles * hz < _BOUNCE_HZ[1]

    rivals = [tick for tick in rivals if fits(_rate(step, tick))]
    if not rivals or (fits(rate_hz) and _USUAL_HZ[0] < rate_hz < _USUAL_HZ[1]):
        return ""
    others = listing((_in_words(step, rival) for rival in rivals), last="or")
    # A fast rhythm may be a vibration, but no vibration is slow.
    if rate_hz < _USUAL_HZ[0] and not fits(rate_hz):
        name = next(name for name, known in (UNITS | TICKS).items() if known == rivals[0])
        raise InputError(
            f"{place} gives {_in_words(step, unit)}, but no body moves so hard that slowly. It "
            f"may be {others}. Give --time-unit, such as {name}, or the sampling rate with --rate."
        )
    return f"{_in_words(step, unit)}, and not {others}"


def _bounce_frequency(motion: Floats) -> float | None:
    """Give the rhythm of an acceleration's length in cycles a sample, if that varies much."""
    if len(motion) != len(AXES) or not (gravity := measure_gravity(motion, USUAL_ROWS)).is_steady:
        return None
    sizes = lengths(motion[:, np.isfinite(motion).all(axis=0)]) / gravity.length
    # Hard movement also raises the mean length for as long as it lasts, which is no rhythm.
    sizes = sizes[: len(sizes) // _LEVEL_ROWS * _LEVEL_ROWS].reshape(-1, _LEVEL_ROWS)
    sizes -= sizes.mean(axis=1, keepdims=True) - 1
    if not sizes.size or sizes.std() < _BOUNCE_G:
        return None
    return _median_frequency(sizes.reshape(1, -1))


def _is_epoch(seconds: float) -> bool:
    return bool((np.abs(seconds / _EPOCHS_S - 1) < 0.002).any())


def _gives_dates(unit: TimeUnit, level: float, step: float) -> bool:
    step_s = step * unit.ns / NS_PER_S
    if not DATED_NS[0] < (level - unit.zero) * unit.ns < DATED_NS[1]:
        return False
    # Seconds of the day are as large as a spreadsheet's days.
    if unit in _DAY_NUMBERS and step >= 1 / _POSSIBLE_HZ[1]:
        return step_s <= 60.2 and _is_epoch(step_s)
    return 1 / _FASTEST_HZ < step_s < 1.1 or _is_epoch(step_s)


def _by_wall_clock(ticks: Floats | Ints, wall_ns: Ints | None) -> list[TimeUnit]:
    """Give the unit in which the ticks keep pace with written times."""
    if wall_ns is None or ticks[-1] <= ticks[0]:
        return []
    pace = float(wall_ns[-1] - wall_ns[0]) / float(ticks[-1] - ticks[0])
    return [unit for unit in (UNITS | TICKS).values() if 0.75 < pace / unit.ns < 1.33]


def _by_rate(step: float, rate_hz: float | None, *, are_counts: bool) -> list[TimeUnit]:
    """Give the units in which the step is a rate at which devices sample."""
    if are_counts:
        return [unit for unit in _DECIMAL if _is_epoch(step * unit.ns / NS_PER_S)]
    rates = {unit: _rate(step, unit) for unit in (UNITS | TICKS).values()}
    usual = [unit for unit in _DECIMAL if _POSSIBLE_HZ[0] <= rates[unit] < _POSSIBLE_HZ[1]]
    if step < 1 / _POSSIBLE_HZ[0] / 1000:
        # Longer units are rare enough to count only where they give a whole rate.
        longer = [UNITS[name] for name in ("min", "h", "d")]
        whole = [unit for unit in longer if abs(rates[unit] - round(rates[unit])) < 0.1]
        return [u for u in (UNITS["s"], *whole) if _POSSIBLE_HZ[0] <= rates[u] <= _FASTEST_HZ]
    # Nobody asks for several times the samples that were recorded, or for a twentieth of them.
    if rate_hz and not any(0.9 < rates[unit] / rate_hz < 20 for unit in usual):
        return [unit for unit in TICKS.values() if abs(rates[unit] / rate_hz - 1) < 0.01] or usual
    return usual


def _narrowed(
    units: list[TimeUnit], step: float, rate_hz: float | None, evidence: ClockEvidence
) -> list[TimeUnit]:
    """Choose by the rate that the user gave, or else by the rhythm of the movement."""
    rates = {unit: _rate(step, unit) for unit in units}
    if len(units) < 2:
        return units
    if near := [unit for unit in units if _is_near(rates[unit], rate_hz)]:
        return near
    if evidence.motion and (cycles := _median_frequency(evidence.motion())):
        return [unit for unit in units if _BODY_HZ[0] <= cycles * rates[unit] <= _BODY_HZ[1]]
    # Muscles and vibrations have no such rhythm, and nobody times them in minutes.
    return [unit for unit in units if unit == UNITS["s"] and rates[unit] > _POSSIBLE_HZ[0] * 1000]


def _median_frequency(motion: Floats) -> float | None:
    """Give it in cycles a sample, or nothing for noise, which would fit any slow rate."""
    motion = motion[:, np.isfinite(motion).all(axis=0)].astype(float)
    if motion.shape[1] < 16:
        return None
    centred = motion - motion.mean(axis=1, keepdims=True)
    power = (np.abs(np.fft.rfft(centred * np.hanning(motion.shape[1]))) ** 2).sum(axis=0)[1:]
    if not power.any():
        return None
    cycles = (1 + np.searchsorted(power.cumsum(), power.sum() / 2)) / motion.shape[1]
    # A slow device's samples of real movement are as rough as noise, but large beside gravity.
    is_noise = np.median(power) > 0.5 * power.mean()
    return None if is_noise and not _moves_beside_gravity(motion) else float(cycles)


def _moves_beside_gravity(motion: Floats) -> bool:
    level, spread = np.linalg.norm(motion.mean(axis=1)), np.linalg.norm(motion.std(axis=1))
    return bool(0.05 * level < spread < 2 * level)
