import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import stumbles
from bodies import waving
from cohorts import amounts
from samples import feature_windows, study
from sklearn.model_selection import ShuffleSplit

import kinetrust as kt
from kinetrust.preprocessing.messages import MESSAGES
from kinetrust.preprocessing.tally import Tally
from kinetrust.reporting.paper.draft import draft_paper
from kinetrust.reporting.paper.tripod import ITEMS
from kinetrust.runtime.option_names import using_flags


def text_of(draft, part, heading):
    return " ".join(p for p in draft.parts[part][heading] if isinstance(p, str))


@pytest.fixture(scope="module")
def shortcut():
    """A diagnosis that was drawn by lot, for people who are easy to tell apart."""
    windows, rng = feature_windows(12, 12, n_features=20, n_classes=2), np.random.default_rng(1)
    values = rng.normal(size=(144, 20)) + 3 * rng.normal(size=(12, 20))[windows.person_codes]
    windows = replace(
        windows,
        labels=np.array(["control", "<b>PD\x07"])[windows.person_codes % 2],
        table=replace(windows.table, values=values.astype(np.float32)),
    )
    return kt.evaluate(windows, "knn", protocols=["mixed"], calibrate=False, inflation_parts=False)


def test_a_critical_finding_leads_the_results_and_holds_back_the_shuffled_score(shortcut):
    assert [f.code for f in shortcut.critical] == ["identity-shortcut", "no-better-than-baseline"]
    draft = draft_paper(shortcut)
    assert next(iter(draft.parts["Results"])) == "Critical findings"
    for place in [("Methods", "Validation"), ("Results", "Critical findings")]:
        assert "recognised people" in text_of(draft, *place)
        assert "not reliably better than guessing" in text_of(draft, *place)
    assert shortcut.scores["mixed"].accuracy.value == 1
    assert not re.search(r"100\.0% in shuffled|gave 100\.0%|\(inflated\)", draft.text)


def test_a_critical_finding_without_a_wording_is_quoted(result):
    finding = kt.Finding("mine", "critical", "The labels were guessed.")
    assert finding.message in kt.report(replace(result, findings=(finding,))).paper


def test_every_score_and_secondary_analysis_is_reported(result, why, check):
    draft, metric = draft_paper(result, why, check), result.task.metric
    for name, scores in result.scores.items():
        assert (
            f"{result.titles[name]}\t{len(scores.people)}\t{metric.with_interval(scores.headline)}"
            in draft.text
        )
    assert metric.with_interval(result.tested.scores.overall["balanced_accuracy"]) in draft.text
    assert f"{100 * result.reliability.curve.error:.1f} percentage points" in draft.text
    assert all(effect.change.title in draft.text for effect in result.robustness.effects[1:])
    assert "was aligned" in text_of(draft, "Methods", "Data preparation")
    assert f"NumPy {np.__version__}" in text_of(draft, "Methods", "Software")
    assert "Critical findings" not in draft.parts["Results"]


@pytest.mark.parametrize(
    ("run", "phrases"),
    [
        (
            lambda: kt.evaluate(amounts("recording"), features="classic", protocols=[]),
            ["Each recording was scored once", "limits of agreement from", "interquartile range"],
        ),
        (
            lambda: stumbles.evaluate(stumbles.study(4), protocols=[]),
            ["held 18 events, in 3 people", "passed a threshold", "the median latency was"],
        ),
        (
            lambda: kt.evaluate(waving(4), features="motion", mirror=True, protocols=[]),
            ["Each whole trial", "mirrored from left to right", "none was tested", "speed alone"],
        ),
    ],
)
def test_each_task_describes_itself(run, phrases):
    text = draft_paper(run()).text
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert not re.search(r"\b(nan|None)\b", text)


def test_the_flow_accounts_for_everyone_who_was_read():
    frame, who = study([*"abcdefg"]), pl.col("subject")
    noise = np.random.default_rng(0).normal(0, 0.1, len(frame))
    frame = frame.with_columns(
        pl.col("acc_y") + noise, label=pl.when(who != "e").then("label")
    ).filter((who != "f") | (pl.col("time") < 1), (who != "g") | (pl.col("time") == 0))
    frame = pl.concat([frame, frame.filter(who == "a").with_columns(subject=pl.lit("twin"))])
    result = kt.evaluate(
        kt.window(kt.load(frame)), features="turn", protocols=[], folds=ShuffleSplit(1)
    )
    report = kt.report(result)
    flow = report.summary["participants"]
    assert flow["read"] == {"people": 8, "recordings": 8}
    assert [(each["people"], each["recordings"]) for each in flow["excluded"]] == [(1, 1)] * 4
    assert [each["reason"] for each in flow["excluded"]][1::2] == ["no label", "copies"]
    assert flow["analysed"] == {
        "people": 4,
        "recordings": 4,
        "windows": (~result.windows.copies).sum(),
    }
    assert flow["tested"]["people"] == len(result.tested.scores.people) < 4
    assert "Of 8 people and 8 recordings, we analysed 4 people" in report.paper
    assert (
        "1 person and 1 recording (no label)"
        in ElementTree.fromstring(report.flow_diagram).itertext()
    )


def test_a_class_name_stays_text_in_the_diagram(shortcut):
    drawn = "".join(ElementTree.fromstring(draft_paper(shortcut).diagram).itertext())
    assert "<b>PD: 6" in drawn


def test_the_checklist_has_the_statements_items_and_points_only_to_what_was_written(result):
    parts = dict.fromkeys(range(1, 28), 1) | {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6}
    parts |= {20: 3, 23: 2, 27: 3}
    assert [item.number for item in ITEMS] == [
        f"{item}{letter * (n > 1)}" for item, n in parts.items() for letter in "abcdefg"[:n]
    ]
    draft = draft_paper(result)
    places = re.findall(r"(Methods|Results): ([^;.]+)", " ".join(e.where for e in draft.checklist))
    assert places
    assert all(heading in draft.parts[part] for part, heading in places)
    answerers = {entry.number: entry.answerer for entry in draft.checklist}
    assert [answerers[n] for n in ("12a", "7", "14", "17", "24")] == [
        *("The run", "Both", "Authors", "Authors", "Not applicable")
    ]


def test_the_headline_gives_a_balanced_accuracy_that_accuracy_hides():
    windows = feature_windows(6, 40, n_classes=2)
    windows = replace(windows, labels=np.where(np.arange(240) % 10 == 0, "rare", windows.labels))
    result = kt.evaluate(windows, "linear", protocols=[], calibrate=False)
    balanced = result.tested.scores.overall["balanced_accuracy"].value
    assert f"({balanced:.1%} if every class counts alike)" in result.in_words


def test_the_first_screen_holds_the_answer_and_its_doubts_and_explains_its_terms(show, shortcut):
    warnings = [kt.Finding("gap", "warning", f"Warning {i}. " * 30) for i in range(8)]
    page = show(kt.report(replace(shortcut, findings=(*shortcut.findings, *warnings))))
    card = page.locator(".answers a").first
    assert card.get_attribute("class") == "bad"
    assert "it recognises people; it is not reliably better than guessing" in card.inner_text()
    assert "Balanced accuracy" in card.inner_text()
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        last = page.locator("header summary").last
        assert "more warnings" in last.inner_text()
        assert last.bounding_box()["y"] + last.bounding_box()["height"] <= 800
    card.locator("dfn", has_text="95% interval").click()
    assert "probably lies" in page.inner_text("#meaning")
    assert "#" not in page.url
    listed = page.locator("#terms div:not([hidden]) dt").all_text_contents()
    assert ("AUC" in listed, "ICC" in listed) == (True, False)


def test_the_paper_keeps_what_was_found_and_leaves_out_the_advice(result):
    tally = Tally()
    for code in MESSAGES:
        tally.add(code, "a.csv")
    with using_flags():
        findings = (*tally.findings(), *result.findings)
    paper = kt.report(replace(result, findings=findings)).paper.partition("TRIPOD+AI")[0]
    assert not re.search(r"--\w|`|\. (If|To|Check|Give|Name|Report) ", paper)
    assert (
        "a.csv. Recordings are split there; nothing is filled in or windowed across one.\n" in paper
    )
    assert "Peaks are cut off.\n" in paper


def test_a_diagnosis_shows_its_rates_and_any_confounding_first(shortcut, show):
    warnings = [kt.Finding(code, "warning", "Hm.") for code in ("gap", "flat", "label-confounded")]
    labels = np.array(["control", "PD"])[shortcut.windows.person_codes % 2]
    result = kt.evaluate(replace(shortcut.windows, labels=labels), "linear", protocols=[])
    page = show(kt.report(replace(result, findings=(*warnings, *warnings[:2]))))
    card = page.locator(".answers a").first.inner_text()
    by_person = result.outcomes["new_subject"]["person"]
    assert f"AUC {by_person.metrics['auc'].value:.3f} (" in card
    for name in ("sensitivity", "specificity"):
        assert f"{name.title()} {by_person.metrics[name].value:.1%} (" in card
    assert "set-up partly predicts the label" in card
    assert "label-confounded" in page.locator(".folded li").first.text_content()
    graver = kt.report(replace(result, findings=(*shortcut.critical, *warnings))).html
    assert 'class="warning confounded"' in graver
