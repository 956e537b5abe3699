import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.metrics import f1_score
from torch import nn

import kinetrust as kt
from kinetrust.models.nets.network import checkpoint_epochs
from kinetrust.models.nets.recurrence import last_state
from kinetrust.models.nets.running import best_device, seeded
from kinetrust.models.nets.training import train

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=200)
X = (RNG.normal(size=(200, 5)) + 2 * np.eye(3, 5)[Y]).astype(np.float32)
PEOPLE = np.arange(200) // 20


def small_module(n_channels=6, n_classes=6, step=None):
    layers = nn.Conv1d(n_channels, 12, 5, stride=2), nn.BatchNorm1d(12), step or nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(12, n_classes))


def weights_of(network):
    return torch.cat([own.flatten().float().cpu() for own in network.module_.state_dict().values()])


@pytest.mark.parametrize("replay", [False, True])
def test_the_loop_takes_the_steps_of_a_plain_one(replay):
    with seeded(0):
        ours = nn.Linear(5, 3).to(best_device())
    theirs = nn.Linear(5, 3)
    theirs.load_state_dict(ours.state_dict())
    plan = kt.Plan(epochs=3, learning_rate=0.01, weight_decay=0.1, clip_norm=0.5, replay=replay)
    train(ours, X, Y, plan, seed=4)
    optimiser = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1)
    torch.manual_seed(4)
    for batch in (batch for _ in range(3) for batch in torch.randperm(200).split(64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(
            theirs(torch.tensor(X)[batch]), torch.tensor(Y)[batch]
        ).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        optimiser.step()
    np.testing.assert_allclose(ours.weight.detach().cpu(), theirs.weight.detach(), atol=1e-5)


def test_the_written_out_gru_has_pytorchs_gradients():
    gru, x, direction = nn.GRU(4, 7), torch.randn(30, 5, 4), torch.randn(5, 7)
    states = last_state(gru, x), gru(x)[1][0]
    ours, theirs = (torch.autograd.grad(own, [*gru.parameters()], direction) for own in states)
    torch.testing.assert_close(states[0], states[1])
    torch.testing.assert_close(ours, theirs)


def test_class_weights_even_out_an_uninformative_input():
    codes, x = (np.arange(200) < 20).astype(int), np.zeros((200, 1))
    for weigh, share in [(False, 0.1), (True, 0.5)]:
        plan = kt.Plan(
            epochs=60, batch_size=200, learning_rate=0.05, anneal=True, weigh_classes=weigh
        )
        network = kt.Network(kt.MLP(), plan).fit(x, codes)
        assert network.predict_proba(x[:1])[0, 1] == pytest.approx(share, abs=0.02)


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched():
    torch.manual_seed(1)
    before = torch.get_rng_state()
    fits = [kt.Network(kt.MLP(), epochs=2, random_state=s).fit(X, Y, PEOPLE) for s in (3, 3, 4)]
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(weights_of(fits[0]), weights_of(fits[1]))
    assert not torch.equal(weights_of(fits[0]), weights_of(fits[2]))


def test_validation_people_choose_the_checkpoint_and_teach_nothing(tmp_path):
    network = kt.Network(kt.MLP(), epochs=12).fit(X, Y, PEOPLE)
    held = network.validation_rows_
    assert len(set(PEOPLE[held])) == 2
    assert not set(PEOPLE[held]) & set(np.delete(PEOPLE, held))
    changed = X.copy()
    changed[held] += 50
    other = kt.Network(kt.MLP(), epochs=12).fit(changed, Y, PEOPLE)
    torch.testing.assert_close(other.checkpoints_[12], network.checkpoints_[12], rtol=0, atol=0)

    chosen, found = network.predict(X), {}
    for epoch in network.checkpoints_:
        network.module_.load_state_dict(safetensors.torch.load(network.checkpoint(epoch)))
        found[epoch] = f1_score(Y[held], network.predict(X[held]), average="macro")
        assert (epoch != network.epoch_) or np.array_equal(network.predict(X), chosen)
    assert list(found) == [0, 1, 2, 3, 5, 10, 12]
    assert found[network.epoch_] == max(score for epoch, score in found.items() if epoch)


def test_checkpoints_stay_few():
    assert checkpoint_epochs(20) == [0, 1, 2, 3, 5, 10, 15, 20]
    assert all(len(checkpoint_epochs(n)) <= 13 for n in range(1, 2000))


def test_empty_cells_count_as_the_training_mean():
    holed = np.where(RNG.random(X.shape) < 0.2, np.nan, X)
    network = kt.Network(kt.MLP(), epochs=2).fit(holed, Y)
    filled = np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed)
    np.testing.assert_allclose(network.class_scores(holed), network.class_scores(filled), atol=1e-5)


def test_a_loss_that_blows_up_is_an_error():
    with pytest.raises(kt.InputError, match="Lower the learning rate"):
        kt.Network(kt.MLP(), kt.Plan(epochs=3, learning_rate=1e30)).fit(X, Y)


def test_a_users_module_is_copied_and_starts_anew(cohort):
    module = small_module()
    before = [own.clone() for own in module.state_dict().values()]
    result = kt.evaluate(cohort, module, epochs=2)
    assert all(map(torch.equal, before, module.state_dict().values()))
    assert list(result.scores) == ["new_subject"]
    (fold,) = result.folds
    assert not set(cohort.subjects[fold.train]) & set(cohort.subjects[fold.test])
    # Weights that had seen the test people would leak, so the ones that it came with play no part.
    again = kt.evaluate(cohort, small_module(), epochs=2, jobs=1)
    assert torch.equal(weights_of(fold.estimator), weights_of(again.folds[0].estimator))


def test_frozen_layers_are_kept(cohort):
    module = small_module()
    module[0].requires_grad_(False)
    fitted = kt.evaluate(cohort, module, epochs=1).folds[0].estimator.module_.body
    assert torch.equal(fitted[0].weight.cpu(), module[0].weight)


def test_a_fold_may_lack_a_class_of_the_users_module():
    x = RNG.normal(size=(60, 6, 16)) + 3 * (np.arange(60) % 2)[:, None, None]
    labels = np.where(np.arange(60) < 4, "a", np.array(["b", "c"])[np.arange(60) % 2])
    windows = kt.Windows.from_arrays(x, labels=labels, subjects=np.arange(60) // 20, rate_hz=10)
    network = kt.Network(small_module(n_classes=3), kt.Plan(epochs=30, learning_rate=0.02))
    result = kt.evaluate(windows, network, folds=3)
    assert result.folds[0].estimator.classes_.tolist() == [1, 2]
    assert (result.predictions["new_subject"].predicted[4:20] == windows.class_codes[4:20]).all()
    assert kt.explain(result).max_residual < 1e-4


def test_an_official_split_by_person_fills_both_keys(uci):
    result = kt.evaluate(kt.window(kt.load(uci)), "gru", epochs=1)
    assert result.predictions["official"] is result.predictions["new_subject"]
    assert result.predictions["official"].rows.tolist() == list(range(12, 18))


def test_other_protocols_come_on_request(cohort):
    result = kt.evaluate(cohort, "mlp", features="classic", protocols=["mixed"], epochs=1)
    assert len(result.predictions["mixed"].rows) == len(cohort)
    assert np.isfinite(result.inflation.value)
    with pytest.raises(kt.InputError, match="one decision at a time"):
        kt.explanation_shift(result)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (small_module(n_classes=4), {}, r"shaped \(2, 6\).*gave \(2, 4\)"),
        (small_module(n_channels=2), {}, r"cannot take a batch shaped \(2, 6, 128\)"),
        ("gcn", {}, "needs skeletons"),
        ("gru", {"balance": "smote"}, "Leave out `balance`"),
        ("gru", {"features": "rich"}, "cannot read"),
        ("forest", {"features": "raw"}, "Only a network"),
        ("forest", {"epochs": 3}, "epochs is for networks"),
        (kt.Network(kt.GRU(), validation=["nobody"]), {}, "not in the data"),
    ],
)
def test_mistakes_are_named(cohort, model, options, message):
    with pytest.raises(kt.InputError, match=message):
        kt.evaluate(cohort, model, **options)


def test_an_operator_without_a_rule_gets_expected_gradients(cohort):
    result = kt.evaluate(cohort, small_module(step=nn.Softshrink()), epochs=2)
    why = kt.explain(result, max_windows=6, background=8)
    assert why.method == "expected-gradients"
    assert "`softshrink`" in why.note
    assert why.max_residual < 0.1 * np.abs(why.outputs - why.base).max()
    assert why.note in kt.report(result, why).html
