"""The one way in: from whatever names the data to a data set."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from kinetrust.core.dataset import Dataset
from kinetrust.core.errors import InputError
from kinetrust.core.layout import Layout
from kinetrust.core.settings import Reading
from kinetrust.core.text import listing
from kinetrust.core.windows import checked_positive
from kinetrust.datasets.downloads import fetch
from kinetrust.datasets.public import DOWNLOADS, read_public_folder, refuse_options
from kinetrust.datasets.simulated import simulate
from kinetrust.readers.files import as_folder, is_zip
from kinetrust.readers.participants import with_participants
from kinetrust.readers.reading import read_file, read_folder, read_one_table
from kinetrust.readers.study_file import is_study_file, override, read_study_file
from kinetrust.readers.tables import given_table, table_from_frame
from kinetrust.signal.confounding import with_confounding
from kinetrust.signal.target import current_target

SIMULATED = "simulated"


def load(
    data: str | os.PathLike[str] | Any,
    *,
    pattern: str | None = None,
    rate_hz: float | None = None,
    subject: str | None = None,
    label: str | None = None,
    time: str | None = None,
    recording: str | None = None,
    channels: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    spans: str | os.PathLike[str] | Any = None,
    participants: str | os.PathLike[str] | Any = None,
    time_zone: str | None = None,
    kind: Literal["signal", "skeleton", "features"] | None = None,
    time_unit: Literal["s", "ms", "us", "ns", "min", "h"] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    acc_unit: str | None = None,
    gyro_unit: str | None = None,
    layout: str | Layout | None = None,
    min_confidence: float | None = None,
    split: Literal["x-sub", "x-view", "x-set"] | None = None,
    bodies: Literal[1, 2] | None = None,
) -> Dataset:
    """Read recordings, and bring them to one rate and one set of units.

    Neither subjects nor labels are needed. Whatever was repaired or dropped is counted in the
    result's ``findings``, and its ``columns`` says what each column was taken for.

    Parameters
    ----------
    data
        A table (CSV, TSV, Parquet, xlsx, or a Polars or pandas frame), a folder or zip, a
        manifest, a study's TOML file, or the name ``uci-har``, ``hapt`` or ``simulated``.
    pattern
        Which files of a folder to read and what their paths say, such as
        ``{subject}/{label}_{trial}.csv``.
    rate_hz
        The rate to resample to; by default a typical recording's. Files without times need it.
    subject, label, time, recording
        The columns with these roles, where their names are not recognised.
    channels, ignore
        The columns to use, or to leave out. ``*`` matches any text; ``acc_x=Column A`` renames.
    spans
        A table of labelled stretches, with start, end and label columns.
    participants
        A table with one row a person. `label` names the column to predict.
    time_zone
        That of the spans or of the recordings, where only the others' times have one.
    kind
        Whether a table holds samples, a skeleton or ready features, where that is misjudged.
    time_unit, acc_unit, gyro_unit
        Units, where neither the header nor the values show them.
    date_order
        Whether 01/02/2024 has the day or the month first.
    layout, min_confidence, split, bodies
        For skeletons: a `Layout`, its name or its table; the confidence below which a point is
        missing; NTU RGB+D's split; and how many of its bodies to read, 1 or 2.
    """
    options = Reading(
        pattern=pattern,
        rate=rate_hz,
        subject=subject,
        label=label,
        time=time,
        recording=recording,
        channels=_names(channels),
        ignore=_names(ignore),
        spans=_path_as_text(spans),
        participants=_path_as_text(participants),
        time_zone=time_zone,
        kind=kind,
        time_unit=time_unit,
        date_order=date_order,
        acc_unit=acc_unit,
        gyro_unit=gyro_unit,
        layout=_path_as_text(layout),
        min_confidence=min_confidence,
        split=split,
        bodies=bodies,
    )
    if is_study_file(data):
        study = read_study_file(Path(data))
        data, options = study.data, override(study.reading, options)
    return load_with(data, options)


def _path_as_text(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _names(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def load_with(data: Any, options: Reading) -> Dataset:
    if options.rate is not None:
        checked_positive(options.rate, "The rate")
    for name, hint in get_type_hints(Reading).items():
        allowed, value = get_args(get_args(hint)[0]), getattr(options, name)
        if get_origin(get_args(hint)[0]) is Literal and value not in (None, *allowed):
            raise InputError(
                f"{name} must be {listing(allowed, most=9, last='or')}; got {value!r}."
            )
    if options.participants is None:
        loaded = _load(data, options)
    else:
        sheet = given_table(options.participants, "the frame of participants")
        loaded = with_participants(partial(_load, data), sheet, options)
    # Files that are read for a model teach it nothing.
    return loaded if current_target() else with_confounding(loaded)


def _load(data: Any, options: Reading) -> Dataset:
    if isinstance(data, str | os.PathLike):
        try:
            return _load_path(os.fspath(data), options)
        except OSError as error:
            raise InputError(
                f"{error.filename or data} cannot be read: {error.strerror or error}."
            ) from None
    if type(data).__name__ not in ("DataFrame", "LazyFrame"):
        raise InputError(
            f"load takes a path, a name or a data frame, not {type(data).__name__}. "
            "For arrays, use kt.Windows.from_arrays."
        )
    return read_one_table(table_from_frame(data, "the data frame"), Path(), options)


def names_a_set(text: str) -> bool:
    """A set's name means the set, unless it is also the path of something other than a run."""
    path = Path(text)
    return text in (SIMULATED, *DOWNLOADS) and (
        not path.exists() or (path / "summary.json").exists()
    )


def _load_path(text: str, options: Reading) -> Dataset:
    path = Path(text).expanduser()
    if names_a_set(text):
        if text == SIMULATED:
            refuse_options("The simulated cohort", options)
            return simulate()
        path = fetch(text, *DOWNLOADS[text])
    if not text or not path.exists():
        names = listing([*DOWNLOADS, SIMULATED], last="or")
        raise InputError(
            f"{text or 'An empty path'} does not exist. Check the path, or give one of the names "
            f"{names}."
        )
    if not path.is_dir() and not is_zip(path):
        return read_file(path, options)
    title = path.resolve().name
    with as_folder(path, title) as folder:
        public = None if options.pattern else read_public_folder(folder, options)
        return read_folder(folder, title, options) if public is None else public
