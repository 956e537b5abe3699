"""Reads what `--spans` names: a table, an annotation tool's export, or a file a recording."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from glob import glob
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.data.column_use import LEFT_OUT
from kinetrust.data.options import Reading
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import TEXT_SUFFIXES, check_file, is_table, list_files, read_utf8
from kinetrust.readers.labels.boris import is_boris, read_boris
from kinetrust.readers.labels.elan import read_eaf, read_elan_text
from kinetrust.readers.labels.label_studio import is_label_studio_table, read_label_studio
from kinetrust.readers.labels.span_table import Annotation, SpanTable
from kinetrust.readers.labels.spans import owner_columns, span_columns
from kinetrust.readers.tables.columns import (
    column_key,
    columns_for,
    ignored_columns,
    recognise,
    same_column,
)
from kinetrust.readers.tables.loading import given_table, read_table
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key, readable_name

# Among samples these would be doubtful, but not in a table of spans. `trial_type` is BIDS's.
_LABEL = re.compile(r"(?:behaviou?r|event|state|task|phase)(?: name| type)?|trial type")
_REMARK = re.compile(r"(?:comment|note|remark)s?|annotator|rater|coder")
_TOOL_SUFFIXES = (".eaf", ".json")
_Content = Table | list[Annotation]


def read_spans(options: Reading, tally: Tally) -> SpanTable:
    if not isinstance(options.spans, str):
        return as_spans(given_table(options.spans, "the frame of spans"), options, tally)
    given = Path(options.spans).expanduser()
    return read_span_files(_paths(given), readable_name(given.name), options, tally)


def names_spans(name: str) -> bool:
    return is_table(name) or name.casefold().endswith(_TOOL_SUFFIXES)


def _paths(given: Path) -> list[Path]:
    if given.is_dir():
        files = [file for file in list_files(given) if names_spans(file)]
        # ELAN's files usually lie beside the data.
        files = [file for file in files if file.casefold().endswith(".eaf")] or files
        paths = [given / file for file in files]
    elif "*" in str(given):
        found = glob(str(given).replace("[", "[[]"), recursive=True)  # noqa: PTH207
        paths = [path for path in map(Path, sorted(found, key=natural_key)) if path.is_file()]
    else:
        return [given]
    if not paths:
        raise InputError(f"--spans finds no table or annotation file at {given}. Check the path.")
    return paths


def read_span_files(paths: Sequence[Path], title: str, options: Reading, tally: Tally) -> SpanTable:
    tables, annotations, names = list[Table](), list[Annotation](), list[tuple[str, ...]]()
    for path, stem in zip(paths, _telling_stems(paths), strict=True):
        try:
            content = _read(path, readable_name(path.name) if paths[1:] else title, tally)
        except EmptyTableError:
            if not paths[1:]:
                raise
            # Nothing happened in that recording.
            continue
        if isinstance(content, Table):
            tables.append(content)
            names += [(stem,)] * len(content)
        else:
            annotations += [found._replace(names=(*found.names, stem)) for found in content]
    if tables and annotations:
        raise InputError(f"{title} mixes tables with a tool's exports. Give --spans one kind.")
    if not tables:
        return replace(_from_tool(annotations, title, options), paths=tuple(paths))
    if not paths[1:]:
        return replace(as_spans(tables[0], options, tally), paths=tuple(paths))
    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
    joined = Table(title, frame, np.concatenate([table.lines for table in tables]))
    # The files' own names say whose they are, unless their columns do.
    names = [] if owner_columns(joined, options) else names
    return replace(as_spans(joined, options, tally), names=names, paths=tuple(paths))


def _telling_stems(paths: Sequence[Path]) -> list[str]:
    """Give each path without what all of them begin and end with, such as `_labels.csv`."""
    if not paths[1:]:
        return [readable_name(path.stem) for path in paths]
    rows = [re.split(r"([\W_]+)", readable_name(p.with_suffix("").as_posix())) for p in paths]
    folders, ending = _shared_start(rows).rfind("/") + 1, len(_shared_start(map(reversed, rows)))
    return [text[folders : len(text) - ending] for text in map("".join, rows)]


def _shared_start(rows: Iterable[Iterable[str]]) -> str:
    alike = takewhile(lambda texts: len({*texts}) == 1, zip(*rows, strict=False))
    return "".join(texts[0] for texts in alike)


def _read(path: Path, name: str, tally: Tally) -> _Content:
    suffix = path.suffix.casefold()
    if suffix == ".eaf":
        check_file(path, name)
        return read_eaf(path.read_bytes(), name, tally)
    if suffix in (".json", ".boris"):
        return read_label_studio(read_utf8(path, name), name)
    if suffix in TEXT_SUFFIXES:
        if is_label_studio_table(data := read_utf8(path, name)):
            return read_label_studio(data, name)
        if annotations := read_elan_text(data.decode()):
            return annotations
    table = read_table(path, name)
    return read_boris(table) if is_boris(table) else table


def _from_tool(annotations: list[Annotation], title: str, options: Reading) -> SpanTable:
    if not annotations:
        raise InputError(f"{title} has no annotation with a start and an end.")
    wanted = spelling_key(options.label or "")
    chosen = [found for found in annotations if wanted and spelling_key(found.tier) == wanted]
    columns = zip(*chosen or annotations, strict=True)
    lines, starts, ends, labels, tiers, subjects, names, are_whole = columns
    # A tier for one kind of event often has annotations without text.
    pairs = [*zip(tiers, map(str.strip, labels), strict=True)]
    worded = {tier for tier, label in pairs if label}
    texts = [label if tier in worded else tier for tier, label in pairs]
    frame = pl.DataFrame({"start": starts, "end": ends, "label": texts, "subject": subjects})
    is_named = bool(chosen) or wanted in ("behavior", "label")
    table = Table(title, frame, np.array(lines), ".")
    return SpanTable(table, "label", is_named, names, may_count_rows=all(are_whole))


def as_spans(table: Table, options: Reading, tally: Tally) -> SpanTable:
    """Find the labels' column. A table may have none, but one that is overlooked is refused."""
    if is_boris(table):
        return _from_tool(read_boris(table), table.name, options)
    names = table.frame.columns
    if not span_columns(names):
        raise InputError(
            f"{table.name}: a table of spans needs the columns start and end (or duration). Its "
            f"columns are {listing(names, most=12)}."
        )
    ignored = ignored_columns(names, options)
    tally.columns.update(dict.fromkeys(ignored, LEFT_OUT))
    names = [name for name in names if name not in ignored]
    named = same_column(options.label, names) if options.label else []
    likely = columns_for("label", names) + [n for n in names if _LABEL.fullmatch(column_key(n))]
    if named or likely:
        return SpanTable(table, [*named, *likely][0], bool(named))
    owners = owner_columns(table, options).values()
    if unknown := [
        name
        for name in names
        if not (recognise(name)[0] or name in owners or _REMARK.fullmatch(column_key(name)))
    ]:
        raise InputError(
            f"{table.name} has no column named like a label. If it is "
            f"{listing((f'`{name}`' for name in unknown), last='or')}, name it with --label; if "
            "the spans have no labels, leave such columns out with --ignore."
        )
    return SpanTable(table, None)
