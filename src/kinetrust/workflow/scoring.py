"""From an exported model and another labelled cohort to an evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinetrust.data import ready_rows
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import most_severe_first
from kinetrust.data.modality import Cut
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording, Span
from kinetrust.data.setup import Setup
from kinetrust.data.windows import Windows
from kinetrust.deployment.adapting import scan_adapting
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.day_scans import days_for
from kinetrust.deployment.findings import timeline_findings
from kinetrust.deployment.heads.events import Detector
from kinetrust.deployment.heads.head import Scan
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.scanning import at_rate, with_whole_trials
from kinetrust.deployment.wearing import wearing_findings, wearing_table
from kinetrust.models.choosing import ModelChoice
from kinetrust.preprocessing.duplicates import with_copies_marked
from kinetrust.preprocessing.events import as_spelt
from kinetrust.preprocessing.whole_days import as_days
from kinetrust.preprocessing.windowing import event_windows, window, windows_at
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import Level, unit_codes
from kinetrust.validation.arguments import check_cohort_options, check_labelled, named_columns
from kinetrust.validation.cohort import diagnosis_of, with_cohort
from kinetrust.validation.external import (
    ANSWERED,
    COMPARABLE,
    EXTERNAL,
    ExternalEvaluation,
    OwnScore,
    check_external,
)
from kinetrust.workflow.predicting import (
    ModelOrPath,
    PredictOptions,
    load_model,
    read_for,
    takes_model_and,
)
from kinetrust.workflow.scored_answers import SEED, Answers, ScoredAnswers, score_answers


@dataclass(frozen=True, kw_only=True)
class _Options(PredictOptions):
    """What else to report.

    Parameters
    ----------
    covariates
        Columns to score by subgroup, besides age, sex, height, weight, site and device.
    prevalence
        Of two classes, the share of cases at which to give predictive values.
    """

    covariates: Sequence[str] = ()
    prevalence: float | None = None


@takes_model_and(_Options)
def score(model: ModelOrPath, data: Any, **options: Any) -> ExternalEvaluation:
    """Score an exported model on another labelled cohort, exactly as `predict` runs it.

    No label is used. A class that the model does not know, and a window that it does not answer,
    count as wrong. An amount is scored where there is one, and `answered` says how often that is.

    Parameters
    ----------
    model
        A file that `export` wrote, or the result of `evaluate`, which is exported first.
    data
        Whatever `load` reads or returns, with labels, or `Windows`, of which none smooths
        another. Data without subjects is one person's.

    Returns
    -------
    ExternalEvaluation
        Its protocol ``external`` is the headline, and `report` draws it.

    Examples
    --------
    >>> cohort = kt.simulate(people=5, seconds_per_class=20, classes=["sitting", "walking"])
    >>> result = kt.evaluate(kt.window(cohort[:3]), features="classic", protocols=[])
    >>> kt.score(result, cohort[3:]).score.value > 0.8
    True
    """
    given, loaded = _Options(**options), load_model(model)
    contract, head = loaded.contract, loaded.contract.head
    threshold = head.checked_threshold(given.threshold)
    data = read_labelled(loaded, data, given.reading)
    scans, about_scans = scan_adapting(loaded, data, adapt=given.adapt)
    tables = head.tables(scans, contract.decoding(smooth=given.smooth, threshold=threshold))
    windows, rows = labelled_windows(data, scans, contract)
    check_labelled(windows)
    covariates = named_columns(windows, given.covariates, "--covariates")
    answers = Answers(
        table=tables.windows[rows],
        outputs=np.concatenate([each.outputs for each in scans])[rows],
        by_person=tables.people is not None,
        # The first release scored windows, whatever the label belonged to.
        own_level=contract.about.get("new_subject", {}).get("level", "window"),
    )
    scored = score_answers(head, windows, answers)
    check_cohort_options(scored.windows, scored.task, given.prevalence, None)
    result = _evaluation(loaded, scored, _own_score(contract, answers.own_level), tables.decoding)
    findings = [
        *contract.findings,
        *check_external(result),
        *wearing_findings(wearing_table(scans), contract),
        *timeline_findings(tables.bouts, contract),
        *about_scans,
        *windows.findings,
    ]
    result = with_cohort(replace(result, findings=most_severe_first(findings)), covariates)
    # Curves and predictive values are those of a test that always answers.
    always = replace(
        result,
        predictions={EXTERNAL.name: scored.forced},
        outcomes={EXTERNAL.name: scored.task.outcomes(scored.windows, scored.forced, SEED)},
    )
    return replace(result, diagnosis=diagnosis_of(always, given.prevalence))


def _evaluation(
    model: Model, scored: ScoredAnswers, own: OwnScore | None, decoding: str
) -> ExternalEvaluation:
    task, windows, tested = scored.task, scored.windows, scored.predictions[EXTERNAL.name]
    original = ~windows.copies
    n_units = len(np.unique(unit_codes(windows, task.level(windows))[original]))
    reasons = scored.reasons[original & (scored.reasons != "")]
    return ExternalEvaluation(
        windows=windows,
        feature_set="",
        features=FeatureTable(np.zeros((len(windows), 0)), ()),
        model=ModelChoice(model.name, model.contract.about.get("model", "a model"), None),
        task=task,
        protocols={protocol.name: protocol for protocol in (EXTERNAL, ANSWERED, COMPARABLE)},
        predictions=scored.predictions,
        skipped={},
        baseline=task.score(windows, tested.units.rows, task.baseline(windows, tested), SEED),
        inflation=None,
        findings=(),
        seed=SEED,
        outcomes={EXTERNAL.name: task.outcomes(windows, tested, SEED)},
        reliability=scored.reliability,
        conformal=scored.conformal,
        answered=scored.n_answered / n_units,
        abstentions=dict(Counter(reasons.tolist()).most_common()),
        unknown_labels=scored.unknown_labels,
        own=own,
        decoding=f"It takes {model.contract.in_words}. {decoding}",
    )


def read_labelled(model: Model, given: Any, reading: Reading) -> Dataset:
    """Also mark what repeats other data, and bring the labels to the model's rate."""
    came_cut = isinstance(given, Windows)
    if came_cut and isinstance(model.contract.head, Detector):
        raise InputError("Alarms are scored on whole recordings. Give what kt.load returned.")
    data = read_for(model, _as_dataset(given) if came_cut else given, reading, labelled=True)
    data = data if came_cut else with_whole_trials(model, data)
    # Windows know their copies, and their overlaps would pass for more.
    if not came_cut and data.recordings:
        data = with_copies_marked(data)
    elif not came_cut and data.ready:
        data = replace(data, ready=ready_rows.with_copies_marked(data.ready))
    if model.contract.cutting is Cut.ROWS:
        return data
    data = replace(data, recordings=tuple(at_rate(each, model.contract.rate_hz) for each in data))
    needs_days = model.contract.cutting is Cut.DAYS and not came_cut
    return as_days(data, days_for(model, data)) if needs_days else data


def _as_dataset(windows: Windows) -> Dataset:
    """Make each window a recording, since what lies between two is not known."""
    data, signal = Dataset(ready=windows, origin=windows.origin), windows.signal
    if signal is None:
        return data
    columns = {f"`{name}`": values.astype(str) for name, values in windows.metadata.items()}
    recordings = tuple(
        Recording(
            name=str(windows.recordings[row]),
            subject=str(windows.subjects[row]),
            samples=windows.take([row])[0],
            channels=signal.channels,
            rate_hz=signal.rate_hz,
            spans=(Span(0, int(windows.lengths[row]), str(windows.labels[row])),),
            start=int(windows.starts[row]),
            layout=signal.layout,
            setup=Setup({name: str(values[row]) for name, values in columns.items()}),
        )
        for row in range(len(windows))
    )
    copies = frozenset(np.flatnonzero(windows.copies).tolist())
    return replace(data, recordings=recordings, copies=copies, findings=windows.findings)


def labelled_windows(data: Dataset, scans: list[Scan], contract: Contract) -> tuple[Windows, Ints]:
    """Give the model's windows that have a label, and their rows among all that were scanned."""
    if contract.cutting is Cut.ROWS:
        return window(data), np.argsort(np.concatenate([each.bounds[:, 0] for each in scans]))
    if isinstance(contract.head, Detector):
        label = as_spelt(data, contract.head.event)
        return event_windows(data, label, contract.window_samples, contract.hop_samples)
    whole = np.flatnonzero([not each.too_short for each in scans for _ in each.bounds])
    windows, kept = windows_at(
        data,
        [each.bounds[: 0 if each.too_short else None] for each in scans],
        contract.cutting,
        amounts=contract.head.averages_labels,
    )
    return windows, whole[kept]


def _own_score(contract: Contract, level: Level) -> OwnScore | None:
    if not (stated := contract.about.get("new_subject")):
        return None
    bounds = np.array(stated.get("interval", [None, None]), dtype=float).tolist()
    score = Estimate(stated[contract.head.score_key], *bounds)
    return OwnScore(score, level, stated.get("people", 0))
