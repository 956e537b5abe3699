"""A manifest: a table with one row a file, saying whose it is and what it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrust.data.channels import describe_channel
from kinetrust.data.column_use import ColumnUse
from kinetrust.data.options import Reading
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.excluding import excluded_files
from kinetrust.readers.files import locate
from kinetrust.readers.labels.span_files import as_spans, names_spans, read_span_files
from kinetrust.readers.labels.spans import apply_spans, span_columns
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import columns_for, same_column
from kinetrust.readers.tables.setup_columns import names_setup, setup_facts
from kinetrust.readers.tables.table import Table, values_by_owner
from kinetrust.readers.tables.time_units import stated_unit
from kinetrust.readers.tables.times import NS_PER_UNIT

_LONGEST_OFFSET_S = 3e9
_OWNERS = ("subject", "label", "recording")
_Cells = dict[str, list[str]]


@dataclass(frozen=True)
class Manifest:
    """`columns` has the column of each role, and `span_files` the table that labels a file."""

    table: Table
    study: Source
    columns: dict[str, str]
    sources: list[Source]
    span_files: dict[str, tuple[Path, str]]

    def labelled(self, raws: Sequence[RawRecording]) -> list[RawRecording]:
        options, tally = self.study.options, self.study.tally
        if "start" in self.columns:
            return apply_spans(raws, as_spans(self.table, options, tally), options, tally)
        by_table: dict[Path | None, list[RawRecording]] = {}
        names = dict(self.span_files.values())
        for raw in raws:
            paths = (self.span_files[file][0] for file in raw.files if file in self.span_files)
            by_table.setdefault(next(paths, None), []).append(raw)
        labelled = by_table.pop(None, [])
        for path, group in by_table.items():
            assert path
            spans = read_span_files([path], names[path], options, tally)
            labelled += apply_spans(group, spans, options, tally, owners_known=True)
        return labelled

    def attributes(self) -> dict[str, dict[str, str]]:
        """Give each subject's extra columns."""
        if "subject" not in self.columns:
            return {}
        others = [name for name in self.table.frame.columns if name not in self.columns.values()]
        use = ColumnUse("manifest: about the subject; predict it with --label")
        self.study.tally.columns.update(dict.fromkeys(others, use))
        return values_by_owner(self.table, self.table.texts(self.columns["subject"]), others)


def is_manifest(table: Table, source: Source) -> bool:
    """A table of samples or features may name files too, but has many columns of numbers."""
    names = table.frame.columns
    if not source.is_study or source.options.kind or not (files := columns_for("file", names)):
        return False
    if any(describe_channel(name).axis for name in names):
        return False
    n_numeric = sum(map(table.is_numeric, names))
    return (
        n_numeric <= 4
        or table.frame[files[0]].n_unique() > len(table) / 2
        or bool(columns_for("start", names) and n_numeric <= 8)
    )


def read_manifest(table: Table, study: Source) -> Manifest:
    columns, folder = _roles(table, study.options), study.path.parent
    listed = table.texts(columns["file"])
    excluded = excluded_files(study, listed)
    table = table.rows(np.array([file not in excluded for file in listed]))
    study.tally.columns |= {name: ColumnUse(f"manifest: {role}") for role, name in columns.items()}
    cells = {role: table.texts(name) for role, name in columns.items()}
    setups, extras = _further_columns(table, columns)
    # A column that the manifest has need not be in the files.
    files = study.with_options(**dict.fromkeys(columns.keys() & _OWNERS))
    sources: dict[Path, Source] = {}
    span_files = {}
    for row, (offset_ns, rate_hz) in enumerate(_clocks(table, columns)):
        facts = {role: texts[row] for role, texts in cells.items() if texts[row]}
        if "subject" in cells and "subject" not in facts:
            raise table.fault(columns["subject"], row, "but every file needs its subject.")
        path, name = _existing(table, columns["file"], row, folder, facts.get("file", ""))
        role = next((r for r in ("spans", "label") if names_spans(facts.get(r, ""))), "spans")
        if role in facts:
            span_files[name] = _existing(table, columns[role], row, folder, facts.pop(role))
        setup = setup_facts({column: texts[row] for column, texts in setups.items()})
        known = _known(facts, is_timed="start" in columns)
        trial = tuple(spelling_key(known.get(role, "")) for role in _OWNERS)
        options = replace(files.options, rate_hz=rate_hz) if rate_hz else files.options
        source = files.file(
            name, known, path=path, options=options, trial=trial, offset_ns=offset_ns, setup=setup
        )
        source = replace(source, fields={column: texts[row] for column, texts in extras.items()})
        if sources.setdefault(path.resolve(), source).trial != trial:
            raise table.fault(
                columns["file"],
                row,
                "which an earlier line gives another subject or label. To label stretches of one "
                "file, add start and end columns.",
            )
    return Manifest(table, study, columns, [*sources.values()], span_files)


def _further_columns(table: Table, columns: dict[str, str]) -> tuple[_Cells, _Cells]:
    """Give the cells of the columns that describe the set-up, and of those without a role."""
    others = set(table.frame.columns) - {columns.get("subject"), columns.get("label")}
    setups = {n: table.texts(n) for n in table.frame.columns if n in others and names_setup(n)}
    return setups, {n: table.texts(n) for n in sorted(others - {*columns.values(), *setups})}


def _known(facts: dict[str, str], *, is_timed: bool) -> dict[str, str]:
    """A label with a start and an end is not that of the whole file."""
    roles = ("subject", "sensor", "recording", *(() if is_timed else ("label",)))
    return {role: facts[role] for role in roles if role in facts}


def _roles(table: Table, options: Reading) -> dict[str, str]:
    names, columns = table.frame.columns, dict[str, str]()
    for role in ("file", "subject", "label", "spans", "recording", "sensor", "offset", "rate"):
        wanted = role in _OWNERS and getattr(options, role)
        # A wanted column may be in the data files, which say so if it is not.
        if found := same_column(wanted, names) if wanted else columns_for(role, names):
            columns[role] = found[0]
    timing = span_columns(names)
    columns = {role: name for role, name in columns.items() if name not in timing}
    return columns | dict(zip(("start", "end"), timing, strict=False))


def _clocks(table: Table, columns: dict[str, str]) -> Iterator[tuple[int, float]]:
    """Yield each row's offset in nanoseconds and its rate, or zero for none."""
    offsets, rates = (
        table.numbers(columns[role]).fill_null(0) if role in columns else [0.0] * len(table)
        for role in ("offset", "rate")
    )
    ns_per_offset = NS_PER_UNIT[stated_unit(columns.get("offset", "")) or "s"]
    for row, (offset, rate_hz) in enumerate(zip(offsets, rates, strict=True)):
        if not abs(offset * ns_per_offset) < _LONGEST_OFFSET_S * 1e9:
            raise table.fault(columns["offset"], row, "which is not a clock offset.")
        if not 0 <= rate_hz < np.inf:
            raise table.fault(columns["rate"], row, "which is not a rate in Hz.")
        yield round(offset * ns_per_offset), rate_hz


def _existing(table: Table, column: str, row: int, folder: Path, text: str) -> tuple[Path, str]:
    name = text.replace("\\", "/").removeprefix("./")
    try:
        if name and (path := locate(folder / name)).exists():
            return path, name
    except OSError:
        pass
    raise table.fault(
        column, row, "but there is no such file. Paths start from the manifest's folder."
    )
