"""File patterns such as `{subject}/{label}_{trial}.csv`: matching one, and suggesting one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from kinetrust.data.channels import describe_channel
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import recognise
from kinetrust.readers.tables.setup_columns import setup_facts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key

MAX_FIELDS = 12
_FIELD = re.compile(r"(\{[^{}]*\}|\*\*/|\*)")
_ACTIVITY = re.compile(
    r"(?<![a-z])(?:run|sit|lie|rest)|walk|jog|stand|l[ay]ing|stair|fall|jump|bik|cycl|still", re.I
)
_ROLES = ("subject", "label", "sensor")


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self.roles: list[str] = []
        self.names: list[str] = []
        parts = _FIELD.split(text.strip().replace("\\", "/").removeprefix("./").rstrip("/"))
        if (
            any("{" in part or "}" in part for part in parts[::2])
            or len(parts) > 2 * MAX_FIELDS + 1
        ):
            raise InputError(
                f"The pattern {text!r} has an unmatched brace, or over {MAX_FIELDS} fields. "
                "It should look like {subject}/{label}_{trial}.csv."
            )
        pieces = [self._field(part) if i % 2 else re.escape(part) for i, part in enumerate(parts)]
        self._regex = re.compile("".join(pieces), re.I)

    def _field(self, part: str) -> str:
        if part == "**/":
            return "(?:.*/)?"
        name = part.strip("{}* ")
        role: str = recognise(name)[0] if name else ""
        role = role if role in _ROLES else name.casefold()
        if (
            role not in _ROLES
            and (near := get_close_matches(role, _ROLES, 1, 0.8))
            and not recognise(name)[0]
            and near[0] not in role
        ):
            raise InputError(
                f"The pattern has {part}, which means nothing. Did you mean {{{near[0]}}}?"
            )
        if role and role in self.roles:
            return f"(?:\\{self.roles.index(role) + 1})"
        self.roles.append(role)
        self.names.append(name)
        # A label takes all that it can, so that `sit_down_1` is `sit_down` in trial 1.
        return {"label": "([^/]+)", "": "([^/]*?)"}.get(role, "([^/]+?)")

    def match(self, name: str) -> list[tuple[str, str]] | None:
        found = self._regex.fullmatch(name)
        return list(zip(self.roles, found.groups(), strict=True)) if found else None


def match_files(folder: Source, files: Sequence[str], pattern: Pattern) -> list[Source]:
    """Give the files that fit, or if none does, the folders: an app's exports."""

    def fitting(names: Iterable[str]) -> list[Source]:
        matches = ((name, pattern.match(name)) for name in names)
        return [
            _described(folder, n, fields, pattern) for n, fields in matches if fields is not None
        ]

    parents = (parent.as_posix() for file in files for parent in Path(file).parents[:-1])
    return fitting(files) or fitting(dict.fromkeys(parents))


def _described(
    folder: Source, name: str, fields: list[tuple[str, str]], pattern: Pattern
) -> Source:
    known = {role: text for role, text in fields if role in _ROLES}
    trial = [text for role, text in fields if role and role != "sensor"]
    trial += [text for role, text in fields if not role and "sensor" in known]
    if named := [text for role, text in fields if role and role not in known]:
        known["recording"] = " ".join(named)
    written = zip(pattern.names, fields, strict=True)
    setup = setup_facts({field: text for field, (role, text) in written if role not in _ROLES[:2]})
    return folder.file(name, known, trial=tuple(trial), setup=setup)


def what_it_reads(pattern: str, files: Sequence[str]) -> str:
    """Name the subjects and the labels that a pattern finds, so that a wrong one is noticed."""
    sources = match_files(Source(Path(), ""), files, Pattern(pattern))
    found = {role: {s.known[role] for s in sources if role in s.known} for role in _ROLES[:2]}
    return "; ".join(
        f"{role}s {listing(sorted(names, key=natural_key), most=3)}" if names else f"no {role}s"
        for role, names in found.items()
    )


def suggest_pattern(files: Sequence[str]) -> str:
    """Suggest a pattern that fits most of the files."""

    def outline(file: str) -> tuple[int, str]:
        return file.count("/"), file.rpartition(".")[2].casefold()

    usual = Counter(map(outline, files)).most_common(1)[0][0]
    paths = [file.rpartition(".")[0].split("/") for file in files if outline(file) == usual]
    layout: list[str | list[str]] = []
    for level, names in enumerate(zip(*paths, strict=True)):
        layout += _split_names(names) if level == usual[0] else [list(names)]
        layout.append("/" if level < usual[0] else f".{usual[1]}")
    varying = [part for part in layout if isinstance(part, list) and len(set(part)) > 1]
    fields = iter(_name_fields(varying))
    return "".join(
        part if isinstance(part, str) else f"{{{next(fields)}}}" if part in varying else part[0]
        for part in layout
    )


def _split_names(names: Sequence[str]) -> list[str | list[str]]:
    """Cut file names into columns and the separators between them."""
    separator = max("_- .", key=lambda mark: sum(mark in name for name in names))
    rows = [name.split(separator) for name in names]
    width = min(map(len, rows))
    # Names with more parts are taken to have a longer label, where the letters first vary.
    shortest = [row for row in rows if len(row) == width]
    wordy = next(
        (
            i
            for i in range(width)
            if all(row[i].isalpha() for row in shortest)
            and len({row[i].casefold() for row in rows}) > 1
        ),
        0,
    )
    columns = []
    for row in rows:
        stop = wordy + len(row) - width + 1
        columns.append([*row[:wordy], separator.join(row[wordy:stop]), *row[stop:]])
    return [piece for column in zip(*columns, strict=True) for piece in (separator, list(column))][
        1:
    ]


def _names_activities(values: set[str]) -> bool:
    """`walk1` and `walk2` are trials of one activity."""
    return (
        any(map(_ACTIVITY.search, values)) and len({re.sub(r"\d", "", text) for text in values}) > 1
    )


def _evident_fields(columns: list[list[str]]) -> list[str | None]:
    """Name the parts that repeat another, or hold sensors or activities."""
    fields: list[str | None] = []
    for index, values in enumerate(columns):
        if values in columns[:index]:
            fields.append("")
        elif "sensor" not in fields and all(
            describe_channel(f"{v} x").quantity and len(v) > 2 for v in set(values)
        ):
            fields.append("sensor")
        elif "label" not in fields and _names_activities(set(values)):
            fields.append("label")
        else:
            fields.append(None)
    return fields


def _name_fields(columns: list[list[str]]) -> list[str]:
    fields = _evident_fields(columns)
    numbered = [any(char.isdigit() for char in "".join(set(values))) for values in columns]
    for role, wants_number in [
        ("subject", True),
        ("subject", False),
        ("label", False),
        ("trial", True),
    ]:
        open_places = [
            i for i, field in enumerate(fields) if field is None and numbered[i] == wants_number
        ]
        # Beside names, plain numbers at the end are trials.
        if role == "subject" and wants_number and None in fields[: min(open_places, default=0)]:
            open_places = [i for i in open_places if not columns[i][0].isdigit()]
        if open_places and role not in fields:
            fields[open_places[0]] = role
    return [field or "" for field in fields]
