"""What a column is for, from the spellings that people use."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from kinetrust.data.channels import describe_channel, split_unit
from kinetrust.data.locations import location_by_name
from kinetrust.data.options import Reading
from kinetrust.runtime.text import CACHED_NAMES, words

_Owner = Literal["subject", "label", "recording", "file", "sensor", "spans"]
_Clock = Literal["time", "date", "start", "end", "duration", "offset", "rate", "row number"]
# What a column's name says that it holds.
NamedRole = Literal[_Owner, _Clock, "location", ""]
_ID = r"(?: ?(?:id|no|nr|num|number|code|name|index|idx))?"
_TIME_UNIT = r"(?:n|u|µ|μ|m|nano|micro|milli)? ?s(?:ec(?:ond)?s?)?|nanos|micros|millis"
_TIME_WORD = re.compile(
    r".*(?:time|stamps?)|t|ts|clock|ticks?|elapsed|millis|micros|nanos|epoch|"
    r"zeit(?:stempel)?|temps|tiempo|tijd|tid|czas|время|时间|時間|시간"
)
# In order of preference within each role.
_ROLES: dict[NamedRole, list[str]] = {
    "subject": [
        rf"subjects?{_ID}",
        rf"(?:participant|user|person|patient|volunteer|proband|individual){_ID}",
        rf"(?:subj|sub|pid|sid|uid){_ID}|id (?:subject|participant|user|person|patient)",
    ],
    "label": [
        r"labels?(?: name)?",
        r"(?:activity|class|target|action|gesture|exercise|annotation)(?: (?:name|label|type))?",
        rf"(?:label|activity|class|target|action|gesture|exercise|act){_ID}|gt|ground truth",
    ],
    "time": [
        rf"(?:time ?(?:stamps?)?|date ?time|t|ts)(?: (?:in )?(?:{_TIME_UNIT}|utc|local|unix))*",
        r"(?:(?:unix|epoch|elapsed|sensor|system|log(?:ging)?|creation|arrival|event|utc|local|"
        r"sample|relative|header) ?time ?(?:stamp)?|epoch|(?:time |seconds )?elapsed|clock)"
        rf"(?: (?:{_TIME_UNIT}))?",
        r"(?:nano|micro|milli)?seconds|nanos|micros|millis|ms|ns|secs?",
    ],
    "date": [r"date"],
    "recording": [rf"(?:recording|session|trial|run|take|experiment|exp|visit|sheet){_ID}"],
    "file": [r"(?:data )?(?:file ?(?:name|path)?|path)"],
    "sensor": [rf"(?:sensor|device|position|placement|body part|side)(?: type| location)?{_ID}"],
    "start": [
        rf"(?:window )?(?:start|begin|onset|from)(?: ?time(?:stamp)?)?(?: (?:{_TIME_UNIT}))?"
    ],
    "end": [
        rf"(?:window )?(?:end|stop|finish|until|to)(?: ?time(?:stamp)?)?(?: (?:{_TIME_UNIT}))?"
    ],
    "duration": [rf"duration(?: (?:{_TIME_UNIT}))?"],
    "offset": [rf"(?:clock |time )?offset(?: (?:{_TIME_UNIT}))?"],
    "spans": [r"spans?(?: (?:file|table))?|(?:labels?|annotations?) (?:file|table)|annotations"],
    "rate": [r"(?:sampl(?:e|ing) )?rate(?: hz)?|hz|fs"],
    "row number": [
        rf"(?:row|sample|(?:sub ?)?frame|window|record|packet|unique|line|seq(?:uence)?){_ID}",
        r"id|index|idx|n|no|nr|(?:packet )?counter|unnamed \d+|level \d+|",
    ],
}


@lru_cache(maxsize=CACHED_NAMES)
def column_key(name: str) -> str:
    """Spell a name so that case, separators and the unit make no difference."""
    return " ".join(words(split_unit(name)[0]))


@lru_cache(maxsize=CACHED_NAMES)
def recognise(name: str) -> tuple[NamedRole, int]:
    """Give a column's role, or none, and how far down the role's spellings it comes."""
    key = column_key(name)
    # `HZ (µT)` is no rate.
    if describe_channel(name).quantity and len(key) == 2:
        return "", 0
    for role, spellings in _ROLES.items():
        for rank, spelling in enumerate(spellings):
            if re.fullmatch(spelling, key):
                return role, rank
    return ("location" if location_by_name(name) == "sure" else ""), 0


@lru_cache(maxsize=CACHED_NAMES)
def sounds_like_time(name: str) -> bool:
    """Whether a name has a word or a unit of time. Only the values show if it is a clock."""
    if re.fullmatch(_TIME_UNIT, split_unit(name)[1].casefold()):
        return True
    return not describe_channel(name).axis and any(map(_TIME_WORD.fullmatch, words(name)))


def columns_for(role: NamedRole, names: list[str]) -> list[str]:
    """Give the columns with a role, the likeliest first."""
    found = (name for name in names if recognise(name)[0] == role)
    return sorted(found, key=lambda name: (recognise(name)[1], column_key(name)))


@lru_cache(maxsize=CACHED_NAMES)
def is_known(name: str) -> bool:
    """Whether a cell reads like a column's name, which tells a header from a title."""
    return bool(words(name)) and bool(recognise(name)[0] or describe_channel(name).axis)


def same_column(wanted: str, names: list[str]) -> list[str]:
    """Give the columns that a user may mean by a name, the exact one first."""
    found = (name for name in names if column_key(name) == column_key(wanted))
    return sorted(found, key=lambda name: name != wanted)


def matches(name: str, glob: str) -> bool:
    """Whether a column is the one named, or fits a name with `*`. Brackets are plain text."""
    glob = glob.strip().casefold()
    if "*" in glob:
        return fnmatchcase(name.casefold(), glob.replace("[", "[[]"))
    return glob == name.casefold() or (
        bool(column_key(glob)) and column_key(glob) == column_key(name)
    )


def ignored_columns(names: Sequence[str], options: Reading) -> list[str]:
    return [name for name in names if any(matches(name, glob) for glob in options.ignore or [])]


def split_renaming(entry: str, names: Sequence[str]) -> tuple[str, str]:
    """Split an entry of --channels, `new=old`, into any new name and the column or glob."""
    new_name, _, glob = ("", "", entry) if entry in names else entry.rpartition("=")
    return new_name.strip(), glob


def wanted_rows(names: Sequence[str], options: Reading) -> list[int]:
    """Apply --channels and --ignore to the channels of a format that names its own."""
    globs, ignored = options.channels or ["*"], {*ignored_columns(names, options)}
    return [
        row
        for row, name in enumerate(names)
        if name not in ignored and any(matches(name, glob) for glob in globs)
    ]
