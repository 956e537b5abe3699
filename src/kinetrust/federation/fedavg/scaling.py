"""Federated standardising, in two passes of sums: for the means, then for the spreads."""

import math
from functools import partial

import numpy as np

from kinetrust.federation.aggregation import Query
from kinetrust.federation.algorithm import Federation
from kinetrust.federation.messages import MIN_ROWS, SUMS, Content, Refusal, number, vector
from kinetrust.runtime.arrays import Floats

# The share of a privacy budget that both passes get together.
BUDGET_SHARE = 0.2
# A summary is clipped where its entries are this large on average.
_USUAL_ENTRY = 2.0
_LEAST_SPREAD, _LARGEST_FEATURE = 1e-4, 1e18


def learn_scaling(federation: Federation) -> tuple[Floats, Floats]:
    """Give each feature's centre and spread."""
    zeros = np.zeros(federation.schema.n_features, dtype=np.float32)
    centre = np.nan_to_num(_power_mean(federation, "Means", zeros, 1).astype(np.float32))
    spread = _power_mean(federation, "Spreads", centre, 2).astype(np.float32)
    # A feature that only varies by rounding is left unscaled, and an unknown one is silenced.
    usable = np.where(spread <= 1e-6 * np.abs(centre) + 1e-12, 1, spread)
    return centre, np.nan_to_num(usable, nan=1e18).astype(np.float32)


def summary_limit(n_features: int) -> float:
    return _USUAL_ENTRY * math.sqrt(n_features)


def local_sums(request: Content, x: Floats) -> Floats:
    """Give each feature's sum of `(x - centre) ** power`, then its count, without empty cells.

    Under a budget, give their ratio on a log scale, where one limit suits any units.
    """
    centre, power = (
        vector(request, "centre", x.shape[1], np.float32),
        number(request, "power", 1, 2),
    )
    deviations = x - centre.astype(float)
    empty = np.isnan(deviations)
    counts = len(x) - empty.sum(axis=0, dtype=float)
    deviations[empty] = 0
    sums = deviations.sum(axis=0) if power == 1 else np.einsum("ij,ij->j", deviations, deviations)
    # A feature that is nearly always empty would show its few values.
    is_summed = counts >= MIN_ROWS
    if not request["private"]:
        return np.concatenate([sums * is_summed, counts * is_summed])
    average = sums / np.maximum(counts, 1)
    return is_summed * (
        np.arcsinh(average) if power == 1 else np.log(np.sqrt(average) + _LEAST_SPREAD)
    )


def _power_mean(federation: Federation, step: str, centre: Floats, power: int) -> Floats:
    """Give NaN for a feature that no client could sum."""
    ask, size = partial(Query, step, SUMS, {"centre": centre, "power": power}), len(centre)
    if federation.aggregator.private:
        query = ask(size, average=True, limit=summary_limit(size), share=BUDGET_SHARE / 2)
        # Where noise outweighs the values, they fall back to no scaling rather than a random one.
        total = federation.total(query)
        logs = _shrunk(total.values, total.noise)
        return np.sinh(logs) if power == 1 else np.exp(logs)
    total = federation.total(ask(2 * size, check=partial(_check_sums, power)))
    sums, counts = np.split(total.values, 2)
    return (sums / np.where(counts > 0, counts, np.nan)) ** (1 / power)


def _check_sums(power: int, values: Floats, n_rows: int) -> None:
    sums, counts = np.split(values, 2)
    if not ((counts == 0) | ((counts >= MIN_ROWS) & (counts <= n_rows))).all():
        raise Refusal("its counts do not fit its rows")
    if (np.abs(sums) > counts * _LARGEST_FEATURE**power).any() or (power == 2 and sums.min() < 0):
        raise Refusal("its sums are impossible")


def _shrunk(noisy: Floats, spread: float) -> Floats:
    """Keep the share of the values that is clearly more than noise, as James and Stein do."""
    chance = spread**2 * (1 + 2 * math.sqrt(2 / len(noisy)))
    signal = np.clip(np.mean(noisy**2) - chance, 0, _USUAL_ENTRY**2)
    return noisy * signal / (signal + spread**2)
