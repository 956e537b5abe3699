"""The default graph network on UTD-MHAD's odd and even people, over three seeds."""

import numpy as np

import kinetrust as kt
from benchmarks.common import data, timed


def main():
    windows, scores = kt.window(kt.load(data("utd-mhad"))), []
    for seed in range(3):
        seconds, result = timed(lambda seed=seed: kt.evaluate(windows, "gcn", seed=seed), 1)
        scores.append(result.accuracy.value)
        print(f"  seed {seed}: {scores[-1]:.1%} in {seconds:.0f} s", flush=True)
    print(f"  mean: {np.mean(scores):.1%}")
    # The four even people are too few for a verdict, so here each half tests the other.
    both_ways = kt.evaluate(windows, "gcn", folds=2)
    why = kt.explain(both_ways, background=100)
    print(f"  two folds: {both_ways.accuracy.value:.1%}; {why}; residual {why.max_residual:.0e}")
    for rule in ("mask", "scale", "authors"):
        check = kt.verify(why, edge_rule=rule)
        for name, own in [("inputs", check)] * (rule == "mask") + [(rule, check.edges.check)]:
            print(
                f"  {name}: {own.verdict}, {np.round(own.advantage, 4)} in {own.n_windows} clips",
                flush=True,
            )
