from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import ACC, codes, feature_windows, noise_windows, study
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import kinetrust as kt
from kinetrust.validation.checks import check_evaluation


def rewrap(windows, x=None, **changes):
    given = {"labels": windows.labels, "subjects": windows.subjects} | changes
    x = windows.x if x is None else x
    return kt.Windows.from_arrays(x, channels=windows.signal.channels, rate_hz=50, **given)


def test_the_protocols_of_a_cohort(result):
    assert list(result.scores) == ["new_subject", "same_subject", "mixed"]
    assert list(result.skipped) == ["official"]
    new, mixed = (result.scores[name].accuracy.value for name in ("new_subject", "mixed"))
    assert 0.75 < new < mixed
    assert result.inflation.value == pytest.approx(mixed - new)
    assert result.inflation.low < 0.03 < result.inflation.value
    assert "inflated-by-mixing" not in codes(result)
    sure = replace(result, inflation=result.inflation._replace(low=0.01))
    assert "inflated-by-mixing" in {finding.code for finding in check_evaluation(sure)}
    assert [own.shares_people for own in result.predictions.values()] == [False, True, True]
    counts = np.bincount(result.windows.class_codes)
    assert result.baseline.accuracy.value == counts.max() / counts.sum()


@pytest.mark.parametrize("model", ["auto", make_pipeline(StandardScaler(), RidgeClassifier())])
def test_a_held_out_persons_data_cannot_reach_their_model(cohort, model):
    x, labels, own = cohort.x, cohort.labels.copy(), cohort.subjects == cohort.people[2]
    before = kt.evaluate(rewrap(cohort), model, protocols=[])
    x[own] = 1e4 * np.random.default_rng(0).normal(size=x[own].shape)
    labels[own] = np.roll(labels[own], 17)
    after = kt.evaluate(rewrap(cohort, x, labels=labels), model, protocols=[])

    def scores(result, fold):
        return result.folds[fold].estimator.decision_function(before.features.values)

    np.testing.assert_array_equal(scores(before, 2), scores(after, 2))
    assert not np.allclose(scores(before, 3), scores(after, 3))


def test_labels_drawn_per_person_are_a_shortcut():
    walks = kt.window(kt.simulate(people=20, seconds_per_class=120, classes=["walking"]))
    diagnosis = np.random.default_rng(0).permutation(np.arange(20) % 2)
    result = kt.evaluate(rewrap(walks, labels=diagnosis[walks.person_codes]))
    assert 0.3 < result.accuracy.value < 0.68
    assert result.scores["mixed"].accuracy.value > 0.85
    assert {"identity-shortcut", "no-better-than-baseline"} <= codes(result)
    assert "inflated-by-mixing" not in codes(result)
    assert "same_subject" in result.skipped


def test_a_real_person_level_effect_is_no_shortcut():
    people = np.repeat(np.arange(10), 40)
    result = kt.evaluate(noise_windows(people % 2, people, shift=1))
    assert result.accuracy.value > 0.95
    assert not codes(result)


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        SVC(),
        RandomForestClassifier(5, random_state=1),
        kt.LinearDiscriminant(),
    ],
)
def test_any_estimator_predicts_as_in_scikit_learns_own_loop(model):
    windows = feature_windows()
    own = kt.evaluate(windows, model).predictions["new_subject"]
    x, y, groups = windows.table.values, windows.class_codes, windows.subjects
    expected = cross_val_predict(model, x, y, groups=groups, cv=LeaveOneGroupOut())
    np.testing.assert_array_equal(own.predicted, expected)
    np.testing.assert_allclose(own.probabilities.sum(axis=1), 1, atol=1e-6)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("model", ["linear", RandomForestClassifier(3)])
def test_the_result_does_not_depend_on_jobs(model):
    one, two = (kt.evaluate(feature_windows(), model, jobs=jobs) for jobs in (1, 2))
    for name, own in one.predictions.items():
        np.testing.assert_array_equal(own.probabilities, two.predictions[name].probabilities)


def test_class_weights_are_given_by_name():
    windows = noise_windows(["sit", "walk"] * 30, np.arange(60) % 3)
    model = SVC(class_weight={"walk": 1000, "sit": 0.001})
    assert (kt.evaluate(windows, model).predictions["new_subject"].predicted == 1).all()


def test_a_class_of_one_person_is_missed_and_named():
    people = np.repeat(np.arange(5), 20)
    labels = np.where(people == 0, "fall", np.tile(["sit", "walk"], 50))
    result = kt.evaluate(noise_windows(labels, people, shift=3))
    assert "class-in-one-subject" in codes(result)
    assert result.scores["new_subject"].per_class["recall"].tolist() == [0, 1, 1]
    assert kt.explain(result).max_residual < 1e-2


@pytest.mark.parametrize("model", ["auto", SVC()])
def test_two_people_with_a_class_each(model):
    people = np.repeat([0, 1], 12)
    result = kt.evaluate(noise_windows(people, people), model)
    assert result.accuracy.value == 0
    assert kt.verify(kt.explain(result)).verdict == "inconclusive"


def test_many_people_go_into_folds_of_whole_people():
    windows = feature_windows(n_people=45, n_rows=4)
    assert len(kt.evaluate(windows, "linear", protocols=[]).folds) == 45
    assert len(kt.evaluate(windows, KNeighborsClassifier(), protocols=[]).folds) == 10
    assert len(kt.evaluate(windows, "linear", protocols=[], folds=3).folds) == 3


def test_copies_sit_in_no_split_but_a_published_one():
    windows = noise_windows(np.arange(60) % 2, np.arange(60) // 10)
    x = windows.x
    x[50:] = x[:10]
    result = kt.evaluate(replace(rewrap(windows, x), official_folds=np.repeat([-1, 0], [35, 25])))
    assert "duplicate-recording" in codes(result)
    official = result.predictions.pop("official")
    assert (official.rows.tolist(), official.shares_people) == (list(range(35, 60)), True)
    for own in result.predictions.values():
        assert own.rows.max() < 50
        assert all(fold.train.max() < 50 for fold in own.folds)


def test_empty_cells_are_filled_from_the_training_people_only():
    windows = feature_windows()
    windows.table.values[::3, 0] = np.nan
    for fold in kt.evaluate(windows, "linear", protocols=[]).folds:
        expected = np.nanmean(windows.table.values[fold.train], axis=0)
        np.testing.assert_allclose(fold.estimator[0].statistics_, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (study(["s1"]).drop("subject"), "does not say whose.*`subject`"),
        (study(["s1"]), "only one subject"),
        (study().drop("label"), "no labels"),
        (study(labels=["sit"]), "1 class"),
    ],
)
def test_data_that_cannot_be_evaluated(frame, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.evaluate(kt.window(kt.load(frame)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "magic"}, "no model named 'magic'"),
        ({"model": SVC}, "scikit-learn classifier"),
        ({"model": LinearRegression()}, "scikit-learn classifier"),
        ({"features": "ready"}, "no feature set 'ready'"),
        ({"protocols": ["loso"]}, "no protocol loso"),
        ({"folds": 1}, "2 or more"),
        ({"jobs": 0}, "1 or more"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.evaluate(noise_windows([0, 1] * 4, [0] * 4 + [1] * 4, channels=ACC), **options)


def test_results_as_tables(result, why):
    predictions = result.table("predictions").filter(protocol="new_subject")
    right = predictions["label"] == predictions["predicted"]
    scores = result.table().filter(protocol="new_subject", metric="accuracy")
    assert scores.row(0)[2:] == pytest.approx((right.mean(), *result.accuracy[1:]))
    for of, column, metric in [("people", "subject", "accuracy"), ("classes", "label", "recall")]:
        first = result.table(of).row(0, named=True)
        assert first[metric] == pytest.approx(
            right.filter(predictions[column] == first[column]).mean()
        )
    assert (
        dict(why.table("family").select("family", "share").rows())
        == why.importance("family").shares
    )


def test_a_diagnosis_that_clearly_beats_guessing_is_not_condemned():
    rng, people = np.random.default_rng(2), np.arange(240) // 10
    values = rng.normal(size=(24, 4))[people] + 0.1 * rng.normal(size=(240, 4))
    values[:, 0] += 1.8 * (people % 2)
    frame = pl.DataFrame(values).rename(lambda name: f"{name}_mean")
    found = kt.evaluate(kt.window(kt.load(frame.with_columns(subject=people, label=people % 2))))
    assert 0.5 < found.accuracy.low < found.accuracy.value < 0.85
    assert {own.severity for own in found.findings} == {"warning"}
    ages = kt.window(kt.load(frame.with_columns(subject=people, label=40 + people // 2)))
    assert kt.evaluate(ages, "linear").task.name == "regression"


def test_a_channel_that_shows_the_order_of_tasks_is_flagged(result, why):
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    x = rng.normal(size=(120, 4, 32))
    x[:, 3] = 30 + labels[:, None] + 0.01 * x[:, 3]
    names = ["acc_x", "acc_y", "acc_z", "temperature"]
    windows = kt.Windows.from_arrays(
        x, labels=labels, subjects=np.arange(120) // 20, channels=names, rate_hz=50
    )
    warm = kt.evaluate(windows, protocols=[])
    assert "relies-on-other-channels" in kt.report(warm, kt.explain(warm)).html
    assert "relies-on-other-channels" not in kt.report(result, why).html
