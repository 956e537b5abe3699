"""Suggests a pattern for a folder: one that its paths show, or some that each state a premise."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kinetrust.data.channels import describe_channel
from kinetrust.readers.ambiguous_names import form_of
from kinetrust.readers.patterns import Pattern, match_files
from kinetrust.readers.source import Source
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key

# What the letters before a number say that it counts.
_TAGS = {
    "subject": r"s|sub|subj|subject|p|pp|pt|participant|patient|person|u|user|human|volunteer|id",
    "label": r"a|act|activity|action|class|gesture|exercise",
    "trial": r"t|trial|r|rep|run|e|exp|take|v|visit|ses|session|day|rec|recording|walk|trip",
}
_ACTIVITY = re.compile(
    r"(?<![a-z])(?:(?:run|sit|lie|rest|jog|jump|fall|walk|stand)(?:s|\w?ing)?|l[ay]ing|still|"
    r"(?:up|down)?stairs?|(?:bik|cycl)(?:e|ing))(?![a-z])",
    re.I,
)
# These cross the labels as people do, and the people as labels do.
_CONDITION = re.compile(
    r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|raw|clean(?:ed)?|processed|left|right|pre|"
    r"post|before|after|baseline|on|off|fast|slow|(?:in|out)doors?|(?:fe)?male|young|old|elderly|"
    r"controls?|patients?|healthy|wrist|ankle|hip|waist|chest|thigh|pocket|arm|back|head|foot|"
    r"(?:smart)?(?:phone|watch)|android|ios",
    re.I,
)
_SEPARATOR = re.compile(r"([-_ .]+)")
_MOST_PARTS, _MOST_SIDE_TABLES = 8, 3
# A longer name says more than who someone is.
_LONGEST_PERSON = 24


@dataclass(frozen=True)
class _Part:
    """What each path holds at one place. `limit` sets it apart where no separator does."""

    texts: tuple[str, ...]
    limit: str = ""
    tag: str = ""

    @cached_property
    def distinct(self) -> set[str]:
        return {text.casefold() for text in self.texts}

    def holds(self, expression: str | re.Pattern[str]) -> bool:
        return all(re.fullmatch(expression, text) for text in self.distinct)

    def crosses(self, other: "_Part") -> bool:
        """Whether at least half of its values go with several of the other's."""
        partners = Counter(text for text, _ in {*zip(self.texts, other.texts, strict=True)})
        return sum(n > 1 for n in partners.values()) >= len(partners) / 2


def pattern_advice(files: Sequence[str], *, suffix: str = "") -> str:
    """Say which pattern to give. A `suffix` was added to names that have none, as folders."""

    def offer(pattern: str) -> str:
        option = f"--pattern {_quoted(pattern.removesuffix(suffix))}"
        return f"gives {_what_it_reads(pattern, paths)}: {option}"

    paths = usual_paths(files)
    odd = sorted({*files} - {*paths}, key=natural_key)
    tables = (
        f" That leaves out {listing(odd)}; give a table of people with --participants, and "
        "one of labelled times with --spans."
    ) * (0 < len(odd) <= _MOST_SIDE_TABLES and not suffix)
    if pattern := suggest_pattern(files):
        return f"This one {offer(pattern)}" + f".{tables}" * bool(tables)
    parts = [_range(part) for part in _varying(_layout(paths, whole_words=True))]
    possible = possible_patterns(paths).items()
    offers = [f"If {premise}, this one {offer(pattern)}. " for pattern, premise in possible]
    return (
        f"They differ in {listing(parts, most=6)}, and do not show what each is. " * bool(parts)
        + "".join(offers)
        + f"{'Otherwise' if offers else 'For --pattern'}, copy a path, and put {{subject}}, "
        "{label}, {trial} or {sensor} in place of the parts that differ, or {} for one that means "
        f"nothing.{tables}"
    )


def suggest_pattern(files: Sequence[str]) -> str | None:
    """Give the pattern that the paths show, or nothing if a part could mean two things."""
    paths = usual_paths(files)
    layout = _layout(paths)
    parts = _varying(layout)
    roles = _roles(parts)
    if not roles or len(paths) < 0.9 * len(files) - 1:
        return None
    pattern = _spelled(layout, dict(zip(parts, roles, strict=True)))
    return pattern if len(_sources(pattern, paths)) == len(paths) else None


def possible_patterns(paths: Sequence[str]) -> dict[str, str]:
    """Give patterns for paths that leave a role open, each with what must be true for it."""
    layout = _layout(paths, whole_words=True)
    found: dict[str, str] = {}
    for pattern, premise in (*_one_person_a_file(layout, paths), *_by_elimination(layout)):
        if len(_sources(pattern, paths)) == len(paths):
            found.setdefault(pattern, premise)
    return found


def _one_person_a_file(layout: Sequence[_Part], paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The name is then the person, and a folder that differs is their group."""
    cut = max((i + 1 for i, part in enumerate(layout) if part.distinct == {"/"}), default=0)
    folders, name = layout[:cut], layout[cut:]
    places = [i for i, part in enumerate(name) if len(part.distinct) > 1]
    groups = _varying(folders)
    spare = [part for part in _varying(name) if all(part.texts != group.texts for group in groups)]
    # `pd_01` may be one name, but `GaPt03_01` is a name and a trial.
    is_one_name = 0 < len(spare) <= 2 and all(part.holds(r"\D+") for part in spare[:-1])
    if not is_one_name or groups[1:] or any(map(_evident_role, spare)):
        return
    person = "{subject}".join(_spelled(p, {}) for p in (name[: places[0]], name[places[-1] + 1 :]))
    pattern = _spelled(folders, dict.fromkeys(groups, "label")) + person
    people = {source.known["subject"] for source in _sources(pattern, paths)}
    if len(people) == len(paths) and max(map(len, people)) <= _LONGEST_PERSON:
        yield pattern, "each file is another person"


def _by_elimination(layout: Sequence[_Part]) -> Iterator[tuple[str, str]]:
    """Of the parts that show nothing, the most varied may be the people, and the least labels."""
    parts = _varying(layout)
    roles = {part: role for part in parts if (role := _evident_role(part))}
    unknown = sorted((p for p in parts if p not in roles), key=lambda part: len(part.distinct))
    premises = []
    for role, meaning, end in [("subject", "people", -1), ("label", "labels", 0)]:
        # No person is called `left`, and a bare number is likelier a trial than a label.
        fitting = [
            part
            for part in unknown
            if max(map(len, part.distinct)) <= _LONGEST_PERSON
            and not (part.holds(_CONDITION) or (role == "label" and part.holds(r"\d+")))
        ]
        if fitting and role not in roles.values():
            unknown.remove(part := fitting[end])
            roles[part] = role
            premises.append(f"{_range(part, counted=False)} are the {meaning}")
    if unknown and "trial" not in roles.values() and unknown[0].holds(r"\D*\d+"):
        roles[unknown[0]] = "trial"
        premises.append(f"{_range(unknown[0], counted=False)} are trials")
    if "subject" in roles.values() and len({*roles.values()}) == len(parts):
        yield _spelled(layout, roles), listing(premises) or "the names mean what they seem to"


def _spelled(layout: Sequence[_Part], roles: Mapping[_Part, str]) -> str:
    fields = {part.texts: role for part, role in roles.items()}
    return "".join(
        f"{{{fields[part.texts]}{part.limit}}}" if part.texts in fields else part.texts[0]
        for part in layout
    )


def _quoted(pattern: str) -> str:
    return shlex.quote(pattern) if any(char in pattern for char in '"$`\\!') else f'"{pattern}"'


def _what_it_reads(pattern: str, files: Sequence[str]) -> str:
    """Name the subjects and the labels that a pattern finds, so that a wrong one is noticed."""
    sources = _sources(pattern, files)
    found = {r: {s.known[r] for s in sources if r in s.known} for r in ("subject", "label")}
    return "; ".join(
        f"{role}s {listing(sorted(names, key=natural_key), most=3)}" if names else f"no {role}s"
        for role, names in found.items()
    )


def _range(part: _Part, *, counted: bool = True) -> str:
    texts = sorted({*part.texts}, key=natural_key)
    return f"“{texts[0]}” to “{texts[-1]}”" + f" ({len(texts):,} values)" * counted


def _sources(pattern: str, files: Sequence[str]) -> list[Source]:
    try:
        return match_files(Source(Path(), ""), files, Pattern(pattern))
    except InputError:
        return []


def usual_paths(files: Sequence[str]) -> list[str]:
    """Leave out the odd ones, such as a table of ages among the recordings."""

    def outline(file: str) -> tuple[int, str, bool]:
        return file.count("/"), Path(file).suffix.casefold(), any(map(str.isdigit, Path(file).stem))

    usual = Counter(map(outline, files)).most_common(1)[0][0]
    return [file for file in files if outline(file)[:2] == usual[:2] and outline(file) >= usual]


def _varying(layout: Sequence[_Part]) -> list[_Part]:
    return [*{part.texts: part for part in layout if len(part.distinct) > 1}.values()]


def _layout(paths: Sequence[str], *, whole_words: bool = False) -> list[_Part]:
    """With `whole_words`, a word such as `D01` is split only if a piece of it shows its role."""
    suffix = Path(paths[0]).suffix.casefold()
    levels = zip(*(path[: len(path) - len(suffix)].split("/") for path in paths), strict=True)
    split = (_split_level(names, whole_words) for names in levels)
    layout = [part for parts in split for part in (_Part(("/",)), *parts)]
    return [*layout[1:], _Part((suffix,))]


def _split_level(names: Sequence[str], whole_words: bool) -> list[_Part]:
    """Cut names at their separators."""
    rows = _evened([_SEPARATOR.split(name) for name in names])
    if not rows:
        return [_Part(tuple(names))]
    parts: list[_Part] = []
    for texts in zip(*rows, strict=True):
        # In `sub-01`, the tag stands apart.
        before = parts[-2].distinct if parts[1:] else set()
        is_tagged = len(before) == 1 and all(map(str.isdecimal, texts))
        pieces = [_Part(texts, tag=min(before))] if is_tagged else _split_word(texts)
        is_whole = whole_words and pieces[1:] and not any(map(_evident_role, _varying(pieces)))
        parts += [_Part(texts)] if is_whole else pieces
    return parts


def _evened(rows: list[list[str]]) -> list[list[str]]:
    """Give the extra words of longer names to the one part that can take them, as `sit_down`."""
    width = min(map(len, rows))
    shortest = [row for row in rows if len(row) == width]
    if len(shortest) == len(rows):
        return rows
    forms = [{*map(form_of, {*texts})} for texts in zip(*shortest, strict=True)]

    def joined(row: list[str], place: int) -> list[str]:
        stop = place + len(row) - width + 1
        return [*row[:place], "".join(row[place:stop]), *row[stop:]]

    longer = [row for row in rows if len(row) > width]
    places = [
        place
        for place in range(0, width, 2)
        if all(form_of(t) in forms[i] for row in longer for i, t in enumerate(joined(row, place)))
    ]
    places = [p for p in places if any(_ACTIVITY.search(row[p]) for row in shortest)] or places
    return [joined(row, places[0]) for row in rows] if len(places) == 1 else []


def _split_word(texts: tuple[str, ...]) -> list[_Part]:
    """`S01R02` and `walk1` hold two things each, and `s01` one."""
    rows = [re.findall(r"\d+|\D+", text) for text in texts]
    if len({(len(row), row[0].isdecimal()) if row else () for row in rows}) > 1 or not rows[0]:
        return [_Part(texts)]
    parts: list[_Part] = []
    for run in zip(*rows, strict=True):
        is_tagged = parts and len(parts[-1].distinct) == 1
        letters = ":letters" if all(map(str.isalpha, run)) else ":[^0-9]+"
        limit = ":digits" if run[0].isdecimal() else letters
        parts.append(_Part(run, limit, min(parts[-1].distinct) if is_tagged else ""))
    varying = [part for part in parts if len(part.distinct) > 1]
    return parts if varying[1:] else [_Part(texts, tag=varying[0].tag if varying else "")]


def _evident_role(part: _Part) -> str:
    """Give the role that a part's own words show."""
    if tagged := [role for role, tags in _TAGS.items() if re.fullmatch(tags, part.tag)]:
        return tagged[0]
    if not part.holds(r"\D+"):
        return ""
    sensors = [t for t in part.distinct if len(t) > 2 and describe_channel(f"{t} x").quantity]
    if 2 * len(sensors) > len(part.distinct):
        return "sensor"
    return "label" if any(map(_ACTIVITY.search, part.distinct)) else ""


def _roles(parts: Sequence[_Part]) -> list[str] | None:
    """Each role must fall to one part, and a doubtful subject must cross the others."""
    if len(parts) > _MOST_PARTS:
        return None
    roles = [*map(_evident_role, parts)]
    for place, part in enumerate(parts):
        roles[place] = roles[place] or _role_by_crossing(part, parts, roles)
    if "" in roles or "subject" not in roles or len({*roles}) < len(roles):
        return None
    # Where nothing else is the label, these may count tasks or exercises.
    if "label" not in roles and any(part.tag in ("t", "e") for part in parts):
        return None
    subject = parts[roles.index("subject")]
    # An `s` may as well count sessions or samples.
    if subject.tag not in ("", "s"):
        return roles
    others = (part for part in parts if part is not subject)
    return roles if all(subject.crosses(p) or p.crosses(subject) for p in others) else None


def _role_by_crossing(part: _Part, parts: Sequence[_Part], roles: Sequence[str]) -> str:
    """Everyone does several labels and trials; the subject, if it has no tag, comes first."""
    known = dict(zip(roles, parts, strict=True))
    if any(map(_CONDITION.fullmatch, part.distinct)) or part.tag:
        return ""
    if "subject" not in known:
        is_first = part is parts[0] and part.holds(r"[^\W_]{1,7}|[^\W\d_]+")
        return "subject" if is_first and "label" in known and part.crosses(known["label"]) else ""
    if part.holds(r"\d{1,3}"):
        return "trial" if parts.index(part) > parts.index(known["subject"]) else ""
    is_shared = part.crosses(known["subject"]) and known["subject"].crosses(part)
    # `s1` may be a session, and the words beside it people's names.
    is_wordy = len(part.distinct) > 2 and part.holds(r"\D{3,}") and known["subject"].tag != "s"
    return "label" if is_shared and is_wordy else ""
