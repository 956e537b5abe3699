"""From an exported model and another labelled cohort to an evaluation."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinetrust.data import ready_rows
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import most_severe_first
from kinetrust.data.modality import Cut
from kinetrust.data.options import Reading
from kinetrust.data.windows import Windows
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.heads.amounts import Amounts
from kinetrust.deployment.heads.head import Scan
from kinetrust.deployment.scanning import at_rate, scan
from kinetrust.deployment.tables import timeline_findings
from kinetrust.models.choosing import ModelChoice
from kinetrust.preprocessing.quality import with_copies_marked
from kinetrust.preprocessing.windowing import window, windows_at
from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.intervals import Estimate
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
from kinetrust.workflow.judging import Answers, judge
from kinetrust.workflow.predicting import (
    ModelOrPath,
    PredictOptions,
    load_model,
    read_for,
    takes_model_and,
)


@takes_model_and(PredictOptions)
def score(model: ModelOrPath, data: Any, **options: Any) -> ExternalEvaluation:
    """Score an exported model on another labelled cohort, exactly as `predict` runs it.

    Nothing is fitted. A class that the model does not know, and a window that it does not answer,
    count as wrong. An amount is scored where there is one, and `answered` says how often that is.

    Parameters
    ----------
    model
        A file that `export` wrote, or the result of `evaluate`, which is exported first.
    data
        Whatever `load` reads or returns, with labels. Without subjects it is one person's.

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
    given = vars(PredictOptions(**options)).copy()
    smooth, threshold = given.pop("smooth"), given.pop("threshold")
    loaded = load_model(model)
    contract, head = loaded.contract, loaded.contract.head
    threshold = head.checked_threshold(threshold)
    data = _prepared(read_for(loaded, data, Reading(**given), labelled=True), contract)
    scans = scan(loaded, data)
    tables = head.tables(scans, contract, smooth=smooth, threshold=threshold)
    windows, rows = _labelled_windows(data, scans, contract)
    check_labelled(windows)
    outputs = np.concatenate([each.outputs for each in scans])[rows]
    trained_on, own = contract.about.get("trained_on", {}), _own_score(contract)
    answers = Answers(
        table=tables.windows[rows],
        outputs=outputs,
        by_person=tables.people is not None,
        own_level=own.level if own else "person" if trained_on.get("one_label_each") else "window",
    )
    judged = judge(head, windows, answers)
    task, windows, tested = judged.task, judged.windows, judged.predictions[EXTERNAL.name]
    original = ~windows.copies
    n_units = len(np.unique(unit_codes(windows, task.level(windows))[original]))
    reasons = judged.reasons[original & (judged.reasons != "")]
    result = ExternalEvaluation(
        windows=windows,
        feature_set="",
        features=FeatureTable(np.zeros((len(windows), 0)), ()),
        model=ModelChoice(loaded.name, contract.about.get("model", "an exported model"), None),
        task=task,
        protocols={protocol.name: protocol for protocol in (EXTERNAL, ANSWERED, COMPARABLE)},
        predictions=judged.predictions,
        skipped={},
        baseline=task.score(windows, tested.units.rows, task.baseline(windows, tested), 0),
        inflation=None,
        findings=(),
        seed=0,
        outcomes={EXTERNAL.name: task.outcomes(windows, tested, 0)},
        reliability=judged.reliability,
        conformal=judged.conformal,
        answered=judged.n_answered / n_units,
        abstentions=dict(Counter(reasons.tolist()).most_common()),
        unknown_labels=judged.unknown_labels,
        own=own,
        decoding=f"It takes {contract.in_words}. {tables.decoding}",
    )
    findings = [
        *contract.findings,
        *check_external(result),
        *timeline_findings(tables.bouts, contract),
        *windows.findings,
    ]
    result = with_cohort(replace(result, findings=most_severe_first(findings)))
    # Curves and predictive values are of a test that always answers.
    always = replace(
        result,
        predictions={EXTERNAL.name: judged.forced},
        outcomes={EXTERNAL.name: task.outcomes(windows, judged.forced, 0)},
    )
    return replace(result, diagnosis=diagnosis_of(always, None))


def _prepared(data: Dataset, contract: Contract) -> Dataset:
    """Bring the labels to the model's rate with the signal, and mark what repeats other data."""
    if contract.cutting is Cut.ROWS:
        return replace(data, ready=ready_rows.with_copies_marked(data.ready)) if data.ready else data
    data = with_copies_marked(data) if data.recordings else data
    return replace(data, recordings=tuple(at_rate(each, contract.rate_hz) for each in data))


def _labelled_windows(data: Dataset, scans: list[Scan], contract: Contract) -> tuple[Windows, Ints]:
    """Give the model's windows that have a label, and their rows among all that were scanned."""
    if contract.cutting is Cut.ROWS:
        return window(data), np.argsort(np.concatenate([each.bounds[:, 0] for each in scans]))
    whole = np.flatnonzero(np.concatenate([[not s.too_short] * len(s.bounds) for s in scans]))
    windows, kept = windows_at(
        data,
        [each.bounds[: 0 if each.too_short else None] for each in scans],
        contract.cutting,
        amounts=contract.head.averages_labels,
    )
    return windows, whole[kept]


def _own_score(contract: Contract) -> OwnScore | None:
    if not (stated := contract.about.get("new_subject")):
        return None
    bounds = np.array(stated.get("interval", [None, None]), dtype=float).tolist()
    score = Estimate(stated[contract.head.score_key], *bounds)
    # The first release scored windows, whatever the label belonged to.
    return OwnScore(score, stated.get("level", "window"), stated.get("people", 0))
