import numpy as np
import pytest
from cohorts import amounts
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.models.fitting import fit_fold
from kinetrust.models.introspection import prediction_steps
from kinetrust.models.named import REGRESSORS
from kinetrust.models.storing import dump_steps, load_estimator

QUICK = {"features": "classic", "folds": 2, "protocols": [], "calibrate": False}


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_named_regressor_learns_and_is_stored(name):
    result = kt.evaluate(amounts(), name, tune=name in ("linear", "svm", "knn"), **QUICK)
    assert result.beats_guessing
    model, x = result.folds[0].estimator, result.features.values
    loaded = load_estimator(dump_steps(prediction_steps(model)), name)
    np.testing.assert_allclose(loaded.predict(x), model.predict(x))


def test_an_amount_has_no_classes_to_balance():
    with pytest.raises(kt.InputError, match="an amount has none"):
        kt.evaluate(amounts(), balance="smote")


def test_the_svm_does_not_depend_on_the_unit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    small, large = (REGRESSORS["svm"].build().fit(x, x[:, 0] * k).predict(x) for k in (1e-3, 1e3))
    np.testing.assert_allclose(small * 1e3, large / 1e3, atol=0.01)


@pytest.mark.parametrize("name", ["vote", "stack"])
def test_members_are_told_whose_each_row_is(name):
    result = kt.evaluate(amounts("person"), name, **QUICK)
    (fold, _), windows = result.folds, result.windows
    x, y = result.features.values[fold.train], result.task.targets(windows)[fold.train]
    alone = kt.RidgeRegression().fit(x, y, windows.person_codes[fold.train])
    np.testing.assert_allclose(fold.estimator.estimators_[0].coef_, alone.coef_, rtol=1e-4)


def test_covariates_are_all_but_unpenalised():
    metadata = {"age": np.arange(192) // 12 * 3.0 + 20}
    result = kt.evaluate(amounts("person", metadata=metadata), inputs=["age"], **QUICK)
    assert result.model.estimator.unpenalised == (len(result.features.features) - 1,)


@pytest.mark.parametrize(
    "model",
    [
        DummyRegressor(),
        make_pipeline(StandardScaler(), DummyRegressor()),
        GridSearchCV(DummyRegressor(), {"strategy": ["mean"]}, scoring="neg_mean_absolute_error"),
    ],
)
def test_people_weigh_alike_only_where_the_label_is_theirs(model):
    people = np.repeat(np.arange(4), [30, 2, 2, 2])
    x, y = np.zeros((36, 1)), people * 1.0
    assert fit_fold(model, x, y, people, 0).predict(x[:1]) == pytest.approx(1.5)
    y[0] = 24
    assert fit_fold(model, x, y, people, 0).predict(x[:1]) == pytest.approx(1)


@pytest.mark.parametrize("model", [DummyClassifier(), kt.Forest(), kt.LinearDiscriminant()])
def test_a_long_recording_does_not_tilt_the_classes(model):
    people = np.repeat(np.arange(4), [300, 20, 20, 20])
    x = np.zeros((360, 1))
    chances = fit_fold(model, x, people % 2, people, 0).predict_proba(x[:1])
    assert chances[0] == pytest.approx([0.5, 0.5], abs=0.02)
