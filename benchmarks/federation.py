"""What simulating 30 clients for 5 rounds adds to their training itself."""

from dataclasses import replace

import numpy as np

import kinetrust as kt
from benchmarks.common import UCI_HAR, data, timed
from kinetrust.federation.options import local_epochs
from kinetrust.models.nets.training import train

ROUNDS = 5


def main():
    windows = kt.window(kt.load(data(UCI_HAR)))
    x = np.ascontiguousarray(kt.extract_features(windows).to_numpy())
    codes, people = windows.class_codes, windows.person_codes
    clients = [(x[people == own], codes[people == own]) for own in np.unique(people)]
    federated = kt.Federated(rounds=ROUNDS)
    module = federated.fit(x, codes, people).module_
    plan = replace(federated.settled_plan, learning_rate=federated.learning_rate, anneal=False)

    def local_training():
        for seed in range(ROUNDS):
            for rows, labels in clients:
                own = replace(plan, epochs=local_epochs(None, len(rows)))
                train(module, rows, labels, own, seed=seed)

    both = (local_training, lambda: federated.fit(x, codes, people))
    bare, whole = np.min([[timed(work, 1)[0] for work in both] for _ in range(3)], axis=0)
    print(f"  simulated: {whole:.3g} s; the training alone: {bare:.3g} s; ratio {whole / bare:.2f}")
