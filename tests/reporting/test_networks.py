import numpy as np
import pytest
from pages import table, traces

import kinetrust as kt


@pytest.fixture(scope="module")
def report(infant_why, infant_check):
    return kt.report(infant_why.evaluation, infant_why, infant_check)


def numbers(page, figure):
    return np.array([row[1:] for row in table(page, figure)[1:]], dtype=float)


@pytest.mark.parametrize("width", [1280, 375])
def test_every_figure_is_drawn(show, report, width):
    page = show(report, width)
    figures = [figure.get_attribute("id") for figure in page.locator("figure").all()]
    assert {"losses", "course", "components", "moments", "edges", "sweep"} <= set(figures)
    assert all(traces(page, figure) for figure in figures)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_figures_show_the_saved_numbers(show, report, infant_why, infant_check):
    page, course = show(report), infant_why.course
    page.select_option("#course [name=class]", "1")
    np.testing.assert_allclose(
        numbers(page, "course").T, course.sizes[1], atol=course.sizes.max() / 200
    )
    page.select_option("#edges [name=measure]", label="Sensitivity")
    code = infant_why.evaluation.windows.classes.index("at risk")
    np.testing.assert_allclose(
        numbers(page, "edges").T, infant_check.edges.class_accuracy[code, [0, 2, 1]]
    )

    page.select_option("#components [name=component]", label="Velocity over one frame, y")
    name, value, _ = table(page, "components")[1]
    column = [f.description for f in infant_why.features].index(
        f"{name}: velocity over one frame, y"
    )
    evidence = infant_why.evidence_for(0, infant_why.contested(0))
    assert float(value) == pytest.approx(evidence[0, column], abs=1e-4)


def test_a_joint_without_a_push_takes_no_side(show, report):
    page = show(report)
    colours = page.evaluate("""() => {
      Object.assign(views.examples[0], { course: null }).clip.pushes.fill(0).splice(0, 2, 1, -1);
      drawClip();
      return [document.querySelector("#clip .plot").data[1].marker.color, [TOWARD, AGAINST, GREY]];
    }""")
    assert colours[0][:3] == colours[1]


def test_the_skeleton_plays_each_frames_values_summed_or_by_branch(show, report, infant_why):
    page, example = show(report), infant_why.course.examples[1]
    page.click("#next")
    for branch, frame, moment in [("", "0", 0), ("1", "47", -1)]:
        page.select_option("#clip [name=branch]", branch)
        page.fill("#frame", frame)
        expected = (example[int(branch)] if branch else example.sum(axis=0))[:, moment]
        np.testing.assert_allclose(
            numbers(page, "clip")[:, 0], expected, atol=np.abs(example).max() / 60
        )
