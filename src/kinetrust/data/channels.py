"""The channel table: what each row of a signal measures, recognised from its name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from kinetrust.data.units import STANDARD_UNITS, conversion_factor
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import CACHED_NAMES, listing, words

AXES = ("x", "y", "z")
MAX_CHANNELS = 512
# The source of columns named only x, y and z.
BARE_SOURCE = "sensor"

# The quantity of a skeleton's channels, whose source is a joint.
POSITION = "position"
# The short name of each quantity, with its name in plain words.
QUANTITIES = {
    "acc": "acceleration",
    "body_acc": "body acceleration",
    "gravity": "gravity",
    "gyro": "rotation",
    "mag": "magnetic field",
    "counts": "counts",
}
_ACC = r"(?:accelerometer acceleration|acc(?:el(?:eration|erometer)?)?)"
_SPELLINGS = {
    "body_acc": rf"(?:body|user|linear|lin|free|l) ?{_ACC}|{_ACC} (?:body|user|linear|lin)",
    "gravity": rf"grav(?:ity)?(?: {_ACC})?",
    "acc": rf"(?:total |raw )?{_ACC}",
    "gyro": r"(?:body )?(?:gyro rotation(?: rate)?|gy(?:r(?:o(?:scope)?)?)?|rotation ?rate"
    r"|ang(?:ular)? ?(?:vel(?:ocity)?|speed|rate))",
    "mag": r"mag(?:n|net|netometer|netic(?: field)?)?",
}
_INITIALS = {"a": "acc", "g": "gyro", "m": "mag", "l": "body_acc"}
# Words that programs add to a sensor's name, as in `accel_x_list` and `TYPE_GYROSCOPE`.
_NO_DEVICE = ("list", "array", "value", "values", "data", "field", "type")
_JOINED = re.compile(f"(?:{'|'.join([*_SPELLINGS.values(), *_INITIALS])})")
_BRACKETED_UNIT = re.compile(r"\s*[(\[]((?:[^()\[\]]|\([^()]+\))+)[)\]]\s*$")
_TRAILING_UNIT = re.compile(r"[ _,](m?g|m[/_]?s\^?[2²]|mps2|rad[/_]?s|deg[/_]?s|dps|ut)$", re.I)


@dataclass(frozen=True)
class Channel:
    """One row of a signal.

    Attributes
    ----------
    name
        The name that the data gave it.
    source
        The sensor or key point that it belongs to, such as ``acc`` or ``wrist_gyro``.
    axis
        ``x``, ``y``, ``z``, or empty for a channel that stands alone.
    unit
        Empty when unknown.
    quantity
        A key of `QUANTITIES`, or empty when unknown.
    guessed_unit
        For a rotation whose files state no unit: the one that they were taken to be in.
    title
        For a column without a name: what its values show it to be. It is only for wording.

    Examples
    --------
    >>> kt.Channel("ax", source="wrist_acc", axis="x", quantity="acc").source_in_words
    'wrist acceleration'
    """

    name: str
    source: str
    axis: str = ""
    unit: str = ""
    quantity: str = ""
    guessed_unit: str = ""
    title: str = field(default="", compare=False, repr=False)

    @cached_property
    def key(self) -> tuple[str, str]:
        """What makes two files' columns the same channel, however each spells it."""
        return self.source.casefold(), self.axis

    @property
    def device(self) -> str:
        """What the sensors of one device share: ``wrist`` for ``wrist_acc`` and ``wrist_gyro``."""
        return self.source.removesuffix(self.quantity).rstrip("_")

    @property
    def source_in_words(self) -> str:
        quantity = QUANTITIES.get(self.quantity, "")
        return self.title or f"{self.device.replace('_', ' ')} {quantity}".strip()

    def measuring(self, quantity: str) -> "Channel":
        """Give the same channel of the same device, as another quantity."""
        device = "" if self.source == BARE_SOURCE else self.device
        return replace(self, source=f"{device}_{quantity}".lstrip("_"), quantity=quantity)

    def standing_alone(self) -> "Channel":
        """Give the same as a plain signal, which is no axis of any sensor."""
        return replace(self, source=self.name, axis="", quantity="")


def split_unit(name: str) -> tuple[str, str]:
    """Split `Time (s)` or `acc_x_mg` into the name and the unit."""
    match = _BRACKETED_UNIT.search(name) or _TRAILING_UNIT.search(name)
    if match and match.start() and match[1].casefold() not in AXES and not match[1].isdecimal():
        return name[: match.start()], match[1].strip()
    return name, ""


@lru_cache(maxsize=CACHED_NAMES)
def describe_channel(name: str) -> Channel:
    """Recognise `acc_x`, `x_acc`, `accX`, `ax`, `Acceleration x (m/s^2)` and their like."""
    stem, unit = split_unit(name)
    parts = [piece for word in words(stem) for piece in _split_axis(word)]
    if sum(part in AXES for part in parts) > 1:
        # In `GyX`, the `y` is no axis.
        parts = list(words(stem))
    axes = [part for part in parts if part in AXES]
    if not axes and _quantity_of_unit(unit) and re.fullmatch(r"[^\W\d_][xyz]", stem, re.I):
        # In `wx (rad/s)` or `Bx (µT)`, the letter is only the quantity's symbol.
        parts = axes = [stem[1].casefold()]
    if len(axes) != 1:
        # In `heart_rate_g` the last word is too likely to be no unit.
        source = stem if _BRACKETED_UNIT.search(name) else name
        return Channel(name, source.strip(), unit=unit if source != name else "")
    rest = " ".join(part for part in parts if part not in (*AXES, "axis"))
    if not rest and unit in _INITIALS and not _BRACKETED_UNIT.search(name):
        rest, unit = unit, ""
    quantity, device = _split_quantity(rest)
    # `X (m/s^2)` says what it measures through its unit.
    quantity = quantity or _quantity_of_unit(unit)
    place = [word for word in device.split() if not (quantity and word in _NO_DEVICE)]
    source = "_".join([*place, quantity]).strip("_") or BARE_SOURCE
    return Channel(name, source, axes[0], unit, quantity)


def _quantity_of_unit(unit: str) -> str:
    return next((q for q in ("acc", "gyro", "mag") if conversion_factor(q, unit)), "")


def _split_axis(word: str) -> list[str]:
    if word[-1] in AXES and _JOINED.fullmatch(word[:-1]):
        return [word[:-1], word[-1]]
    if word[0] in AXES and _JOINED.fullmatch(word[1:]):
        return [word[1:], word[0]]
    return [word]


def _split_quantity(text: str) -> tuple[str, str]:
    for quantity, spelling in _SPELLINGS.items():
        if match := re.search(rf"\b(?:{spelling})\b", text):
            return quantity, text[: match.start()] + text[match.end() :]
    *device, initial = text.split() or [""]
    return (_INITIALS[initial], " ".join(device)) if initial in _INITIALS else ("", text)


def describe_channels(names: Iterable[str | Channel]) -> tuple[Channel, ...]:
    """Build a channel table in which no two channels share a name, or a source and an axis."""
    channels = [
        name if isinstance(name, Channel) else describe_channel(str(name)) for name in names
    ]
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"There are {len(channels):,} channels and the limit is {MAX_CHANNELS}. "
            "Choose the ones that you need."
        )
    if repeated := [name for name, n in Counter(c.name for c in channels).items() if n > 1]:
        raise InputError(f"Channel names must differ, but these repeat: {listing(repeated)}.")
    places = Counter(channel.key for channel in channels)
    channels = [c if places[c.key] == 1 else c.standing_alone() for c in channels]
    # Keys ignore letter case, so `T` and `t` need more than their names to stay apart.
    sources: dict[str, str] = {}
    taken: Counter[tuple[str, str]] = Counter()
    for channel in sorted(channels, key=lambda channel: channel.name):
        taken[channel.key] += 1
        if taken[channel.key] > 1:
            sources[channel.name] = f"{channel.source} ({taken[channel.key]})"
    return tuple(replace(c, source=sources[c.name]) if c.name in sources else c for c in channels)


def rows_by_source(channels: Sequence[Channel]) -> Mapping[str, list[int]]:
    """Give each source's rows, in the order of their axes."""
    return _grouped(*[(channel.source, channel.axis) for channel in channels])[0]


def vector_rows(channels: Sequence[Channel]) -> Mapping[str, list[int]]:
    """Give the rows of the sources that have an x, a y and a z."""
    return _grouped(*[(channel.source, channel.axis) for channel in channels])[1]


@lru_cache(maxsize=64)
def _grouped(*places: tuple[str, str]) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Cached, since every file of a study asks for the same."""
    sources: dict[str, list[int]] = {source: [] for source, _ in places}
    for row in sorted(range(len(places)), key=lambda row: places[row][1]):
        sources[places[row][0]].append(row)
    vectors = {s: rows for s, rows in sources.items() if tuple(places[r][1] for r in rows) == AXES}
    return sources, vectors


def sensor_channels(quantities: Sequence[str]) -> tuple[Channel, ...]:
    """Give x, y and z of each quantity, in its standard unit."""
    return tuple(
        Channel(f"{quantity}_{axis}", quantity, axis, STANDARD_UNITS[quantity], quantity)
        for quantity in quantities
        for axis in AXES
    )
