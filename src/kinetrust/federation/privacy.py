"""Client-level differential privacy, kept by Flower's accountant.

Every release is a Gaussian mechanism on a sum of clipped vectors, one a client: two for the scaling
and one a round. The divisor stays the number of admitted clients, so a client that is missing is
a vector of zeros, which is the accountant's "add or remove one".
"""

import math

import numpy as np
from flwr.app import Array, ArrayRecord
from flwr.serverapp.strategy import DifferentialPrivacyClientSideFixedClipping
from flwr.supercore.privacy_accounting import (
    GaussianPrivacyEvent,
    NeighboringRelation,
    PrivacyConfig,
    SamplingMethod,
)
from flwr.supercore.privacy_accounting.rdp_accountant import RdpAccountant
from scipy.optimize import brentq

from kinetrust.core.arrays import Floats
from kinetrust.core.errors import InputError
from kinetrust.core.federating import Guarantee

# The share of the budget that the two passes of the scaling get.
_SCALING_SHARE = 0.2
# A summary is clipped where its entries are this large on average.
_USUAL_ENTRY = 2.0
_LEAST_SPREAD = 1e-4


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


class Budget:
    """Shares `epsilon` between the releases, and records each as it is made."""

    def __init__(
        self, epsilon: float, delta: float, n_clients: int, *, rounds: int, scales: bool
    ) -> None:
        self.n_clients = n_clients
        relation, sampling = NeighboringRelation.ADD_OR_REMOVE_ONE, SamplingMethod.NO_AMPLIFICATION
        config = PrivacyConfig(delta, n_clients, relation, sampling, max_epsilon=epsilon)

        def excess(multiplier: float) -> float:
            trial = RdpAccountant(config)
            trial.compose(self._event(multiplier))
            return trial.get_epsilon(delta) - epsilon

        if not excess(1e-4) > 0 > excess(1e6):
            raise InputError(f"No noise gives epsilon {epsilon:g} at delta {delta:g}.")
        # Gaussian releases compose into one, whose 1 / multiplier² is the sum of theirs.
        whole = brentq(excess, 1e-4, 1e6, xtol=1e-12) * (1 + 1e-6)
        self.scaling_multiplier = whole * math.sqrt(2 / _SCALING_SHARE)
        self.round_multiplier = whole * math.sqrt(rounds / (1 - _SCALING_SHARE * scales))
        self.accountant = RdpAccountant(config)

    @property
    def spent(self) -> Guarantee:
        spent = self.accountant.get_privacy_spent()
        return Guarantee(spent.epsilon, spent.delta)

    def release_scaling(self, summaries: list[Floats], power: int) -> Floats:
        """Give the noised means, or the noised spreads, from the clients' `summarise`."""
        n_features = len(summaries[0])
        spread = self.scaling_multiplier * summary_limit(n_features) / self.n_clients
        logs = np.sum(summaries, axis=0) / self.n_clients + _noise(spread, (n_features,))
        self.accountant.compose(self._event(self.scaling_multiplier))
        # Where noise outweighs the values, they fall back to no scaling rather than a random one.
        logs = _shrunk(logs, spread)
        return np.sinh(logs) if power == 1 else np.exp(logs)

    def _event(self, multiplier: float) -> GaussianPrivacyEvent:
        return GaussianPrivacyEvent(multiplier, self.n_clients, self.n_clients)


def _shrunk(noisy: Floats, spread: float) -> Floats:
    """Keep the share of the values that is clearly more than noise, as James and Stein do."""
    chance = spread**2 * (1 + 2 * math.sqrt(2 / len(noisy)))
    signal = np.clip(np.mean(noisy**2) - chance, 0, _USUAL_ENTRY**2)
    return noisy * signal / (signal + spread**2)


class PrivateAveraging(DifferentialPrivacyClientSideFixedClipping):
    """Flower's own draws from NumPy's global generator, which any library may have seeded."""

    def _add_noise_to_aggregated_arrays(self, aggregated_arrays: ArrayRecord) -> ArrayRecord:
        spread = self.noise_multiplier * self.clipping_norm / self.num_sampled_clients
        weights = aggregated_arrays["weights"].numpy()
        noised = (weights + _noise(spread, weights.shape)).astype(weights.dtype)
        return ArrayRecord({"weights": Array(noised)})
