import json
import random
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from clinics import CLASSES, accuracy, client, clients, federate, free_address, rows
from scipy.optimize import brentq
from scipy.stats import norm

import kinetrust as kt
from kinetrust.federation import messages as wire
from kinetrust.federation import party_folder, privacy, serving
from kinetrust.federation.coordinator import Coordinator
from kinetrust.federation.fedavg.scaling import SUMS, summary_limit
from kinetrust.federation.fedavg.training import TRAIN
from kinetrust.federation.model_files import read_model
from kinetrust.federation.options import Timeouts, Training
from kinetrust.federation.remote import link
from kinetrust.federation.remote.invitations import invite
from kinetrust.federation.spending import SpendingLog
from kinetrust.federation.transport import LocalTransport
from kinetrust.models.privacy import Guarantee


def exact_epsilon(mu, delta=1e-5):
    """For noise of spread 1 and a shift of mu: Balle and Wang, 2018, Theorem 8."""

    def excess(epsilon):
        lost = np.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu))
        return norm.cdf(mu / 2 - epsilon / mu) - lost - delta

    return brentq(excess, 0, 1e6)


def spent_by(spreads, limits):
    """Swapping one of three clients moves their average by up to twice its limit over three."""
    return exact_epsilon(np.linalg.norm(2 * np.array(limits) / 3 / spreads))


def private(members, **options):
    return federate(members, classes=CLASSES, **{"epsilon": 4.0, "rounds": 2} | options)[1]


@pytest.fixture
def noises(monkeypatch):
    """Record each noise's spread, and add none."""
    spreads = []
    monkeypatch.setattr(privacy, "_noise", lambda spread, shape: spreads.append(spread) or 0)
    return spreads


@pytest.mark.parametrize("epsilon", [0.01, 0.5, 4.0, 50.0, 1e5])
def test_the_noise_that_is_drawn_meets_the_exact_gaussian_bound(epsilon, noises):
    last = private(clients(), epsilon=epsilon, rounds=3, clip=0.2)[-1]
    limits = [summary_limit(4)] * 2 + [0.2] * 3
    assert spent_by(noises, limits) == pytest.approx(last.guarantee.epsilon, rel=1e-7)
    assert 0.999 * epsilon < last.guarantee.epsilon <= epsilon


def test_the_noise_has_its_size_and_no_seed_repeats_it():
    def seeded():
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        torch.manual_seed(0)
        return private(clients(), epsilon=0.5, rounds=1)[-1].weights

    mu = brentq(lambda mu: exact_epsilon(mu) - 0.5, 0.01, 1)
    spread = 2 * 0.5 / 3 / (mu * np.sqrt(0.8))
    assert np.std(seeded() - seeded()) == pytest.approx(np.sqrt(2) * spread, rel=0.25)
    first, second = (private(clients(), epsilon=1e3, rounds=1)[0].centre for _ in range(2))
    assert (first != second).all()


def test_swapping_a_client_moves_a_release_by_twice_its_limit_at_most(noises):
    def answering(reply):
        members = clients()
        honest = members["s3"]

        def answer(kind, request):
            return (
                reply(np.zeros_like(request["weights"])) if kind == TRAIN else honest(kind, request)
            )

        return private(members | {"s3": answer}, rounds=1)[-1].weights

    absent = answering(lambda _: wire.Failure.FAILED)
    np.testing.assert_array_equal(absent, answering(lambda zeros: {"values": zeros}))
    pushy = answering(lambda zeros: {"values": zeros + 1e6})
    assert np.linalg.norm(pushy - absent) == pytest.approx(0.5 / 3, rel=1e-4)
    opposite = answering(lambda zeros: {"values": zeros - 1e6})
    assert np.linalg.norm(pushy - opposite) == pytest.approx(2 * 0.5 / 3, rel=1e-4)


def test_a_summary_is_clipped_at_both_ends(noises):
    (x, labels), limit = rows(30, 0), summary_limit(4)
    request = {"classes": [*CLASSES], "private": True, "masked": False, "power": 1, "limit": limit}
    reply = client(1e30 * x, labels)(SUMS, request | {"centre": np.zeros(4, np.float32)})
    assert np.linalg.norm(reply["values"]) == pytest.approx(limit)

    def unclipped(member):
        return lambda kind, request: (
            {"values": np.full(4, 1e30)} if kind == SUMS else member(kind, request)
        )

    members = {name: unclipped(member) for name, member in clients().items()}
    centre = private(members, epsilon=1e5, rounds=1)[0].centre
    assert np.linalg.norm(np.arcsinh(centre)) == pytest.approx(limit, rel=1e-3)


def test_budgets_add_up_over_federations():
    first = replace(private(clients())[-1], spending=None)
    again = federate(clients(), start=first, epsilon=1.0)[1][-1]
    assert again.guarantee == pytest.approx((5.0, 2e-5), rel=1e-3)
    plain = federate(clients(), start=first)[1][-1]
    assert plain.guarantee is None
    assert federate(clients(), start=plain, epsilon=1.0)[1][-1].guarantee is None


def test_with_little_noise_it_still_learns():
    assert accuracy(private(clients(), epsilon=1e5, rounds=12, proximal=0.01)[-1]) > 0.7


def test_a_stated_bound_is_never_rounded_down():
    assert str(Guarantee(6.721, 1e-5 + 2e-5)) == "ε = 6.73 and δ = 3e-05"
    assert str(Guarantee(2.999997, 1e-5)) == "ε = 3 and δ = 1e-05"


class Killed(BaseException):
    pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Run `serve` on three clients in this process, with a new --out each time."""
    invite(tmp_path / "federation", ["s1", "s2", "s3"], free_address())
    monkeypatch.setattr(link, "running_link", lambda *_: nullcontext(LocalTransport(clients())))

    def serve(start=None, **options):
        out = tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}"
        out.mkdir()
        training = Training(**{"epsilon": 3.0, "rounds": 2, "epochs": 1} | options)
        serving.serve_federation(
            tmp_path / "federation",
            out,
            training,
            Timeouts(wait=0),
            start=start,
            classes=CLASSES,
            allow=["unmasked"],
            tell=print,
        )
        return out / "model.safetensors"

    return serve


@pytest.mark.parametrize("from_checkpoint", [True, False])
@pytest.mark.parametrize("moment", range(1, 13))
def test_no_crash_spends_more_than_the_budget(
    serve, tmp_path, monkeypatch, moment, from_checkpoint
):
    spreads, limits, steps = [], [], []

    def noise(spread, shape):
        spreads.append(spread)
        limits.append(summary_limit(4) if shape == (4,) else 0.5)
        return 0

    def dying_after(function):
        def call(*arguments, **options):
            result = function(*arguments, **options)
            steps.append(function)
            # The second attempt dies too.
            if len(steps) in (moment, moment + 2):
                raise Killed
            return result

        return call

    monkeypatch.setattr(privacy, "_noise", dying_after(noise))
    monkeypatch.setattr(Coordinator, "deliver", dying_after(Coordinator.deliver))
    write = dying_after(serving.replace_whole)
    for module in (serving, party_folder):
        monkeypatch.setattr(module, "replace_whole", write)
    for _ in range(3):
        checkpoints = sorted(tmp_path.glob("out-*/checkpoints/*")) if from_checkpoint else []
        with suppress(Killed):
            try:
                stated = read_model(serve(checkpoints[-1] if checkpoints else None)).guarantee
                assert stated.epsilon == pytest.approx(spent_by(spreads, limits))
            except kt.InputError as error:
                assert "is used up" in str(error)  # noqa: PT017
            break
    assert len(steps) >= moment
    assert 2.99 < spent_by(spreads, limits) <= 3


def test_only_a_finished_model_begins_another_budget(serve, capsys):
    first = serve()
    checkpoint = first.parent / "checkpoints/round-001.safetensors"
    with pytest.raises(kt.InputError, match="is used up"):
        serve(checkpoint)
    with pytest.raises(kt.InputError, match="Give its `epsilon` again"):
        serve(checkpoint, epsilon=None)
    assert read_model(serve(first, epsilon=1.0)).guarantee == pytest.approx((4, 2e-5), rel=1e-4)
    assert "Together, all private federations" in capsys.readouterr().out


def test_nothing_is_released_without_its_record(serve, tmp_path, noises):
    (tmp_path / "federation/privacy.sqlite").write_text("damaged" * 100)
    with pytest.raises(kt.InputError, match="Cannot keep the privacy budget"):
        serve()
    assert not noises


def test_a_checkpoint_knows_its_spending_without_the_log(tmp_path):
    checkpoint = private(clients())[1]
    assert SpendingLog(tmp_path).resume(checkpoint.spending, is_new=False) == checkpoint.spending
    last = federate(clients(), start=checkpoint, epsilon=4.0)[1][-1]
    assert last.guarantee == pytest.approx((4, 1e-5), rel=1e-4)


def test_the_first_releases_guarantee_is_restated_for_a_swap(serve, tmp_path):
    model = private(clients())[-1]
    notes = {"format": 1, "schema": model.schema.to_json(), "classes": CLASSES, "rounds": 2}
    metadata = {"kinetrust_federation": json.dumps(notes | {"guarantee": [3.0, 1e-5]})}
    arrays = {name: getattr(model, name) for name in ("centre", "spread", "weights")}
    for name in ("model", "round-002"):
        safetensors.numpy.save_file(arrays, tmp_path / f"{name}.safetensors", metadata)
    mu = brentq(lambda mu: exact_epsilon(mu) - 3, 0.1, 10)
    old = read_model(tmp_path / "model.safetensors")
    assert old.guarantee.epsilon == pytest.approx(exact_epsilon(2 * mu))
    np.testing.assert_array_equal(old.weights, model.weights)
    with pytest.raises(kt.InputError, match="is used up"):
        serve(tmp_path / "round-002.safetensors")
    later = read_model(serve(tmp_path / "model.safetensors"))
    assert later.guarantee.epsilon == pytest.approx(old.guarantee.epsilon + 3, rel=1e-4)
