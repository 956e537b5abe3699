from dataclasses import replace

import numpy as np
import pytest
from cohorts import amounts
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt

QUICK = {"folds": 2, "protocols": [], "calibrate": False}


def assert_adds_up(result, why):
    estimates = result.tested.predicted[np.searchsorted(result.tested.rows, why.rows)]
    assert (why.unit, why.values.shape[2]) == ("amount", 1)
    np.testing.assert_allclose((why.base + why.values.sum(axis=1))[:, 0], estimates, atol=2e-3)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        ("linear", "linear"),
        ("forest", "tree"),
        ("gradient-boosting", "tree"),
        ("vote", "linear-and-tree"),
        ("stack", "linear-and-tree"),
        ("knn", "sampling"),
        (make_pipeline(StandardScaler(), Ridge()), "linear"),
        (make_pipeline(StandardScaler(), PoissonRegressor()), "sampling"),
        (HistGradientBoostingRegressor(loss="poisson", max_iter=10), "sampling"),
    ],
)
def test_values_add_up_to_the_estimate(model, method):
    result = kt.evaluate(amounts(), model, features="classic", **QUICK)
    why = kt.explain(result, max_windows=16)
    assert why.method == method
    assert_adds_up(result, why)
    assert why.table("signal").columns == ["signal", "share", "shap"]


@pytest.mark.parametrize("name", ["xgboost.XGBRegressor", "lightgbm.LGBMRegressor"])
def test_boosters_are_explained_exactly(name):
    library, kind = name.split(".")
    model = getattr(pytest.importorskip(library), kind)(n_estimators=10, verbosity=0)
    result = kt.evaluate(amounts(), model, features="classic", **QUICK)
    why = kt.explain(result)
    assert why.method == "tree"
    assert_adds_up(result, why)


@pytest.mark.parametrize("model", ["mlp", "gru", "module"])
def test_a_network_learns_an_amount_and_is_explained(model):
    nn = pytest.importorskip("torch.nn")
    if model == "module":
        layers = nn.Conv1d(3, 8, 5), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()
        model = kt.Network(nn.Sequential(*layers, nn.Linear(8, 1)), kt.Plan(learning_rate=0.03))
    elif model == "gru":
        model = kt.Network(kt.GRU(16), kt.Plan(batch_size=16, learning_rate=0.02))
    result = kt.evaluate(amounts(), model, epochs=15, **QUICK)
    assert result.score.value < 0.6 * result.baseline.headline.value
    why = kt.explain(result, max_windows=16, background=4)
    assert why.method == "deep"
    assert_adds_up(result, why)
    assert kt.verify(why, draws=3, max_k=2).pgi[-1] > 0
    network = result.folds[0].estimator
    restored = type(network)(**network.get_params(deep=False)).restore(network.state())
    x = result.features.values[:4]
    np.testing.assert_array_equal(restored.predict(x), network.predict(x))


@pytest.mark.parametrize("model", ["linear", "forest"])
def test_only_the_true_explanation_is_supported(model):
    why = kt.explain(kt.evaluate(amounts(), model, **QUICK))
    assert kt.verify(why).verdict == "supported"
    rng = np.random.default_rng(0)
    false = [
        -why.values,
        rng.normal(size=why.values.shape),
        rng.permutation(why.values, axis=0),
        rng.permutation(why.values, axis=1),
    ]
    for values in false:
        assert kt.verify(replace(why, values=values), max_windows=64).verdict == "not-supported"
