"""The linear models on amounts and on one label a person: their errors, and their folds' speed."""

import time

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import kinetrust as kt
from benchmarks.common import compare, data
from kinetrust.data.splits import partition
from kinetrust.models.linear.scatter import WITHIN_PERSON, Table
from kinetrust.tasks.levels import unit_codes, unit_means

# Refitting all of gaitpdb's folds takes minutes, and each takes as long as another.
REFITTED = 12


def gaitpdb(label):
    recordings = kt.load(
        data("gaitpdb"),
        pattern="{subject}_{trial:digits}.txt",
        columns="time,{left,right}_force{1..8},{left,right}_total",
        participants=data("gaitpdb/demographics.txt"),
        label=label,
    )
    return kt.window(recordings)


def openmetabolics(label):
    arrays = np.load(data("suite/openmetabolics.npz"))
    known = np.isfinite(arrays[label])
    return kt.Windows.from_arrays(
        arrays["x"][known],
        labels=arrays[label][known],
        subjects=arrays["subjects"][known],
        recordings=arrays["recording"][known],
        channels=list(arrays["channels"]),
        rate_hz=float(arrays["rate_hz"]),
        metadata={name: arrays[name][known] for name in ("weight_kg", "cycle_s")},
    )


def score(name, windows, **options):
    result = kt.evaluate(windows, protocols=[], calibrate=False, **options)
    if result.task.estimator_type == "classifier":
        print(f"  {name}: AUC {result.outcomes['new_subject']['person'].metrics['auc'].value:.3f}")
        return result
    tested, truth = result.tested, result.task.targets(windows)
    level = "person" if result.level == "person" else "recording"
    true, estimated = (
        unit_means(windows, level, tested.rows, values)[1]
        for values in (truth[tested.rows], tested.predicted)
    )
    errors = np.abs(estimated - true)
    print(
        f"  {name}: mean error {errors.mean():.4g} ({np.mean(errors / true):.1%}) by {level}; "
        f"the mean's {np.abs(true - true.mean()).mean():.4g}",
        flush=True,
    )
    return result


def refit(table, train, penalty):
    """What a user of scikit-learn would fit, given the penalty for nothing."""
    x, y, weights = table.x[train], table.y[train], None
    if table.by_person:
        _, person, sizes = np.unique(table.people[train], return_inverse=True, return_counts=True)
        means = table.means(train, table.people)[1][person]
        x, weights = means + WITHIN_PERSON**0.5 * (x - means), 1 / sizes[person]
    alpha = penalty * (len(x) if weights is None else weights.sum())
    start = time.process_time()
    model = make_pipeline(StandardScaler(), Ridge(alpha))
    model.fit(x, y, standardscaler__sample_weight=weights, ridge__sample_weight=weights)
    return time.process_time() - start, model


def race(result):
    """Leave each person out, on one thread."""
    windows, x = result.windows, result.features.values.astype(float)
    units = None if result.level == "window" else unit_codes(windows, result.level)
    y, people = result.task.targets(windows), windows.person_codes
    table = Table(x, y, people, units, result.level == "person")
    splits, seconds = partition(np.arange(len(x)), people), []
    with threadpool_limits(1):
        for penalty in (0.3, None):
            start = time.process_time()
            models = kt.RidgeRegression(penalty).fit_folds(table, splits, step="", jobs=1)
            seconds.append(time.process_time() - start)
        times, gaps = [], []
        for fold in np.linspace(0, len(splits) - 1, REFITTED).astype(int):
            train, test = splits[fold]
            spent, peer = refit(table, train, models[fold].penalty_)
            times.append(spent)
            gaps.append(np.abs(peer.predict(x[test]) - models[fold].predict(x[test])).max())
    print(f"  {len(splits)} folds of {x.shape}; predictions differ by at most {max(gaps):.0e}")
    for what, ours in zip(("a given penalty", "choosing the penalty"), seconds, strict=True):
        compare(what, ours, "scikit-learn, a given penalty", np.mean(times) * len(splits))


def main():
    race(score("openmetabolics, speed", openmetabolics("speed_m_s")))
    energy = openmetabolics("metabolic_w")
    score("openmetabolics, energy", energy)
    score("with weight and cycle time", energy, inputs=["weight_kg", "cycle_s"])
    race(score("gaitpdb, speed", gaitpdb("Speed_01")))
    score("gaitpdb, Parkinson's", gaitpdb("Group"))
