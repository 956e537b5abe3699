"""The linear federation in this process, against a run on the pooled rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from clinics import people_at_sites
from sklearn.metrics import roc_auc_score

import kinetrust as kt
from kinetrust.data.features import Augmentation
from kinetrust.deployment.final import final_model
from kinetrust.deployment.runtime import Model
from kinetrust.features.registry import resolve_feature_set
from kinetrust.federation.aggregation import Aggregator
from kinetrust.federation.client import Client
from kinetrust.federation.contributor import SiteContributor
from kinetrust.federation.coordinator import Coordinator
from kinetrust.federation.linear.paper import draft_paper
from kinetrust.federation.linear.report import score_findings
from kinetrust.federation.linear.scores import Validation
from kinetrust.federation.linear.simulation import federate_here
from kinetrust.federation.linear.site_sums import SiteSums
from kinetrust.federation.linear.terms import CENSUS, KINDS, TEST
from kinetrust.federation.linear.training import Pooling
from kinetrust.federation.messages import MOMENTS, Failure, FederationError, Refusal
from kinetrust.federation.model_files import load_model
from kinetrust.federation.options import Timeouts
from kinetrust.federation.site import Site
from kinetrust.federation.transport import LocalTransport
from kinetrust.validation.runner import Runner


def run(frame, **options):
    windows = kt.window(kt.load(frame, metadata=["site"]))
    return kt.evaluate(windows, "linear", **{"protocols": [], "hold_out": "site"} | options)


def sites_of(result):
    whole, homes = Site.of(result.windows, result.features, result.task), result.windows.metadata
    return {name: whole.only(homes["site"] == name) for name in np.unique(homes["site"]).tolist()}


def train(result, kind, change):
    """Change one site's replies to one kind of request."""
    clients = {
        name: Client(s.x, s.labels, s.schema, SiteContributor(SiteSums(s, name)), Aggregator())
        for name, s in sites_of(result).items()
    }
    east = clients["east"]

    def changed(asked, request):
        return change(east(asked, request)) if asked == kind else east(asked, request)

    transport = LocalTransport(clients | {"east": changed})
    return Coordinator(transport, Aggregator(), Timeouts(wait=0)).train(Pooling())


def pooled(result, rows=None, **settings):
    runner = Runner(result.windows, result.features.values, 0, task=result.task)
    estimator = result.model.estimator.set_params(**settings)
    return runner.fit(estimator, np.arange(len(result.windows)) if rows is None else rows)


@pytest.fixture(scope="module")
def activity():
    result = run(people_at_sites("activity"))
    return result, federate_here(sites_of(result)).model


@pytest.mark.parametrize("kind", ["activity", "diagnosis", "speed", "power"])
def test_the_model_is_the_pooled_one_and_predicts_from_its_file(kind, tmp_path):
    result = run(people_at_sites(kind))
    sites, x = sites_of(result), result.features.values
    model = load_model(federate_here(sites).model.to_bytes())
    ours = model.estimator()
    theirs = pooled(result, **{"penalty": ours.penalty_} if model.schema.amounts else {})
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-7)
    assert model.terms.level == result.level

    sites["east"].export(model, tmp_path / "model.onnx")
    shipped, validation = Model.load(tmp_path / "model.onnx"), Validation(model)
    if model.schema.amounts:
        estimate, reach = ours.predict(x), validation.half_widths["window"]
        expected = np.c_[estimate, estimate - reach, estimate + reach]
    else:
        expected = validation.reliability.overall.probabilities(ours.class_scores(x))
    np.testing.assert_allclose(shipped.run(x)[0], expected, atol=1e-3)
    assert shipped.contract.about["new_subject"]["people"] == 18


def test_counts_give_the_runs_scores_calibration_and_explanation(activity):
    result, validation = activity[0], Validation(activity[1])
    for protocol, ours in validation.scores.items():
        theirs = result.scores[protocol]
        np.testing.assert_array_equal(ours.confusion, theirs.confusion)
        assert ours.accuracy == pytest.approx(theirs.accuracy, abs=0.01)
    assert validation.baseline.accuracy.value == result.baseline.accuracy.value
    for site, (n_people, scores) in validation.by_site.items():
        here = result.windows.metadata["site"] == site
        right = result.tested.predicted == result.windows.class_codes
        assert (n_people, scores["new_subject"].value) == (6, pytest.approx(right[here].mean()))
    ours, theirs = validation.reliability, result.reliability
    np.testing.assert_allclose(ours.raw_curve, theirs.raw_curve, atol=1e-5)
    why = kt.explain(result)
    for by in why.levels:
        assert validation.importance(by).shares == pytest.approx(
            why.importance(by).shares, abs=1e-4
        )


def test_an_overconfident_model_is_calibrated_as_a_run_would():
    frame = people_at_sites("diagnosis", n_people=60, signal=0.6)
    result = run(frame)
    ours, theirs = Validation(federate_here(sites_of(result)).model).reliability, result.reliability
    assert ours.curve.error < ours.raw_curve.error / 2
    gaps = np.c_[np.zeros(3), [1, 3, 9]]
    assert ours.overall.probabilities(gaps) == pytest.approx(
        theirs.overall.probabilities(gaps), abs=0.05
    )


def test_a_diagnosis_is_scored_by_person_with_the_runs_intervals():
    result = run(people_at_sites("diagnosis", n_people=36))
    ours = Validation(federate_here(sites_of(result)).model).scores["new_group"]
    theirs, tested = result.scores["new_group"], result.predictions["new_group"]
    np.testing.assert_array_equal(ours.confusion, theirs.confusion)
    assert ours.accuracy == pytest.approx(theirs.accuracy)
    people = result.windows.person_codes
    risks, truth = (
        np.bincount(people, values) / np.bincount(people)
        for values in (tested.probabilities[:, 1], result.windows.class_codes)
    )
    assert ours.overall["auc"].value == pytest.approx(roc_auc_score(truth, risks), abs=0.01)


@pytest.mark.parametrize("kind", ["diagnosis", "speed"])
def test_a_run_with_folds_by_site_holds_out_the_same_people(kind, monkeypatch):
    # With a penalty that both must choose, only the folds could differ.
    for module in ("models.linear.penalty", "federation.linear.terms"):
        monkeypatch.setattr(f"kinetrust.{module}.PENALTIES", np.full(21, 0.1))
    result = run(people_at_sites(kind, 39, signal=0.4), folds="Site", calibrate=False)
    ours = Validation(federate_here(sites_of(result)).model).scores["new_subject"]
    assert ours.headline.value == pytest.approx(result.score.value, rel=1e-5)
    if kind == "diagnosis":
        np.testing.assert_array_equal(ours.confusion, result.tested.scores.confusion)


def test_a_rare_class_is_refused_before_any_feature_is_summed():
    is_rare = pl.int_range(pl.len()) < 3
    frame = people_at_sites("activity")
    frame = frame.with_columns(label=pl.when(is_rare).then(pl.lit("fall")).otherwise("label"))
    asked = []
    with pytest.raises(FederationError, match="too few windows of “fall”"):
        next(train(run(frame, calibrate=False), CENSUS, asked.append))
    assert not asked


@pytest.mark.parametrize("kind", ["speed", "power"])
def test_amounts_get_the_runs_errors_and_intervals_that_hold(kind):
    result = run(people_at_sites(kind, n_people=39))
    validation = Validation(federate_here(sites_of(result)).model)
    ours, theirs = validation.scores["new_subject"].overall, result.tested.scores.overall
    assert ours["mae"] == pytest.approx(theirs["mae"], rel=0.05)
    assert ours["r2"].value == pytest.approx(theirs["r2"].value, abs=0.03)
    assert validation.baseline.headline.value == pytest.approx(result.baseline.headline.value)
    assert validation.half_widths == pytest.approx(result.conformal.half_widths, rel=0.15)
    assert 0.85 < min(validation.covered.values()) <= max(validation.covered.values()) < 0.99


@pytest.mark.parametrize("kind", ["activity", "diagnosis", "speed"])
def test_noise_is_no_better_than_guessing(kind):
    result = run(people_at_sites(kind, n_people=30, signal=0), calibrate=False)
    findings = score_findings(Validation(federate_here(sites_of(result)).model))
    assert "no-better-than-baseline" in [finding.code for finding in findings]


def test_sites_may_lack_classes_and_cells():
    is_east, place = pl.col("site") == "east", pl.int_range(pl.len())
    frame = people_at_sites("activity").filter(~is_east | (pl.col("label") != "control"))
    frame = frame.filter(is_east | (pl.col("label") != "walk"))
    frame = frame.with_columns(a=pl.when(place % 7 > 0).then("a"), d=pl.when(~is_east).then("d"))
    result = run(frame)
    model, x = federate_here(sites_of(result)).model, result.features.values
    np.testing.assert_allclose(
        model.estimator().predict_proba(x), pooled(result).predict_proba(x), atol=1e-5
    )
    # No other site could teach that class.
    assert Validation(model).scores["new_group"].per_class["recall"][2] == 0


def test_only_the_listed_classes_are_learnt_in_their_order(activity):
    result = activity[0]
    model = federate_here(sites_of(result), ["WALK", "control"]).model
    theirs = pooled(result, np.flatnonzero(result.windows.labels != "patient"))
    np.testing.assert_allclose(model.estimator().coef_, theirs.coef_[::-1], rtol=1e-7)
    with pytest.raises(FederationError, match="too few windows of “run”"):
        federate_here(sites_of(result), ["walk", "control", "run"])


@pytest.mark.parametrize(
    ("homes", "shown"), [("aaaaabbbbbc", ""), ("aaaaabbbbbcccdd", "ab"), ("aaaaabbbbb", "ab")]
)
def test_no_score_of_a_few_people_is_sent_or_left_as_a_difference(homes, shown):
    result = run(people_at_sites("activity", len(homes), sites=homes), calibrate=False)
    model = federate_here(sites_of(result)).model
    assert "".join(Validation(model).by_site) == shown
    assert np.count_nonzero(model.counts["by_site"].any(axis=1)) == len(shown)


@pytest.mark.parametrize("kind", KINDS)
def test_a_site_that_leaves_at_any_step_leaves_a_right_model(kind):
    result = run(people_at_sites("power"), calibrate=False)
    *_, model = train(result, kind, lambda reply: Failure.FAILED)
    has_east = KINDS.index(kind) > KINDS.index(MOMENTS)
    rows = np.flatnonzero((result.windows.metadata["site"] != "east") | has_east)
    theirs = pooled(result, rows, penalty=model.estimator().penalty_)
    np.testing.assert_allclose(model.estimator().coef_, theirs.coef_, rtol=1e-7)
    assert model.n_rows == len(rows)
    assert Validation(model).n_people == (18 if KINDS.index(kind) > KINDS.index(TEST) else 12)


@pytest.mark.parametrize(("kind", "first"), [(MOMENTS, 30), (TEST, 0)])
def test_an_impossible_total_is_a_clear_stop(activity, kind, first):
    def negated(reply):
        reply["values"][first:] *= -9
        return reply

    with pytest.raises(FederationError, match="a site sent wrong numbers"):
        list(train(activity[0], kind, negated))


def test_a_few_values_of_a_feature_stay_at_their_site():
    is_kept = (pl.col("site") != "east") | (pl.int_range(pl.len()) < 3)
    frame = people_at_sites("activity").with_columns(d=pl.when(is_kept).then("d"))
    moved = frame.with_columns(d=pl.col("d") + 50 * (pl.col("site") == "east"))
    first, second = (federate_here(sites_of(run(f, calibrate=False))) for f in (frame, moved))
    assert first.model.to_bytes() == second.model.to_bytes()
    assert [finding.code for finding in first.sums["east"].findings] == ["too-few-to-sum"]


@pytest.mark.parametrize("damage", [lambda coef: coef * np.nan, lambda coef: coef[:2]])
def test_a_damaged_model_is_refused(activity, damage):
    model = activity[1]
    damaged = replace(model, fitted=model.fitted | {"coef_": damage(model.fitted["coef_"])})
    with pytest.raises(Refusal, match="damaged"):
        load_model(damaged.to_bytes())


def test_sites_learn_from_the_copies_that_a_run_makes():
    louder = Augmentation(lambda x, plan, draws: x * (1 + draws[:, None] / 2), "louder", 2, 1)
    windows = kt.window(kt.simulate(people=3, seconds_per_class=10))
    features = replace(
        resolve_feature_set(windows, lambda x: x.std(axis=2)), augmentations=(louder,)
    )
    result = kt.evaluate(windows, features=features, protocols=[], calibrate=False)
    whole, x = Site.of(windows, result.features, result.task), result.features.values
    model = federate_here({name: whole.only(windows.subjects == name) for name in windows.people})[
        0
    ]
    np.testing.assert_allclose(
        model.estimator().decision_function(x),
        final_model(result).estimator.decision_function(x),
        rtol=1e-3,
        atol=1e-2,
    )


@pytest.mark.parametrize("kind", ["diagnosis", "speed"])
def test_the_draft_for_a_paper_quotes_the_score_and_the_findings(kind):
    result = run(people_at_sites(kind), hold_out=None, calibrate=False)
    validation, metric = Validation(federate_here(sites_of(result)).model), result.task.metric
    draft = draft_paper(validation, [kt.Finding("gap", "warning", "Found a gap. Check it.")])
    score = validation.scores["new_subject"].headline
    assert f"{metric.title} was {metric.show(score.value)} (95% interval" in draft.text
    assert f"The data of {result.windows.n_people} people" in draft.text
    assert "gap\tFound a gap.\n" in draft.text
