"""Named models, and what is fitted inside each fold."""

import numpy as np
import pytest
import threadpoolctl
from samples import feature_windows, noise_windows
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB

import kinetrust as kt
from kinetrust.models.named import MODELS, model_name

EXACT = {"linear": "linear", "logistic": "linear"} | dict.fromkeys(
    ["forest", "extra-trees", "gradient-boosting", "decision-tree"], "tree"
)


@pytest.mark.parametrize("name", MODELS)
def test_every_named_model_goes_the_whole_way(name):
    windows = feature_windows(n_people=5, n_rows=40, n_classes=2)
    windows.table.values[::9, 3] = np.nan
    result = kt.evaluate(windows, name, protocols=[])
    why = kt.explain(result)
    assert result.accuracy.value > 0.8
    assert (why.method, why.max_residual < 1e-4) == (EXACT.get(name, "sampling"), True)
    assert kt.verify(why).verdict == "supported"


@pytest.mark.parametrize("name", MODELS)
def test_every_named_model_can_be_tuned_with_balancing(name):
    result = kt.evaluate(
        feature_windows(n_people=2, n_rows=30, n_classes=2),
        name,
        protocols=[],
        tune=True,
        balance="smote",
    )
    assert len(result.folds[0].estimator.best_params_) == len(MODELS[name].grid)
    assert kt.explain(result).method == EXACT.get(name, "sampling")


def test_names_and_the_default_for_ready_features():
    spelled = ["Random Forest", "extra_trees", "k-NN", "logistic-regression", "SVM", "tree"]
    assert [*map(model_name, spelled)] == [
        "forest",
        "extra-trees",
        "knn",
        "logistic",
        "svm",
        "decision-tree",
    ]
    assert kt.evaluate(feature_windows(n_people=2), protocols=[]).model.name == "forest"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("naive-bayes", {"tune": True}),
        (
            GridSearchCV(
                GaussianNB(),
                {"var_smoothing": [1e-9, 1]},
                cv=KFold(3, shuffle=True, random_state=0),
            ),
            {},
        ),
        (CalibratedClassifierCV(GaussianNB(), cv=3), {}),
    ],
)
def test_inner_splits_keep_people_apart(model, options):
    windows = feature_windows()
    for fold in kt.evaluate(windows, model, protocols=[], **options).folds:
        people = windows.subjects[fold.train]
        assert len(fold.estimator.cv) == 3
        assert not any(set(people[train]) & set(people[test]) for train, test in fold.estimator.cv)


class Witness(DummyClassifier):
    def fit(self, x, y, subjects=None):
        self.subjects_ = subjects
        self.threads_ = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
        return super().fit(x, y)


def test_an_estimator_can_ask_for_subjects_and_gets_one_thread():
    windows = feature_windows()
    for fold in kt.evaluate(windows, Witness(), protocols=[], jobs=2).folds:
        np.testing.assert_array_equal(fold.estimator.subjects_, windows.person_codes[fold.train])
        assert fold.estimator.threads_ == {1}


class Recorder(DummyClassifier):
    def fit(self, x, y):
        self.seen_ = x, y
        return super().fit(x, y)


@pytest.mark.parametrize("balance", ["smote", "over", "under"])
def test_balancing_uses_only_the_training_people(balance):
    people = np.repeat(np.arange(4), 20)
    labels = np.where(np.arange(80) % 20 < 3, "rare", "common")
    labels[[5, 25]] = "lone"
    windows = noise_windows(labels, people, channels=["a"])
    windows.signal.arrays[0][:] += 1e3
    result = kt.evaluate(windows, Recorder(), protocols=[], balance=balance)
    assert len(result.predictions["new_subject"].rows) == 80
    for fold in result.folds:
        (x, y), train = fold.estimator[-1].seen_, result.features.values[fold.train]
        counts = np.bincount(windows.class_codes[fold.train])
        assert np.bincount(y).tolist() == [counts.min() if balance == "under" else counts.max()] * 3
        assert (x.max(axis=0) <= train.max(axis=0) + 1e-3).all()
        assert (len(np.unique(x.round(3), axis=0)) > len(train)) == (balance == "smote")


def test_several_models_are_ranked_by_paired_differences():
    windows = feature_windows()
    result = kt.evaluate(windows, [DummyClassifier(), "linear", "naive-bayes", "lda"])
    names = [model.name for model in result.ranking]
    assert (result.model.name, names[-1]) == ("DummyClassifier", "DummyClassifier")
    assert set(names[:3]) == {"linear", "linear 2", "naive-bayes"}
    best, *_, worst = result.ranking
    assert best.behind == (0, 0, 0)
    assert worst.behind.value == pytest.approx(best.accuracy.value - result.accuracy.value)
    assert worst.behind.low > 0.3
    alone = kt.evaluate(windows, "naive-bayes", protocols=[])
    assert result.ranking[names.index("naive-bayes")].accuracy == alone.accuracy
