import numpy as np
import pandas as pd
import polars as pl
import pytest
from cohorts import amounts
from sklearn import metrics
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import kinetrust as kt
from benchmarks.amounts import noise, score_coverage
from kinetrust.tasks.agreement import limits_of_agreement, score_amounts


def test_metrics_are_those_of_their_definitions():
    windows, rng = amounts(), np.random.default_rng(0)
    truth = rng.normal(1e4, 1, len(windows))
    predicted = 0.5 * (truth + 1e4) + rng.normal(0.3, 0.5, len(truth))
    scores = score_amounts(windows, np.arange(len(truth)), truth, predicted, 0).overall
    del scores["icc"]
    assert {name: score.value for name, score in scores.items()} == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, predicted),
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "r2": metrics.r2_score(truth, predicted),
        }
    )


@pytest.mark.parametrize("level", ["window", "recording", "person"])
def test_the_headline_is_at_the_level_of_the_label(level):
    result = kt.evaluate(amounts(level), features="classic", protocols=["mixed"])
    keys = {"window": "window", "recording": ["subject", "recording"], "person": "subject"}[level]
    table = result.table("predictions").filter(protocol="new_subject")
    means = table.group_by(keys).agg(pl.col("label", "predicted").mean())
    assert (result.task.name, result.level, result.beats_guessing) == ("regression", level, True)
    assert result.score.value == pytest.approx((means["label"] - means["predicted"]).abs().mean())
    assert result.baseline.headline.value == pytest.approx(
        (means["label"] - means["label"].mean()).abs().mean()
    )
    summary = kt.report(result).summary["scores"]["new_subject"]
    assert summary[f"by_{level}"]["mae"] == summary["mae"] == result.score.value


def test_the_icc_and_the_limits_of_agreement_are_those_of_an_anova():
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(192, 70, replace=False))
    windows, truth = amounts(), rng.normal(size=70)
    person = windows.person_codes[rows]
    errors = rng.normal(0.2, 0.4, 16)[person] + rng.normal(0, 0.3, 70)
    scores = score_amounts(windows, rows, truth, truth + errors, 0)

    def mean_squares(formula, **columns):
        return anova_lm(ols(formula, pd.DataFrame(columns)).fit())["mean_sq"].to_numpy()

    units, raters, rest = mean_squares(
        "y ~ C(unit) + C(rater)",
        y=np.r_[truth, truth + errors],
        unit=np.tile(rows, 2),
        rater=np.repeat([0, 1], 70),
    )
    icc = (units - rest) / (units + rest + 2 * (raters - rest) / 70)
    between, within = mean_squares("y ~ C(person)", y=errors, person=person)
    sizes = np.bincount(person)[np.unique(person)]
    divisor = (70**2 - (sizes**2).sum()) / ((len(sizes) - 1) * 70)
    reach = 1.96 * np.sqrt((between - within) / divisor + within)
    assert scores.overall["icc"].value == pytest.approx(icc)
    assert scores.limits == pytest.approx(errors.mean() + np.array([0, -reach, reach]))


def test_one_difference_a_person_gives_the_usual_limits():
    errors = np.random.default_rng(0).normal(size=9)
    limits = limits_of_agreement(errors, np.arange(9))
    assert limits.high - limits.bias == pytest.approx(1.96 * errors.std(ddof=1))


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("level", ["window", "person"])
def test_the_intervals_of_the_metrics_hold(level, ordinal):
    held = [
        [*score_coverage(level, "skewed", n, runs=30, ordinal=ordinal).values()]
        for n in (5, 12, 30)
    ]
    assert (np.mean(held, axis=0) >= 0.93).all()


@pytest.mark.parametrize("level", ["window", "person"])
def test_skewed_noise_does_not_beat_the_baseline(level):
    assert noise(level, "skewed", 10, runs=20) <= 0.05
