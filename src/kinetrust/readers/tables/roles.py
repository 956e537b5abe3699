"""Gives each column of a table its role, by the user's options first and then by its name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

import polars as pl

from kinetrust.data.channels import describe_channel
from kinetrust.data.column_use import LEFT_OUT, ColumnUse, unused
from kinetrust.data.locations import LOCATION
from kinetrust.data.options import Reading
from kinetrust.preprocessing.epochs import is_named_counts
from kinetrust.readers.source import Source
from kinetrust.readers.tables.clock_columns import Clocks, find_clocks
from kinetrust.readers.tables.columns import (
    column_key,
    columns_for,
    ignored_columns,
    is_known,
    matches,
    recognise,
    same_column,
    sounds_like_time,
    split_renaming,
)
from kinetrust.readers.tables.setup_columns import holds_covariate, holds_setup, holds_split
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_SINGLE_USES = {
    "subject": ColumnUse("subject", "subject"),
    "label": ColumnUse("label", "label"),
    "time": ColumnUse("time", "time"),
    "date": ColumnUse("date"),
}
# A wildcard must not turn the clock or the label into a signal.
_NO_WILDCARD = (*_SINGLE_USES, "recording")
_COUNTED_ROWS = 5000
_MOST_CLASSES = 60
_MOST_SENSORS = 16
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
    """`values` maps each column of numbers to the name under which it is used.

    `metadata` describes the rows and is no input. `uses` has what every other column is taken for.
    """

    subject: str | None
    label: str | None
    time: str | None
    date: str | None
    recording: list[str]
    sensor: list[str]
    values: dict[str, str]
    setup: list[str]
    metadata: list[str]
    uses: dict[str, ColumnUse]
    clocks: Clocks


def assign_roles(table: Table, source: Source) -> Roles:
    """Roles that a pattern or manifest gives the whole source need no column."""
    names, options = table.frame.columns, source.options
    wanted = _wanted_columns(tuple(names), tuple(options.channels or ()))
    ignored = ignored_columns(names, options)
    chosen = _named_columns(table, source)
    free = [name for name in names if name not in (*ignored, *wanted, *chosen.values())]
    if not wanted and (counts := _column_of_counts(table, free)):
        wanted = {counts: counts}
        free.remove(counts)
    chosen |= _recognised_columns(free, [*chosen, *source.known])
    # Rows of several sensors share a counter, which then skips for each.
    has_rate = bool(options.rate_hz) and not columns_for("sensor", free)
    candidates = columns_for("time", free) if options.kind == "features" else free
    clocks = find_clocks(table, candidates, chosen.get("time"), has_rate=has_rate)
    chosen |= {"time": clocks.main} if clocks.main else {}
    free = [name for name in free if name not in (clocks.main, *clocks.others)]
    subject, label, time, date = map(chosen.get, _SINGLE_USES)
    recording = columns_for("recording", free) + columns_for("file", free)
    recording = [chosen.pop("recording")] if "recording" in chosen else recording
    sensor = _sensor_columns(table, free, has_clock=bool(time))
    owners = [*dict.fromkeys(filter(None, [subject, label, *recording]))]
    spent = (*ignored, *wanted, subject, label, time, *clocks.others)
    rest = [name for name in names if name not in spent]
    setup = [name for name in rest if holds_setup(table, name, owners)]
    metadata = _metadata_columns(table, source, rest, owners)
    taken = (
        dict.fromkeys(metadata, ColumnUse("metadata, and no input to the model"))
        | dict.fromkeys(setup, unused("it describes the set-up, which is tested against the label"))
        | dict.fromkeys(clocks.counters, unused("a counter"))
        | dict.fromkeys(clocks.others, unused("a clock"))
        | dict.fromkeys(names - wanted.keys() if options.channels else (), LEFT_OUT)
        | dict.fromkeys(ignored, LEFT_OUT)
        | {name: _SINGLE_USES[role] for role, name in chosen.items()}
        | dict.fromkeys(recording, ColumnUse("recording", "recording"))
        | dict.fromkeys(sensor, ColumnUse("sensor"))
    )
    values, uses = _values_and_uses(table, taken, wanted, source.known)
    return Roles(
        subject, label, time, date, recording, sensor, values, setup, metadata, uses, clocks
    )


def _values_and_uses(
    table: Table, taken: Mapping[str, ColumnUse], wanted: Mapping[str, str], known: Iterable[str]
) -> tuple[dict[str, str], dict[str, ColumnUse]]:
    """A column that is not `taken` holds values, unless there is a reason to leave it unused."""
    values, uses = {}, {}
    for name in table.frame.columns:
        if use := taken.get(name) or (name not in wanted and _why_unused(table, name, known)):
            uses[name] = use
        else:
            values[name] = wanted.get(name, name)
    return values, uses


def _metadata_columns(
    table: Table, source: Source, free: list[str], owners: list[str]
) -> list[str]:
    named = [found for name in source.options.metadata or () for found in same_column(name, free)]
    inputs = [channel.name for channel in source.target.channels] if source.target else []
    return [
        name
        for name in free
        if name not in inputs
        and (name in named or holds_split(table, name) or holds_covariate(table, name, owners))
    ]


def _named_columns(table: Table, source: Source) -> dict[str, str]:
    """Give the roles that the options name, or that a model's training files had."""
    trained = source.target.columns if source.target else {}
    chosen = {role: name for role, name in trained.items() if name in table.frame}
    for role in ("subject", "label", "time", "recording"):
        if role in source.known:
            chosen.pop(role, None)
        elif option := getattr(source.options, role):
            is_in_spans = role == "label" and source.spans and source.spans.label_is_named
            if not is_in_spans or same_column(option, table.frame.columns):
                chosen[role] = find_column(table, option, role)
    return chosen


def _recognised_columns(free: list[str], filled: list[str]) -> dict[str, str]:
    return {
        role: found[0]
        for role in ("subject", "label", "date")
        if role not in filled and (found := columns_for(role, free))
    }


def _column_of_counts(table: Table, free: list[str]) -> str | None:
    """Give a column such as `activity` if it has counts, and no classes.

    It then has more values than there can be classes, or no other column has values to label.
    """
    named = (name for name in columns_for("label", free) if is_named_counts(name))
    column = next((name for name in named if table.is_numeric(name)), None)
    if not column or not any(map(sounds_like_time, table.frame.columns)):
        return None
    if table.frame[column].head(_COUNTED_ROWS).n_unique() <= _MOST_CLASSES:
        has_signal = any(not recognise(name)[0] and table.is_numeric(name) for name in free)
        return None if has_signal else column
    return None if any(describe_channel(name).quantity for name in free) else column


def _sensor_columns(table: Table, free: list[str], *, has_clock: bool) -> list[str]:
    named = [name for name in columns_for("sensor", free) if table.frame[name].n_unique() <= 64]
    if not has_clock or not any(describe_channel(name).axis for name in free):
        return named
    return named + [
        name
        for name in free
        if not is_known(name)
        and not table.frame[name].dtype.is_nested()
        and _alternates(table, name)
    ]


def _why_unused(table: Table, name: str, known: Iterable[str]) -> ColumnUse | None:
    role = recognise(name)[0]
    if role in known and role != "sensor":
        return unused(f"the pattern or manifest gives the {role}")
    if column_key(name) == "id":
        return unused("it may number rows or people; if people, name it with --subject", "spare")
    if role in _UNUSED:
        return unused(_UNUSED[role])
    if describe_channel(name).axis and describe_channel(name).quantity:
        return None
    return None if table.is_numeric(name) else unused("it holds no numbers", "spare")


def _alternates(table: Table, name: str) -> bool:
    """Whether a column has a few values that alternate, as when sensors share a log."""
    first = table.frame[name].head(200).cast(pl.String, strict=False)
    cells = first.to_list()
    if len(cells) < 20 or not 2 <= len(set(cells) - {None}) <= _MOST_SENSORS:
        return False
    changes = sum(this != that for this, that in pairwise(cells)) / len(cells)
    # A coarse reading, such as a temperature, flickers too, but not on every row.
    return changes > 0.9 and holds_codes(first) if table.is_numeric(name) else changes > 0.3


def holds_codes(cells: pl.Series) -> bool:
    """A rhythmic measurement repeats its values too. Codes are whole, and few or in one order."""
    numbers = cells.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).drop_nulls()
    if numbers.is_empty() or (numbers % 1 != 0).any():
        return False
    n_pairs = pl.DataFrame({"this": numbers, "next": numbers.shift(-1)}).n_unique()
    return numbers.n_unique() <= _MOST_SENSORS or n_pairs <= 2 * numbers.n_unique()


def find_column(table: Table, wanted: str, option: str) -> str:
    names = table.frame.columns
    if found := same_column(wanted, names):
        return found[0]
    near = get_close_matches(wanted, names, n=1)
    hint = f"Did you mean `{near[0]}`?" if near else f"Its columns are {listing(names, most=12)}."
    raise InputError(f"{table.name} has no column `{wanted}` for --{option}. {hint}")


@lru_cache(maxsize=64)
def _wanted_columns(names: tuple[str, ...], channels: tuple[str, ...]) -> Mapping[str, str]:
    """Cached, since every entry is tried on every column and a folder's files share a header."""
    wanted = {}
    for entry in channels:
        new_name, glob = split_renaming(entry, names)
        for name in names:
            has_role = "*" in glob and recognise(name)[0] in _NO_WILDCARD
            if matches(name, glob) and not has_role:
                wanted[name] = new_name or name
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
