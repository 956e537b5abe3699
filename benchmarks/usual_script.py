"""The usual way: TSFEL, a forest for each held-out person, and shap, all on every core."""

import sys
import time
from pathlib import Path

import numpy as np
import shap
import tsfel
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier


def tsfel_features(windows):
    domains = tsfel.get_features_by_domain(["statistical", "temporal"])
    signals = [window.T for window in windows.astype(float)]
    table = tsfel.time_series_features_extractor(domains, signals, fs=50, verbose=0, n_jobs=None)
    return np.nan_to_num(table.to_numpy())


def hold_out(x, y, own):
    forest = RandomForestClassifier(100, random_state=0).fit(x[~own], y[~own])
    values = shap.TreeExplainer(forest).shap_values(x[own], check_additivity=False)
    return np.sum(forest.predict(x[own]) == y[own]), np.abs(values).mean(axis=0)


def main(folder):
    def read(name):
        return np.concatenate(
            [np.loadtxt(folder / name.format(part)) for part in ("train", "test")]
        )

    start = time.perf_counter()
    stems = [
        f"{sensor}_{axis}" for sensor in ("total_acc", "body_acc", "body_gyro") for axis in "xyz"
    ]
    windows = np.stack([read(f"{{0}}/Inertial Signals/{stem}_{{0}}.txt") for stem in stems], axis=1)
    y, subjects = read("{0}/y_{0}.txt"), read("{0}/subject_{0}.txt")
    on_all_cores = Parallel(n_jobs=-1)
    x = np.vstack(
        on_all_cores(delayed(tsfel_features)(part) for part in np.array_split(windows, 64))
    )
    featured = time.perf_counter()
    folds = on_all_cores(delayed(hold_out)(x, y, subjects == one) for one in np.unique(subjects))
    print(
        f"{x.shape[1]} features in {featured - start:.0f} s, forests and SHAP in "
        f"{time.perf_counter() - featured:.0f} s; {sum(right for right, _ in folds) / len(y):.1%} "
        "on new people"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
