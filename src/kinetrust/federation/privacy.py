"""Client-level differential privacy, against swapping one client's data for any other, or none.

Every release is a Gaussian mechanism on a sum of clipped vectors, one a client: two for the scaling
and one a round. A swap can turn a vector round, so a sum's sensitivity is twice the clipping limit.
A client that does not answer is a vector of zeros, and the divisor stays the number admitted.

A release's cost is (sensitivity / noise)². Gaussian releases compose exactly into one whose cost is
the sum of theirs, and dp-accounting converts between that and (epsilon, delta).
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from kinetrust.models.privacy import Guarantee
from kinetrust.runtime.arrays import Floats

# The share of the budget that the two passes of the scaling get.
_SCALING_SHARE = 0.2
# A summary is clipped where its entries are this large on average.
_USUAL_ENTRY = 2.0
_LEAST_SPREAD = 1e-4
# Keeps the root finder's error on the safe side of the budget.
_MARGIN = 1e-6


def cost_of(guarantee: Guarantee) -> float:
    """Give the highest cost at which Gaussian releases meet a guarantee."""
    # A federation without noise is spared this import.
    from dp_accounting import get_sigma_gaussian

    return float(get_sigma_gaussian(*guarantee)) ** -2


def guarantee_at(cost: float, delta: float) -> Guarantee:
    from dp_accounting import get_epsilon_gaussian

    return Guarantee(float(get_epsilon_gaussian(cost**-0.5, delta)) if cost else 0.0, delta)


def clipped(values: Floats, limit: float) -> Floats:
    return values * (limit / max(limit, length(values)))


def length(values: Floats) -> float:
    return float(np.linalg.norm(values.astype(float)))


def summary_limit(n_features: int) -> float:
    return _USUAL_ENTRY * math.sqrt(n_features)


def summarise(sums: Floats, counts: Floats, power: int) -> Floats:
    """Turn a client's sums into a bounded vector. On a log scale, one limit suits any units."""
    average = sums / np.maximum(counts, 1)
    logs = np.arcsinh(average) if power == 1 else np.log(np.sqrt(average) + _LEAST_SPREAD)
    return clipped(logs * (counts > 0), summary_limit(len(sums)))


def _noise(spread: float, shape: tuple[int, ...]) -> Floats:
    # Fresh entropy each time: whoever knew a seed could subtract the noise.
    return np.random.default_rng().normal(0, spread, shape)


class Spending(NamedTuple):
    """The cost so far of one budget, over all attempts to finish its federation.

    `earlier` is the guarantee of the finished model that it began from; None if that had no noise.
    """

    budget_id: str = ""
    cost: float = 0.0
    earlier: Guarantee | None = Guarantee(0.0, 0.0)

    def cost_left(self, limit: Guarantee) -> float:
        whole = cost_of(limit)
        left = whole * (1 - _MARGIN) - self.cost
        return left if left > whole * _MARGIN else 0.0

    def guarantee(self, delta: float) -> Guarantee | None:
        """A site may have taken part in both federations, so their budgets add up."""
        spent, earlier = guarantee_at(self.cost, delta), self.earlier
        return earlier and Guarantee(earlier.epsilon + spent.epsilon, earlier.delta + delta)


class Budget:
    """Shares what is left of `limit` between the releases. `record` hears of each beforehand."""

    def __init__(
        self,
        limit: Guarantee,
        n_clients: int,
        *,
        rounds: int,
        scales: bool,
        spending: Spending = Spending(),  # noqa: B008
        record: Callable[[Spending], None] = lambda _: None,
    ) -> None:
        self.spending, self._n_clients, self._record = spending, n_clients, record
        self._delta, left = limit.delta, spending.cost_left(limit)
        self._scaling_cost = left * _SCALING_SHARE / 2
        self._round_cost = left * (1 - _SCALING_SHARE * scales) / rounds

    @property
    def guarantee(self) -> Guarantee | None:
        return self.spending.guarantee(self._delta)

    def release_scaling(self, summaries: list[Floats], power: int) -> Floats:
        """Give the noised means, or the noised spreads, from the clients' `summarise`."""
        limit = summary_limit(len(summaries[0]))
        # Where noise outweighs the values, they fall back to no scaling rather than a random one.
        logs = _shrunk(*self._release(summaries, limit, self._scaling_cost))
        return np.sinh(logs) if power == 1 else np.exp(logs)

    def release_change(self, changes: Iterable[Floats], clip: float) -> Floats:
        """Give the noised average of the clients' changes to the weights."""
        return self._release(changes, clip, self._round_cost)[0]

    def _release(
        self, vectors: Iterable[Floats], limit: float, cost: float
    ) -> tuple[Floats, float]:
        """Give the noised average and the noise's spread. No client is trusted to have clipped."""
        self.spending = self.spending._replace(cost=self.spending.cost + cost)
        self._record(self.spending)
        total = np.asarray(sum(clipped(vector.astype(float), limit) for vector in vectors))
        spread = 2 * limit / math.sqrt(cost) / self._n_clients
        return total / self._n_clients + _noise(spread, total.shape), spread


def _shrunk(noisy: Floats, spread: float) -> Floats:
    """Keep the share of the values that is clearly more than noise, as James and Stein do."""
    chance = spread**2 * (1 + 2 * math.sqrt(2 / len(noisy)))
    signal = np.clip(np.mean(noisy**2) - chance, 0, _USUAL_ENTRY**2)
    return noisy * signal / (signal + spread**2)
