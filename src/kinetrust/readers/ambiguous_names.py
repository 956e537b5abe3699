"""Settles a name that fits a pattern in several ways by the other names, or refuses it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_WORDS = re.compile(r"[^\W\d_]+(?:[\W_]+[^\W\d_]+)*")


@dataclass(frozen=True)
class Field:
    """A named part of a pattern. Its role is subject, label, sensor, recording or none."""

    name: str
    role: str

    @property
    def key(self) -> str:
        """Fields with one key must hold the same text."""
        return self.role if self.role in ("subject", "label") else self.name.casefold()


class Fit(NamedTuple):
    """One way to read a name: the texts of the named fields, and of the parts that mean nothing."""

    values: tuple[str, ...]
    unnamed: tuple[str, ...]


def resolve_ambiguity(
    ways: Mapping[str, list[Fit]], fields: Sequence[Field], tally: Tally
) -> dict[str, Fit]:
    """Give each name's one reading. The evidence is the names that fit in one way only."""
    certain = [fits[0] for fits in ways.values() if len(fits) == 1]
    if len(certain) == len(ways):
        return {name: fits[0] for name, fits in ways.items()}
    columns = zip(*((*fit.values, *fit.unnamed) for fit in certain), strict=True)
    seen = [{*map(str.casefold, texts)} for texts in columns]
    forms = [{*map(form_of, texts)} for texts in seen]

    def likeliest(fits: list[Fit]) -> list[Fit]:
        if certain and fits[1:]:
            fits = _by_values(_by_forms(_by_forms(fits, forms[: len(fields)]), forms), seen)
        return _by_numbers(fits, fields)

    left = {name: likeliest(fits) for name, fits in ways.items()}
    if unsettled := [name for name, fits in left.items() if len(fits) > 1]:
        raise InputError(_refusal(unsettled, left[unsettled[0]], fields, len(ways)))
    for name in (name for name, fits in ways.items() if len(fits) > 1):
        reading = _reading(left[name][0], fields, _disputed(ways[name]))
        tally.add("name-ambiguous", f"{name} ({reading})")
    return {name: fits[0] for name, fits in left.items()}


def form_of(text: str) -> str:
    """`walk` and `sit_down` are `a`; `s07` is `a0`; `down_1` is `a_0`."""
    return _WORDS.sub("a", re.sub(r"\d+", "0", text))


def _by_forms(fits: list[Fit], forms: Sequence[set[str]]) -> list[Fit]:
    """Prefer readings whose parts look as they do in the other names, as far as `forms` goes."""

    def is_usual(fit: Fit) -> bool:
        texts = zip((*fit.values, *fit.unnamed), forms, strict=False)
        return all(form_of(text) in usual for text, usual in texts)

    return [*filter(is_usual, fits)] or fits


def _by_values(fits: list[Fit], seen: Sequence[set[str]]) -> list[Fit]:
    """Prefer a reading with a familiar text in every field where any reading has one."""
    familiar = [
        {place for place, text in enumerate(fit.values) if text.casefold() in seen[place]}
        for fit in fits
    ]
    most = set[int]().union(*familiar)
    return [fit for fit, places in zip(fits, familiar, strict=True) if places == most] or fits


def _by_numbers(fits: list[Fit], fields: Sequence[Field]) -> list[Fit]:
    """Prefer a numbered subject such as `s07`, and once that is sure, a trial that is a number."""
    for role, forms in [("subject", ("0", "a0")), ("recording", ("0",))]:
        for place in (place for place, field in enumerate(fields) if field.role == role):
            fits = [fit for fit in fits if form_of(fit.values[place]) in forms] or fits
            if place in _disputed(fits):
                return fits
    return fits


def _disputed(fits: Sequence[Fit]) -> list[int]:
    columns = zip(*(fit.values for fit in fits), strict=True)
    return [place for place, texts in enumerate(columns) if len({*texts}) > 1]


def _reading(fit: Fit, fields: Sequence[Field], places: Sequence[int]) -> str:
    return listing(f"{fields[place].name} “{fit.values[place]}”" for place in places)


def _refusal(names: list[str], fits: list[Fit], fields: Sequence[Field], n_names: int) -> str:
    places = _disputed(fits[:2])
    field = fields[places[0]].name
    return (
        f"{len(names):,} of {n_names:,} names fit the pattern in two ways or more. {names[0]} may "
        f"have {_reading(fits[0], fields, places)}, or {_reading(fits[1], fields, places)}. Limit "
        f"a field: {{{field}:letters}}, {{{field}:digits}}, a list such as {{{field}:this,that}}, "
        f"or a regular expression such as {{{field}:[^_]+}}."
    )
