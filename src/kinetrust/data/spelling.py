"""Which names are spellings of one name."""

import re
import unicodedata
from functools import lru_cache

import numpy as np

from kinetrust.runtime.arrays import Ints, Texts
from kinetrust.runtime.text import CACHED_NAMES, encode

# How files spell an empty cell. `none` and a dash may also be a class or a name.
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat")
NO_ANSWER = (*NO_VALUE, "?", "-", "--")
UNKNOWN = (*NO_ANSWER, "none")


@lru_cache(maxsize=CACHED_NAMES)
def spelling_key(name: str) -> str:
    """Ignore letter case, spaces against underscores, a full stop, and how accents are stored."""
    key = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip(" .")
    # pandas writes 7 as 7.0 in a column that has a blank.
    return re.sub(r"^(-?\d+)\.0$", r"\1", key) or name.strip()


def person_key(subject: str) -> str:
    """Also ignore leading zeros, which spreadsheets drop: `S07` may be `S7`."""
    return re.sub(r"(?<!\d)(?<!\d\.)0+(?=\d)", "", spelling_key(subject))


def encode_people(subjects: Texts) -> tuple[tuple[str, ...], Ints]:
    """Like `encode`, but subjects with one `person_key` are one person, named as the first."""
    names, codes = encode(subjects)
    first: dict[str, int] = {}
    places = [first.setdefault(person_key(name), place) for place, name in enumerate(names)]
    kept, person = np.unique(np.array(places, dtype=int), return_inverse=True)
    return tuple(names[place] for place in kept), person[codes]
