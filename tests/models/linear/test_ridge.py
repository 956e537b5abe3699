import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kinetrust import RidgeRegression
from kinetrust.data.splits import Split, split_inside
from kinetrust.models.linear.penalty import PENALTIES
from kinetrust.models.linear.scatter import WITHIN_PERSON, Table


def problem(n_rows, n_features, n_people=20, seed=0):
    rng, people = np.random.default_rng(seed), np.arange(n_rows) * n_people // n_rows
    x = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_people, n_features))[people]
    y = x[:, :5].sum(axis=1) + rng.normal(size=n_people)[people] + rng.normal(size=n_rows)
    x = x * rng.lognormal(0, 3, n_features) + 100
    x[:, -1] = 0.1
    return x, y + 50, people


def reference(x, y, penalty):
    return make_pipeline(StandardScaler(), Ridge(penalty * len(x))).fit(x, y)


def folds(splitter, people):
    return [Split(*split) for split in splitter.split(people, groups=people)]


@pytest.mark.parametrize("shape", [(300, 12), (5000, 6), (80, 80), (40, 200)])
def test_agrees_with_scikit_learn(shape):
    x, y, people = problem(*shape)
    ours, new = RidgeRegression().fit(x, y, people), (x + x[::-1]) / 2
    np.testing.assert_allclose(ours.predict(new), reference(x, y, ours.penalty_).predict(new))


@pytest.mark.parametrize("shape", [(300, 12), (200, 60), (40, 200)])
def test_the_penalty_has_the_least_error_on_held_out_people(shape):
    x, y, people = problem(*shape)
    splits = split_inside(0 * people, people, 5, 0)
    errors = [
        sum(abs(reference(x[a], y[a], penalty).predict(x[b]) - y[b]).sum() for a, b in splits)
        for penalty in PENALTIES
    ]
    chosen = RidgeRegression().fit(x, y, people).penalty_
    assert errors[PENALTIES.tolist().index(chosen)] == pytest.approx(min(errors), rel=1e-3)


@pytest.mark.filterwarnings("ignore:The groups")
@pytest.mark.parametrize("n_untested", [0, 25])
@pytest.mark.parametrize("splitter", [GroupKFold(20), GroupKFold(6), KFold(10, shuffle=True)])
def test_folds_from_sums_equal_refitting(splitter, n_untested):
    x, y, people = problem(400, 50)
    x[:, 7] *= 1e-9 * (people == 3)
    splits = [
        Split(a[n_untested * (i % 2) :], b) for i, (a, b) in enumerate(folds(splitter, people))
    ]
    models = RidgeRegression().fit_folds(Table(x, y, people), splits, step="", jobs=2)
    for (train, _), model in zip(splits, models, strict=True):
        refitted = reference(x[train], y[train], model.penalty_)
        np.testing.assert_allclose(model.predict(x), refitted.predict(x), atol=1e-4)


def test_a_held_out_person_cannot_reach_their_model():
    x, y, people = problem(400, 50)
    splits, theirs = folds(GroupKFold(20), people), []
    for _ in range(2):
        model = RidgeRegression().fit_folds(Table(x, y, people), splits, step="", jobs=1)[7]
        theirs.append([model.penalty_, model.intercept_, *model.coef_])
        x[splits[7].test] *= -1e6
        y[splits[7].test] *= 1e6
    assert theirs[0] == theirs[1]


@pytest.mark.parametrize("n_features", [8, 300])
def test_with_one_label_each_people_weigh_alike(n_features):
    x, _, people = problem(200, n_features)
    rows = np.r_[0:200, np.tile(np.arange(10), 3)]
    x, people = x[rows], people[rows]
    y, sizes = np.random.default_rng(0).normal(size=20)[people], np.bincount(people)[people]
    means = np.array([x[people == person].mean(axis=0) for person in people])
    pulled = (means + WITHIN_PERSON**0.5 * (x - means))[:, :-1]
    scaler = StandardScaler().fit(pulled, sample_weight=1 / sizes)
    expected = Ridge(0.5 * 20).fit(scaler.transform(pulled), y, 1 / sizes)
    ours = RidgeRegression(0.5).fit(x, y, people)
    np.testing.assert_allclose(ours.predict(x), expected.predict(scaler.transform(x[:, :-1])))


def test_an_unpenalised_column_keeps_its_whole_weight():
    x, _, people = problem(200, 300)
    y = 3 * x[:, 4] + np.random.default_rng(0).normal(0, x[:, 4].std(), 200)
    model = RidgeRegression(unpenalised=[4]).fit(x, y, people)
    assert model.coef_[4] == pytest.approx(3, rel=0.1)


@parametrize_with_checks([RidgeRegression()])
@pytest.mark.filterwarnings("ignore")
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
