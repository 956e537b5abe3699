"""File patterns such as `{subject}/{label}_{trial:digits}.csv`, and what they read in a path."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import polars as pl

from kinetrust.readers.ambiguous_names import Field, Fit, resolve_ambiguity
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import column_key, recognise
from kinetrust.readers.tables.setup_columns import setup_facts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import readable_name

MAX_FIELDS = 12
# The ways in which the start of one name may fit, beyond which the search is given up.
MAX_FITS = 1000
ROLES = ("subject", "label", "sensor")
_BATCH = 1000
_ANY_FOLDERS = "**/"
# A limit may hold escapes, and braces of its own, as `\d{2}` does.
_FIELD = re.compile(r"(\{[^{}:]*(?::(?:\\.|\{[^{}\\]*\}|[^{}\\])*)?\}|\*\*[/\\]|\*)")
_NAMED_LIMITS = {"digits": r"\d+", "d": r"\d+", "letters": r"[\p{L}\p{M}]+"}
_REGEX_MARKS = set(r"[]{}()\*+?|^$")
# Where a name is read up to, and its named fields so far; then its unnamed parts.
_Progress = dict[tuple[int, tuple[str, ...]], tuple[str, ...]]


@dataclass(frozen=True)
class _Step:
    """A part that varies, and the fixed text after it.

    `place` is its field's among the named ones, and `allowed` keeps the texts that it may hold.
    """

    place: int | None
    allowed: Callable[[set[str]], set[str]]
    then: re.Pattern[str]
    takes_folders: bool = False

    def texts(self, name: str, start: int) -> Iterator[tuple[str, int]]:
        """Yield what the part could hold from `start`, and where the next would begin."""
        last = len(name) if self.takes_folders else (name + "/").index("/", start)
        end = start + (self.place is not None)
        while end <= last and (found := self.then.search(name, end)) and found.start() <= last:
            yield name[start : found.start()], found.end()
            end = found.start() + 1


class Pattern:
    """Finds every way in which a name fits, where a regular expression would stop at the first."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[Field] = []
        parts = _FIELD.split(text.strip())
        fixed = [part.replace("\\", "/") for part in parts[::2]]
        if any("{" in part or "}" in part for part in fixed) or len(fixed) > MAX_FIELDS + 1:
            raise InputError(
                f"The pattern {text!r} has an unmatched brace, or over {MAX_FIELDS} fields. "
                "It should look like {subject}/{label}_{trial}.csv."
            )
        fixed[0] = fixed[0].removeprefix("./")
        fixed[-1] = fixed[-1].rstrip("/")
        sources = [*map(re.escape, fixed)]
        sources[-1] += r"\Z"
        self._opening, *rest = (re.compile(source, re.I) for source in sources)
        self._steps = [self._step(*pair) for pair in zip(parts[1::2], rest, strict=True)]

    def _step(self, part: str, then: re.Pattern[str]) -> _Step:
        if part.replace("\\", "/") == _ANY_FOLDERS:
            return _Step(None, _whole_folders, then, takes_folders=True)
        name, _, limit = (text.strip() for text in part[1:-1].partition(":"))
        allowed = _limit(limit, part) if limit else set
        if not name:
            return _Step(None, allowed, then)
        field = Field(name, _role(name))
        keys = [known.key for known in self.fields]
        if field.key not in keys:
            self.fields.append(field)
        return _Step([*keys, field.key].index(field.key), allowed, then)

    def fits(self, names: Sequence[str]) -> dict[str, list[Fit]]:
        """Give the names that fit, each with all the ways that differ in a named field."""
        found = {}
        for first in range(0, len(names), _BATCH):
            openings = ((name, self._opening.match(name)) for name in names[first : first + _BATCH])
            progress: dict[str, _Progress] = {
                name: {(opening.end(), ()): ()} for name, opening in openings if opening
            }
            for step in self._steps:
                progress = self._advance(progress, step)
            for name, ways in progress.items():
                found[name] = [Fit(values, unnamed) for (_, values), unnamed in ways.items()]
        return found

    def _advance(self, progress: dict[str, _Progress], step: _Step) -> dict[str, _Progress]:
        options = {
            (name, start): [*step.texts(name, start)]
            for name, ways in progress.items()
            for start in {start for start, _ in ways}
        }
        allowed = step.allowed({text for texts in options.values() for text, _ in texts})
        advanced: dict[str, _Progress] = {}
        for name, ways in progress.items():
            after: _Progress = {}
            for (start, values), unnamed in ways.items():
                for text, end in (pair for pair in options[name, start] if pair[0] in allowed):
                    if step.place is None:
                        after.setdefault((end, values), (*unnamed, text))
                    elif step.place == len(values):
                        after.setdefault((end, (*values, text)), unnamed)
                    elif values[step.place].casefold() == text.casefold():
                        after.setdefault((end, values), unnamed)
                if len(after) > MAX_FITS:
                    raise InputError(
                        f"{name} fits the start of the pattern {self.text!r} in over {MAX_FITS:,} "
                        "ways. Limit its fields, as in {trial:digits} or {label:walk,sit}."
                    )
            if after:
                advanced[name] = after
        return advanced


def _role(name: str) -> str:
    role = recognise(name)[0]
    near = get_close_matches(name.casefold(), ROLES, 1, 0.8)
    if not role and near and near[0] not in name.casefold():
        raise InputError(
            f"The pattern has {{{name}}}, which means nothing. Did you mean {{{near[0]}}}?"
        )
    return role if role in (*ROLES, "recording") else ""


def _whole_folders(texts: set[str]) -> set[str]:
    return {text for text in texts if not text or text.endswith("/")}


def _limit(limit: str, part: str) -> Callable[[set[str]], set[str]]:
    if limit not in _NAMED_LIMITS and not _REGEX_MARKS & set(limit):
        choices = {choice.strip().casefold() for choice in limit.split(",")}
        return lambda texts: {text for text in texts if text.casefold() in choices}
    expression = _NAMED_LIMITS.get(limit, limit)
    try:
        # Alone too, since `a)(b` is whole once it is wrapped.
        pl.Series([""]).str.contains(expression)
        _matching(expression, {""})
    except pl.exceptions.PolarsError as error:
        reason = re.search(r"(?m)^error: (.*)", str(error))
        raise InputError(
            f"In the pattern, {part} is not limited by digits, letters, a list or a regular "
            f"expression: {reason[1] if reason else 'it is too large'}."
        ) from None
    return partial(_matching, expression)


def _matching(expression: str, texts: set[str]) -> set[str]:
    """Polars' engine takes linear time on any expression, where `re` can take years."""
    ordered = [*texts]
    cells = pl.Series([text.encode(errors="replace").decode() for text in ordered], dtype=pl.String)
    fitting = cells.str.contains(f"^(?:{expression})$")
    return {text for text, fits in zip(ordered, fitting, strict=True) if fits}


def match_files(folder: Source, files: Sequence[str], pattern: Pattern) -> list[Source]:
    """Give the files that fit, or if none does, the folders: an app's exports."""
    ways = pattern.fits(files)
    if not ways:
        parents = (parent.as_posix() for file in files for parent in Path(file).parents[:-1])
        ways = pattern.fits([*dict.fromkeys(parents)])
    fits = resolve_ambiguity(ways, pattern.fields, folder.tally)
    places = _telling_parts([*fits.values()], pattern.fields)
    return [_described(folder, name, fit, pattern.fields, places) for name, fit in fits.items()]


def _split(fit: Fit, fields: Sequence[Field]) -> tuple[str, tuple[str, ...]]:
    """Give a file's sensor, and its other named fields."""
    pairs = [*zip(fields, fit.values, strict=True)]
    sensor = " ".join(text for field, text in pairs if field.role == "sensor")
    return sensor, tuple(text for field, text in pairs if field.role != "sensor")


def _telling_parts(fits: Sequence[Fit], fields: Sequence[Field]) -> list[int]:
    """Give the unnamed parts that pair each sensor's files, where the named fields cannot.

    A part that sensors share, such as a trial's number, pairs them. Their rate would not.
    """
    keys = [_split(fit, fields) for fit in fits]
    if len({*keys}) == len(keys) or not keys[0][0]:
        return []
    n_wanted, places = min(2, len({sensor for sensor, _ in keys})), []
    for place, texts in enumerate(zip(*(fit.unnamed for fit in fits), strict=True)):
        sensors: dict[str, set[str]] = {}
        for text, (sensor, _) in zip(texts, keys, strict=True):
            sensors.setdefault(text, set()).add(sensor)
        if sum(len(sensors[text]) >= n_wanted for text in texts) > len(texts) / 2:
            places.append(place)
    return places


def _described(
    folder: Source, name: str, fit: Fit, fields: Sequence[Field], places: Iterable[int]
) -> Source:
    sensor, named = _split(fit, fields)
    pairs = [*zip(fields, fit.values, strict=True)]
    others = {field.name: text for field, text in pairs if field.role not in ROLES}
    known = {field.role: text for field, text in pairs if field.role in ROLES}
    known |= {"sensor": sensor, "recording": " ".join(others.values())}
    return folder.file(
        name,
        {role: text for role, text in known.items() if text},
        trial=(*named, *(fit.unnamed[place] for place in places)),
        setup=setup_facts({f.name: text for f, text in pairs if f.role not in ROLES[:2]}),
        fields={column_key(field) or field: readable_name(text) for field, text in others.items()},
    )
