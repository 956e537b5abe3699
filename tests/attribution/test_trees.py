import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import brute_force_shapley, feature_windows
from sklearn import ensemble, tree
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import kinetrust as kt


def problem(n_rows=300, n_features=6, n_classes=4, *, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_features))
    score = x[:, 0] + x[:, 1] * x[:, -1] + rng.normal(0, 0.5, n_rows)
    y = np.argsort(np.argsort(score)) * n_classes // n_rows
    x[rng.random(x.shape) < missing] = np.nan
    return x, y


def expected_output(structure, row, known, node=0):
    """Follow the row on known features, and the training counts on the others."""
    left, right = structure.children_left[node], structure.children_right[node]
    if left < 0:
        return structure.value[node].ravel()
    if structure.feature[node] in known:
        value = float(np.float32(row[structure.feature[node]]))
        goes_left = (
            structure.missing_go_to_left[node]
            if np.isnan(value)
            else value <= structure.threshold[node]
        )
        return expected_output(structure, row, known, left if goes_left else right)
    cover = structure.weighted_n_node_samples
    return sum(
        cover[child] / cover[node] * expected_output(structure, row, known, child)
        for child in (left, right)
    )


def on_thresholds(structure, x):
    """Put values on, just under and just over the thresholds, in both precisions."""
    rows = []
    for node in np.flatnonzero((structure.children_left >= 0) & np.isfinite(structure.threshold))[
        :4
    ]:
        exact = structure.threshold[node]
        near = np.float32(exact)
        for value in (exact, near, *np.nextafter(near, np.float32([-np.inf, np.inf]))):
            rows.append(x[node % len(x)].copy())
            rows[-1][structure.feature[node]] = value
    return np.array(rows).reshape(-1, x.shape[1])


@given(
    kind=st.sampled_from(
        [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier, tree.DecisionTreeRegressor]
    ),
    n_features=st.integers(2, 4),
    n_classes=st.integers(1, 5),
    depth=st.integers(1, 7),
    missing=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 999),
)
def test_small_trees_equal_brute_force(kind, n_features, n_classes, depth, missing, seed):
    x, y = problem(40, n_features, n_classes, missing=missing, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    model = kind(max_depth=depth, random_state=seed).fit(x, y, sample_weight=weights)
    rows = np.vstack([x[:3], on_thresholds(model.tree_, x)])
    for row, values in zip(rows, kt.tree_shap(model, rows), strict=True):
        expected = brute_force_shapley(
            lambda known, row=row: expected_output(model.tree_, row, known), n_features
        )
        np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "n_classes", "missing"),
    [
        (ensemble.RandomForestClassifier(10), 5, 0),
        (ensemble.RandomForestClassifier(10, class_weight="balanced"), 2, 0),
        (ensemble.RandomForestClassifier(10, min_samples_leaf=5), 3, 0.15),
        (ensemble.ExtraTreesClassifier(10), 4, 0),
        (ensemble.RandomForestRegressor(10), 200, 0),
        (ensemble.GradientBoostingClassifier(n_estimators=15, subsample=0.7), 2, 0),
        (ensemble.GradientBoostingRegressor(n_estimators=15), 50, 0),
        (ensemble.HistGradientBoostingClassifier(max_iter=10), 3, 0.15),
        (ensemble.HistGradientBoostingClassifier(max_iter=10), 2, 0),
        (ensemble.HistGradientBoostingRegressor(max_iter=10), 50, 0.15),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else str(value),
)
def test_agrees_with_shap(model, n_classes, missing):
    import shap

    x, y = problem(1500, 30, n_classes, missing=missing)
    model.set_params(random_state=0).fit(x, y)
    rows = x[:270].astype(np.float32).astype(float)
    if isinstance(model, ensemble.RandomForestClassifier):
        rows = np.vstack([rows, on_thresholds(model[0].tree_, x)])
    values = kt.tree_shap(model, rows)
    expected = shap.TreeExplainer(model).shap_values(rows, check_additivity=False)
    np.testing.assert_allclose(
        values if expected.ndim == 3 else values[..., -1], expected, atol=1e-8
    )
    np.testing.assert_array_equal(values, kt.tree_shap(model, rows, jobs=1))


def test_boosting_with_many_classes_adds_up():
    x, y = problem()
    model = ensemble.GradientBoostingClassifier(n_estimators=8).fit(x, y)
    scores = model.decision_function(x)
    np.testing.assert_allclose(
        kt.tree_shap(model, x).sum(axis=1), scores - scores.mean(axis=0), atol=1e-10
    )


@pytest.mark.parametrize("heavy", [1, 1e6])
def test_depth_60_on_distinct_features_stays_finite_and_adds_up(heavy):
    # Each split peels off one row. When the last row is heavy, every share is near 0 or 1.
    x, y = np.vstack([np.eye(60), np.zeros(60)]), np.r_[np.zeros(60), 1]
    weights = np.r_[np.ones(60), heavy]
    model = tree.DecisionTreeClassifier(random_state=0).fit(x, y, sample_weight=weights)
    assert model.get_depth() == 60
    rows = np.vstack([x, np.ones(60), np.random.default_rng(0).integers(2, size=(20, 60))])
    base = np.average(model.predict_proba(x), axis=0, weights=weights)
    np.testing.assert_allclose(
        kt.tree_shap(model, rows).sum(axis=1), model.predict_proba(rows) - base, atol=1e-6
    )


def test_depth_60_on_one_feature():
    x, y = np.column_stack([np.arange(61.0), np.zeros(61)]), np.arange(61) % 2
    model = tree.DecisionTreeClassifier(random_state=0).fit(x, y)
    assert model.get_depth() == 60
    values = kt.tree_shap(model, x)
    np.testing.assert_allclose(values[:, 0, 1], y - y.mean(), atol=1e-12)
    assert not values[:, 1].any()


def test_refusals():
    x, y = problem()
    named = pd.DataFrame(x, columns=list("abcdef"))
    forest = ensemble.RandomForestClassifier(2).fit(named, y)
    assert kt.tree_shap(forest, named[:0]).shape == (0, 6, 4)
    for model, rows, cause in [
        (SVC().fit(x, y), x, "not SVC"),
        (ensemble.RandomForestClassifier(), x, "not fitted"),
        (forest, x[:, :5], r"shaped \(rows, 6\)"),
        (forest, named[list("bacdef")], "in order"),
        (
            ensemble.GradientBoostingClassifier(n_estimators=1).fit(x, y),
            x * np.nan,
            "missing values",
        ),
        (tree.DecisionTreeClassifier().fit(x, np.column_stack([y, y])), x, "several targets"),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=1, categorical_features=[0]).fit(
                abs(x).round(), y
            ),
            x,
            "categorical",
        ),
    ]:
        with pytest.raises(kt.InputError, match=cause):
            kt.tree_shap(model, rows)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (make_pipeline(StandardScaler(), ensemble.ExtraTreesClassifier(5)), "tree"),
        (ensemble.GradientBoostingClassifier(n_estimators=5), "tree"),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), "tree"),
        (make_pipeline(PCA(), tree.DecisionTreeClassifier()), "sampling"),
        (ensemble.AdaBoostClassifier(n_estimators=3), "sampling"),
    ],
)
def test_explain_picks_tree_shap_where_it_is_right(model, method, n_classes):
    windows = feature_windows(n_classes=n_classes)
    windows.table.values[::7, 2] = np.nan
    why = kt.explain(kt.evaluate(windows, model, protocols=[]))
    assert why.method == method
    assert why.max_residual < 1e-5


def test_explain_gives_each_folds_own_tree_values():
    result = kt.evaluate(feature_windows(), "decision-tree", protocols=[])
    why, x = kt.explain(result), result.features.values
    for fold in result.folds:
        np.testing.assert_allclose(
            why.values[fold.test], kt.tree_shap(fold.estimator, x[fold.test]), atol=1e-6
        )
        shares = np.bincount(result.windows.class_codes[fold.train]) / len(fold.train)
        np.testing.assert_allclose(why.base[fold.test[0]], shares)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_the_base_value_of_a_weighted_forest_is_the_stated_one(bootstrap):
    x, y = problem()
    weights = np.where(y == 0, 9.0, 1.0)
    forest = ensemble.RandomForestClassifier(5, bootstrap=bootstrap, max_depth=4, random_state=0)
    chances = forest.fit(x, y, weights).predict_proba(x)
    stated = np.mean([member.tree_.value[0, 0] for member in forest.estimators_], axis=0)
    np.testing.assert_allclose(stated + kt.tree_shap(forest, x).sum(axis=1), chances, atol=1e-6)
    np.testing.assert_allclose(stated, np.bincount(y, weights) / weights.sum(), atol=0.05)
    assert np.abs(stated - chances.mean(axis=0)).max() > 0.1


@pytest.mark.parametrize(
    ("kind", "weighs_rows"),
    [(ensemble.GradientBoostingRegressor, True), (ensemble.HistGradientBoostingRegressor, False)],
)
def test_the_base_value_of_weighted_boosting_is_the_stated_one(kind, weighs_rows):
    x, y = problem()
    weights = np.where(y == 0, 9.0, 1.0)
    model = kind(max_depth=2, random_state=0).fit(x, y, sample_weight=weights)
    outputs = model.predict(x)
    stated = np.average(outputs, weights=weights if weighs_rows else None)
    np.testing.assert_allclose(stated + kt.tree_shap(model, x).sum(axis=(1, 2)), outputs, atol=1e-6)
