"""Gives each column of a table its role, by the user's options first and then by its name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

import polars as pl

from kinetrust.data.audit import NO_NUMBERS
from kinetrust.data.channels import describe_channel
from kinetrust.data.locations import LOCATION
from kinetrust.data.options import Reading
from kinetrust.preprocessing.model_input import current_target
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.tables.columns import column_key, columns_for, is_known, matches, recognise
from kinetrust.readers.tables.setup_columns import holds_setup
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

LEFT_OUT = "left out by option"
_UNUSED = {
    "subject": "another column names the subject",
    "label": "another column holds the label",
    "time": "a clock",
    "date": "a clock",
    "start": "a clock",
    "end": "a clock",
    "offset": "a clock",
    "rate": "a sampling rate",
    "row number": "a row number",
    "location": LOCATION,
}


@dataclass(frozen=True)
class Roles:
    """`values` maps each column of numbers to the name under which it is used."""

    subject: str | None
    label: str | None
    time: str | None
    date: str | None
    recording: list[str]
    sensor: list[str]
    values: dict[str, str]
    setup: list[str]


def assign_roles(table: Table, options: Reading, tally: Tally, known: Iterable[str] = ()) -> Roles:
    """Assign roles. Those in `known` come from a pattern or manifest, and need no column."""
    names = table.frame.columns
    wanted = _wanted_columns(tuple(names), tuple(options.channels or ()))
    ignored = [name for name in names if any(matches(name, glob) for glob in options.ignore or [])]
    chosen = {
        role: find_column(table, option, role)
        for role in ("subject", "label", "time", "recording")
        if role not in known and (option := getattr(options, role))
    }
    if target := current_target():
        chosen = {r: c for r, c in target.columns.items() if c in names and r not in known} | chosen
    free = [name for name in names if name not in (*ignored, *wanted, *chosen.values())]
    for role in ("subject", "label", "time", "date"):
        if role not in (*chosen, *known) and (found := columns_for(role, free)):
            chosen[role] = _finest(table, found) if role == "time" else found[0]
    recording = columns_for("recording", free) + columns_for("file", free)
    recording = [chosen["recording"]] if "recording" in chosen else recording
    sensor = [name for name in columns_for("sensor", free) if table.frame[name].n_unique() <= 64]
    if "time" in chosen and any(describe_channel(name).axis for name in free):
        sensor += [
            name
            for name in free
            if not is_known(name)
            and not table.frame[name].dtype.is_nested()
            and _takes_turns(table, name)
        ]
    uses = {name: role for role, name in chosen.items()}
    uses |= dict.fromkeys(recording, "recording") | dict.fromkeys(sensor, "sensor")
    owners = [
        *dict.fromkeys(filter(None, [chosen.get("subject"), chosen.get("label"), *recording]))
    ]
    spent = (*ignored, *wanted, chosen.get("subject"), chosen.get("label"))
    setup = [name for name in names if name not in spent and holds_setup(table, name, owners)]
    values = {}
    for name in names:
        if name in uses:
            tally.columns.setdefault(name, uses[name])
        elif name in ignored or (options.channels and name not in wanted):
            tally.columns[name] = LEFT_OUT
        elif name in setup:
            tally.ignore_column(name, "it describes the set-up, which is tested against the label")
        elif name not in wanted and (reason := _why_unused(table, name, known)):
            tally.ignore_column(name, reason)
        else:
            values[name] = wanted.get(name, name)
    subject, label, time, date = map(chosen.get, ("subject", "label", "time", "date"))
    return Roles(subject, label, time, date, recording, sensor, values, setup)


def _why_unused(table: Table, name: str, known: Iterable[str]) -> str:
    role = recognise(name)[0]
    if role in known and role != "sensor":
        return f"the pattern or manifest gives the {role}"
    if column_key(name) == "id":
        return "it may number rows or people; if people, name it with --subject"
    if role in _UNUSED:
        return _UNUSED[role]
    if describe_channel(name).axis and describe_channel(name).quantity:
        return ""
    return "" if table.is_numeric(name) else NO_NUMBERS


def _takes_turns(table: Table, name: str) -> bool:
    """Whether a column has a few values that alternate, as when sensors share a log."""
    cells = table.frame[name].head(200).cast(pl.String, strict=False).to_list()
    changes = sum(first != second for first, second in pairwise(cells)) / len(cells)
    # A coarse reading, such as a temperature, flickers too, but not on every row.
    return (
        len(cells) >= 20
        and len(set(cells) - {None}) in range(2, 17)
        and changes > (0.9 if table.is_numeric(name) else 0.3)
    )


def _finest(table: Table, clocks: list[str]) -> str:
    """Prefer the clock that tells most rows apart."""
    if len(clocks) == 1:
        return clocks[0]
    return max(clocks, key=lambda name: table.frame[name].head(1000).n_unique())


def find_column(table: Table, wanted: str, option: str) -> str:
    names = table.frame.columns
    if wanted in names:
        return wanted
    if found := [name for name in names if column_key(name) == column_key(wanted)]:
        return found[0]
    near = get_close_matches(wanted, names, n=1)
    hint = f"Did you mean `{near[0]}`?" if near else f"Its columns are {listing(names, most=12)}."
    raise InputError(f"{table.name} has no column `{wanted}` for --{option}. {hint}")


@lru_cache(maxsize=64)
def _wanted_columns(names: tuple[str, ...], channels: tuple[str, ...]) -> Mapping[str, str]:
    """Cached, since every entry is tried on every column and a folder's files share a header."""
    wanted = {}
    for entry in channels:
        new_name, _, glob = ("", "", entry) if entry in names else entry.rpartition("=")
        for name in names:
            # A wildcard must not turn the clock or the label into a signal.
            has_role = "*" in glob and recognise(name)[0] in (
                "subject",
                "label",
                "time",
                "date",
                "recording",
            )
            if matches(name, glob) and not has_role:
                wanted[name] = new_name.strip() or name
    return wanted


def check_options_used(options: Reading, columns: list[str], title: str) -> None:
    """A misspelt name would otherwise leave a column in, or out, unnoticed."""
    for option, entries in [("channels", options.channels), ("ignore", options.ignore)]:
        for entry in entries or []:
            if not any(
                matches(name, part) for name in columns for part in (entry, *entry.split("="))
            ):
                raise InputError(
                    f"--{option} {entry!r} fits no column of {title}. "
                    f"Its columns are {listing(dict.fromkeys(columns), most=12)}."
                )
