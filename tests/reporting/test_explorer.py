from dataclasses import replace

import numpy as np
import pytest
from pages import described_table, table, traces
from scipy.special import softmax

import kinetrust as kt


@pytest.fixture(scope="module")
def report(exploration):
    return kt.report(exploration.evaluation, explorer=exploration)


@pytest.fixture
def page(show, report):
    page = show(report)
    page.locator("#map canvas").evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    return page


def spot(page, place):
    """Where a window's dot lies in the browser's window."""
    box, own = page.locator("#map canvas").bounding_box(), page.evaluate(f"onScreen({place})")
    return np.add(own, [box["x"] + 1, box["y"] + 1])


def loneliest(exploration, among):
    points = exploration.points / np.ptp(exploration.points, axis=0)
    apart = np.sort(np.linalg.norm(points[among, None] - points, axis=2), axis=1)
    return int(among[apart[:, 1].argmax()])


def assert_shows(page, exploration, checkpoint, place):
    assert f"Window {exploration.rows[place]}," in page.inner_text("#picked")
    expected = 100 * softmax(exploration.scores[checkpoint, place])
    np.testing.assert_allclose(traces(page, "answer")[0]["x"], expected, atol=1e-3)


def test_a_click_shows_that_windows_scores_and_signal(page, exploration, cohort):
    place = loneliest(exploration, np.setdiff1d(range(len(exploration.rows)), exploration.detailed))
    page.mouse.click(*spot(page, place))
    assert_shows(page, exploration, exploration.epochs.index(exploration.chosen_epoch), place)
    drawn, signal = (
        [own["y"] for own in traces(page, "input")],
        cohort.take([exploration.rows[place]])[0],
    )
    assert (np.abs(drawn - signal) <= np.ptp(signal, axis=1, keepdims=True) / 250).all()
    assert page.is_hidden("#history")
    page.click("#nearest")
    assert page.is_visible("#history")


def test_another_checkpoint_changes_the_scores_and_not_the_map(page, exploration, cohort):
    def picture():
        page.wait_for_timeout(80)
        return page.evaluate("map.toDataURL()")

    before = picture()
    page.check("#checkpoint input[value='1']")
    assert_shows(page, exploration, 1, page.evaluate("explorer.first"))
    assert picture() == before
    wrong = exploration.scores[1].argmax(axis=1) != cohort.class_codes[exploration.rows]
    assert page.inner_text("#standing").startswith(f"{1 - wrong.mean():.1%}")
    page.select_option("#map select", "error")
    assert f"{wrong.sum()} wrong" in page.inner_text("#map .legend")
    assert picture() != before
    page.select_option("#map select", "person")
    assert cohort.subjects[exploration.rows[0]] in page.inner_text("#map .legend")


def test_the_slider_snaps_to_saved_states(page, exploration):
    place = loneliest(exploration, exploration.detailed)
    page.mouse.click(*spot(page, place))
    page.check("#checkpoint input[value='2']")
    history = exploration.histories[2, exploration.detailed.tolist().index(place)]
    page.fill("#step", "7")
    page.select_option("#unit select", label="5")
    page.press("#step", "ArrowRight")
    assert page.inner_text("#step-time") == "0.80 s"
    said = page.inner_text("#history .legend").replace("−", "-")
    assert said.startswith("After sample 41, unit 5 holds")
    assert float(said.split()[-1].rstrip(".")) == pytest.approx(history[8, 4], abs=0.01)
    assert "sample 41" in page.text_content("#unrolled")
    np.testing.assert_allclose(traces(page, "unit")[1]["y"], history[:, 4], atol=0.005)
    shown = np.array(table(page, "history")[1:], dtype=float)
    np.testing.assert_allclose(shown[:, 1:], history, atol=0.005)
    page.check(f"#checkpoint input[value='{exploration.epochs.index(exploration.chosen_epoch)}']")
    dots = [size for own in traces(page, "input") for size in own.get("marker", {}).get("size", [])]
    assert max(dots) == pytest.approx(13)
    pushes = exploration.pushes[exploration.detailed.tolist().index(place)]
    np.testing.assert_allclose(
        traces(page, "pushes")[0]["z"], pushes, atol=np.abs(pushes).max() / 250
    )


def test_zoom_holds_the_spot_under_the_pointer_and_a_drag_pans(page, exploration):
    points = (
        exploration.points - (exploration.points.max(axis=0) + exploration.points.min(axis=0)) / 2
    )
    place = int(np.abs(points / np.ptp(points, axis=0)).max(axis=1).argmin())
    start, other = spot(page, place), spot(page, 0) - spot(page, place)
    page.mouse.move(*start)
    page.keyboard.down("Control")
    for _ in range(3):
        page.mouse.wheel(0, -150)
    page.keyboard.up("Control")
    page.wait_for_function("camera.zoom > 9")
    np.testing.assert_allclose(spot(page, place), start, atol=6)
    np.testing.assert_allclose(spot(page, 0) - spot(page, place), other * np.exp(2.25), rtol=1e-3)
    zoomed, before = spot(page, place), page.inner_text("#picked")
    page.mouse.down()
    page.mouse.move(*(start + np.array([20, -15])), steps=3)
    page.mouse.up()
    np.testing.assert_allclose(spot(page, place) - zoomed, [20, -15], atol=1)
    assert page.inner_text("#picked") == before
    page.click("#map [data-zoom='0']")
    np.testing.assert_allclose(spot(page, 0) - spot(page, place), other, atol=0.01)


def test_the_keyboard_does_it_all(page, exploration):
    first, chosen = (
        page.evaluate("explorer.first"),
        exploration.epochs.index(exploration.chosen_epoch),
    )
    is_left = exploration.points[first, 0] < np.median(exploration.points[:, 0])
    page.press("#map canvas", "ArrowRight" if is_left else "ArrowLeft")
    page.press("#map canvas", "[")
    place = page.evaluate("picked.window")
    assert place != first
    assert (exploration.points[place, 0] > exploration.points[first, 0]) == is_left
    assert_shows(page, exploration, chosen - 1, place)
    page.press("#map canvas", "+")
    before = page.evaluate("camera")
    page.press("#map canvas", "Shift+ArrowUp" if before["y"] > 0.5 else "Shift+ArrowDown")
    assert before["zoom"] == 1.6
    assert page.evaluate("camera.y") != before["y"]


def test_the_wheel_alone_scrolls_the_page(page):
    page.click("#map [data-zoom='1.6']")
    page.hover("#map canvas")
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"scrollY < {top}")
    assert page.evaluate("camera.zoom") == 1.6


def test_a_paused_replay_resumes(page):
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    steps = []
    for _ in range(3):
        page.dispatch_event("#train", "click")
        page.clock.run_for(1000)
        steps.append((page.evaluate("picked.checkpoint"), page.inner_text("#train")))
    assert steps == [(1, "Pause"), (1, "Resume"), (2, "Pause")]


def test_saved_tables_add_up_and_claim_no_digits_that_they_lack(page, exploration):
    place = page.evaluate("picked.window")
    (_, *rows), about = described_table(page, "pushes")
    total = exploration.pushes[exploration.detailed.tolist().index(place)].sum(dtype=float)
    assert np.array(rows, dtype=float)[:, 1:].sum() == pytest.approx(total, abs=1e-6)
    assert about["window"].startswith(f"window {exploration.rows[place]},")
    assert about["epoch"] == f"epoch {exploration.chosen_epoch}"
    assert max(len(cell) for row in table(page, "history")[1:] for cell in row) <= len("-0.1234")
    with page.expect_download() as download:
        page.click("#history [data-save=png]")
    assert download.value.suggested_filename.startswith(f"history-window-{exploration.rows[place]}")


def test_ten_thousand_windows_of_the_full_size_stay_under_20_mb(show, exploration):
    rng, n = np.random.default_rng(0), 10_000
    windows = kt.Windows.from_arrays(
        rng.normal(size=(60, 9, 128)),
        labels=np.arange(60) % 6,
        subjects=np.arange(60) // 12,
        rate_hz=50,
    )
    result = kt.evaluate(windows, "gru", epochs=1)
    why = kt.explain(result, max_windows=2, background=2)
    large = replace(
        exploration,
        evaluation=result,
        rows=np.arange(n) % 60,
        epochs=(0, 1, 2, 3, 5, 10, 15, 20),
        scores=rng.normal(size=(8, n, 6)),
        final_states=np.zeros((n, 128)),
        points=rng.normal(size=(n, 2)),
        histories=rng.uniform(-1, 1, (8, 48, 27, 128)),
        head_weights=rng.normal(size=(8, 6, 128)),
        head_biases=np.zeros((8, 6)),
        pushes=rng.normal(size=(48, 9, 128)),
    )
    report = kt.report(result, why, explorer=large)
    assert len(report.html.encode()) < 19e6
    assert show(report).evaluate("groups.flatMap((group) => group.members).length") == n
