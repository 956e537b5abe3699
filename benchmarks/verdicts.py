"""How often `verify` supports a false explanation, and a true one. It times nothing."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

import kinetrust as kt
from benchmarks.common import UCI_HAR, data
from kinetrust.datasets.simulated_infants import simulate_infants

PEOPLE = (5, 10, 30)
FAKES = {
    "noise": lambda values, rng: rng.normal(size=values.shape).astype(np.float32),
    "features": lambda values, rng: rng.permutation(values, axis=1),
    "features, anew in each window": lambda values, rng: rng.permuted(values, axis=1),
    "windows": lambda values, rng: rng.permutation(values),
    "both": lambda values, rng: rng.permutation(rng.permutation(values), axis=1),
    "negated": lambda values, rng: -values,
}


def cohort(people, *, noise, seed=0):
    """Simulated activities, or white noise under the same labels."""
    windows = kt.window(kt.simulate(people=people, seconds_per_class=20, seed=seed))
    if not noise:
        return windows
    x = np.random.default_rng(seed).normal(size=windows.x.shape)
    return kt.Windows.from_arrays(x, labels=windows.labels, subjects=windows.subjects, rate_hz=50)


def false_support(why, repeats, **options):
    """Count, for each kind of false values, the runs in which they are supported."""
    found = Counter()
    for (kind, name), seed in product(enumerate(FAKES), range(repeats)):
        values = FAKES[name](why.values, np.random.default_rng([kind, seed, 1]))
        check = kt.verify(replace(why, values=values), seed=seed, **options)
        found[name] += check.verdict == "supported"
        if check.edges:
            found[f"edges: {name}"] += check.edges.check.verdict == "supported"
    return found


def show(title, found, runs, verdicts):
    counts = ", ".join(f"{name} {supported}" for name, supported in found.items())
    print(f"  {title}: of {runs} runs each, supported: {counts}", flush=True)
    print(f"    the true values: {dict(Counter(verdicts))}", flush=True)


def simulated(title, model, repeats, max_windows, **options):
    for noise in (False, True):
        found, verdicts = Counter(), []
        for people in PEOPLE:
            result = kt.evaluate(cohort(people, noise=noise), model, protocols=[], folds=2)
            # A model that guesses is never supported, which would hide a flaw in the check itself.
            why = kt.explain(replace(result, findings=()), max_windows=max_windows, **options)
            found.update(false_support(why, repeats))
            verdicts.append(kt.verify(why).verdict)
        show(
            f"{title}, on {'noise' if noise else 'signal'}", found, len(PEOPLE) * repeats, verdicts
        )


def features():
    simulated("linear", "linear", 10, 150)
    simulated("forest", kt.Forest(n_estimators=20), 4, 90)
    simulated("sampled", kt.Forest(n_estimators=10), 4, 60, sample_over="groups")


def tables(repeats=20):
    """With few features, a permutation may leave a decisive one in its place."""
    for n_features, noise in product((5, 20, 80), (False, True)):
        found, verdicts = Counter(), []
        for people in PEOPLE:
            rng = np.random.default_rng([people, n_features])
            labels = rng.integers(3, size=30 * people)
            x = rng.normal(size=(len(labels), n_features))
            x[:, :2] += 0 if noise else np.column_stack([2.5 * labels, 1.5 * (labels == 1)])
            frame = pl.DataFrame(x).with_columns(subject=np.arange(len(x)) // 30, label=labels)
            why = kt.explain(
                kt.evaluate(kt.window(kt.load(frame)), "linear", protocols=[], folds=2)
            )
            found.update(false_support(why, repeats))
            verdicts.append(kt.verify(why).verdict)
        title = f"{n_features} features, on {'noise' if noise else 'signal'}"
        show(title, found, len(PEOPLE) * repeats, verdicts)


def amounts(repeats=10):
    """An amount that follows 3 of 40 features, for each window or for each person."""
    for model, level, noise in [
        *product(["linear"], ("window", "person"), (False, True)),
        ("forest", "window", False),
    ]:
        found, verdicts = Counter(), []
        for people in PEOPLE[1:]:
            rng, subjects = np.random.default_rng(people), np.arange(12 * people) // 12
            labels = rng.normal(size=len(subjects))[subjects if level == "person" else slice(None)]
            x = rng.normal(size=(len(labels), 40))
            x[:, :3] += 0 if noise else labels[:, None] * [1.5, -1, 0.5]
            frame = pl.DataFrame(x).with_columns(subject=subjects, label=labels)
            result = kt.evaluate(kt.window(kt.load(frame)), model, protocols=[], folds=2)
            why = kt.explain(replace(result, findings=()), max_windows=120)
            found.update(false_support(why, repeats if model == "linear" else 2))
            verdicts.append(kt.verify(why).verdict)
        title = f"{model}, an amount a {level}, on {'noise' if noise else 'signal'}"
        show(title, found, len(verdicts) * (repeats if model == "linear" else 2), verdicts)


def networks():
    from torch import nn

    layers = (nn.Conv1d(6, 8, 8, stride=8), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten())
    plan = kt.Plan(epochs=25, batch_size=16, learning_rate=0.01, anneal=True)
    module = nn.Sequential(*layers, nn.Linear(8, 6))
    simulated("convolutional", kt.Network(module, plan, validation=0), 4, 60)


def edges(repeats=10):
    windows = kt.window(simulate_infants(people=12, seconds=20), length_s=0.8, overlap=0)
    design = kt.GCN(windows.layout, stem=((8, 2),), blocks=((16, 2),), distortion=0.3)
    plan = kt.Plan(epochs=12, batch_size=16, learning_rate=0.01, anneal=True)
    result = kt.evaluate(windows, kt.Network(design, plan, validation=0))
    why = kt.explain(result, max_windows=18, background=8)
    check = kt.verify(why, max_k=3)
    verdicts = [check.verdict, f"edges: {check.edges.check.verdict}"]
    show("graph network", false_support(why, repeats, max_k=3), repeats, verdicts)


def real(repeats=10):
    for title, folder in {"UCI HAR": UCI_HAR, "UTD-MHAD": "utd-mhad"}.items():
        result = kt.evaluate(kt.window(kt.load(data(folder))), protocols=[])
        why = kt.explain(result, max_windows=2000)
        checks = [kt.verify(why, seed=seed) for seed in range(repeats)]
        show(title, false_support(why, repeats), repeats, [check.verdict for check in checks])
        print(f"    advantage {np.round(checks[0].advantage, 3)}")


def main():
    features()
    tables()
    amounts()
    networks()
    edges()
    real()
