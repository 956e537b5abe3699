"""Votes and stacks, from the folds to the exported file."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from samples import feature_windows
from sklearn.ensemble import ExtraTreesClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.deployment.final import final_model
from kinetrust.models.predicting import probabilities

TREES = [
    ("forest", kt.Forest(7)),
    ("extra", make_pipeline(StandardScaler(), ExtraTreesClassifier(5))),
]
LINEAR = [("lda", kt.LinearDiscriminant()), ("ridge", RidgeClassifier())]
MIXED = [LINEAR[0], TREES[0], ("unused", "drop"), ("bayes", GaussianNB())]
CASES = {
    "soft trees": (VotingClassifier(TREES, voting="soft", weights=[3, 1]), "tree"),
    "soft mixed": (VotingClassifier(MIXED, voting="soft", weights=[1, 2, 9, 1]), "sampling"),
    "hard": (VotingClassifier(MIXED), "sampling"),
    "stacked trees": (StackingClassifier(TREES, cv=3), "tree"),
    "stacked trees, into ours": (StackingClassifier(TREES, kt.LinearDiscriminant(), cv=2), "tree"),
    "stacked scores": (
        StackingClassifier(LINEAR, RidgeClassifier(), stack_method="decision_function"),
        "linear",
    ),
    "stacked labels": (StackingClassifier(MIXED, stack_method="predict", cv=2), "sampling"),
    "passthrough": (StackingClassifier(MIXED, GaussianNB(), passthrough=True, cv=2), "sampling"),
}


def evaluate(windows, model, **options):
    return kt.evaluate(windows, model, protocols=[], folds=2, calibrate=False, **options)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("case", CASES)
def test_an_ensemble_is_explained_and_exported(case, n_classes, tmp_path):
    model, method = CASES[case]
    windows = feature_windows(n_people=6, n_rows=30, n_classes=n_classes)
    result, x = evaluate(windows, model), windows.table.values
    why = kt.explain(result, max_windows=60)
    assert (why.method, why.max_residual < 1e-4) == (method, True)
    assert kt.verify(why).verdict == "supported"
    session = onnxruntime.InferenceSession(kt.export(result, tmp_path / "model.onnx"))
    expected = probabilities(final_model(result).estimator, x, n_classes)
    given = session.run(["probabilities"], {"features": x})[0]
    np.testing.assert_allclose(given, expected, atol=1e-3)


def test_a_votes_values_are_the_weighted_mean_of_its_members():
    windows = feature_windows(n_people=4, n_rows=30, n_classes=3)
    result = evaluate(windows, CASES["soft trees"][0])
    fold = result.folds[0]
    (forest, (scale, extra)), x = fold.estimator.estimators_, windows.table.values[fold.test]
    expected = 0.75 * kt.tree_shap(forest, x) + 0.25 * kt.tree_shap(extra, scale.transform(x))
    np.testing.assert_allclose(kt.explain(result, rows=fold.test).values, expected, atol=1e-6)


def test_a_stack_learns_from_predictions_for_people_whom_its_members_never_saw():
    windows = feature_windows(n_people=8, n_rows=20, n_classes=2)
    fold = evaluate(windows, StackingClassifier(LINEAR, cv=3)).folds[0]
    people = windows.person_codes[fold.train]
    assert len(fold.estimator.cv) == 3
    assert not any(np.isin(people[test], people[train]).any() for train, test in fold.estimator.cv)


def test_members_that_keep_training_rows_are_exported_only_on_request(tmp_path):
    vote = VotingClassifier([("knn", KNeighborsClassifier()), *LINEAR])
    with pytest.raises(kt.InputError, match="KNeighborsClassifier keeps the features"):
        kt.export(evaluate(feature_windows(n_people=4), vote), tmp_path / "model.onnx")


def test_a_network_votes_with_empty_cells(tmp_path):
    windows = feature_windows(n_people=4, n_rows=30, n_classes=2)
    values = windows.table.values.copy()
    values[::7, 2] = np.nan
    windows = replace(windows, table=replace(windows.table, values=values))
    members = [("net", kt.Network(kt.MLP(), epochs=3)), LINEAR[0]]
    result = evaluate(windows, VotingClassifier(members, voting="soft"))
    assert kt.explain(result, max_windows=4).max_residual < 1e-5
    assert kt.export(result, tmp_path / "model.onnx").exists()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("stack", {"tune": True}, "inner folds of its own"),
        ("stack", {"balance": "over"}, "inner folds of its own"),
        (VotingClassifier([("a", GridSearchCV(LogisticRegression(), {}))]), {}, "people apart"),
    ],
)
def test_inner_folds_that_could_mix_people_are_refused(model, options, message):
    with pytest.raises(kt.InputError, match=message):
        evaluate(feature_windows(n_people=4), model, **options)
