"""Models that are solved from shared sums are those that plain refitting gives."""

from dataclasses import replace

import numpy as np
import pytest

import kinetrust as kt
from kinetrust.data.features import FeatureTable
from kinetrust.data.splits import split_by_person
from kinetrust.deployment.final import final_model
from kinetrust.models.linear import discriminant, folds
from kinetrust.models.linear.scatter import Table
from kinetrust.runtime.stand_ins import Patched
from kinetrust.validation import wearing
from kinetrust.validation.evaluate import repeat_protocols
from kinetrust.validation.fitter import Training
from kinetrust.validation.runner import Runner
from kinetrust.validation.within_person import split_within_people

N_FEATURES = 12


@pytest.fixture(scope="module")
def windows():
    return kt.window(kt.simulate(people=12, seconds_per_class=90))


@pytest.fixture(scope="module")
def x(windows):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(windows.classes), N_FEATURES))
    return (rng.normal(100, size=(len(windows), N_FEATURES)) + centres[windows.class_codes]).astype(
        "f4"
    )


@pytest.fixture
def summed(monkeypatch):
    """The number of rows in each sum that is computed."""
    sizes, compute = [], Table._summed
    monkeypatch.setattr(
        Table, "_summed", lambda t, rows: sizes.append(len(rows)) or compute(t, rows)
    )
    return sizes


def assert_refitted(model, x, y, atol=1e-8):
    alone = kt.LinearDiscriminant().fit(x.astype(float), y)
    np.testing.assert_allclose(model.predict_proba(x), alone.predict_proba(x), atol=atol)


def predict(runner, splits):
    assert runner.keep_sums(kt.LinearDiscriminant(), splits, "")
    return runner.predict(kt.LinearDiscriminant(), splits, "", keep_models=True).folds


@pytest.mark.parametrize(("n_folds", "n_kept", "passes"), [(2, 2, 1), (12, 12, 1), (12, 5, 2)])
def test_kept_sums_serve_the_folds_and_all_people(
    windows, x, summed, monkeypatch, n_folds, n_kept, passes
):
    monkeypatch.setattr(folds, "_MOST_KEPT_VALUES", n_kept * N_FEATURES**2 / 2)
    runner, y = Runner(windows, x, 0), windows.class_codes
    tested = predict(runner, split_by_person(windows, n_folds, 0))
    of_all = runner.fit(kt.LinearDiscriminant(), np.arange(len(x)))
    assert sum(summed) == passes * len(x)
    assert_refitted(of_all, x, y)
    for fold in tested:
        assert_refitted(fold.estimator, x[fold.train], y[fold.train])


def test_single_precision_is_close_and_has_no_trace_of_the_tested(windows, x, monkeypatch):
    monkeypatch.setattr(discriminant, "_VALUES_FOR_SINGLE", 0)
    splits, other = split_by_person(windows, 12, 0), x.copy()
    train, test = splits[3]
    other[test] *= 1e6
    model, same = (predict(Runner(windows, v, 0), splits)[3].estimator for v in (x, other))
    assert_refitted(model, x[train], windows.class_codes[train], atol=1e-4)
    np.testing.assert_array_equal(model.coef_, same.coef_)


def test_a_fold_with_its_own_alignment_sums_only_who_differs(windows, x, summed):
    splits, other = split_by_person(windows, 12, 0), x.copy()
    other[splits[0].test, :3] *= -1
    table = FeatureTable(x, ())

    def of_fold(rows):
        return replace(table, values=other) if np.array_equal(rows, splits[1].train) else None

    def moved(rows):
        return splits[0].test if of_fold(rows) else rows[:0]

    tested = predict(Runner(windows, x, 0, training=Training(table, of_fold, moved)), splits)
    assert sum(summed) == len(x) + len(splits[0].test)
    for fold, values in zip(tested, [x, other, x], strict=False):
        assert_refitted(fold.estimator, values[fold.train], windows.class_codes[fold.train])


def test_a_persons_own_models_share_sums(windows, x, summed, monkeypatch):
    monkeypatch.setattr(folds, "_ROWS_A_PART", 0)
    monkeypatch.setattr(folds, "_ROWS_AN_ADDITION", 0)
    splits = split_within_people(windows)[:10]
    tested = Runner(windows, x, 0).predict(kt.LinearDiscriminant(), splits, "", keep_models=True)
    assert sum(summed) <= len(tested.rows)
    for fold, split in zip(tested.folds, splits, strict=True):
        np.testing.assert_array_equal(fold.test, split.test)
        assert_refitted(fold.estimator, x[split.train], windows.class_codes[split.train])


def test_the_shipped_model_comes_from_the_folds_sums(windows):
    result = kt.evaluate(windows, features=lambda x: x.std(axis=2), protocols=[], align=False)
    assert final_model(result).estimator is result.fitted_on_all
    assert_refitted(result.fitted_on_all, result.features.values, windows.class_codes)


def test_one_pass_serves_two_protocols(windows, summed, monkeypatch):
    monkeypatch.setattr(folds, "_ROWS_A_PART", 0)
    monkeypatch.setattr(folds, "_ROWS_AN_ADDITION", 0)
    options = {"protocols": ["mixed"], "folds": 4, "align": False, "calibrate": False}

    def run():
        summed.clear()
        result = kt.evaluate(windows, features=lambda x: x.std(axis=2), **options)
        again = repeat_protocols(result, ["new_subject", "mixed"], seed=1, jobs=None)
        tested = [result.predictions["mixed"], result.inflation_parts.without_overlap]
        return sum(summed), [each.probabilities for each in [*tested, *again.predictions.values()]]

    n_rows, apart = run()
    monkeypatch.setattr("kinetrust.validation.fitter._MANY_ROWS", 0)
    fewer, together = run()
    assert (n_rows, fewer) == (5 * len(windows), 3 * len(windows))
    np.testing.assert_allclose(together, apart, atol=1e-6)


def test_a_table_in_a_file_is_not_copied_for_a_fold_that_realigns(windows, monkeypatch):
    def ways_among(device, people):
        """Without the first person, the third seems to be turned."""
        return np.where((people == 2) & (people[0] > 0), 5, device.ways[people])

    def run():
        options = {"protocols": [], "folds": 4, "calibrate": False}
        model = kt.LinearDiscriminant(0.1)
        result = kt.evaluate(some, model, features="classic", **options)
        again = repeat_protocols(result, ["new_subject"], seed=1, jobs=None)
        assert any(result.training.moved(fold.train).size for fold in result.folds)
        return [fold.estimator.coef_ for fold in (*result.folds, *again.folds)]

    some = windows.only(windows.person_codes < 8)
    monkeypatch.setattr(wearing._Device, "ways_among", ways_among)
    copied = run()
    monkeypatch.setattr("kinetrust.runtime.spill.LARGE_BYTES", 0)
    monkeypatch.setattr(Patched, "__array__", None)
    np.testing.assert_allclose(run(), copied, rtol=1e-6, atol=1e-6)
