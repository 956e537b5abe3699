"""The units in which Kinetrust holds each quantity, and the ways that others are spelled."""

import math
import re
import unicodedata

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
        **dict.fromkeys(["degs", "degsec", "degreess", "°s", "dps"], math.pi / 180),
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


def conversion_factor(quantity: str, unit: str) -> float | None:
    """Give what turns `unit` into the quantity's standard unit, or None for an unknown unit."""
    spelled = re.sub(r"[\s/^_·*'\-−]", "", unicodedata.normalize("NFKC", unit).casefold())
    return _FACTORS.get(quantity, {}).get(spelled)
