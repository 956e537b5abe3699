"""The units in which Kinetrust holds each quantity, and the ways that others are spelled."""

import math
import re
import unicodedata
from functools import lru_cache

STANDARD_GRAVITY = 9.80665

_ACCELERATION = {
    "g": 1.0,
    "gs": 1.0,
    "mg": 1e-3,
    **dict.fromkeys(["ms2", "mss", "mps2", "msec2"], 1 / STANDARD_GRAVITY),
}
_FACTORS = {
    "acc": _ACCELERATION,
    "body_acc": _ACCELERATION,
    "gravity": _ACCELERATION,
    "gyro": {
        **dict.fromkeys(["rads", "radsec", "radianss"], 1.0),
        **dict.fromkeys(["degs", "degsec", "degreess", "°s", "°sec", "os", "dps"], math.pi / 180),
        "mdps": math.pi / 180e3,
    },
    "mag": {
        "μt": 1.0,
        "ut": 1.0,
        "mt": 1e3,
        "nt": 1e-3,
        "t": 1e6,
        "gauss": 100.0,
        "mgauss": 0.1,
        "g": 100.0,
        "mg": 0.1,
    },
}
STANDARD_UNITS = {"acc": "g", "body_acc": "g", "gravity": "g", "gyro": "rad/s", "mag": "µT"}

_NUMBER = r"(\d+(?:\.\d*)?(?:e-?\d+)?|\.\d+)"
# `16384 counts/g`, as data sheets give it.
_COUNTS_PER_UNIT = re.compile(rf"{_NUMBER}\s*(?:counts?|lsb)?\s*(?:/|per)\s*(\D.*)")
# `0.061 mg` or `1/64 g`: what one count is.
_ONE_COUNT = re.compile(rf"{_NUMBER}(?:\s*/\s*{_NUMBER})?\s*(\D.*?)(?:\s*/\s*(?:count|lsb))?")


@lru_cache(maxsize=1024)
def conversion_factor(quantity: str, unit: str) -> float | None:
    """Give what turns `unit` into the quantity's standard unit, or None for an unknown unit."""
    unit, times, over = unicodedata.normalize("NFKC", unit).casefold().strip(), 1.0, 1.0
    if match := _COUNTS_PER_UNIT.fullmatch(unit):
        over, unit = float(match[1]), match[2]
    elif match := _ONE_COUNT.fullmatch(unit):
        times, over, unit = float(match[1]), float(match[2] or 1), match[3]
    factor = _FACTORS.get(quantity, {}).get(re.sub(r"[\s/^_·*'()\-−]", "", unit))
    return factor * times / over if factor and over and 1e-12 < times / over < 1e12 else None
