"""Adds to an evaluation what a clinical paper needs beside the score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from kinetrust.data.findings import most_severe_first
from kinetrust.tasks.diagnosis import Diagnosis, diagnose
from kinetrust.validation.added_value import added_value
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.protocols import group_names
from kinetrust.validation.subgroups import Subgroup, find_covariates, score_subgroups

_Result = TypeVar("_Result", bound=Evaluation)


def with_cohort(
    result: _Result, covariates: Sequence[str] = (), prevalence: float | None = None
) -> _Result:
    """Score by subgroup, set movement against the covariates, and trace a diagnosis's curves."""
    task, windows, tested, seed = result.task, result.windows, result.tested, result.seed
    known = find_covariates(windows, covariates)
    subgroups = list(score_subgroups(task, windows, result.headline, tested, known, seed))
    added = added_value(task, windows, tested, known, seed)
    findings = [*result.findings]
    # A site or device may have been named already, as part of the set-up.
    is_said = any((f.code, f.severity) == ("label-confounded", "critical") for f in findings)
    if added and added.is_confounded and not is_said:
        findings.append(added.finding(windows.origin.outcome, beats_guessing=result.beats_guessing))
    return replace(
        result,
        covariates=known,
        subgroups=(*subgroups, *_held_out_groups(result)),
        added_value=added,
        diagnosis=diagnosis_of(result, prevalence),
        findings=most_severe_first(findings),
    )


def _held_out_groups(result: Evaluation) -> Iterator[Subgroup]:
    for name, tested in result.predictions.items():
        if column := result.protocols[name].groups:
            groups = {column: group_names(result.windows, column)}
            yield from score_subgroups(
                result.task, result.windows, name, tested, groups, result.seed
            )


def diagnosis_of(result: Evaluation, prevalence: float | None) -> Diagnosis | None:
    outcome = result.outcomes.get(result.headline, {}).get(result.level)
    if not outcome or not outcome.detection_rates:
        return None
    return diagnose(
        result.windows,
        result.tested,
        result.level,
        outcome,
        case=result.positive or result.windows.classes[1],
        confidence=result.reliability.confidence if result.reliability else None,
        prevalence=prevalence,
        seed=result.seed,
    )
