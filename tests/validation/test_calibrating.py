from dataclasses import replace

import numpy as np
import pytest
from samples import feature_windows
from scipy.special import softmax
from sklearn.calibration import calibration_curve

import kinetrust as kt
from kinetrust.tasks.calibration import Calibration
from kinetrust.tasks.reliability import (
    accuracy_by_coverage,
    choose_calibration,
    fit_calibration,
    reliability_curve,
)
from kinetrust.validation import calibrating


@pytest.mark.parametrize("truth", [Calibration(0.25, 1), Calibration(1.5, 0.3)])
def test_a_known_calibration_is_recovered(truth):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 6, (30_000, 4))
    labels = (truth.probabilities(scores).cumsum(axis=1) < rng.random((30_000, 1))).sum(axis=1)
    assert fit_calibration(scores, labels) == pytest.approx(truth, rel=0.1)
    assert (truth.probabilities(scores).argmax(axis=1) == scores.argmax(axis=1)).all()
    np.testing.assert_allclose(Calibration().probabilities(scores), softmax(scores, axis=1))


def test_few_right_answers_promise_no_certainty_and_an_unseen_class_stays_impossible():
    scores = np.array([[50, 0, -np.inf], [0, 50, -np.inf]] * 4)
    chances = fit_calibration(scores, np.array([0, 1] * 3 + [2, 2])).probabilities(scores)
    np.testing.assert_allclose(chances[0], [15 / 16, 1 / 16, 0], atol=1e-3)


def test_the_curves_match_their_definitions():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.3, 1, 500)
    right = rng.random(500) < confidence**2
    curve, (accuracy, sure) = (
        reliability_curve(confidence, right),
        calibration_curve(right, confidence, n_bins=15),
    )
    np.testing.assert_allclose([curve.accuracy, curve.confidence], [accuracy, sure])
    assert curve.error == pytest.approx(np.average(abs(accuracy - sure), weights=curve.windows))
    for least, share, hits in zip(*accuracy_by_coverage(confidence, right), strict=True):
        kept = confidence >= least
        assert (share, hits) == pytest.approx((kept.mean(), right[kept].mean()))


@pytest.mark.parametrize(("model", "folds"), [("linear", None), ("naive-bayes", 3), ("linear", 2)])
def test_a_folds_calibration_never_sees_its_test_people(model, folds, monkeypatch):
    # These models are well calibrated already, and would keep their own confidence.
    monkeypatch.setattr(calibrating, "choose_calibration", lambda *rows: fit_calibration(*rows[:2]))
    windows = feature_windows(n_people=7, n_rows=100)
    first = kt.evaluate(windows, model, protocols=[], folds=folds)
    values = windows.table.values.copy()
    values[first.folds[0].test] *= -3
    changed = replace(windows, table=replace(windows.table, values=values))
    second = kt.evaluate(changed, model, protocols=[], folds=folds)
    assert first.reliability.by_fold[0] == second.reliability.by_fold[0] is not None
    assert first.reliability.by_fold[1] != second.reliability.by_fold[1]


def test_an_overconfident_model_is_corrected_and_keeps_its_labels():
    windows = feature_windows(n_rows=100)
    # Naive Bayes counts each copy of a feature as new evidence.
    table = replace(windows.table, values=np.tile(windows.table.values, 12))
    windows = replace(windows, table=replace(table, features=table.features * 12))
    with_it, without = (
        kt.evaluate(windows, "naive-bayes", protocols=[], calibrate=own) for own in (True, False)
    )
    assert with_it.reliability.curve.error < 0.5 * with_it.reliability.raw_curve.error
    np.testing.assert_array_equal(
        *(own.predictions["new_subject"].predicted for own in (with_it, without))
    )


def test_two_people_are_too_few():
    result = kt.evaluate(feature_windows(n_people=2), "linear", protocols=[])
    assert result.reliability.by_fold == (None, None)
    assert "Not every model could be calibrated" in kt.report(result).html


def scored(accuracies, confidence, n_windows=300):
    """Two classes, in which each person's answers are that sure and right that often."""
    people = np.repeat(np.arange(len(accuracies)), n_windows)
    wrong = np.arange(len(people)) % n_windows >= n_windows * np.array(accuracies)[people]
    scores = np.tile([np.log(confidence / (1 - confidence)), 0], (len(people), 1))
    return scores, wrong.astype(int), people


def test_a_few_easy_people_do_not_make_a_model_surer():
    easy = [0.98, 1, 0.99, 0.95]
    assert choose_calibration(*scored(easy, 0.92)) == Calibration()
    for accuracies, confidence in [(easy * 5, 0.92), (easy, 0.6), ([0.7, 0.8, 0.75, 0.9], 0.999)]:
        scores, *rest = scored(accuracies, confidence)
        calibrated = choose_calibration(scores, *rest).probabilities(scores).max()
        assert calibrated == pytest.approx(np.mean(accuracies), abs=0.01)
