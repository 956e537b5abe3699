"""HAPT: whole recordings from a phone on the waist, with activities and postural transitions."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrust.data.channels import sensor_channels
from kinetrust.data.column_use import channel_use
from kinetrust.data.dataset import Dataset
from kinetrust.data.windows import TRAIN_ONLY, Origin
from kinetrust.datasets.matrices import damaged, read_matrix, read_names
from kinetrust.preprocessing.cleaning import clean
from kinetrust.preprocessing.raw import UNLABELLED, RawRecording, Stream, even_times
from kinetrust.readers.source import Source
from kinetrust.runtime.parallel import in_threads

ORIGIN = Origin("HAPT", "Reyes-Ortiz, Oneto, Samà, Parra and Anguita, 2016")
_RATE_HZ = 50.0
# The authors' test people, the same as in UCI HAR.
_TEST_SUBJECTS = frozenset(["2", "4", "9", "10", "12", "13", "18", "20", "24"])


def is_hapt(folder: Path) -> bool:
    return (folder / "RawData" / "labels.txt").is_file()


def read_hapt(study: Source) -> Dataset:
    folder, tally = study.path, study.tally
    raw_data = folder / "RawData"
    activities = read_names(folder / "activity_labels.txt")
    # Each row: experiment, user, activity, first sample and last sample, counted from 1.
    spans = read_matrix(raw_data / "labels.txt", 5).astype(int)
    if not set(spans[:, 2].tolist()) <= activities.keys():
        raise damaged(folder / "activity_labels.txt", "lacks an activity")
    channels = sensor_channels(["acc", "gyro"])

    def read(experiment: tuple[int, int]) -> RawRecording:
        name = "exp{:02}_user{:02}".format(*experiment)
        acc, gyro = (
            read_matrix(raw_data / f"{source}_{name}.txt", 3) for source in ("acc", "gyro")
        )
        if len(acc) != len(gyro):
            raise damaged(
                raw_data / f"gyro_{name}.txt", "is not as long as the accelerometer's file"
            )
        labels = np.full(len(acc), UNLABELLED)
        for *_, activity, first, last in spans[spans[:, 0] == experiment[0]]:
            labels[first - 1 : last] = list(activities).index(activity)
        times = even_times(len(acc), _RATE_HZ)
        stream = Stream(
            channels, np.vstack([acc.T, gyro.T]), times, labels, tuple(activities.values())
        )
        return RawRecording(name, str(experiment[1]), (stream,))

    found = (re.fullmatch(r"acc_exp(\d+)_user(\d+)\.txt", path.name) for path in raw_data.iterdir())
    experiments = {(int(m[1]), int(m[2])) for m in found if m} | {
        (e, u) for e, u in spans[:, :2].tolist()
    }
    tally.columns.update({c.name: channel_use(c) for c in channels})
    raws = list(in_threads(read, sorted(experiments), step="Reading files", jobs=None))
    folds = {raw.name: 0 if raw.subject in _TEST_SUBJECTS else TRAIN_ONLY for raw in raws}
    return replace(clean(raws, study.options, tally, ORIGIN, study.target), official_folds=folds)
