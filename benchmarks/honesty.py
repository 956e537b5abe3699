"""How often intervals hold, and how often noise passes for a result, with 5 to 30 people."""

import numpy as np
from scipy.special import ndtr

import kinetrust as kt
from benchmarks.common import UCI_HAR, data
from kinetrust.data.features import Feature, FeatureTable
from kinetrust.tasks.metrics import score_predictions
from kinetrust.tasks.outcomes import auc

PEOPLE = (5, 6, 8, 12, 20, 30)
WINDOWS = 40
# Each gives people's true accuracies. The last three have one label a person.
POPULATIONS = {
    "symmetric": lambda rng, n: rng.uniform(0.5, 0.9, n),
    "skewed": lambda rng, n: rng.beta(8, 1, n),
    "very skewed": lambda rng, n: rng.beta(5, 0.5, n),
    "one in seven fails": lambda rng, n: np.where(rng.random(n) < 1 / 7, 0.6, 0.97),
    "diagnosis, 70% right": lambda rng, n: rng.random(n) < 0.7,
    "diagnosis, 95% right": lambda rng, n: rng.random(n) < 0.95,
    "diagnosis, mostly right or wrong": lambda rng, n: rng.beta(0.8, 0.2, n),
}


def rows(labels, people, values=None):
    """Wrap a table without the checks of `kt.load`, which take longer than the run."""
    values = np.zeros((len(labels), 1)) if values is None else values
    names = [f"f{i}" for i in range(values.shape[1])]
    features = tuple(Feature(name, name, (name,), name, name) for name in names)
    places = np.arange(len(labels))
    return kt.Windows(
        subjects=people.astype(str),
        labels=labels.astype(str),
        recordings=places.astype(str),
        starts=np.zeros_like(places),
        lengths=np.ones_like(places),
        copies=np.zeros(len(labels), bool),
        table=FeatureTable(values.astype(np.float32), features),
    )


def coverage(population, n_people, runs, seed=0):
    """Give how often the intervals of accuracy and balanced accuracy hold the truth."""
    rng, draw = np.random.default_rng([seed, n_people]), POPULATIONS[population]
    truth, people = draw(rng, 10**6).mean(), np.repeat(np.arange(n_people), WINDOWS)
    labels = (people if population.startswith("diagnosis") else np.arange(len(people))) % 2
    windows, held = rows(labels, people), []
    for run in range(runs):
        wrong = rng.random(len(people)) >= draw(rng, n_people)[people]
        scores = score_predictions(windows, np.arange(len(people)), labels ^ wrong, run).overall
        held.append([scores[m].low <= truth <= scores[m].high for m in scores][:2])
    return np.mean(held, axis=0)


def auc_coverage(distance, n_people, runs, seed=0):
    """Patients' scores are normal, and `distance` above the controls'."""
    rng, people = np.random.default_rng([seed, n_people]), np.arange(n_people)
    scores = rng.normal(distance * (people % 2), size=(runs, n_people))
    areas = [auc(drawn, people % 2, people, run) for run, drawn in enumerate(scores)]
    return np.mean([area.low <= ndtr(distance / np.sqrt(2)) <= area.high for area in areas])


def noise(n_people, runs, *, patients=0.5, n_features=10, model="linear", seed=0):
    """Give how often meaningless labels pass, their mean AUC, and how often chance is covered.

    Each person has their own level in every feature. Without `patients`, labels go to windows.
    """
    rng, people = np.random.default_rng([seed, n_people]), np.repeat(np.arange(n_people), 12)
    passed, areas, held = [], [], []
    for run in range(runs):
        values = rng.normal(size=(n_people, n_features))[people]
        values += 0.5 * rng.normal(size=values.shape)
        labels = rng.permutation(len(people)) % 2
        if patients:
            labels = (rng.permutation(n_people) < max(2, int(patients * n_people)))[people]
        windows = rows(labels.astype(int), people, values)
        result = kt.evaluate(windows, model, protocols=[], calibrate=False, seed=run, jobs=1)
        passed.append(result.beats_guessing)
        outcomes = result.outcomes["new_subject"]
        areas.append(outcomes["person" if patients else "window"].metrics["auc"].value)
        _, low, high = result.scores["new_subject"].overall["balanced_accuracy"]
        held.append(low <= 0.5 <= high)
    return np.mean(passed), np.mean(areas), np.mean(held)


def main():
    def show(name, cells):
        print(f"  {name:<44}", *(f"{cell:>12}" for cell in cells), flush=True)

    show("people", PEOPLE)
    for name in POPULATIONS:
        show(f"covers: {name}", (f"{coverage(name, n, 500).min():.1%}" for n in PEOPLE))
    for distance in (1, 2.5):
        shares = (f"{auc_coverage(distance, n, 500):.1%}" for n in PEOPLE)
        show(f"covers: an AUC of {ndtr(distance / np.sqrt(2)):.2f}", shares)
    for name, options in {
        "half are patients": {},
        "half are patients, 1 feature": {"n_features": 1},
        "half are patients, 100 features": {"n_features": 100},
        "a quarter are patients": {"patients": 0.25},
        "labels by window": {"patients": 0},
    }.items():
        passed, areas, held = zip(*(noise(n, 200, **options) for n in PEOPLE), strict=True)
        show(f"noise passes: {name}", (f"{share:.1%}" for share in passed))
        show("  its mean AUC", (f"{area:.2f}" for area in areas))
        show("  covers chance", (f"{share:.1%}" for share in held))
    value, low, high = kt.evaluate(kt.window(kt.load(data(UCI_HAR))), protocols=[]).accuracy
    print(f"  UCI HAR: {value:.2%}, from {low:.2%} to {high:.2%}")
