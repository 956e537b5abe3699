"""The report that every party draws from the counts that came with the model."""

import numpy as np

from kinetrust._version import __version__
from kinetrust.data.findings import Finding
from kinetrust.federation.linear.scores import Validation
from kinetrust.federation.linear.terms import MIN_PEOPLE, ODDS_BANDS
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.calibration_views import summarise_reliability
from kinetrust.reporting.packing import Json
from kinetrust.reporting.paper.draft import Draft
from kinetrust.reporting.rendering import PALETTE, class_colours, render
from kinetrust.reporting.summary import summarise_scores
from kinetrust.runtime.text import json_numbers
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.conformal import COVERAGE
from kinetrust.tasks.intervals import estimate_json
from kinetrust.validation.evaluation import GUESSING

TITLES = {"new_subject": "New person", "new_group": "New site"}
_SCRIPTS = (
    "figure.js",
    "validation.js",
    "classification.js",
    "calibration.js",
    "federation.js",
    "paper.js",
)


def in_words(validation: Validation) -> str:
    task, score = validation.task, validation.scores["new_subject"].headline.value
    guess, level = validation.baseline.headline.value, validation.model.terms.level
    against = task.against(score, guess, beats=validation.beats_baseline)
    return f"On people it has never seen, the federated model {task.claim(score, level)}{against}."


def score_findings(validation: Validation) -> list[Finding]:
    metric, findings = validation.task.metric, []
    person, site = (scores.headline for scores in validation.scores.values())
    if not validation.beats_baseline:
        message = (
            f"On new people its {metric.title.lower()} is {metric.with_interval(person)}, and "
            f"guessing gets {metric.show(validation.baseline.headline.value)}. Do not rely on it."
        )
        findings.append(Finding(GUESSING, "critical", message))
    if site.value > person.high if metric.lower_is_better else site.value < person.low:
        message = (
            f"At a site that it has not learnt from, its {metric.title.lower()} is "
            f"{metric.with_interval(site)}, against {metric.show(person.value)} for a new person "
            "at a known site. Expect the former anywhere else, and check whether it has learnt to "
            "tell the sites apart."
        )
        findings.append(Finding("worse-at-new-site", "warning", message))
    return findings


def summarise_validation(validation: Validation) -> Json:
    """Give what a run's summary holds, under the same keys, as far as counts can tell."""
    model, task, schema = validation.model, validation.task, validation.model.schema
    summary: Json = {
        "task": task.name,
        "level": model.terms.level,
        "data": {"subjects": model.n_people, "windows": model.n_rows},
        "model": {
            "name": "linear",
            "description": model.in_words,
            "classes": [] if schema.amounts else [*model.classes],
            "feature_set": schema.feature_set,
            "features": schema.n_features,
            "seed": model.terms.seed,
        },
        "scores": {name: _protocol(validation, i, name) for i, name in enumerate(TITLES)},
        "baseline": summarise_scores(validation.baseline),
        "explanation": {f"by_{by}": validation.importance(by).shares for by in schema.groups},
    }
    if validation.reliability:
        summary["calibration"] = summarise_reliability(validation.reliability)
    else:
        summary["prediction_intervals"] = {
            "coverage": COVERAGE,
            "half_widths": validation.half_widths,
            "covered": validation.covered,
        }
    return summary


def _protocol(validation: Validation, place: int, name: str) -> Json:
    scores, (bands, people) = validation.scores[name], validation.people_by_band(place)
    summary = summarise_scores(scores) | {
        "people_by_score": {"score": json_numbers(bands), "people": people.tolist()},
        "by_site": {
            site: {"people": n_people, **estimate_json(by_protocol[name])}
            for site, (n_people, by_protocol) in validation.by_site.items()
        },
    }
    if isinstance(validation.task, Classification):
        summary |= validation.task.details(scores)
    if "auc" in scores.overall:
        by_odds = np.rint(validation.model.counts["units_by_odds"][place]).astype(int)
        seen = by_odds.any(axis=0)
        summary["units_by_odds"] = {
            "log_odds": json_numbers(ODDS_BANDS[seen]),
            "by_class": by_odds[:, seen].tolist(),
        }
    return summary


def report_page(
    validation: Validation, title: str, appendix: Appendix, summary: Json, draft: Draft
) -> str:
    """`summary` holds that of the validation, and the party's findings."""
    task, model, metrics = validation.task, validation.model, validation.metrics
    colours = class_colours(summary["model"]["classes"])
    return render(
        "federation.html",
        _SCRIPTS,
        title=title,
        headline=in_words(validation),
        validation=validation,
        model=model,
        task=task,
        metrics=metrics,
        protocols=TITLES,
        appendix=appendix,
        summary=summary,
        draft=draft,
        colours=colours,
        fewest_people=MIN_PEOPLE,
        version=__version__,
        payload={
            "summary": summary,
            "paper": draft.text,
            "protocols": TITLES,
            "metrics": {name: metric._asdict() for name, metric in metrics.items()},
            "metric": next(iter(metrics)),
            "baseline": task.baseline_title,
            "colours": [*colours.values()] or PALETTE[:1],
            "headline": "new_subject",
        },
    )
