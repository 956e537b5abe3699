"""The named forest beside scikit-learn's, on one thread, tested on a third of the people."""

from sklearn.ensemble import RandomForestClassifier

import kinetrust as kt
from benchmarks.common import UCI_HAR, compare, data, timed
from kinetrust.runtime.parallel import at_most


def main():
    sets = {
        "5 simulated people": kt.simulate(people=5, seconds_per_class=15),
        "US-TMD": kt.load(data("us-tmd/dataset_5secondWindow.csv")),
        "UCI HAR": kt.load(data(UCI_HAR)),
    }
    for name, loaded in sets.items():
        windows = kt.window(loaded)
        x, y = kt.extract_features(windows).to_numpy(order="c"), windows.class_codes
        tested, found = windows.person_codes % 3 == 0, []
        for model in (kt.Forest(random_state=0), RandomForestClassifier(random_state=0)):

            def fit_and_score(model=model, x=x, y=y, tested=tested):
                return model.fit(x[~tested], y[~tested]).score(x[tested], y[tested])

            with at_most(1):
                found.append(timed(fit_and_score, 2))
        (ours, our_score), (theirs, their_score) = found
        task = f"{name}, {x.shape[0]:,} x {x.shape[1]}, {our_score:.1%} right"
        compare(task, ours, f"scikit-learn, {their_score:.1%} right", theirs)
