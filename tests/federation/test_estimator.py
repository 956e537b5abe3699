import numpy as np
import pytest
from clinics import rows
from samples import feature_windows
from torch import nn

import kinetrust as kt


@pytest.fixture(scope="module")
def windows():
    return feature_windows(n_people=6, n_rows=60)


def quick(**options):
    return kt.Federated(**{"rounds": 5, "learning_rate": 0.03} | options)


def test_it_is_evaluated_explained_and_exported_like_any_model(windows, tmp_path):
    result = kt.evaluate(windows, quick())
    [fold] = result.folds
    assert result.accuracy.value > 0.8
    assert not set(windows.subjects[fold.train]) & set(windows.subjects[fold.test])
    assert len(fold.estimator.clients_) == 4
    assert "FedAvg with each person as a client" in result.model.description
    assert kt.report(result, kt.explain(result)).summary["explanation"]["max_residual"] < 1e-4
    assert kt.export(result, tmp_path / "model.onnx").stat().st_size


def test_sites_hold_whole_people(windows):
    homes = dict(zip(windows.people, "ABABAB", strict=True))
    for sites in (2, homes):
        [fold] = kt.evaluate(windows, quick(sites=sites, rounds=1)).folds
        people = {
            k: set(windows.subjects[fold.train[own]]) for k, own in fold.estimator.clients_.items()
        }
        assert sum(map(len, people.values())) == 4
        assert len(people) == 2
    assert all(homes[person] == site for site, own in people.items() for person in own)


def test_a_seed_repeats_it_and_labels_come_back():
    (x, labels), people = rows(90, 0), np.arange(90) // 30
    first, same, other = (quick(random_state=seed).fit(x, labels, people) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.predict_proba(x), same.predict_proba(x))
    assert not np.array_equal(first.predict_proba(x), other.predict_proba(x))
    assert first.score(x, labels) > 0.9


def test_the_users_own_module_can_be_federated(windows):
    assert kt.evaluate(windows, quick(architecture=nn.Linear(5, 3), rounds=12)).accuracy.value > 0.7
    with pytest.raises(kt.InputError, match="batch normalisation"):
        kt.evaluate(windows, quick(architecture=nn.Sequential(nn.BatchNorm1d(5), nn.Linear(5, 3))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "rounds must be from 1"),
        ({"epsilon": float("nan")}, "epsilon must be from"),
        ({"sites": 9}, "from 2 to the 4 training people"),
        ({"sites": {"0": "A"}}, "no site for"),
    ],
)
def test_bad_options(windows, options, message):
    with pytest.raises(kt.InputError, match=message):
        kt.evaluate(windows, kt.Federated(**options))


def test_pooled_balancing_is_refused(windows):
    with pytest.raises(kt.InputError, match="balance"):
        kt.evaluate(windows, quick(), balance="over")
