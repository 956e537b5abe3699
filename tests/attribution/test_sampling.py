import numpy as np
import pytest
from samples import brute_force_shapley, noise_windows

import kinetrust as kt
from kinetrust.attribution.sampling import sample_shap


def model(x):
    return np.column_stack([np.tanh(x[:, 0] * x[:, 1] * x[:, 2] + x[:, 3]), x[:, :4].max(axis=1)])


@pytest.mark.parametrize("groups", [[0, 1, 2, 3, 4], [0, 1, 2, 0, 3]])
def test_sampling_converges_to_brute_force_within_its_standard_errors(groups):
    rng, groups = np.random.default_rng(0), np.array(groups)
    x, background = rng.normal(size=(3, 5)), rng.normal(size=(8, 5))

    def exact(row):
        def worth(present):
            return model(np.where(np.isin(groups, list(present)), row, background)).mean(axis=0)

        return brute_force_shapley(worth, groups.max() + 1)

    expected, errors = np.array([exact(row) for row in x]), []
    for repeats in (2, 2000):
        found = sample_shap(model, x, np.tile(background, (repeats, 1)), groups, rng)
        errors.append(np.abs(found.values - expected).max())
        assert (np.abs(found.values - expected) <= 4 * found.errors + 1e-12).all()
        np.testing.assert_allclose(found.base + found.values.sum(axis=1), model(x), atol=1e-12)
        np.testing.assert_allclose(found.values[:, -1], 0, atol=1e-12)
    assert errors[1] < min(0.005, errors[0] / 5)


def test_standard_errors_match_the_scatter_between_runs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 4))
    runs = [sample_shap(model, x, rng.normal(size=(16, 4)), np.arange(4), rng) for _ in range(300)]
    claimed = np.sqrt(np.mean([run.errors**2 for run in runs], axis=0))
    np.testing.assert_allclose(claimed, np.std([run.values for run in runs], axis=0), rtol=0.15)


def test_sampling_over_groups_or_features():
    windows = noise_windows(np.arange(60) % 2, np.arange(60) // 20, channels=["a"], shift=2)
    result = kt.evaluate(windows, "naive-bayes", protocols=[])
    groups, features = (
        kt.explain(result, sample_over=over, max_windows=6) for over in (None, "features")
    )
    assert features.features == result.features.features
    assert len(groups.features) == len({feature.group for feature in features.features})
    assert (
        groups.importance("group").names[0] == features.importance("group").names[0] == "a: level"
    )
    assert groups.errors.shape == groups.values.shape
