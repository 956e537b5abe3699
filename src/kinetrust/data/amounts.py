"""Labels as numbers: whether they are amounts or the codes of classes, and what they measure."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from kinetrust.data.channels import split_unit
from kinetrust.data.spelling import NO_ANSWER, UNKNOWN
from kinetrust.runtime.arrays import Floats, Texts
from kinetrust.runtime.text import words

LabelKind = Literal["classes", "amounts", "doubtful"]
MAX_CLASSES = 200
# With more distinct numbers than this, a label may be a measurement, and with fewer a grade.
_FEW = 7
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_HINTS = {
    "codes": "activity act action class code id gesture exercise group category type mode "
    "condition diagnosis state phase posture pose task movement terrain event",
    "grades": "grade stage severity level rating rank hoehn hy intensity",
    "amounts": "score total speed velocity pace cadence length distance duration time age bmi "
    "weight mass height energy power force torque angle incline slope rate hr vo met mets count "
    "steps reps percent updrs updrsm madrs moca mmse phq bdi edss berg bbs tug tuag rpe borg",
}
_GENERIC = {"label", "labels", "target", "y", "value", "outcome", "ground", "truth", "gt", "class"}
_UNITS = {
    **dict.fromkeys(["m_s", "mps", "m_per_s"], "m/s"),
    **dict.fromkeys(["km_h", "kmh", "kph"], "km/h"),
    **dict.fromkeys(["s", "sec", "seconds"], "s"),
    **dict.fromkeys(["deg", "degrees"], "degrees"),
    **dict.fromkeys(["pct", "percent"], "%"),
    **dict.fromkeys(["w", "watts"], "W"),
    "cm_s": "cm/s",
    "w_kg": "W/kg",
    "kg_m2": "kg/m²",
    "kcal_min": "kcal/min",
    "hz": "Hz",
    **{unit: unit for unit in ["m", "cm", "mm", "kg", "ms", "mph", "bpm", "kcal", "years"]},
}
_TRAILING_UNIT = re.compile(rf"(.+?)[_ ]({'|'.join(_UNITS)})", re.IGNORECASE)


@lru_cache(maxsize=4)
def label_numbers(labels: tuple[str, ...]) -> Floats:
    """Give each label's number, or NaN. A comma marks decimals, unless it is among `987`s."""
    texts = pl.Series(labels, dtype=pl.String).str.strip_chars().str.replace("−", "-")
    commas = texts.str.contains(",", literal=True)
    groups = (
        texts.filter(commas).str.contains(_THOUSANDS).all()
        and texts.str.contains(r"\.\d|^-?\d{2,3}$").any()
    )
    plain = texts.str.replace_all(",", "" if groups else ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def number_labels(numbers: Floats) -> Texts:
    return np.array([f"{number:.10g}" for number in numbers.tolist()], dtype=str)


def missing_numbers(labels: Iterable[str]) -> set[str]:
    """Among labels that are otherwise all numbers, give those that stand for no value."""
    texts = tuple(labels)
    others = {texts[place] for place in np.flatnonzero(np.isnan(label_numbers(texts)))}
    # Beside a few codes, `none` is a class.
    blank = (*(NO_ANSWER if len(texts) <= _FEW else UNKNOWN), ".")
    are_blank = all(text.strip().casefold() in blank for text in others)
    return others if are_blank and len(others) < len(texts) else set()


def are_measured(labels: Sequence[str]) -> bool:
    """Whether the labels are numbers, and too fine or too many to be treated one by one."""
    numbers = label_numbers(tuple(labels))
    known = numbers[~np.isnan(numbers)]
    many = len(known) > (_FEW if (known % 1).any() else 30)
    return many and len(known) >= 0.9 * len(numbers)


def label_kind(pairs: Iterable[tuple[str, str]], column: str = "") -> LabelKind:
    """Judge from who has which label. Everyone repeats a code, while amounts are their own.

    The column's name only tips a case that the values leave open.
    """
    owned = {pair for pair in pairs if pair[1]}
    labels = tuple(sorted({label for _, label in owned}))
    numbers = label_numbers(labels)
    # A stray word among many numbers is a fault in a column of amounts, which is named later.
    if np.isnan(numbers).sum() > len(labels) // 10:
        return "classes"
    values, named = np.unique(numbers[~np.isnan(numbers)]), {*words(column)}
    hint = next((k for k in reversed(_HINTS) if named & {*_HINTS[k].split()}), "")
    hint = "amounts" if name_and_unit(column)[1] else hint
    n_people, whole = len({person for person, _ in owned}), not (values % 1).any()
    if len(values) < 3 or (hint in ("", "codes") and _look_like_codes(labels, values)):
        return "classes"
    if len(values) > MAX_CLASSES:
        return "classes" if whole and hint == "codes" else "amounts"
    if len(owned) == n_people:
        return _one_a_person(values, n_people, hint)
    return _several_a_person(values, len(owned) / n_people / len(labels), hint)


def _look_like_codes(labels: Sequence[str], values: Floats) -> bool:
    """Recognise `007`, and families that each count from 1: 101, 102, 201 or 1.1, 1.2, 2.1."""
    if all(re.fullmatch(r"\d+", label) for label in labels):
        if any(label[0] == "0" and len(label) > 1 for label in labels):
            return True
        parts = [(label[:-2], int(label[-2:])) for label in labels if values[0] > 99]
    elif all(re.fullmatch(r"[1-9]\d*\.[1-9]\d?", label) for label in labels):
        parts = [(label.partition(".")[0], int(label.partition(".")[2])) for label in labels]
    else:
        return False
    families: dict[str, list[int]] = {}
    for family, member in parts:
        families.setdefault(family, []).append(member)
    counted = [min(found) <= 1 and max(found) <= 2 * len(found) for found in families.values()]
    # Hundreds alone, such as 100, 200 and 300, may be watts.
    return any(member for _, member in parts) and sum(counted) > len(counted) / 2


def _one_a_person(values: Floats, n_people: int, hint: str) -> LabelKind:
    if hint == "codes":
        return "classes" if 2 * len(values) <= n_people else "doubtful"
    if len(values) <= _FEW:
        # Some scales of grades have halves.
        return "amounts" if (2 * values % 1).any() and hint != "grades" else "doubtful"
    counts_up = bool(values[0] in (0, 1) and (np.diff(values) == 1).all())
    return "doubtful" if counts_up and hint != "amounts" else "amounts"


def _several_a_person(values: Floats, share: float, hint: str) -> LabelKind:
    """`share` is how many of the values one person has, on average."""
    few = len(values) <= _FEW
    if hint == "codes":
        return "classes" if share >= 0.5 or not (values % 1).any() else "doubtful"
    if (values % 1).any():
        return "doubtful" if few and hint == "grades" else "amounts"
    if hint:
        return "doubtful" if few or (hint == "grades" and len(values) <= 30) else "amounts"
    if few or (values[0] in (-1, 0, 1) and (share >= 0.25 or np.ptp(values) < len(values))):
        return "classes"
    if share >= 0.5:
        return "classes" if len(values) <= 30 else "doubtful"
    nearly_counts = values[0] in (0, 1) and np.ptp(values) < 1.25 * len(values)
    return "amounts" if len(values) > 2 * _FEW and not nearly_counts else "doubtful"


def name_and_unit(column: str) -> tuple[str, str]:
    """Split `Speed (m/s)` or `speed_m_s`. A column such as `label` gives no name."""
    name, unit = split_unit(column) if column.rstrip().endswith((")", "]")) else (column, "")
    if not unit and (match := _TRAILING_UNIT.fullmatch(column)):
        name, unit = match[1], _UNITS[match[2].casefold()]
    return "" if {*words(name)} <= _GENERIC else name.strip(" _"), unit
