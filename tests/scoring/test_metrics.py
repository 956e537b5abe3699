import numpy as np
import pytest
from samples import noise_windows
from sklearn import metrics

from kinetrust.scoring.intervals import mean_over_people
from kinetrust.scoring.metrics import score_predictions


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


def test_intervals_cover_the_truth_with_few_people():
    rng, people, hits = np.random.default_rng(0), np.repeat(np.arange(8), 40), 0
    for seed in range(300):
        correct = rng.random(len(people)) < rng.uniform(0.5, 0.9, 8)[people]
        estimate = mean_over_people(correct.astype(float), people, seed)
        hits += estimate.low <= 0.7 <= estimate.high
    assert 0.92 <= hits / 300 <= 0.985


def test_more_windows_of_the_same_people_do_not_narrow_an_interval():
    values, people = np.linspace(0.5, 1, 6), np.arange(6)
    many = mean_over_people(np.repeat(values, 100), np.repeat(people, 100), seed=0)
    assert many == pytest.approx(mean_over_people(values, people, seed=0))
