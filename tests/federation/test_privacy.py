import random

import numpy as np
import pytest
import torch
from clinics import CLASSES, accuracy, clients, federate
from flwr.app import Error, Message
from scipy.stats import norm

from kinetrust.federation import messages as wire
from kinetrust.federation import privacy
from kinetrust.federation.privacy import Budget
from kinetrust.federation.replies import summary


def private(members, **options):
    return federate(members, classes=CLASSES, **{"epsilon": 4.0, "rounds": 2} | options)[1]


@pytest.fixture
def noises(monkeypatch):
    """Record each noise's spread, and add none."""
    spreads = []
    monkeypatch.setattr(privacy, "_noise", lambda spread, shape: spreads.append(spread) or 0)
    return spreads


@pytest.mark.parametrize("epsilon", [0.5, 4.0, 50.0])
def test_the_noise_that_is_drawn_meets_the_exact_gaussian_bound(epsilon, noises):
    last = private(clients(), epsilon=epsilon, rounds=3, clip=0.2)[-1]
    limits = [privacy.summary_limit(4)] * 2 + [0.2] * 3
    mu = np.linalg.norm([limit / 3 / spread for limit, spread in zip(limits, noises, strict=True)])
    # Balle and Wang, 2018, Theorem 8.
    delta = norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
    assert 1e-7 < delta < 1e-5
    assert 0.999 * epsilon < last.guarantee.epsilon <= epsilon


def test_the_noise_has_its_size_and_no_seed_repeats_it():
    def seeded():
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        torch.manual_seed(0)
        return private(clients(), epsilon=0.5, rounds=1)[-1].weights

    spread = Budget(0.5, 1e-5, 3, rounds=1, scales=True).round_multiplier * 0.5 / 3
    assert np.std(seeded() - seeded()) == pytest.approx(np.sqrt(2) * spread, rel=0.25)
    summaries = [np.full(4, 2.0)] * 3
    budgets = [Budget(1e3, 1e-5, 3, rounds=1, scales=True) for _ in range(2)]
    assert (np.subtract(*(own.release_scaling(summaries, 1) for own in budgets)) != 0).all()


def test_one_client_moves_a_release_by_its_limit_at_most(noises):
    def answering(reply):
        members = clients()
        honest = members["s3"]

        def answer(message):
            if message.metadata.message_type == wire.TRAIN:
                return Message(
                    reply(message.content["arrays"]["weights"].numpy()), reply_to=message
                )
            return honest(message)

        return private(members | {"s3": answer}, rounds=1)[-1].weights

    absent = answering(lambda _: Error(wire.FAILED))
    np.testing.assert_array_equal(absent, answering(lambda start: wire.pack_update(start, 1)))
    pushy = answering(lambda start: wire.pack_update(start + 1e6, 10**6))
    assert np.linalg.norm(pushy - absent) == pytest.approx(0.5 / 3, rel=1e-4)


def test_a_summary_is_clipped_at_both_ends():
    huge, limit = np.full(4, 1e30), privacy.summary_limit(4)
    assert privacy.length(privacy.summarise(huge, np.full(4, 20), 1)) == pytest.approx(limit)
    assert privacy.length(summary(2, wire.pack(summary=huge), size=4)) == pytest.approx(limit)


def test_budgets_add_up_over_federations():
    first = private(clients())[-1]
    again = federate(clients(), start=first, epsilon=1.0)[1][-1]
    assert again.guarantee == pytest.approx((5.0, 2e-5), rel=1e-3)
    plain = federate(clients(), start=first)[1][-1]
    assert plain.guarantee is None
    assert federate(clients(), start=plain, epsilon=1.0)[1][-1].guarantee is None


def test_with_little_noise_it_still_learns():
    assert accuracy(private(clients(), epsilon=1e5, rounds=12, proximal=0.01)[-1]) > 0.7
