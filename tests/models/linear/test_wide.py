import numpy as np
import pytest

import kinetrust as kt
from kinetrust import LinearDiscriminant
from kinetrust.data.features import Copies
from kinetrust.models.linear import wide
from kinetrust.models.linear.scatter import Table

PEOPLE = np.arange(160) // 20
SUBSETS = [np.flatnonzero(person != PEOPLE) for person in range(8)]


@pytest.fixture(autouse=True)
def small_tables_share(monkeypatch):
    monkeypatch.setattr(wide, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(wide, "_ROWS_A_CLASS", 0)


def problem(n_features=300):
    rng = np.random.default_rng(0)
    y = np.arange(len(PEOPLE)) % 3
    # Only the last person has this class.
    y[-4:] = 3
    habits, means = rng.normal(size=(8, n_features)), rng.normal(size=(4, n_features))
    x = rng.normal(size=(len(y), 20)) @ rng.normal(size=(20, n_features)) + habits[PEOPLE]
    x = (x + means[y] + rng.normal(size=x.shape) + 50) * rng.lognormal(0, 3, n_features)
    x[:, 0] = 0.1
    return x.astype("f4"), y


def compare(table, monkeypatch):
    """Give how many folds were left to be solved by themselves."""
    fit_rows, alone = LinearDiscriminant.fit_rows, []
    copies = table.augmented
    copies = copies and copies._replace(values=copies.values.astype(float))
    exact = Table(table.x.astype(float), table.y, augmented=copies)
    expected = [LinearDiscriminant().fit_rows(exact, rows) for rows in SUBSETS]
    monkeypatch.setattr(LinearDiscriminant, "fit_rows", lambda *a: alone.append(1) or fit_rows(*a))
    models = LinearDiscriminant().fit_wide(table, SUBSETS, step="", jobs=2)
    for model, other, rows in zip(models, expected, SUBSETS, strict=True):
        ours, theirs = (each.class_scores(table.x[rows]) for each in (model, other))
        assert model.classes_.tolist() == other.classes_.tolist()
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.ptp(theirs))
    return len(alone)


@pytest.mark.parametrize("has_copies", [False, True])
def test_each_fold_ends_at_its_own_solution(has_copies, monkeypatch):
    x, y = problem()
    places = np.where(np.arange(len(x)) % 4, -1, np.arange(len(x)) // 4)
    copies = Copies(np.float32(1.01) * x[::4, None], places) if has_copies else None
    assert compare(Table(x, y, augmented=copies), monkeypatch) == 0


@pytest.mark.parametrize("wildness", [1e2, 1e5, 1e12])
def test_a_wild_person_does_not_reach_the_fold_that_lacks_them(wildness):
    x, y = problem()
    calm = LinearDiscriminant().fit_wide(Table(x, y), SUBSETS, step="", jobs=1)[0]
    x[PEOPLE == 0] *= wildness
    wild = LinearDiscriminant().fit_wide(Table(x, y), SUBSETS, step="", jobs=1)[0]
    ours, theirs = (model.class_scores(x[PEOPLE > 0]) for model in (wild, calm))
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.ptp(theirs))


def test_a_fold_that_does_not_converge_is_solved_by_itself(monkeypatch):
    monkeypatch.setattr(wide, "_MOST_STEPS", 2)
    assert compare(Table(*problem()), monkeypatch) == len(SUBSETS)


def test_a_run_gives_what_solving_each_fold_by_itself_gives(monkeypatch):
    windows = kt.window(kt.simulate(people=6, seconds_per_class=10))
    inverse, shared = wide._Folds.inverse, []
    monkeypatch.setattr(wide._Folds, "inverse", lambda *a: shared.append(1) or inverse(*a))
    ours = kt.evaluate(windows, protocols=["mixed"], align=False)
    # New people, and the shuffled folds with and without overlap. Calibration's overlap too little.
    assert len(shared) == 2
    monkeypatch.setattr(wide, "_MOST_ROWS", 0)
    theirs = kt.evaluate(windows, protocols=["mixed"], align=False)
    for name, tested in ours.predictions.items():
        expected = theirs.predictions[name].probabilities
        np.testing.assert_allclose(tested.probabilities, expected, atol=0.01)
    np.testing.assert_allclose(
        ours.reliability.confidence, theirs.reliability.confidence, atol=0.01
    )
