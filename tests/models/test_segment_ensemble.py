import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from kinetrust.models.segment_ensemble import Neighbours, SegmentEnsemble
from kinetrust.models.smote import smote

RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
X, NEW = (RNG.normal(size=(n, 12)) * RNG.lognormal(size=12) + 1 for n in (90, 40))
X[:, ::4] += Y[:, None]


def plain_votes(settings, columns=range(4)):
    power = {"equal": 0, "inverse": 1, "squared inverse": 2}[settings.weights]
    votes = []
    for member in range(3):
        own = [4 * member + column for column in columns]
        scale = StandardScaler(with_mean=settings.standardise, with_std=settings.standardise).fit(
            X[:, own]
        )
        model = KNeighborsClassifier(
            settings.k,
            metric=settings.metric,
            p=settings.exponent,
            weights=lambda d: d**-power,
            algorithm="brute",
        )
        votes.append(model.fit(scale.transform(X[:, own]), Y).predict(scale.transform(NEW[:, own])))
    return (np.array(votes)[..., None] == np.arange(3)).mean(axis=0)


@pytest.mark.parametrize(
    "settings",
    [
        Neighbours(),
        Neighbours(3, "euclidean", "inverse", standardise=False),
        Neighbours(5, "cosine", "squared inverse"),
        Neighbours(3, "correlation"),
        Neighbours(3, "minkowski", "inverse", 1.5),
    ],
)
def test_balanced_classes_vote_as_scikit_learns_neighbours_do(settings):
    np.testing.assert_allclose(
        SegmentEnsemble(3, settings).fit(X, Y).predict_proba(NEW), plain_votes(settings)
    )


def test_empty_cells_are_left_out_of_the_distance():
    hidden, model = NEW.copy(), SegmentEnsemble(3).fit(X, Y)
    hidden[:, 1::4] = np.nan
    np.testing.assert_allclose(model.predict_proba(hidden), plain_votes(Neighbours(), [0, 2, 3]))
    np.testing.assert_allclose(model.predict_proba(hidden * np.nan), 1 / 3)


def test_tuning_keeps_people_apart():
    # A person's own other row is always nearest, so shuffled folds would keep k at 1.
    rng = np.random.default_rng(0)
    people, labels = np.repeat(np.arange(300), 2), np.arange(300) % 2
    x = (rng.normal(size=(300, 8)) + labels[:, None] * 0.5)[people] + rng.normal(0, 0.01, (600, 8))
    model = SegmentEnsemble(4, tune=True, random_state=0).fit(x, labels[people], subjects=people)
    assert sum(settings.k > 1 for settings in model.settings_) >= 2


def test_smote_draws_between_near_neighbours_of_one_class():
    codes = np.repeat([0, 1, 2], [60, 20, 1])
    views = np.random.default_rng(0).normal(size=(2, 81, 3))
    grown, grown_codes = smote(views, codes, seed=0)
    assert np.bincount(grown_codes).tolist() == [60, 60, 60]
    for view, own in zip(views, grown, strict=True):
        np.testing.assert_array_equal(own[:81], view)
        assert (own[grown_codes == 2] == view[80]).all()
        rare, new = (
            view[60:80],
            own[81:][grown_codes[81:] == 1],
        )
        ends = rare[NearestNeighbors(n_neighbors=5).fit(rare).kneighbors(return_distance=False)]
        for point in new:
            detours = np.linalg.norm(point - rare, axis=1)[:, None] + np.linalg.norm(
                point - ends, axis=2
            )
            assert (detours - np.linalg.norm(rare[:, None] - ends, axis=2)).min() < 1e-6
