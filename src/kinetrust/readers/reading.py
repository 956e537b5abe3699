"""Reads users' own data: a table, a manifest, or a folder or zip of files."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading
from kinetrust.data.windows import Origin
from kinetrust.preprocessing.cleaning import clean
from kinetrust.preprocessing.model_input import current_target, is_timeline
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import is_table, is_zip, list_files
from kinetrust.readers.formats import Entry, is_one_recording, is_readable, open_file
from kinetrust.readers.labels.participants import Participants
from kinetrust.readers.labels.spans import apply_spans
from kinetrust.readers.manifest import is_manifest, read_manifest
from kinetrust.readers.many_files import read_entries
from kinetrust.readers.mocap.pose_table import holds_skeleton, read_pose_table
from kinetrust.readers.patterns import Pattern, match_files, suggest_pattern, what_it_reads
from kinetrust.readers.tables.feature_files import JOINED, join_feature_tables
from kinetrust.readers.tables.feature_table import holds_features, read_feature_table, roles_for
from kinetrust.readers.tables.loading import given_table
from kinetrust.readers.tables.long_files import read_long_file
from kinetrust.readers.tables.long_table import LongTable, ReadyFeaturesError
from kinetrust.readers.tables.roles import assign_roles, check_options_used
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, readable_name


def read_file(path: Path, options: Reading) -> Dataset:
    tally, entry = Tally(), Entry(path, path.name, {})
    if options.pattern:
        if not (entries := match_files(path.parent, [path.name], Pattern(options.pattern))):
            raise InputError(
                f"{path.name} does not fit the pattern {options.pattern!r}, which is meant for a "
                "folder."
            )
        return _read_files(entries, options, tally, entry.name)

    def holds_samples(table: Table) -> bool:
        return not is_manifest(table, options) and not holds_features(
            table, assign_roles(table, options, Tally()), options
        )

    content = read_long_file(entry, options, tally, {}, holds_samples) or open_file(
        entry, options, tally
    )
    if isinstance(content, Table):
        return read_one_table(content, path.parent, options)
    return _finish(content, options, tally, entry.name)


def read_one_table(
    table: Table, folder: Path, options: Reading, tally: Tally | None = None
) -> Dataset:
    tally = tally or Tally()
    if is_manifest(table, options):
        raws, attributes = read_manifest(table, folder, options, tally)
        return replace(_finish(raws, options, tally, table.name), attributes=attributes)
    if holds_skeleton(table.frame.columns, options):
        return _finish(read_pose_table(table, options, tally, {}), options, tally, table.name)
    roles = assign_roles(table, options, tally)
    if holds_features(table, roles, options):
        check_options_used(options, list(table.frame.columns), table.name)
        roles = roles_for(target, table, roles) if (target := current_target()) else roles
        return read_feature_table(table, roles, options, tally)
    return _finish(
        LongTable(table, roles, options, tally).recordings(table.name, {}),
        options,
        tally,
        table.name,
    )


def read_folder(folder: Path, title: str, options: Reading) -> Dataset:
    tally, files, title = Tally(), list_files(folder), readable_name(title)
    participants: object = options.participants
    given = participants.source if isinstance(participants, Participants) else participants
    sheets = [Path(path).resolve() for path in (options.spans, given) if isinstance(path, str)]
    files = [
        file
        for file in files
        if not any(file.endswith(own.name) and (folder / file).resolve() == own for own in sheets)
        and not is_timeline(folder / file)
    ]
    if options.pattern:
        entries = _matching(folder, files, title, Pattern(options.pattern), tally)
        return _read_files(entries, options, tally, title)
    # A zip often wraps its content in one more folder.
    if (inner := _only_folder(files)) and not is_one_recording(folder):
        folder, files = folder / inner, [file.partition("/")[2] for file in files]
        return _read_without_pattern(folder, files, title, options, prefix=f"{inner}/")
    return _read_without_pattern(folder, files, title, options, prefix="")


def _read_without_pattern(
    folder: Path, files: list[str], title: str, options: Reading, prefix: str
) -> Dataset:
    tally = Tally()
    if is_one_recording(folder):
        return _read_files([Entry(folder, title, {})], options, tally, title)
    tables = [file for file in files if is_readable(file) and not _is_note(file)]
    manifests = [
        file for file in tables if Path(file).stem.casefold() == "manifest" and "/" not in file
    ]
    if len(chosen := manifests or tables) == 1 and not is_zip(Path(chosen[0])):
        return read_file(folder / chosen[0], options)
    tables += [file for file in files if file.casefold().endswith(".json")] if not tables else []
    if not tables:
        raise InputError(f"{title} holds no table (CSV, TSV, Parquet or xlsx). Check the path.")
    raw_wisdm = [file for file in tables if file.casefold().endswith("_raw.txt")]
    entries = [Entry(folder / file, file, {}) for file in raw_wisdm or tables]
    if is_readable(tables[0]) and _name_their_subjects(entries, options):
        return _read_files(entries, options, tally, title)
    exports = {file.rpartition("/")[0] for file in tables}
    exports = {name for name in exports if name and is_one_recording(folder / name)}
    # A model needs neither subjects nor labels, so each file or export is simply a recording.
    if current_target() and is_readable(tables[0]):
        entries = [own for own in entries if own.name.rpartition("/")[0] not in exports]
        entries += [Entry(folder / name, name, {}, (name,)) for name in sorted(exports)]
        return _read_files(entries, options, tally, title)
    if len(exports) == 1 and all(file.startswith(tuple(exports)) for file in tables):
        entry = Entry(folder / exports.pop(), title, {})
        return _read_files([entry], options, tally, title)
    suggestion = prefix + (
        suggest_pattern([f"{name}.csv" for name in sorted(exports)]).removesuffix(".csv")
        if exports
        else suggest_pattern(tables)
    )
    reads = what_it_reads(suggestion, [prefix + name for name in tables])
    raise InputError(
        f"{title} holds {count(len(tables), 'table')}, such as {prefix}{tables[0]}. Say what "
        f"their paths mean with a pattern. This one gives {reads}: --pattern {_quoted(suggestion)}"
    )


def _quoted(pattern: str) -> str:
    return shlex.quote(pattern) if any(char in pattern for char in '"$`\\!') else f'"{pattern}"'


def _only_folder(files: list[str]) -> str:
    tops = {file.partition("/")[0] if "/" in file else "" for file in files}
    return tops.pop() if len(tops) == 1 else ""


def _is_note(file: str) -> bool:
    stem = Path(file).stem.casefold()
    return file.casefold().endswith(".txt") and any(
        word in stem for word in ("readme", "licen", "about", "notes")
    )


def _name_their_subjects(entries: list[Entry], options: Reading) -> bool:
    """Whether the first and last files say whose they are, so that no pattern is needed."""
    try:
        return all(
            raw.subject
            for entry in (entries[0], entries[-1])
            for raw in read_entries([entry], options, Tally())
        )
    except ReadyFeaturesError as found:
        return found.names_subjects
    except InputError:
        return False


def _matching(
    folder: Path, files: list[str], title: str, pattern: Pattern, tally: Tally
) -> list[Entry]:
    inside, names = folder, files
    while not (entries := match_files(inside, names, pattern)) and (inner := _only_folder(names)):
        inside, names = inside / inner, [name.partition("/")[2] for name in names]
    if not entries:
        tables = [file for file in files if is_readable(file)]
        hint = (
            f" Its files look like {tables[0]}; try --pattern {_quoted(suggest_pattern(tables))}"
            if tables
            else ""
        )
        raise InputError(f"No file in {title} fits the pattern {pattern.text!r}.{hint}")
    matched = {entry.name for entry in entries}
    for name in map(readable_name, names):
        if (
            is_table(name)
            and not _is_note(name)
            and name not in matched
            and not matched & {p.as_posix() for p in Path(name).parents}
        ):
            tally.add("file-not-read", name)
    return entries


def _read_files(entries: list[Entry], options: Reading, tally: Tally, title: str) -> Dataset:
    try:
        raws = read_entries(entries, options, tally)
    except ReadyFeaturesError:
        table = join_feature_tables(entries, options, title)
        joined: dict[str, Any] = {role: role for role in JOINED if role in table.frame}
        return read_one_table(table, Path(), replace(options, kind="features", **joined), tally)
    return _finish(raws, options, tally, title)


def _finish(raws: list[RawRecording], options: Reading, tally: Tally, title: str) -> Dataset:
    if not raws:
        raise InputError(f"{title} has no row with both a time and a value.")
    channels = [c.name for raw in raws for stream in raw.streams for c in stream.channels]
    check_options_used(options, [*tally.columns, *dict.fromkeys(channels)], title)
    if options.spans is not None:
        raws = apply_spans(raws, given_table(options.spans, "the frame of spans"), options, tally)
    participants: object = options.participants
    if isinstance(participants, Participants):
        raws = participants.announce_labels(raws, title)
    return clean(raws, options, tally, Origin(title))
