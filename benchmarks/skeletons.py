"""Reading the Kinect gait set, and its ensemble with one of 112 people left out at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from benchmarks.common import compare, data, timed
from kinetrust.models.segment_ensemble import SegmentEnsemble
from kinetrust.tasks.classification import Classification

SEEDS = range(8)


def pandas_loop(folder):
    paths = sorted(folder.glob("Data/*/*.txt"))
    return [
        pd.read_csv(path, sep=";", header=None).iloc[:, 1:].to_numpy().reshape(-1, 20, 3)
        for path in paths
    ]


def plain_fold(x, y, own, seed):
    votes = np.zeros((own.sum(), y.max() + 1))
    for member, view in enumerate(np.split(x, 15, axis=1)):
        scaler = StandardScaler().fit(view[~own])
        balanced = SMOTE(random_state=15 * seed + member).fit_resample(
            scaler.transform(view[~own]), y[~own]
        )
        model = KNeighborsClassifier(1, metric="manhattan").fit(*balanced)
        votes[np.arange(len(votes)), model.predict(scaler.transform(view[own]))] += 1
    return np.sum(votes.argmax(axis=1) == y[own])


def plain_loop(x, y, people, seed, jobs):
    folds = (delayed(plain_fold)(x, y, people == person, seed) for person in np.unique(people))
    return sum(Parallel(jobs)(folds)) / len(y)


def main():
    folder = data("kinect-gait")
    ours, walks = timed(lambda: kt.load(folder))
    compare(
        "reading, with cleaning",
        ours,
        "pandas, reading alone",
        timed(lambda: pandas_loop(folder))[0],
    )
    windows = kt.window(walks)
    ready = replace(windows, table=kt.evaluate(windows, "ensemble", protocols=[], folds=2).features)
    x, y, people = (
        own[~windows.copies] for own in (ready.table.values, windows.class_codes, windows.subjects)
    )

    def by_kinetrust(seed, jobs):
        options = {"features": "ready", "protocols": [], "seed": seed, "jobs": jobs}
        options |= {"folds": LeaveOneOut(), "task": Classification(by_window=True)}
        return kt.evaluate(ready, SegmentEnsemble(), calibrate=False, **options).accuracy.value

    for jobs in (1, 2):
        theirs = timed(lambda jobs=jobs: plain_loop(x, y, people, 0, jobs), 2)[0]
        compare(
            f"112 folds, jobs={jobs}",
            timed(lambda jobs=jobs: by_kinetrust(0, jobs))[0],
            "plain loop",
            theirs,
        )
    for name, found in {
        "Kinetrust": [by_kinetrust(seed, 2) for seed in SEEDS],
        "plain loop": [plain_loop(x, y, people, seed, 2) for seed in SEEDS],
    }.items():
        print(
            f"  {name}: {found[0]:.1%}; over {len(found)} seeds {min(found):.1%} to "
            f"{max(found):.1%}"
        )
