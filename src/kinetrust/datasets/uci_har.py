"""UCI HAR: windows of 2.56 s from a phone on the waist, with the authors' split."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from kinetrust.data.channels import AXES, sensor_channels
from kinetrust.data.column_use import channel_use
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import Feature, FeatureTable
from kinetrust.data.recording import Recording, Span
from kinetrust.data.windows import TRAIN_ONLY, Origin, Windows
from kinetrust.datasets.matrices import damaged, read_matrix, read_names
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Floats, rows_by_code
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import words

ORIGIN = Origin("UCI HAR", "Anguita, Ghio, Oneto, Parra and Reyes-Ortiz, 2013")
_RATE_HZ = 50.0
_STEP = "Reading files"
_PARTS = ("train", "test")
_SOURCES = {"total_acc": "acc", "body_gyro": "gyro", "body_acc": "body_acc"}


def is_uci_har(folder: Path) -> bool:
    return (folder / "train" / "Inertial Signals").is_dir()


def read_uci_har(study: Source) -> Dataset:
    folder = study.path
    stems = [f"{stem}_{axis}" for stem in _SOURCES for axis in AXES]
    paths = [
        folder / part / "Inertial Signals" / f"{stem}_{part}.txt"
        for stem in stems
        for part in _PARTS
    ]
    matrices = list(in_threads(read_matrix, paths, step=_STEP, jobs=None))
    sizes = [len(matrix) for matrix in matrices[:2]]
    for index, matrix in enumerate(matrices):
        if matrix.shape != (sizes[index % 2], matrices[0].shape[1]):
            raise damaged(paths[index], "does not have the shape of the other signals")
    x = np.empty((sum(sizes), len(stems), matrices[0].shape[1]), np.float32)
    for part, windows_of_part in enumerate(np.split(x, sizes[:1])):
        np.stack(matrices[part::2], axis=1, out=windows_of_part)
    del matrices
    activities = read_names(folder / "activity_labels.txt")
    subjects, numbers = (
        _both_parts(folder, stem, sizes)[:, 0].astype(int) for stem in ("subject", "y")
    )
    if not set(numbers.tolist()) <= activities.keys():
        raise damaged(folder / "activity_labels.txt", "lacks an activity")
    channels = sensor_channels([*_SOURCES.values()])
    labels = [activities[number] for number in numbers.tolist()]
    windows = Windows.from_arrays(
        x, labels=labels, subjects=subjects, channels=channels, rate_hz=_RATE_HZ
    )
    folds = np.repeat([TRAIN_ONLY, 0], sizes)
    windows = replace(windows, official_folds=folds, table=_ready_features(folder, sizes))
    return Dataset(
        recordings=_stitch(windows),
        ready=windows,
        columns={c.name: channel_use(c) for c in channels},
        official_folds=dict(zip(windows.recordings.tolist(), folds.tolist(), strict=True)),
        origin=ORIGIN,
    )


def _both_parts(folder: Path, stem: str, sizes: list[int], n_columns: int = 1) -> Floats:
    paths = [folder / part / f"{stem}_{part}.txt" for part in _PARTS]
    read = partial(read_matrix, n_columns=n_columns)
    matrices = list(in_threads(read, paths, step=_STEP, jobs=None))
    for path, matrix, size in zip(paths, matrices, sizes, strict=True):
        if len(matrix) != size:
            raise damaged(path, f"has {len(matrix):,} rows for {size:,} windows")
    return np.vstack(matrices)


def _ready_features(folder: Path, sizes: list[int]) -> FeatureTable | None:
    if not all((folder / part / f"X_{part}.txt").exists() for part in _PARTS):
        return None
    features = tuple(
        _describe(number, name) for number, name in read_names(folder / "features.txt").items()
    )
    return FeatureTable(_both_parts(folder, "X", sizes, len(features)), features)


def _describe(number: int, name: str) -> Feature:
    """Read a name such as `fBodyAccJerk-mean()-X`. Some names repeat, so each gets its number."""
    source = "gyro" if "Gyro" in name else "acc"
    if name.startswith("angle"):
        return Feature(f"{number} {name}", name, (source,), f"{source} angle to gravity", "angle")
    stem, statistic = re.match(r"[tf]?(\w*)-?([A-Za-z]*)", name).groups()  # type: ignore[union-attr]
    signal = " ".join(dict.fromkeys(words(stem)))
    family = "spectrum" if name.startswith("f") else " ".join(words(statistic))
    return Feature(f"{number} {name}", name, (source,), signal, family)


def _stitch(windows: Windows) -> tuple[Recording, ...]:
    """Put overlapping windows together again, so that they can be cut to another length."""
    assert windows.signal
    channels, recordings = windows.signal.channels, []
    for rows in rows_by_code(windows.recording_codes):
        samples = np.empty(
            (len(channels), (windows.starts + windows.lengths)[rows].max()), np.float32
        )
        for row in rows:
            start = windows.starts[row]
            samples[:, start : start + windows.lengths[row]] = windows.signal.arrays[row]
        name, subject, label = (
            str(texts[rows[0]]) for texts in (windows.recordings, windows.subjects, windows.labels)
        )
        spans = (Span(0, samples.shape[1], label),)
        recordings.append(Recording(name, subject, samples, channels, _RATE_HZ, spans))
    return tuple(recordings)
