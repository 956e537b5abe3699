"""Federated accuracy against epsilon, with few clients and with many. It times nothing."""

import numpy as np

import kinetrust as kt
from benchmarks.common import UCI_HAR, data

REPEATS = 3


def main():
    few()
    many()


def few():
    pooled = kt.evaluate(kt.window(kt.load(data(UCI_HAR))), "mlp")
    by_epsilon("UCI HAR", pooled, (None, 1000, 100, 8))


def many():
    crowd = kt.window(kt.simulate(people=450, seconds_per_class=6), length_s=1, overlap=0)
    by_epsilon("Simulated", kt.evaluate(crowd, "mlp", features="turn"), (None, 8, 1), epochs=2)


def by_epsilon(title, pooled, epsilons, **options):
    """The noise is never seeded, so private runs are repeated."""
    x, windows, [fold] = pooled.features.values, pooled.windows, pooled.folds
    given = [own[fold.train] for own in (x, windows.class_codes, windows.person_codes)]
    print(f"  {title}, {len(set(given[2]))} clients; pooled: {pooled.accuracy.value:.1%}")
    for epsilon in epsilons:
        scores = [
            kt.Federated(epsilon=epsilon, **options)
            .fit(*given)
            .score(x[fold.test], windows.class_codes[fold.test])
            for _ in range(REPEATS if epsilon else 1)
        ]
        spread = f" ({min(scores):.1%} to {max(scores):.1%})" if epsilon else ""
        print(f"    epsilon {epsilon}: {np.mean(scores):.1%}{spread}", flush=True)
