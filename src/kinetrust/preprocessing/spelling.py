"""Merges the spellings of one label or one subject."""

import unicodedata
from collections import Counter

from kinetrust.data.spelling import spelling_key as spelling_key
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
