"""Leave-one-subject-out on UCI HAR's features, from sums against refitting."""

from dataclasses import replace

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from benchmarks.common import UCI_HAR, compare, data, timed


def main():
    windows = kt.window(kt.load(data(UCI_HAR)))
    ready = replace(windows, table=kt.evaluate(windows, protocols=[]).features)
    # The peer does not calibrate either.
    ours, result = timed(
        lambda: kt.evaluate(ready, "linear", features="ready", protocols=[], calibrate=False)
    )
    model = make_pipeline(
        StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05)
    )
    x, y = ready.table.values.astype(float), windows.class_codes
    for jobs in (None, -1):
        split = {"cv": LeaveOneGroupOut(), "groups": windows.subjects, "n_jobs": jobs}
        theirs, predicted = timed(lambda split=split: cross_val_predict(model, x, y, **split), 1)
        compare("Kinetrust", ours, f"scikit-learn (n_jobs={jobs})", theirs)
        same = np.sum(predicted == result.predictions["new_subject"].predicted)
        print(f"  the same prediction for {same:,} of {len(y):,} windows")
