"""A manifest: a table with one row a file, saying whose it is and what it shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinetrust.data.channels import describe_channel
from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import is_table, locate
from kinetrust.readers.formats import Entry
from kinetrust.readers.labels.spans import apply_spans, span_columns
from kinetrust.readers.many_files import read_entries
from kinetrust.readers.tables.columns import columns_for
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.roles import find_column
from kinetrust.readers.tables.setup_columns import names_setup, setup_facts
from kinetrust.readers.tables.table import Table, values_by_owner
from kinetrust.readers.tables.times import NS_PER_UNIT, stated_unit
from kinetrust.runtime.errors import InputError

_LONGEST_OFFSET_S = 3e9


def is_manifest(table: Table, options: Reading) -> bool:
    """A table of samples or features may name files too, but has many columns of numbers."""
    names = table.frame.columns
    if options.kind or not (files := columns_for("file", names)):
        return False
    if any(describe_channel(name).axis for name in names):
        return False
    n_numeric = sum(map(table.is_numeric, names))
    return (
        n_numeric <= 4
        or table.frame[files[0]].n_unique() > len(table) / 2
        or bool(columns_for("start", names) and n_numeric <= 8)
    )


def read_manifest(
    table: Table, folder: Path, options: Reading, tally: Tally
) -> tuple[list[RawRecording], dict[str, dict[str, str]]]:
    """Give the recordings, and each subject's extra columns."""
    columns = _roles(table, options)
    tally.columns.update({name: f"manifest: {role}" for role, name in columns.items()})
    cells = {role: table.texts(name) for role, name in columns.items()}
    timed = "start" in cells and "end" in cells
    offsets, rates = _numbers(table, columns.get("offset")), _numbers(table, columns.get("rate"))
    ns_per_offset = NS_PER_UNIT[stated_unit(columns.get("offset", "")) or "s"]
    taken_up = [columns.get("subject"), columns.get("label")]
    setups = {
        name: table.texts(name)
        for name in table.frame.columns
        if name not in taken_up and names_setup(name)
    }
    entries: dict[Path, Entry] = {}
    span_files: dict[str, Path] = {}
    for row in range(len(table)):
        facts = {role: texts[row] for role, texts in cells.items() if texts[row]}
        if "subject" in cells and "subject" not in facts:
            raise table.fault(columns["subject"], row, "but every file needs its subject.")
        path, name = _existing(table, columns["file"], row, folder, facts.get("file", ""))
        source = next((r for r in ("spans", "label") if is_table(facts.get(r, ""))), "spans")
        if source in facts:
            span_files[name] = _existing(table, columns[source], row, folder, facts.pop(source))[0]
        known: dict[str, str] = {
            role: facts[role]
            for role in ("subject", "label", "sensor", "recording")
            if role in facts
        }
        if timed:
            known.pop("label", None)
        if not abs(offsets[row] * ns_per_offset) < _LONGEST_OFFSET_S * 1e9:
            raise table.fault(columns["offset"], row, "which is not a clock offset.")
        if not 0 <= rates[row] < np.inf:
            raise table.fault(columns["rate"], row, "which is not a rate in Hz.")
        trial = tuple(
            spelling_key(known.get(role, "")) for role in ("subject", "label", "recording")
        )
        setup = setup_facts({column: texts[row] for column, texts in setups.items()})
        offset_ns = round(offsets[row] * ns_per_offset)
        entry = Entry(path, name, known, trial, offset_ns, rates[row] or None, setup)
        earlier = entries.setdefault(path.resolve(), entry)
        if earlier.trial != entry.trial:
            raise table.fault(
                columns["file"],
                row,
                "which an earlier line gives another subject or label. To label stretches of one "
                "file, add start and end columns.",
            )
    # A column that the manifest has need not be in the files.
    taken = {role: None for role in ("subject", "label", "recording") if role in columns}
    raws = read_entries(list(entries.values()), Reading(**(vars(options) | taken)), tally)
    raws = (
        apply_spans(raws, table, options, tally)
        if timed
        else _with_span_files(raws, span_files, folder, options, tally)
    )
    return raws, _attributes(table, columns, tally)


def _roles(table: Table, options: Reading) -> dict[str, str]:
    roles = ("file", "subject", "label", "spans", "recording", "sensor", "offset", "rate")
    columns = {
        role: found[0] for role in roles if (found := columns_for(role, table.frame.columns))
    }
    for role in ("subject", "label", "recording"):
        if wanted := getattr(options, role):
            try:
                columns[role] = find_column(table, wanted, role)
            except InputError:
                # The column may be in the data files, which say so if it is not.
                columns.pop(role, None)
    timing = span_columns(table.frame.columns)
    columns = {role: name for role, name in columns.items() if name not in timing}
    return columns | dict(zip(("start", "end"), timing, strict=False))


def _numbers(table: Table, column: str | None) -> list[float]:
    return table.numbers(column).fill_null(0).to_list() if column else [0.0] * len(table)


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


def _with_span_files(
    raws: Sequence[RawRecording],
    span_files: dict[str, Path],
    folder: Path,
    options: Reading,
    tally: Tally,
) -> list[RawRecording]:
    by_table: dict[Path | None, list[RawRecording]] = {}
    for raw in raws:
        paths = (span_files.get(file) for file in raw.files)
        by_table.setdefault(next(filter(None, paths), None), []).append(raw)
    labelled = by_table.pop(None, [])
    for path, own in by_table.items():
        assert path
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
        labelled += apply_spans(own, read_table(path, name), options, tally, owners_known=True)
    return labelled


def _attributes(table: Table, columns: dict[str, str], tally: Tally) -> dict[str, dict[str, str]]:
    if "subject" not in columns:
        return {}
    others = [name for name in table.frame.columns if name not in columns.values()]
    tally.columns.update(
        dict.fromkeys(others, "manifest: about the subject; predict it with --label")
    )
    return values_by_owner(table, table.texts(columns["subject"]), others)
