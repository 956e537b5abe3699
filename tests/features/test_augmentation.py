from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import kinetrust as kt
from kinetrust.data.features import Augmentation
from kinetrust.deployment.final import final_model
from kinetrust.features.augmentation import with_augmented
from kinetrust.features.extract import compute_features, plan_features
from kinetrust.features.sensor.tilting import TILT
from kinetrust.models.linear.lapack import Symmetric
from kinetrust.models.linear.scatter import Scatter, Table
from kinetrust.validation.runner import Runner

SHIFTED = Augmentation(lambda x, plan, draws: x + draws[:, :, None], "shifted", 2, n_draws=3)
NEGATED = Augmentation(lambda x, plan, draws: -x, "negated")


def samples(n, *augmentations):
    """The first samples of each channel are the features."""
    return kt.FeatureSet(lambda x: x[:, :, :n].reshape(len(x), -1), augmentations=augmentations)


def cohort(people=6, by_person=False):
    subjects = np.repeat(np.arange(people), 12)
    labels = subjects % 2 if by_person else np.arange(len(subjects)) % 3
    x = np.random.default_rng(0).normal(size=(len(labels), 3, 100)) + labels[:, None, None]
    return kt.Windows.from_arrays(x, labels=labels, subjects=subjects, rate_hz=50)


def augmented(windows, *augmentations):
    table = compute_features(windows, samples(1), None)
    return with_augmented(table, windows, augmentations, 0, None)


def test_a_later_augmentation_changes_the_earlier_copies_too():
    table = augmented(cohort(), SHIFTED, NEGATED)
    copies = table.augmented.values
    assert copies.shape == (72, 5, 3)
    assert 0.9 < np.abs(copies[:, :2] - table.values[:, None]).max() <= 1
    assert not np.allclose(copies[:, 0], copies[:, 1])
    np.testing.assert_array_equal(copies[:, 2], -table.values)
    np.testing.assert_array_equal(copies[:, 3:], -copies[:, :2])


def test_copies_do_not_depend_on_other_people():
    windows = cohort()
    kept = windows.person_codes > 2
    alone = augmented(windows.only(kept), SHIFTED).augmented.values
    np.testing.assert_array_equal(alone, augmented(windows, SHIFTED).augmented.values[kept])


def test_a_window_shares_its_weight_with_its_copy_and_the_others_keep_theirs():
    windows = cohort()
    table = augmented(windows, replace(NEGATED, every=4))
    np.testing.assert_array_equal(table.augmented.values[:, 0], -table.values[::4])
    sums = Table(table.values, windows.class_codes, augmented=table.augmented).scatter(
        np.arange(72)
    )
    # A window and its negative cancel.
    uncopied = table.values * (np.arange(72) % 4 > 0)[:, None]
    np.testing.assert_allclose(sums.counts, 24)
    np.testing.assert_allclose(sums.means, uncopied.reshape(24, 3, 3).mean(axis=0), atol=1e-6)


def test_a_tilt_turns_a_devices_sensors_together_by_at_most_30_degrees():
    windows = kt.window(kt.simulate(people=2, seconds_per_class=20))
    x, draws = windows.x, np.random.default_rng(0).uniform(-1, 1, (len(windows), TILT.n_draws))
    tilted = TILT.change(x, plan_features(windows, "auto"), draws)
    products = [np.vecdot(a[:, :3], a[:, 3:6], axis=1) for a in (x, tilted)]
    np.testing.assert_allclose(*products, atol=1e-4)
    cosines = np.vecdot(x[:, :3], tilted[:, :3], axis=1) / np.square(x[:, :3]).sum(axis=1)
    assert 20 < np.degrees(np.arccos(cosines.min())) <= 30


def test_only_devices_are_tilted():
    assert "tilted" not in kt.evaluate(cohort(), protocols=[], folds=2).model.description
    worn = kt.window(kt.simulate(people=3, seconds_per_class=8))
    assert "one window in 3, tilted" in kt.evaluate(worn, protocols=[]).model.description


@pytest.mark.parametrize("by_person", [False, True])
@pytest.mark.parametrize("n_samples", [2, 40, 100])
def test_folds_and_final_model_are_those_of_their_own_rows_and_copies(n_samples, by_person):
    windows, features = cohort(by_person=by_person), samples(n_samples, SHIFTED)
    result = kt.evaluate(windows, task="classification", features=features, protocols=[])
    table = result.features
    assert "2 copies of each window, shifted" in result.model.description
    final = replace(result.folds[0], train=np.arange(72), estimator=final_model(result).estimator)
    for fold in [*result.folds, final]:
        x = np.vstack(
            [table.values[fold.train], *table.augmented.values[fold.train].swapaxes(0, 1)]
        )
        rows = np.tile(fold.train, 3)
        stacked = Table.of(x, windows.class_codes[rows], windows.person_codes[rows])
        sums = stacked.sums(np.arange(len(x)), most_rows=0)
        # A window and its copies count as one row, as a person already does.
        n = 1 if by_person else 3
        sums = Scatter(sums.counts / n, sums.means, Symmetric.of(sums.within.full / n))
        plain = kt.LinearDiscriminant().fit_sums(sums, by_person)
        np.testing.assert_allclose(fold.estimator.coef_, plain.coef_, atol=1e-3)


def test_any_estimator_learns_from_the_copies_of_its_rows_alone():
    windows = cohort()
    table = augmented(windows, NEGATED)
    runner = Runner(windows, table.values, 0, augmented=table.augmented)
    fitted = runner.fit(KNeighborsClassifier(1), np.arange(12))
    assert fitted.n_samples_fit_ == 24
    np.testing.assert_array_equal(fitted.predict(-table.values[:12]), windows.class_codes[:12])
