"""Protocols and splitters that are defined outside the package."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import kinetrust as kt


@pytest.fixture(scope="module")
def windows():
    cut = kt.window(kt.simulate(people=6, seconds_per_class=10))
    return kt.Windows.from_arrays(
        cut.x,
        labels=cut.labels,
        subjects=cut.subjects,
        channels=cut.signal.channels,
        rate_hz=50,
        metadata={"site": np.array(["north", "south"])[cut.person_codes % 2]},
    )


def run(windows, *protocols, **options):
    return kt.evaluate(windows, protocols=protocols, features="classic", calibrate=False, **options)


def by_site(windows, seed):
    north = windows.metadata["site"] == "north"
    return [(north, ~north), (~north, north)]


def test_a_split_by_metadata_is_scored_explained_and_reported(windows):
    result = run(windows, kt.Protocol("new_site", "New site", by_site, design="at a new site"))
    sites = windows.metadata["site"]
    folds = result.predictions["new_site"].folds
    assert [({*sites[f.train]}, {*sites[f.test]}) for f in folds] == [
        ({"north"}, {"south"}),
        ({"south"}, {"north"}),
    ]
    page = kt.report(result, kt.explain(result, protocol="new_site"))
    assert page.summary["scores"]["new_site"]["inflated"] is False
    assert "New site" in page.html
    assert f"{result.scores['new_site'].accuracy.value:.1%} at a new site" in page.html


def test_a_change_reaches_the_test_windows_alone(windows):
    same = kt.Protocol("same", "Same", change=lambda x: x)
    result = run(windows, same, kt.Protocol("turned", "Upside down", change=np.negative))
    assert (result.predictions["same"].predicted == result.tested.predicted).all()
    turned = kt.Windows.from_arrays(
        -windows.x,
        labels=windows.labels,
        subjects=windows.subjects,
        channels=windows.signal.channels,
        rate_hz=50,
    )
    x = kt.extract_features(turned, features="classic").to_numpy()
    for fold in result.folds:
        expected = fold.estimator.predict(x[fold.test])
        assert (result.predictions["turned"].predicted[fold.test] == expected).all()


def test_a_model_adapts_to_one_person_at_a_time_from_a_fresh_copy(windows):
    seen = []

    def adapt(model, x):
        seen.append((len(x), hasattr(model, "adapted")))
        model.adapted, model.coef_, model.intercept_ = True, 0 * model.coef_, 0 * model.intercept_
        return model

    result = run(windows, kt.Protocol("adapted", "Adapted", adapt=adapt), folds=2)
    assert sorted(seen) == [(size, False) for size in sorted(np.bincount(windows.person_codes))]
    assert len({*result.predictions["adapted"].predicted}) == 1
    assert result.accuracy.value > 0.5


@pytest.mark.parametrize("splitter", [KFold(3), KFold(3, shuffle=True), GroupKFold(3)])
def test_any_splitter_keeps_people_apart(windows, splitter):
    result = run(windows, folds=splitter)
    assert (result.tested.n_folds, result.tested.shares_people) == (3, False)
    assert len(result.tested.rows) == len(windows)
    assert (run(windows, folds=splitter).tested.fold_codes == result.tested.fold_codes).all()


def test_splits_that_would_mislead_are_refused_or_named(windows):
    with pytest.raises(kt.InputError, match="twice"):
        run(windows, folds=ShuffleSplit(8, test_size=0.5))
    with pytest.raises(kt.InputError, match="other test rows"):
        run(windows, kt.Protocol("all", "All", lambda w, _: [(slice(None), slice(None))]))
    odd = kt.Protocol("odd", "Odd rows", lambda w, _: [(slice(0, None, 2), slice(1, None, 2))])
    assert run(windows, odd).titles["odd"] == "Odd rows (shares people)"
