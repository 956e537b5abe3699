"""What a simulated federation adds to the training itself, and what it costs in accuracy."""

from dataclasses import replace

import numpy as np

import kinetrust as kt
from benchmarks.common import UCI_HAR, data, timed
from kinetrust.core.federating import USUAL_EPOCHS
from kinetrust.nets.training import train

ROUNDS = 5
EPSILONS = (None, 1000, 100, 8, 3, 1)
REPEATS = 3


def main():
    windows = kt.window(kt.load(data(UCI_HAR)))
    pooled = kt.evaluate(windows, "mlp")
    overhead(pooled.features.values, windows.class_codes, windows.person_codes)
    print(f"  UCI HAR's official split, pooled: {pooled.accuracy.value:.1%}")
    by_epsilon("21 people as clients", pooled)
    crowd = kt.window(kt.simulate(people=450, seconds_per_class=13), length_s=1)
    pooled = kt.evaluate(crowd, "mlp", features="turn")
    print(f"  450 simulated people, 12 features, pooled: {pooled.accuracy.value:.1%}")
    by_epsilon("300 people as clients", pooled, (None, 8, 3, 1))


def overhead(x, codes, people):
    federated = kt.Federated(rounds=ROUNDS)
    clients = [(x[people == own], codes[people == own]) for own in np.unique(people)]
    module = federated.fit(x, codes, people).module_
    plan = replace(
        federated.settled_plan,
        epochs=USUAL_EPOCHS,
        learning_rate=federated.learning_rate,
        anneal=False,
    )

    def local_training():
        for seed in range(ROUNDS):
            for own in clients:
                train(module, *own, plan, seed=seed)

    bare, _ = timed(local_training)
    whole, _ = timed(lambda: federated.fit(x, codes, people))
    print(
        f"  {len(clients)} clients for {ROUNDS} rounds: {whole:.3g} s; their training alone: "
        f"{bare:.3g} s; ratio {whole / bare:.2f}",
        flush=True,
    )


def by_epsilon(title, pooled, epsilons=EPSILONS):
    """The noise is never seeded, so private runs are repeated."""
    x, windows, [fold] = pooled.features.values, pooled.windows, pooled.folds
    given = [own[fold.train] for own in (x, windows.class_codes, windows.person_codes)]
    for epsilon in epsilons:
        scores = [
            kt.Federated(epsilon=epsilon)
            .fit(*given)
            .score(x[fold.test], windows.class_codes[fold.test])
            for _ in range(REPEATS if epsilon else 1)
        ]
        spread = f" ({min(scores):.1%} to {max(scores):.1%})" if epsilon else ""
        print(f"  {title}, epsilon {epsilon}: {np.mean(scores):.1%}{spread}", flush=True)
