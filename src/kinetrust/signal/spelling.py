"""Merges the spellings of one label or one subject."""

import re
import unicodedata
from collections import Counter

from kinetrust.signal.tally import Tally


def spelling_key(name: str) -> str:
    """Ignore letter case, spaces against underscores, a full stop, and how accents are stored."""
    key = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip(" .")
    # pandas writes 7 as 7.0 in a column that has a blank.
    return re.sub(r"^(-?\d+)\.0$", r"\1", key) or name.strip()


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


def note_similar_subjects(subjects: set[str], tally: Tally) -> None:
    seen: dict[str, str] = {}
    for subject in sorted(subjects):
        other = seen.setdefault(re.sub(r"(?<![\d.])0+(?=\d)", "", subject), subject)
        if other != subject:
            tally.add("similar-subjects", f"“{other}” and “{subject}”")
