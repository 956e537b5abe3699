"""Named models, and what is fitted inside each fold."""

from dataclasses import replace

import numpy as np
import pytest
import threadpoolctl
from samples import codes, feature_windows, noise_windows
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import kinetrust as kt
from kinetrust.models.named import MODELS, model_name

FOR_ANY_FEATURES = [
    name for name, model in MODELS.items() if model.home and model.features == "auto"
]
EXACT = {"linear": "linear", "logistic": "linear"} | dict.fromkeys(
    ["forest", "extra-trees", "gradient-boosting", "decision-tree"], "tree"
)


@pytest.mark.parametrize("name", FOR_ANY_FEATURES)
def test_every_named_model_goes_the_whole_way(name):
    windows = feature_windows(n_people=5, n_rows=40, n_classes=2)
    windows.table.values[::9, 3] = np.nan
    result = kt.evaluate(windows, name, protocols=[])
    why = kt.explain(result)
    assert result.accuracy.value > 0.8
    assert (why.method, why.max_residual < 1e-4) == (EXACT.get(name, "sampling"), True)
    assert kt.verify(why).verdict == "supported"


@pytest.mark.parametrize("name", [name for name in FOR_ANY_FEATURES if name != "stack"])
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
    assert worst.behind.low > 0.2
    alone = kt.evaluate(windows, "naive-bayes", protocols=[])
    assert result.ranking[names.index("naive-bayes")].accuracy == alone.accuracy


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (CalibratedClassifierCV(FrozenEstimator(GaussianNB())), {}, "FrozenEstimator"),
        (CalibratedClassifierCV(GridSearchCV(GaussianNB(), {})), {}, "`estimator__cv` lies inside"),
        (GridSearchCV(GaussianNB(), {}), {"balance": "over"}, "after a resampler"),
        (SVC(kernel="precomputed"), {}, "failed in the fold that tests 0.*square"),
    ],
)
def test_models_that_would_leak_or_cannot_fit(model, options, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.evaluate(feature_windows(), model, **options)


def test_any_step_of_a_pipeline_is_split_by_person():
    model = make_pipeline(make_pipeline(RFECV(LogisticRegression(), cv=5)), GaussianNB())
    fold = kt.evaluate(feature_windows(), model, protocols=[]).folds[0]
    assert [len(test) for _, test in fold.estimator[0][0].cv] == [30] * 5


def test_tuning_with_one_label_a_person():
    people = np.repeat(np.arange(5), 20)
    windows = noise_windows(people % 2, people, channels=["a"], shift=3)
    for fold in kt.evaluate(windows, "logistic", tune=True, protocols=[]).folds:
        assert np.isfinite(fold.estimator.cv_results_["mean_test_score"]).all()


def test_a_model_too_large_for_one_person_skips_only_that_protocol():
    windows = replace(feature_windows(n_rows=14), adjacency_known=True)
    result = kt.evaluate(windows, QuadraticDiscriminantAnalysis())
    assert "failed in the fold" in result.skipped["same_subject"]
    assert result.accuracy.value > 0.7


def test_a_sensor_that_one_person_lacks():
    windows = feature_windows(n_people=2, n_classes=2)
    windows.table.values[:30, 2] = np.nan
    assert kt.evaluate(windows, "gradient-boosting", protocols=[]).folds[1].estimator.n_iter_ == 100


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_liblinears_shared_generator_does_not_depend_on_jobs():
    windows, model = feature_windows(n_rows=150, n_features=30), LinearSVC(dual=True, max_iter=50)
    one, two = (kt.evaluate(windows, model, protocols=[], jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(
        *(own.predictions["new_subject"].probabilities for own in (one, two))
    )


def test_class_weights_in_a_grid_are_by_name():
    windows = noise_windows([1, 2, 3] * 20, np.arange(60) // 15, channels=["a"])
    search = GridSearchCV(SVC(), {"class_weight": [{1: 1e3, 2: 1e-3, "3": 1e-3}]})
    assert not kt.evaluate(windows, search, protocols=[]).predictions["new_subject"].predicted.any()


def test_only_mean_imputation_counts_as_linear():
    windows = feature_windows()
    windows.table.values[77, 0] = np.nan
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=9), LogisticRegression())
    why = kt.explain(kt.evaluate(windows, model, protocols=[]))
    assert (why.method, why.max_residual < 1e-5) == ("sampling", True)


@pytest.mark.parametrize("one_label_each", [False, True])
def test_noise_is_not_said_to_be_inflated(one_label_each):
    windows, gaps = feature_windows(6, 10, n_features=10, n_classes=2), []
    if one_label_each:
        windows = replace(windows, labels=np.array(["a", "b"])[windows.person_codes % 2])
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=(60, 10)).astype("f4")
        noisy = replace(windows, table=replace(windows.table, values=noise))
        result = kt.evaluate(noisy, "linear", protocols=["mixed"], calibrate=False)
        gaps.append(result.inflation.value)
        assert not codes(result) & {"identity-shortcut", "inflated-by-mixing"}
    assert max(gaps) > (0.1 if one_label_each else 0.03)


def test_one_window_a_person_cannot_be_recognised():
    for seed in range(6):
        result = kt.evaluate(feature_windows(14, 1, n_classes=2), "decision-tree", seed=seed)
        assert not codes(result) & {"identity-shortcut", "inflated-by-mixing"}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model", ["linear", "naive-bayes"])
def test_a_model_with_nothing_to_go_on(model):
    windows = feature_windows()
    windows.table.values[:] = 1
    result = kt.evaluate(windows, model)
    assert "Nothing to report" in kt.report(result, kt.explain(result)).html
