"""The names that --columns gives to a table's columns, in their order."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from math import prod

from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing

MAX_COLUMNS = 20_000
_THE_REST = "..."
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{}]*\})")
_BRACES = re.compile(r"\{([^{}]*)\}")
_RANGE = re.compile(r"(\d{1,9})\.\.(\d{1,9})")


def given_names(entries: Sequence[str], width: int, name: str) -> list[str | None]:
    """Give one name for each of a table's columns, or None for one to leave out."""
    names = list(_expanded(*entries))
    if is_open := names[-1] == _THE_REST:
        names.pop()
    if len(names) > width or (len(names) < width and not is_open):
        raise InputError(
            f"{name} has {count(width, 'column')}, and --columns names {len(names)}. Give one "
            "name for each, `_` for one to leave out, or `...` last to leave out the rest."
        )
    return names + [None] * (width - len(names))


@lru_cache(maxsize=16)
def _expanded(*entries: str) -> tuple[str | None, ...]:
    """Spell out `acc_{x,y,z}` and `force{1..8}`, as a shell does."""
    names: list[str] = []
    for entry in _COMMA_OUTSIDE_BRACES.split(",".join(entries)):
        pieces = _BRACES.split(entry)
        if any(brace in piece for piece in pieces for brace in "{}"):
            raise InputError(f"--columns has a brace without its partner, in `{entry}`.")
        choices = [_choices(piece) if place % 2 else [piece] for place, piece in enumerate(pieces)]
        if len(names) + prod(map(len, choices)) > MAX_COLUMNS:
            raise InputError(f"--columns gives over {MAX_COLUMNS:,} names, which is the limit.")
        names += ["".join(map(str, parts)).strip() for parts in product(*choices)]
    if _THE_REST in names[:-1]:
        raise InputError("In --columns, `...` must come last. Write a range as `force{1..8}`.")
    kept = [None if name in ("", "-") or "_" in (name[0], name[-1]) else name for name in names]
    if repeated := [name for name, n in Counter(kept).items() if name and n > 1]:
        raise InputError(f"--columns repeats {listing(repeated)}. Give each column its own name.")
    return tuple(kept)


def _choices(text: str) -> Sequence[str] | range:
    if not (ends := _RANGE.fullmatch(text.strip())):
        return [choice.strip() for choice in text.split(",")]
    first, last = map(int, ends.groups())
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)
