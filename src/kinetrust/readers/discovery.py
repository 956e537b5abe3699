"""Finds the files and exports of a study, by its pattern or else by what the folder holds."""

from dataclasses import replace
from pathlib import Path

from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.excluding import excluded_files
from kinetrust.readers.files import is_table, is_zip, list_files
from kinetrust.readers.many_files import read_sources
from kinetrust.readers.pattern_advice import pattern_advice, usual_paths
from kinetrust.readers.patterns import Pattern, match_files
from kinetrust.readers.registry import find_reader, is_readable, readers_for
from kinetrust.readers.result_files import is_result
from kinetrust.readers.source import Source
from kinetrust.readers.tables.roles import assign_roles
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, readable_name


def find_sources(study: Source) -> list[Source]:
    pattern = study.options.pattern
    if study.path.is_dir():
        files = _data_files(study)
        return (
            _matching(study, files, Pattern(pattern)) if pattern else _without_pattern(study, files)
        )
    if not pattern:
        return [study]
    folder = replace(study, path=study.path.parent)
    if sources := match_files(folder, [study.path.name], Pattern(pattern)):
        return sources
    raise InputError(
        f"{study.name} does not fit the pattern {pattern!r}, which is meant for a folder."
    )


def _data_files(study: Source) -> list[str]:
    """Leave out what the user excludes, the tables of labels, and earlier results."""
    sheets = [*study.spans.paths] if study.spans else []
    if isinstance(study.options.participants, str):
        sheets.append(Path(study.options.participants).expanduser())
    names, paths = {sheet.name for sheet in sheets}, {sheet.resolve() for sheet in sheets}
    files = list_files(study.path)
    excluded = excluded_files(study, files)
    return [
        file
        for file in files
        if file not in excluded
        and not (file.rpartition("/")[2] in names and (study.path / file).resolve() in paths)
        and not is_result(study.path / file)
    ]


def _matching(study: Source, files: list[str], pattern: Pattern) -> list[Source]:
    folder, names = study, files
    while not (sources := match_files(folder, names, pattern)) and (inner := _only_folder(names)):
        folder, names = _inside(folder, names, inner)
    if not sources:
        problem = f"No file in {study.name} fits the pattern {pattern.text!r}."
        if readable := [file for file in files if _is_data(study, file)]:
            advice = pattern_advice(readable)
            problem += f" Its files look like {readable[len(readable) // 2]}. {advice}"
        raise InputError(problem)
    matched = {source.name for source in sources}
    for name in map(readable_name, names):
        if (
            name not in matched
            and not matched & {parent.as_posix() for parent in Path(name).parents}
            and _is_data(folder, name)
        ):
            study.tally.add("file-not-read", name)
    return sources


def _without_pattern(study: Source, files: list[str]) -> list[Source]:
    prefix = ""
    # A zip often wraps its content in one more folder.
    if (inner := _only_folder(files)) and not find_reader(study):
        (study, files), prefix = _inside(study, files, inner), f"{inner}/"
    if find_reader(study):
        return [replace(study, is_study=False)]
    readable = _without_originals([file for file in files if _is_data(study, file)])
    if file := _only_file(readable):
        path = study.path / file
        return [replace(study, path=path, name=readable_name(path.name))]
    parents = {file.rpartition("/")[0] for file in readable or files} - {""}
    exports = sorted(name for name in parents if find_reader(study.file(name)))
    if readable or exports:
        return _several(study, readable or files, exports, prefix)
    if recognised := next((file for file in files if _is_refused(study, file)), ""):
        # Reading it tells how to export it.
        return [study.file(recognised)]
    raise InputError(
        f"{study.name} holds no table (CSV, TSV, Parquet or xlsx), and no file of a known "
        "device. Check the path."
    )


def _only_file(files: list[str]) -> str:
    """Give the file that stands for its folder: the manifest, or else the only one."""
    manifests = [f for f in files if Path(f).stem.casefold() == "manifest" and "/" not in f]
    chosen = manifests or files
    return chosen[0] if len(chosen) == 1 and not is_zip(chosen[0]) else ""


def _several(study: Source, files: list[str], exports: list[str], prefix: str) -> list[Source]:
    """`exports` are the folders that are one recording each."""
    sources = [study.file(file) for file in files if _is_data(study, file)]
    if sources and _names_subjects(sources[0]) and _names_subjects(sources[-1]):
        return sources
    # A model needs neither subjects nor labels, so each file or export is simply a recording.
    if study.target:
        loose = [source for source in sources if source.name.rpartition("/")[0] not in exports]
        return loose + [study.file(name, trial=(name,)) for name in exports]
    if len(exports) == 1 and all(file.startswith(exports[0]) for file in files):
        return [replace(study, path=study.path / exports[0], is_study=False)]
    paths = [prefix + name for name in exports or files]
    # Folders have no suffix, and a dot in their names would pass for one.
    suffix = ".csv" * bool(exports)
    paths = [path + suffix for path in paths]
    held = count(len(paths), "export" if exports else "table")
    raise InputError(
        f"{study.name} holds {held}, such as {usual_paths(paths)[0].removesuffix(suffix)}. Say "
        f"what their paths mean with a pattern. {pattern_advice(paths, suffix=suffix)}"
    )


def _names_subjects(source: Source) -> bool:
    """Whether a file says whose it is, so that no pattern is needed."""
    try:
        raws, features = read_sources([source], Tally())
    except InputError:
        return False
    return all(raw.subject for raw in raws) and all(
        assign_roles(table, source).subject for _, table in features
    )


def _only_folder(files: list[str]) -> str:
    tops = {file.partition("/")[0] if "/" in file else "" for file in files}
    return tops.pop() if len(tops) == 1 else ""


def _inside(folder: Source, files: list[str], inner: str) -> tuple[Source, list[str]]:
    return replace(folder, path=folder.path / inner), [file.partition("/")[2] for file in files]


def _is_data(folder: Source, file: str) -> bool:
    return is_readable(file) and not _is_note(file) and not _is_refused(folder, file)


def _is_refused(folder: Source, file: str) -> bool:
    """Some suffixes, such as `.bin` and `.json`, hold data only in some files."""
    if is_table(file) or not readers_for(file) or not (folder.path / file).is_file():
        return False
    reader = find_reader(folder.file(file))
    return not reader or not reader.read


def _without_originals(files: list[str]) -> list[str]:
    """A device's file beside its export as a table is the same recording."""
    exported = {file.rpartition(".")[0] for file in files if is_table(file)}
    return [file for file in files if is_table(file) or file.rpartition(".")[0] not in exported]


def _is_note(file: str) -> bool:
    stem = Path(file).stem.casefold()
    return file.casefold().endswith(".txt") and any(
        word in stem for word in ("readme", "licen", "about", "notes")
    )
