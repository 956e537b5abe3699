from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from cohorts import amounts

import kinetrust as kt
from benchmarks.amounts import prediction_coverage
from kinetrust.tasks.conformal import half_width

ERRORS = np.random.default_rng(0).normal(size=400)


@pytest.mark.parametrize("n", [9, 19, 25, 99])
def test_one_error_a_person_takes_the_usual_rank(n):
    expected = np.quantile(np.abs(ERRORS[:n]), 0.9, method="weibull")
    assert half_width(ERRORS[:n], np.arange(n)) == pytest.approx(expected)


def test_too_few_people_give_no_interval():
    assert half_width(ERRORS[:8], np.arange(8)) == half_width(ERRORS, np.arange(400) % 3) == np.inf


def test_people_weigh_alike_and_repeats_add_nothing():
    people = np.repeat(np.arange(29), np.arange(29) % 5 * 10 + 1)
    assert half_width(ERRORS[people], people) == pytest.approx(np.sort(np.abs(ERRORS[:29]))[26])


def test_independent_repeats_need_little_correction():
    width = half_width(ERRORS, np.arange(400) % 10)
    assert 0.9 <= np.mean(np.abs(ERRORS) <= width) < 0.91


def evaluated(windows):
    return kt.evaluate(windows, features="classic", protocols=[])


def test_a_person_has_no_say_in_their_own_interval():
    windows = amounts(people=8)
    theirs = windows.person_codes == 0
    wrong = replace(windows, labels=(windows.amounts + 50 * theirs).astype(str))
    first, second = (
        evaluated(w).table("predictions")["low", "high"].to_numpy() for w in (windows, wrong)
    )
    np.testing.assert_allclose(first[theirs], second[theirs], rtol=1e-3)
    assert not np.allclose(first[~theirs], second[~theirs], rtol=0.1)


def test_the_coverage_is_that_of_the_tables():
    result = evaluated(amounts("person"))
    for level, name in [("window", "predictions"), ("person", "estimates")]:
        held = result.table(name).select(pl.col("label").is_between("low", "high").mean()).item()
        assert result.conformal.covered[level].value == pytest.approx(held)


def test_too_few_people_is_said():
    result = evaluated(amounts("person", people=6))
    assert not result.conformal.half_widths
    assert "no-prediction-interval" in {finding.code for finding in result.findings}
    assert "too few people to give an interval by person" in kt.report(result).html


@pytest.mark.parametrize("level", ["window", "person"])
def test_new_people_are_covered(level):
    covered = prediction_coverage(level, "skewed", 40, runs=12)
    assert ((covered >= 0.87) & (covered <= 0.94)).all()
