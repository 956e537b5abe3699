import numpy as np
import polars as pl
import pytest
from samples import feature_windows
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier

import kinetrust as kt
from kinetrust.attribution.compare_explanations import agreement


def test_agreement():
    first, second = np.random.default_rng(0).integers(9, size=(2, 40, 3)).astype(float)
    found = agreement(first, second, 5)
    assert found.correlation == pytest.approx(
        spearmanr(first.sum(axis=1), second.sum(axis=1)).statistic
    )
    ranks = np.arange(6.0)[:, None]
    assert agreement(ranks, ranks[[0, 1, 3, 2, 4, 5]], 3).shared == 2


def test_a_change_of_seed_is_not_read_as_a_shift():
    result = kt.evaluate(
        feature_windows(n_features=30), RandomForestClassifier(5), protocols=["mixed"]
    )
    shift = kt.explanation_shift(result)
    assert all(own.correlation < 1 for own in shift.between_seeds.values())
    assert not shift.beyond_noise


def test_features_that_only_identify_the_tested_people_are_a_shift():
    # Each of three people gives the label away in their own features, which are dead in the others.
    rng, people = np.random.default_rng(0), np.repeat(np.arange(3), 200)
    labels = rng.integers(2, size=600)
    own = np.repeat(people[:, None] == np.arange(3), 4, axis=1) * (
        labels[:, None] - 0.5 + rng.normal(0, 0.3, (600, 12))
    )
    shared = labels[:, None] * np.linspace(0.3, 1, 12) + rng.normal(size=(600, 12))
    frame = pl.DataFrame(np.hstack([own, shared])).with_columns(subject=people, label=labels)
    shift = kt.explanation_shift(kt.evaluate(kt.window(kt.load(frame)), "linear"), top=8)
    assert shift.between_seeds["new_subject"] == (8, pytest.approx(1))
    assert shift.beyond_noise


def test_pairs_explain_one_persons_windows_under_both_protocols(result):
    shift = kt.explanation_shift(result, subject="sim03")
    assert set(result.windows.subjects[shift.rows]) == {"sim03"}
    for side, protocol in enumerate(shift.protocols):
        outputs = kt.explain(result, protocol=protocol, rows=shift.rows).outputs
        places = np.arange(len(outputs))
        margins = outputs[places, shift.predicted] - outputs[places, shift.rivals]
        np.testing.assert_allclose(
            shift.bases[side] + shift.evidence[side].sum(axis=1), margins, atol=1e-2
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"subject": "nobody"}, "not tested"), ({"protocols": ("official", "mixed")}, "were run")],
)
def test_refusals(result, options, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.explanation_shift(result, **options)
