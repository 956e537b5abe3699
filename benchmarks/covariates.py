"""How often an effect of age is called confounded, and a real effect or noise is not."""

from dataclasses import replace

import numpy as np

import kinetrust as kt
from benchmarks.honesty import rows
from kinetrust.data.metadata import Metadata

PEOPLE = (30, 60, 120)
CASES = {
    "only age": {"by_age": 2, "real": 0},
    "a real effect beside age": {"by_age": 1, "real": 1.5},
    "noise": {"by_age": 0, "real": 0},
}


def cohort(n_people, *, by_age, real, task="classification", seed=0):
    """Three features show age, and one a trait. The label follows each, in SDs of its noise."""
    rng, people = np.random.default_rng([seed, n_people]), np.repeat(np.arange(n_people), 6)
    age, trait, noise = rng.normal(size=(3, n_people))
    amounts = by_age * age + real * trait + noise
    labels = amounts.round(3) if task == "regression" else 1 * (amounts > np.median(amounts))
    levels = 0.5 * rng.normal(size=(n_people, 10)) + np.outer(age, np.arange(10) < 3)
    levels[:, 3] += trait
    values = levels[people] + 0.5 * rng.normal(size=(len(people), 10))
    known = {
        "age": (60 + 10 * age).round(),
        "sex": rng.choice(["F", "M"], n_people),
        "site": rng.choice(["A", "B", "C"], n_people),
    }
    metadata = Metadata.from_frame({name: v[people] for name, v in known.items()}, len(people))
    return replace(rows(labels[people], people, values), metadata=metadata)


def rates(n_people, runs, task, **effects):
    """Give how often it is called confounded, movement is said to add, and permuting finds it."""
    found = []
    for run in range(runs):
        windows = cohort(n_people, task=task, seed=run, **effects)
        result = kt.evaluate(
            windows, "linear", task=task, protocols=[], folds=5, calibrate=False, seed=run, jobs=1
        )
        added = result.added_value
        found.append([added.is_confounded, added.adds, result.permutation.p_value <= 0.05])
    return np.mean(found, axis=0)


def main():
    print("  confounded / movement adds / permutation p <= 0.05, in 100 runs; people:", *PEOPLE)
    for task in ("classification", "regression"):
        for name, effects in CASES.items():
            cells = (" / ".join(f"{x:.0%}" for x in rates(n, 100, task, **effects)) for n in PEOPLE)
            print(f"  {task + ', ' + name:<42}", *(f"{cell:>20}" for cell in cells), flush=True)
