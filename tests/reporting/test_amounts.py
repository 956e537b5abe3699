from dataclasses import replace

import numpy as np
import pytest
from cohorts import amounts
from pages import table, traces

import kinetrust as kt


def evaluated(level, **options):
    windows = amounts(level)
    windows = replace(windows, origin=replace(windows.origin, column="speed_m_s"))
    return kt.evaluate(windows, features="classic", protocols=["mixed"], **options)


@pytest.fixture(scope="module")
def result():
    return evaluated("recording")


def test_the_words_name_the_amount_and_the_baseline(result):
    report, error, guess = kt.report(result), result.score.value, result.baseline.headline.value
    assert result.in_words.endswith(
        f"estimates speed for each recording with a mean error of {error:.3f} m/s, against "
        f"{guess:.3f} m/s for always guessing the mean."
    )
    assert "Bland and Altman" in report.html
    assert "Estimate minus truth" in result._repr_html_()
    data, scores = report.summary["data"], report.summary["scores"]["new_subject"]
    assert (data["classes"], sum(data["amount"]["counts"])) == ([], 48)
    assert {"mae", "rmse", "r2", "icc"} == scores["intervals"].keys() <= scores.keys()
    assert scores["per_subject"]["0"].keys() == {"mae", "rmse"}
    assert report.summary["prediction_intervals"]["by_recording"]["half_width"] > 0


def test_a_model_that_is_no_better_than_the_mean_says_so():
    windows = amounts("person")
    labels = np.random.default_rng(0).normal(20, 6, 16).round(1)[windows.person_codes]
    result = kt.evaluate(replace(windows, labels=labels.astype(str)), features="classic")
    assert not result.beats_guessing
    assert "better than always guessing the mean" in result.in_words


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_draws_the_estimates(result, show, width):
    page, estimates = show(kt.report(result), width), result.table("estimates")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.query_selector("#data .chip")
    (dots,) = traces(page, "estimates")
    np.testing.assert_allclose(
        [dots["x"], dots["y"]], estimates["label", "predicted"].to_numpy().T, 1e-5
    )
    differences = [float(row[2]) for row in table(page, "agreement")[1:]]
    assert np.mean(differences) == pytest.approx(result.tested.scores.limits.bias, abs=1e-5)
    assert "True speed (m/s)" in page.inner_text("#estimates")
    assert page.locator("#people option").all_inner_texts() == [
        "Mean error",
        "Root mean squared error",
    ]
    for metric in result.task.metrics:
        page.select_option("#protocols select", metric)


def test_the_page_of_grades_keeps_their_order(show):
    windows = amounts("recording")
    words = np.array(["mild", "moderate", "severe"])[np.rint(windows.amounts).astype(int) - 1]
    windows = replace(windows, labels=np.where(words == "mild", "slight", words))
    result = kt.evaluate(windows, task="ordinal", features="classic", protocols=[])
    rows = table(show(kt.report(result)), "confusion")
    assert rows[0] == ["true grade", "slight", "moderate", "severe"]
    assert np.array(rows)[1:, 1:].astype(int).tolist() == result.tested.scores.confusion.tolist()
