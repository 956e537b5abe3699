import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import feature_windows
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import kinetrust as kt
from kinetrust.attribution.explanation import with_every_class
from kinetrust.data.features import with_copies
from kinetrust.datasets.simulated import PLANTED_SOURCES
from kinetrust.reporting.explanation_views import explanation_views


def test_values_add_up_to_each_folds_own_scores(why, result):
    assert (why.method, len(why.rows)) == ("linear", len(result.windows))
    for fold in result.folds:
        scores = fold.estimator.decision_function(result.features.values[fold.test])
        totals = (why.base + why.values.sum(axis=1, dtype=float))[fold.test]
        np.testing.assert_allclose(totals, scores - scores.mean(axis=1, keepdims=True), atol=1e-3)
    assert 0 < why.max_residual < 1e-3
    assert replace(why, values=why.values * 1.01).max_residual > 1


@pytest.mark.filterwarnings("ignore")
def test_linear_values_agree_with_shap():
    import shap

    result = kt.evaluate(feature_windows(), LogisticRegression(), protocols=[])
    why, x = kt.explain(result), result.features.values
    for fold in result.folds:
        masker = shap.maskers.Independent(x[fold.train], max_samples=len(x))
        expected = shap.LinearExplainer(fold.estimator, masker).shap_values(x[fold.test])
        np.testing.assert_allclose(why.values[fold.test], expected, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (make_pipeline(StandardScaler(), PCA(3), RidgeClassifier()), "linear"),
        (make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression()), "sampling"),
        (GaussianNB(), "sampling"),
    ],
)
def test_the_method_suits_the_model(model, method, n_classes):
    windows = feature_windows(n_classes=n_classes)
    why = kt.explain(kt.evaluate(windows, model, protocols=[]))
    assert why.method == method
    assert why.max_residual < 1e-4
    assert why.importance("feature").names[0] in ("f0", "f1")


def test_an_empty_cell_contributes_nothing():
    windows = feature_windows()
    windows.table.values[::3, 0] = np.nan
    why = kt.explain(kt.evaluate(windows, "linear", protocols=[]))
    assert why.method == "linear"
    assert why.max_residual < 1e-4
    assert not why.values[::3, 0].any()


def test_the_planted_source_of_each_class_ranks_first(why, cohort):
    names, members = why.membership("source")
    for code, label in enumerate(cohort.classes):
        shares = why.profiles.separation.shares(code, members).values
        assert names[shares.argmax()] == PLANTED_SOURCES[label] or label == "standing"


@pytest.mark.parametrize("label", ["sitting", "walking", "turning", "tremor"])
def test_the_planted_source_ranks_first_overall(label):
    windows = kt.window(kt.simulate(people=8, classes=["standing", label], seed=1))
    shares = kt.explain(kt.evaluate(windows, protocols=[])).importance("source").shares
    assert max(shares, key=shares.get) == PLANTED_SOURCES[label]
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("by", ["source", "signal", "family", "group"])
def test_grouping_keeps_the_total(why, by):
    grouped = why.evidence @ why.membership(by)[1]
    margins = why.toward_decision(why.outputs)
    np.testing.assert_allclose(
        grouped.sum(axis=1) + why.toward_decision(why.base), margins, atol=1e-2
    )
    assert (margins >= 0).all()


def test_the_background_is_the_training_people_alone(result, why):
    fold = result.folds[0]
    learnt, origins = with_copies(result.features.values, result.features.augmented, fold.train)
    # A window shares its weight with its tilted copies.
    mean = np.average(learnt, axis=0, weights=1 / np.bincount(origins)[origins])
    scores = fold.estimator.decision_function(mean[None])[0]
    np.testing.assert_allclose(why.base[fold.test[0]], scores - scores.mean(), atol=1e-3)


def test_a_sample_takes_from_every_person(result):
    why = kt.explain(result, max_windows=40)
    assert np.bincount(result.windows.person_codes[why.rows]).tolist() == [5] * 8


@pytest.mark.parametrize("model", ["linear", "decision-tree"])
def test_a_mistake_is_shown_against_the_true_class(model):
    windows = feature_windows(n_classes=5)
    why = kt.explain(kt.evaluate(windows, model, protocols=[]))
    mistakes = [e for e in explanation_views(why)["examples"] if e["label"] != e["predicted"]]
    assert len(mistakes) > 10
    for example in mistakes:
        outputs = why.outputs[example["where"]["window"]]
        assert example["rival"] == example["label"]
        lead = outputs[example["predicted"]] - outputs[example["label"]]
        assert example["base"] + sum(example["pushes"]) == pytest.approx(lead, abs=0.05)


def test_a_class_that_the_fold_never_saw_is_no_rival():
    windows = feature_windows()
    windows = replace(windows, labels=np.where(np.arange(len(windows)) < 5, "rare", windows.labels))
    why = kt.explain(kt.evaluate(windows, "linear", protocols=[]))
    assert [why.rival_of(place) for place in range(5)] == why.rivals[:5].tolist()


def test_a_sample_gains_the_classes_that_it_lacks(result):
    codes, rows = result.windows.class_codes, result.tested.rows
    places = with_every_class(result, rows, np.flatnonzero(codes == 0)[:3])
    assert np.bincount(codes[places]).tolist() == [3] + [1] * codes.max()


def test_many_columns_are_grouped_as_few_are(monkeypatch):
    rng, rows = np.random.default_rng(0), np.arange(120)
    x = rng.normal(size=(120, 6)) + np.outer(rows % 2, [3, 0, 0, 1, 0, 0])
    frame = pl.DataFrame(x).with_columns(subject=rows // 20, label=np.array(["a", "b"])[rows % 2])
    result = kt.evaluate(kt.window(kt.load(frame)), model="linear", protocols=[])
    found = []
    for most in (512, 1):
        monkeypatch.setattr("kinetrust.attribution.explanation._MOST_DENSE", most)
        why = kt.explain(result)
        found.append((why.importance("group").names, str(why), str(kt.verify(why))))
    assert found[0] == found[1]


def test_windows_are_sampled_only_where_not_all_fit(monkeypatch):
    module = sys.modules["kinetrust.attribution.explain"]
    result = kt.evaluate(feature_windows(), "linear", protocols=[])
    monkeypatch.setattr(module, "_SAMPLE", 60)
    monkeypatch.setattr(module, "_MOST_VALUES", 180 * 5 * 3)
    assert len(kt.explain(result).rows) == 180
    monkeypatch.setattr(module, "_MOST_VALUES", 179 * 5 * 3)
    assert np.bincount(result.windows.person_codes[kt.explain(result).rows]).tolist() == [10] * 6
