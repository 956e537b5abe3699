"""Covariates, subgroups and a diagnosis's curves, as plain data and as a paper's sentences."""

from collections.abc import Iterator

from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import listing
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.diagnosis import Diagnosis
from kinetrust.tasks.intervals import Estimate, estimate_json
from kinetrust.tasks.task import Metric
from kinetrust.validation.evaluation import Evaluation


def summarise_cohort(result: Evaluation) -> Json:
    summary: Json = {}
    if result.subgroups:
        summary["subgroups"] = result.subgroup_rows()
    if result.covariates:
        summary["characteristics"] = result.characteristics()
    if added := result.added_value:
        summary["covariates"] = {
            "names": list(added.covariates),
            "metric": added.metric.title,
            **{key: estimate_json(getattr(added, key)) for key in ("alone", "together", "gain")},
            "p_alone": added.p_alone,
            "p_added": added.p_added,
        }
    if result.permutation:
        summary["permutation"] = result.permutation._asdict()
    if result.diagnosis:
        summary["diagnosis"] = _diagnosis(result.diagnosis)
    return summary


def _diagnosis(diagnosis: Diagnosis) -> Json:
    curves = ("sensitivity", "false_positive_rate", "precision")
    return {
        **vars(diagnosis),
        **{name: getattr(diagnosis, name).round(5).tolist() for name in curves},
        "bins": [b._asdict() | {"observed": estimate_json(b.observed)} for b in diagnosis.bins],
        "predictive_values": [
            {"prevalence": share, "positive": estimate_json(ppv), "negative": estimate_json(npv)}
            for share, ppv, npv in diagnosis.predictive_values
        ],
    }


def detection_scores(result: Evaluation) -> list[tuple[Metric, Estimate]]:
    """Give the AUC of two classes, and how much of each is found."""
    outcome = result.outcomes.get(result.headline, {}).get(result.level)
    if not (outcome and result.diagnosis):
        return []
    names = [name for name in ("auc", "sensitivity", "specificity") if name in outcome.metrics]
    rates = {} if result.positive else outcome.detection_rates
    return [
        *((Classification.outcome_metrics[name], outcome.metrics[name]) for name in names),
        *((Metric(f"“{name}” found", is_share=True), rate) for name, rate in rates.items()),
    ]


def cohort_lines(result: Evaluation) -> Iterator[str]:
    """Yield, for the terminal, what movement adds to the covariates."""
    if result.added_value:
        yield covariates_in_words(result)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def covariates_in_words(result: Evaluation) -> str:
    if not (added := result.added_value):
        return ""
    metric, related = added.metric, "was" if added.adds else "was not shown to be"
    return (
        f"A regression on {listing(added.covariates, most=8)} alone had {metric.title} "
        f"{metric.with_interval(added.alone)}, and with the movement model’s held-out output as "
        f"one more term, {metric.with_interval(added.together)}: a gain of "
        f"{metric.difference(added.gain)}. Movement {related} related to "
        f"{result.windows.origin.outcome} beyond them (one-sided {p_value(added.p_added)})."
    )
