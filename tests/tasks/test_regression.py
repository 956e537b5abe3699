import numpy as np
import polars as pl
import pytest
from cohorts import amounts
from sklearn import metrics

import kinetrust as kt
from kinetrust.tasks.agreement import score_amounts


def test_metrics_are_those_of_their_definitions():
    windows, rng = amounts(), np.random.default_rng(0)
    truth = rng.normal(1e4, 1, len(windows))
    predicted = 0.5 * (truth + 1e4) + rng.normal(0.3, 0.5, len(truth))
    scores = score_amounts(windows, np.arange(len(truth)), truth, predicted, 0).overall
    ratings, n = np.column_stack([truth, predicted]), len(truth)
    rows, raters = 2 * ratings.mean(axis=1).var(ddof=1), n * ratings.mean(axis=0).var(ddof=1)
    error = (predicted - truth).var(ddof=1) / 2
    assert {name: score.value for name, score in scores.items()} == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, predicted),
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "r2": metrics.r2_score(truth, predicted),
            "icc": (rows - error) / (rows + error + 2 * (raters - error) / n),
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
