from dataclasses import replace

import numpy as np
import pytest
from cohorts import amounts
from sklearn import metrics

import kinetrust as kt


def graded(names):
    windows = amounts("recording")
    places = np.digitize(windows.amounts, np.linspace(1, 3, len(names) + 1)[1:-1])
    return replace(windows, labels=np.array(names)[places])


def evaluated(windows, **options):
    return kt.evaluate(windows, features="classic", protocols=[], **options)


def test_the_scores_are_those_of_scikit_learn():
    result = evaluated(graded([str(grade) for grade in range(12)]), task="ordinal")
    truth, said = result.table("estimates")["label", "predicted"].to_numpy().T.astype(int)
    scores, grades = result.tested.scores, np.arange(12)
    assert {name: score.value for name, score in scores.overall.items()} == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, said),
            "weighted_kappa": metrics.cohen_kappa_score(
                truth, said, labels=grades, weights="quadratic"
            ),
            "accuracy": metrics.accuracy_score(truth, said),
            "within_one": np.mean(np.abs(truth - said) <= 1),
        }
    )
    assert scores.accuracy.value < 1
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(truth, said))


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["None", "mild", "Moderate", "very_severe"], {"task": "ordinal"}),
        (["shuffle", "amble", "stride"], {"order": ["shuffle", "amble", "stride"]}),
    ],
)
def test_words_keep_their_order(names, options):
    result = evaluated(graded(names), **options)
    assert [*result.task.grades] == names
    assert {*result.table("predictions")["predicted"]} == {*names}
    assert result.beats_guessing
    assert " grades, against" in result.in_words


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "ordinal"}, "order of the grades .* is not known"),
        ({"order": ["a", "b"]}, "lacks “c”"),
        ({"order": ["a", "b", "c", "a"]}, "twice"),
        ({"order": ["a", "b", "c"], "task": "regression"}, "lists grades"),
        ({"task": "regression"}, "An amount is a number"),
    ],
)
def test_an_order_that_is_unknown_or_wrong_is_refused(options, cause):
    with pytest.raises(kt.InputError, match=cause):
        evaluated(graded(["a", "b", "c"]), **options)
