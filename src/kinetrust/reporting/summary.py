"""The summary of a run as plain data, for `summary.json`."""

from kinetrust._version import __version__
from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import EdgeCheck, Verification
from kinetrust.models.capabilities import model_tags
from kinetrust.reporting.adaptation_views import summarise_adaptation
from kinetrust.reporting.amount_views import summarise_conformal
from kinetrust.reporting.calibration_views import summarise_reliability
from kinetrust.reporting.cohort_views import summarise_cohort
from kinetrust.reporting.data_summary import summarise_data, summarise_findings
from kinetrust.reporting.event_views import summarise_events
from kinetrust.reporting.explanation_findings import all_findings
from kinetrust.reporting.packing import Json
from kinetrust.reporting.profile_views import summarise_profiles
from kinetrust.reporting.robustness_views import summarise_robustness
from kinetrust.reporting.timeline_scores import summarise_timeline
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import encode, json_numbers
from kinetrust.tasks.intervals import estimate_json
from kinetrust.tasks.predictions import Estimator, Outcome, Scores
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.external import ExternalEvaluation

FORMAT = 1


def summarise(
    result: Evaluation, why: Explanation | None, check: Verification | None, shift: Shift | None
) -> Json:
    windows = result.windows
    summary: Json = {
        "format": FORMAT,
        "kinetrust": __version__,
        "task": result.task.name,
        "level": result.level,
        "data": summarise_data(windows.audited, windows.origin, windows, task=result.task)
        | {"subjects": windows.n_people * any(windows.people)},
        "model": {
            "name": result.model.name,
            "description": result.model.description,
            "classes": list(windows.classes) if result.task.estimator_type == "classifier" else [],
            "feature_set": result.feature_set,
            "features": len(result.features.features),
            "seed": result.seed,
        },
        "scores": {name: _protocol(result, name) for name in result.predictions},
        "skipped": result.skipped,
        "baseline": summarise_scores(result.baseline),
        "inflation": result.inflation and estimate_json(result.inflation),
        "findings": summarise_findings(all_findings(result, why, check)),
    }
    for protocol, outcomes in result.outcomes.items():
        summary["scores"][protocol] |= _outcomes(outcomes, result.level)
    if result.reliability:
        summary["calibration"] = summarise_reliability(result.reliability)
    if result.conformal:
        summary["prediction_intervals"] = summarise_conformal(result)
    if result.positive:
        summary["model"]["positive"] = result.positive
    if isinstance(result, ExternalEvaluation):
        summary["external"] = _external(result)
    tags = model_tags(result.folds[0].estimator if result.folds else None)
    if tags.network and not tags.federated:
        summary["training"] = _training(result, result.folds[0].estimator)
    summary |= _comparisons(result) | summarise_robustness(result) | summarise_adaptation(result)
    summary |= summarise_cohort(result) | summarise_events(result) | summarise_timeline(result)
    return summary | _explanations(why, check, shift)


def _comparisons(result: Evaluation) -> Json:
    summary: Json = {}
    if parts := result.inflation_parts:
        summary["inflation_parts"] = {
            "overlap": estimate_json(parts.overlap),
            "person": estimate_json(parts.person),
        }
    if result.ranking:
        summary["ranking"] = [
            {
                "model": model.name,
                **summarise_scores(model.predictions.scores),
                "behind_best": estimate_json(model.behind),
            }
            for model in result.ranking
        ]
    if result.learning_curve:
        curve = result.learning_curve.items()
        summary["learning_curve"] = [{"people": n, **summarise_scores(p.scores)} for n, p in curve]
    return summary


def _explanations(why: Explanation | None, check: Verification | None, shift: Shift | None) -> Json:
    summary: Json = {}
    if shift:
        summary["shift"] = {
            "protocols": list(shift.protocols),
            "top": shift.top,
            "between_protocols": shift.between_protocols._asdict(),
            "between_seeds": {name: pair._asdict() for name, pair in shift.between_seeds.items()},
            "beyond_noise": shift.beyond_noise,
        }
    if why:
        summary["explanation"] = {
            "method": why.method,
            "protocol": why.protocol,
            **({"note": why.note} if why.note else {}),
            "unit": why.unit,
            "windows": len(why.rows),
            "max_residual": why.max_residual,
            **{f"by_{by}": why.importance(by).shares for by in why.levels},
            "separation_by_source": why.separation(),
            "noise": dict(why.noise),
            "measures": summarise_profiles(why.profiles),
            **(_verification(check) if check else {}),
        }
    return summary


def _protocol(result: Evaluation, name: str) -> Json:
    predictions = result.predictions[name]
    scores = predictions.scores
    return {
        **summarise_scores(scores),
        "folds": predictions.n_folds,
        "windows": len(predictions.rows),
        "shares_people": predictions.shares_people,
        "inflated": result.protocols[name].inflated,
        **result.task.details(scores),
        **_answers(result, name),
        "per_subject": {
            person: dict(zip(scores.per_person, json_numbers(values), strict=True))
            for person, *values in zip(scores.people, *scores.per_person.values(), strict=True)
        },
    }


def _answers(result: Evaluation, name: str) -> Json:
    """A person's class comes from all probabilities, and predictions.csv holds only the highest."""
    if result.level != "person" or result.task.estimator_type != "classifier":
        return {}
    rows, codes = result.predictions[name].units
    # The code after the last class is an abstention.
    classes = [*result.windows.classes, None]
    people = result.windows.subjects[rows].tolist()
    return {"predicted_by_subject": {k: classes[c] for k, c in zip(people, codes, strict=True)}}


def _outcomes(outcomes: dict[str, Outcome], scored: str) -> Json:
    """Each level gets a key. The scored one's metrics also stand beside the protocol's others."""
    found: Json = {}
    for level, (size, metrics, rates) in outcomes.items():
        values = dict(
            zip(metrics, json_numbers(metric.value for metric in metrics.values()), strict=True)
        )
        intervals = {name: json_numbers(metric[1:]) for name, metric in metrics.items()}
        found |= values if level == scored else {}
        found[f"by_{level}"] = {"size": size, **values, "intervals": intervals}
        if rates:
            by_class = {name: estimate_json(rate) for name, rate in rates.items()}
            found[f"by_{level}"]["detection_rates"] = by_class
    return found


def summarise_scores(scores: Scores) -> Json:
    values = json_numbers(estimate.value for estimate in scores.overall.values())
    return {
        **dict(zip(scores.overall, values, strict=True)),
        "interval": json_numbers(scores.headline[1:]),
        "intervals": {
            metric: json_numbers(estimate[1:]) for metric, estimate in scores.overall.items()
        },
    }


def _verification(check: Verification) -> Json:
    return {
        "verdict": check.verdict,
        "reason": check.reason,
        "measure": check.measure,
        "advantage": estimate_json(check.advantage),
        **{
            curve: getattr(check, curve).tolist()
            for curve in ("pgi", "pgu", "random", "random_band")
        },
        **({"edges": _edges(check.edges)} if check.edges else {}),
    }


def _edges(edges: EdgeCheck) -> Json:
    def by_ranking(curves: Floats) -> Json:
        return dict(zip(("highest", "lowest", "random"), map(json_numbers, curves), strict=True))

    return {
        **_verification(edges.check),
        "rule": edges.rule,
        "epsilon": edges.epsilon,
        "unit": edges.unit,
        "accuracy": by_ranking(edges.accuracy),
        "class_accuracy": list(map(by_ranking, edges.class_accuracy)),
        "sweep": {
            "rule": edges.sweep_rule,
            "epsilons": edges.epsilons.tolist(),
            "change": by_ranking(edges.sweep),
            "accuracy": by_ranking(edges.sweep_accuracy),
        },
    }


def _external(result: ExternalEvaluation) -> Json:
    own = result.own
    return {
        "answered": result.answered,
        "abstentions": dict(result.abstentions),
        "unknown_labels": dict(result.unknown_labels),
        "own_score": own and estimate_json(own.score) | {"level": own.level, "people": own.people},
        "falls_short": result.falls_short,
    }


def _training(result: Evaluation, network: Estimator) -> Json:
    """Describe the first fold's network."""
    held = result.folds[0].train[network.validation_rows_]
    curves = zip(network.history_[0]._fields, zip(*network.history_, strict=True), strict=True)
    return {
        "weights": sum(weights.numel() for weights in network.module_.parameters()),
        "windows": len(result.folds[0].train) - len(held),
        "validation_windows": len(held),
        "validation_subjects": list(encode(result.windows.subjects[held])[0]),
        "chosen_epoch": network.epoch_,
        **{name: json_numbers(values) for name, values in curves},
    }
