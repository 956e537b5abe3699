"""The default graph network on UTD-MHAD's odd and even people, over three seeds."""

import numpy as np

import kinetrust as kt
from benchmarks.common import data, timed
from kinetrust.attribution.deep.edges import check_edges


def accuracy(windows):
    scores = []
    for seed in range(3):
        seconds, result = timed(lambda seed=seed: kt.evaluate(windows, "gcn", seed=seed), 1)
        scores.append(result.accuracy.value)
        device = result.folds[0].estimator.cost_.device
        print(f"  seed {seed}: {scores[-1]:.1%} in {seconds:.0f} s on {device}", flush=True)
    print(f"  mean: {np.mean(scores):.1%}")


def verdicts(windows):
    """The four even people are too few for a verdict, so here two folds test all eight."""
    result = kt.evaluate(windows, "gcn", folds=2)
    why = kt.explain(result, background=100, max_windows=96)
    print(f"  two folds: {result.accuracy.value:.1%}; {why}; residual {why.max_residual:.0e}")
    checks = {"inputs": kt.verify(why, edge_rule=None, max_windows=96, draws=10)}
    for rule in ("mask", "scale", "authors"):
        options = {"rule": rule, "epsilon": 0.35, "max_k": 10, "draws": 10, "seed": 0}
        checks[rule] = check_edges(why, np.arange(96), **options).check
    for name, own in checks.items():
        curves = np.round([own.pgi.mean(), own.random.mean(), own.pgu.mean()], 4)
        print(f"  {name}: {own.verdict} by {np.round(own.advantage, 4)}; PGI, random, PGU {curves}")


def main():
    windows = kt.window(kt.load(data("utd-mhad")))
    accuracy(windows)
    verdicts(windows)
