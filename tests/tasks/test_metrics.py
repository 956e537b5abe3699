import numpy as np
import pytest
from samples import noise_windows
from scipy import stats
from scipy.stats import beta
from sklearn import metrics

from kinetrust.tasks.intervals import estimate_over_people, mean_over_people
from kinetrust.tasks.metrics import score_predictions


def reference(truth, predicted):
    tables = metrics.multilabel_confusion_matrix(truth, predicted)
    macro = {"average": "macro", "zero_division": 0}
    return {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro_precision": metrics.precision_score(truth, predicted, **macro),
        "macro_recall": metrics.recall_score(truth, predicted, labels=np.unique(truth), **macro),
        "macro_false_positive_rate": np.mean(tables[:, 0, 1] / tables[:, 0].sum(axis=1)),
        "macro_f1": metrics.f1_score(truth, predicted, **macro),
        "kappa": metrics.cohen_kappa_score(truth, predicted),
    }


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(4), 50)
    truth = rng.integers(4, size=200).clip(max=np.where(people == 0, 1, 3))
    predicted = np.where(rng.random(200) < 0.6, truth, rng.integers(3, size=200))
    scores = score_predictions(noise_windows(truth, people), np.arange(200), predicted, seed=0)
    assert {name: e.value for name, e in scores.overall.items()} == pytest.approx(
        reference(truth, predicted)
    )
    assert all(e.low < e.value < e.high for e in scores.overall.values())
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(truth, predicted))
    for person in range(4):
        own = {name: values[person] for name, values in scores.per_person.items()}
        assert own == pytest.approx(reference(truth[people == person], predicted[people == person]))


@pytest.mark.parametrize(("n_right", "n_people"), [(10, 10), (7, 10), (0, 5)])
def test_people_who_are_right_or_wrong_get_the_exact_interval(n_right, n_people):
    people = np.repeat(np.arange(n_people), 20)
    truth = people % 2
    windows, predicted = noise_windows(truth, people), truth ^ (people >= n_right)
    low = beta.ppf(0.025, n_right, n_people - n_right + 1) if n_right else 0
    high = beta.ppf(0.975, n_right + 1, n_people - n_right) if n_right < n_people else 1
    rows = np.arange(len(people))
    assert score_predictions(windows, rows, predicted, 0).accuracy[1:] == pytest.approx((low, high))
    # One window fewer takes the way of the bootstrap, to the same place.
    nearly = score_predictions(windows, rows[1:], predicted[1:], 0).accuracy
    assert nearly[1:] == pytest.approx((low, high), abs=0.015)


def test_no_interval_of_a_perfect_model_is_empty():
    people = np.repeat(np.arange(60), 12)
    truth = np.arange(len(people)) % 3
    scores = score_predictions(noise_windows(truth, people), np.arange(len(people)), truth, 0)
    assert all(0.001 < e.high - e.low < 0.02 for e in scores.overall.values())


def test_more_windows_of_the_same_people_do_not_narrow_an_interval():
    values, people = np.linspace(0.5, 1, 6), np.arange(6)
    many = mean_over_people(np.repeat(values, 100), np.repeat(people, 100), seed=0)
    assert many == pytest.approx(mean_over_people(values, people, seed=0))


@pytest.mark.parametrize("worth", [1, 0.5])
def test_many_people_who_are_alike_give_the_exact_interval(worth):
    is_right = np.arange(3000) % 10 > 0
    sums, unseen = np.column_stack([is_right, np.ones(3000)]), np.array([[0, 1], [1, 1]])
    found = estimate_over_people(sums, unseen, lambda s: {"": s[:, 0] / s[:, 1]}, 0, worth)[""]
    exact = stats.binomtest(int(2700 * worth), int(3000 * worth)).proportion_ci()
    np.testing.assert_allclose(found[1:], exact, atol=1e-3)
