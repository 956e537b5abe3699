"""`--exclude`: files that the user leaves out."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from kinetrust.readers.source import Source
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import readable_name


def is_excluded(path: str, glob: str) -> bool:
    """Whether a glob fits a path, or any of its folders or its name, in any letter case."""
    glob = _plain(glob)
    parts = _plain(readable_name(path)).split("/")
    ends = range(1, len(parts) + 1)
    runs = ("/".join(parts[start:end]) for end in ends for start in range(end))
    return any(run == glob or fnmatchcase(run, glob) for run in runs)


def _plain(path: str) -> str:
    return path.strip().replace("\\", "/").removeprefix("./").rstrip("/").casefold()


def excluded_files(study: Source, files: Sequence[str]) -> set[str]:
    """A misspelt glob would leave files in unnoticed, so each must fit something."""
    excluded: set[str] = set()
    for glob in study.options.exclude or ():
        fitting = {file for file in files if is_excluded(file, glob)}
        # A model may be applied to a part of the study whose options it is given.
        if files and not fitting and not study.target:
            raise InputError(
                f"--exclude {glob!r} fits no file of {study.name}, whose paths look like "
                f"{readable_name(files[len(files) // 2])}. `*` stands for any text."
            )
        excluded |= fitting
    if excluded and excluded >= {*files}:
        raise InputError(f"--exclude leaves out every file of {study.name}.")
    for file in excluded:
        study.tally.add("file-excluded", readable_name(file))
    return excluded


def refuse_exclude(study: Source) -> None:
    """For data that is one table. A folder that has come down to one has counted the rest."""
    if study.options.exclude and not study.tally.has("file-excluded") and not study.target:
        raise InputError(
            f"--exclude leaves out files of a folder or manifest, and {study.name} is one table. "
            'To leave out a label, use --relabel "name=".'
        )
