"""Merges the spellings of one label or one subject."""

import unicodedata
from collections import Counter

import numpy as np

from kinetrust.data.amounts import are_measured, label_numbers, missing_numbers
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally


def merge_spellings(uses: Counter[str], tally: Tally) -> dict[str, str]:
    """Map each name to the commonest of its spellings."""
    chosen: dict[str, str] = {}
    merged = {}
    for name in sorted(uses, key=lambda name: (-uses[name], name)):
        usual = chosen.setdefault(spelling_key(name), name)
        merged[name] = unicodedata.normalize("NFC", usual.strip())
        if name != usual:
            tally.add("spellings-merged", f"“{name}” into “{merged[name]}”")
    return merged


def merge_labels(uses: Counter[str], tally: Tally) -> dict[str, str]:
    """Like `merge_spellings`, but a number that is missing becomes the empty label.

    Fractions are left as they are: `.5` is not `5`, and the code `1.10` is not `1.1`.
    """
    missing = missing_numbers(uses)
    known = {name: n for name, n in uses.items() if name not in missing}
    numbers = label_numbers(tuple(known))
    if are_measured([*known]) or (not np.isnan(numbers).any() and (numbers % 1).any()):
        merged = {name: name.strip().removesuffix(".0") for name in known}
    else:
        merged = merge_spellings(Counter(known), tally)
    return merged | dict.fromkeys(missing, "")
