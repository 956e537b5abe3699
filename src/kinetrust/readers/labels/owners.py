"""Finds the recordings that each row of a table of spans is about."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import polars as pl

from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.labels.span_table import SpanTable
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Bools
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


class Named(NamedTuple):
    """The places of the recordings that a name fits, wholly or only as a part of their path."""

    places: set[int]
    is_whole: bool


class Recordings:
    """Looks recordings up by subject, trial or file."""

    def __init__(self, raws: Sequence[RawRecording]) -> None:
        self._raws = raws
        self._keys: dict[str, dict[str, set[int]]] = {"subject": {}, "recording": {}, "file": {}}
        for place, raw in enumerate(raws):
            paths = [*map(PurePosixPath, raw.files)]
            files = [text for path in paths for text in (str(path), path.name, path.stem)]
            for role, texts in [
                ("subject", [raw.subject]),
                ("recording", [raw.trial, raw.name, *files]),
                ("file", files or [""]),
            ]:
                for text in texts:
                    self._keys[role].setdefault(_key(text), set()).add(place)

    def named(self, role: str, text: str) -> Named:
        places = self._keys[role].get(_key(text), set())
        if not places and role == "file":
            return self._by_part(text)
        # A recording that does not say whose it is may be anyone's.
        unknown = self._keys[role].get("", set()) if role != "recording" else set()
        return Named(places | unknown, True)

    def has_subject(self, text: str) -> bool:
        return _key(text) in self._keys["subject"]

    def rows_about(self, table: Table, owners: dict[str, str]) -> tuple[list[Bools], Bools]:
        """Give each recording's rows, and the rows that name only a part of a path."""
        about = np.ones((len(self._raws), len(table)), dtype=bool)
        is_partial = np.zeros(len(table), dtype=bool)
        for role, column in owners.items():
            texts, codes = table.codes(column, empty=())
            fits = np.zeros((len(self._raws), len(texts)), dtype=bool)
            found = [self.named(role, text.strip()) for text in texts]
            for code, named in enumerate(found):
                fits[[*named.places], code] = True
                # A row's file is enough to go by.
                fits[:, code] |= role == "subject" and "file" in owners and not texts[code].strip()
            about &= fits[:, codes]
            is_partial |= ~np.array([named.is_whole for named in found])[codes]
        return [*about], is_partial

    def _by_part(self, text: str) -> Named:
        """`F01/U01_R01` is a part of `50Hz/F01/U01_R01_accel.csv`; `U01_R0` is not."""
        folders = _key(text).split("/")
        # A path from another computer has more folders before the file's own.
        for start in range(1, len(folders)):
            if places := self._paths.get("/".join(folders[start:])):
                return Named(places, True)
        wanted = _words(text)
        rarest = min(
            (self._by_word.get(word, set()) for word in wanted.split()), key=len, default=()
        )
        return Named({place for words, place in rarest if wanted in words}, False)

    @cached_property
    def _paths(self) -> dict[str, set[int]]:
        paths: dict[str, set[int]] = {}
        for place, raw in enumerate(self._raws):
            for file in raw.files:
                paths.setdefault(_key(file), set()).add(place)
        return paths

    @cached_property
    def _by_word(self) -> dict[str, set[tuple[str, int]]]:
        index: dict[str, set[tuple[str, int]]] = {}
        for place, raw in enumerate(self._raws):
            for words in map(_words, (*raw.files, f"{raw.subject} {raw.trial}")):
                for word in words.split():
                    index.setdefault(word, set()).add((words, place))
        return index


def _key(text: str) -> str:
    return spelling_key(text.replace("\\", "/").removeprefix("./"))


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", spelling_key(text)), ""])


def with_owners(spans: SpanTable, recordings: Recordings) -> pl.DataFrame:
    """Turn what a tool or a file's name says of the recording into `file` and `subject` columns.

    A tool has such names whether or not they mean anything, so one that all rows share may fit
    nothing.
    """
    frame = spans.table.frame
    chosen = {names: _best_name(names, recordings) for names in spans.names}
    if len(chosen) > 1 or any(chosen.values()):
        files = [chosen[names] or next(filter(None, names), "") for names in spans.names]
        frame = frame.with_columns(file=pl.Series(files))
    subjects = {*spans.table.texts("subject")} if "subject" in frame else set()
    if any(subject and recordings.has_subject(subject) for subject in subjects):
        return frame
    if len(subjects - {""}) > len(chosen) or (len(subjects - {""}) > 1 and "file" not in frame):
        raise InputError(
            f"{spans.table.name} is about {listing(sorted(subjects - {''}))}, and the data has no "
            "such subject. Spell them alike, export only the wearer's, or name a tier with --label."
        )
    return frame.drop("subject", strict=False)


def _best_name(names: Iterable[str], recordings: Recordings) -> str:
    counts = {name: len(recordings.named("file", name).places) for name in names if name}
    return min((name for name, n in counts.items() if n), key=counts.__getitem__, default="")
