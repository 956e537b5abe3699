"""`kinetrust.load`: from whatever names the data, a study file included, to a data set."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from kinetrust.data.dataset import Dataset
from kinetrust.data.layout import Layout
from kinetrust.data.options import Reading
from kinetrust.datasets.loading import load_with
from kinetrust.workflow.study_file import is_study_file, override, read_study_file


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
