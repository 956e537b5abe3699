from dataclasses import replace

import numpy as np
import pytest
from samples import feature_windows
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline

import kinetrust as kt
from kinetrust.attribution.verify import replaced_probabilities


def test_a_true_explanation_is_supported(check):
    assert check.verdict == "supported"
    assert (check.pgi > check.random_band[1]).all()
    assert (check.random_band[0] <= check.random).all()
    assert check.pgu.mean() < check.random.mean()
    assert check.advantage.value == pytest.approx((check.pgi - check.random).mean())


def test_shuffled_attributions_are_not_supported(why):
    # A 95% interval lies above zero by chance once in forty times, so several shuffles are tried.
    verdicts = []
    for seed in range(8):
        shuffled = shuffle_groups(why, np.random.default_rng(seed))
        verdicts.append(kt.verify(shuffled, seed=seed, max_windows=400).verdict)
    assert verdicts.count("not-supported") >= 7


def shuffle_groups(why, rng):
    """Give each window's group totals to other groups."""
    shares = why.membership("group")[1]
    totals = np.einsum("wfc,fg->wgc", why.values, shares, optimize=True)
    order = rng.permuted(np.tile(np.arange(totals.shape[1]), (len(totals), 1)), axis=1)
    values = np.zeros_like(why.values)
    values[:, shares.argmax(axis=0)] = np.take_along_axis(totals, order[..., None], axis=1)
    return replace(why, values=values)


def test_an_empty_explanation_is_not_supported(why):
    assert kt.verify(replace(why, values=0 * why.values)).verdict == "not-supported"


def test_a_sampled_explanation_is_checked_too():
    why = kt.explain(kt.evaluate(feature_windows(n_features=8), GaussianNB(), protocols=[]))
    assert kt.verify(why).verdict == "supported"
    assert kt.verify(replace(why, values=why.values[:, ::-1])).verdict == "not-supported"


@pytest.mark.parametrize(
    ("size", "cause"), [({"n_people": 4}, "5 people"), ({"n_features": 3}, "4 groups")]
)
def test_too_little_is_inconclusive(size, cause):
    check = kt.verify(kt.explain(kt.evaluate(feature_windows(**size), "linear", protocols=[])))
    assert check.verdict == "inconclusive"
    assert cause in check.reason


def test_both_ways_of_replacing_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    x, donors, groups = (
        rng.normal(size=(30, 7)),
        rng.normal(size=(30, 7)),
        np.array([0, 1, 1, 2, 3, 3, 0]),
    )
    model = kt.LinearDiscriminant().fit(x, np.arange(30) % 3)
    orders = rng.permuted(np.tile(np.arange(4), (30, 2, 1)), axis=2)[..., :3]
    expected = np.empty((30, 2, 3, 3))
    for row, draw, k in np.ndindex(30, 2, 3):
        mixed = np.where(np.isin(groups, orders[row, draw, : k + 1]), donors[row], x[row])
        expected[row, draw, k] = model.predict_proba([mixed])[0]
    for estimator in (model, Pipeline([("hidden", model)])):
        np.testing.assert_allclose(
            replaced_probabilities(estimator, x, donors, orders, groups, 3), expected
        )


def test_a_model_that_nothing_moves_is_checked_harder_and_never_refuted():
    windows = feature_windows(n_features=100, n_classes=2)
    values = windows.table.values + 40 * windows.class_codes[:, None].astype(np.float32)
    easy = replace(windows, table=replace(windows.table, values=values))
    why = kt.explain(kt.evaluate(easy, "linear", protocols=[], calibrate=False))
    check = kt.verify(why, max_k=10)
    assert (check.verdict, "hardly moves it" in check.reason) == ("inconclusive", True)
    assert len(kt.verify(why).pgi) == 40
