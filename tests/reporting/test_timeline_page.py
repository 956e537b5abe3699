from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from tests.cohorts import amounts, as_recordings

NASTY = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def timeline(result, tmp_path_factory):
    windows = result.windows
    renamed = replace(windows, labels=np.where(windows.labels == "walking", NASTY, windows.labels))
    evaluated = kt.evaluate(renamed, protocols=[], folds=2, calibrate=False)
    model = kt.export(evaluated, tmp_path_factory.mktemp("model") / "model.onnx")
    first, second = kt.simulate(people=2, seconds_per_class=30, seed=5)
    return kt.predict(model, [replace(first, name=NASTY, origin_ns=17 * 10**17), second])


@pytest.mark.parametrize("width", [1280, 390])
def test_the_timeline_draws_and_keeps_names_as_text(timeline, show, width):
    page = show(
        SimpleNamespace(save=lambda path: timeline.save(path.with_suffix(".csv"))[2]), width
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert NASTY in page.text_content("#bouts .plot")
    assert "Nov 14, 2023" in page.text_content("#bouts .plot")
    assert page.locator("#activities tbody tr").count() == len(timeline.totals)
    page.select_option("[name=recording]", "1")
    page.select_option("[name=stretch]", "60 120")
    with page.expect_download() as download:
        page.click("#bouts [data-save=csv]")
    shown = timeline.bouts.filter(pl.col("end") > 60, pl.col("start") < 120, subject="sim02")
    assert pl.read_csv(download.value.path())["label"].to_list() == shown["label"].to_list()


def test_the_report_draws_reliability_and_coverage(result, show):
    page = show(kt.report(result))
    assert f"{100 * result.reliability.curve.error:.1f} points" in page.text_content("#calibration")
    drawn = page.evaluate("document.querySelector('#coverage .plot').data[0]")
    assert (drawn["x"][0], drawn["y"][0]) == pytest.approx((100, 100 * result.accuracy.value), 1e-4)
    assert page.locator("#reliability .point").count() >= len(result.reliability.curve.windows)


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_draws_the_amount_and_its_interval(show, width):
    result = kt.evaluate(amounts("person"), features="classic", protocols=[], folds=4)
    timeline = kt.predict(result, as_recordings(result.windows))
    saver = SimpleNamespace(save=lambda path: timeline.save(path.with_suffix(".csv"))[1])
    page = show(saver, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    band, line, *_ = page.evaluate("document.querySelector('#bouts .plot').data")
    first = timeline.bouts.head(4)
    np.testing.assert_allclose(line["y"][:-1:2], first["amount"], atol=1e-3)
    np.testing.assert_allclose(band["y"][:8:2], first["high"], atol=1e-3)


def test_a_scored_models_report_draws_people_and_abstentions(result, show):
    scored = kt.score(result, kt.simulate(people=2, seconds_per_class=20, seed=5), threshold=0.99)
    page = show(kt.report(scored))
    (people,) = page.evaluate("document.querySelector('#people .plot').data")
    assert people["y"] == pytest.approx(sorted(100 * scored.tested.scores.per_person["accuracy"]))
    assert "no answer" in page.text_content("#confusion .plot")
    assert f"{result.score.value:.1%}" in page.text_content("#external")
