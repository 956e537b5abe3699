"""Runs the protocols."""

from collections.abc import Iterable

import numpy as np

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import PROTOCOLS, Estimate, Estimator, Evaluation, Predictions, Split
from kinetrust.core.findings import most_severe_first
from kinetrust.core.text import count, listing
from kinetrust.core.windows import Windows
from kinetrust.features.extract import compute_features, resolve_feature_set
from kinetrust.models.choosing import check_model, choose_model
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.scoring.intervals import mean_over_people
from kinetrust.scoring.metrics import score_predictions
from kinetrust.scoring.splits import (
    original_rows,
    split_by_person,
    split_official,
    split_shuffled,
    split_within_people,
)
from kinetrust.validation.checks import check_evaluation
from kinetrust.validation.folds import predict_splits

MAX_CLASSES = 200
_STEPS = {
    "new_subject": "Testing on new people",
    "same_subject": "Testing each person's own model",
    "mixed": "Testing in shuffled folds",
    "official": "Testing on the official split",
}
_WHY_SKIPPED = {
    "same_subject": "No person has enough windows of two classes to train their own model.",
    "official": "This data has no published split.",
}


def evaluate(
    windows: Windows,
    model: str | Estimator = "auto",
    *,
    features: str = "auto",
    protocols: Iterable[str] = PROTOCOLS,
    folds: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Evaluation:
    """Find out whether a model works on a new person.

    Parameters
    ----------
    model
        A name, or any scikit-learn classifier or pipeline. It is copied and fitted inside each
        fold.
    features
        The feature set; see `extract_features`.
    protocols
        Which of ``same_subject``, ``mixed`` and ``official`` to run beside ``new_subject``,
        which always runs.
    folds
        The most folds for ``new_subject``. By default one person is left out at a time, or
        10 groups of people where that would take too long.
    jobs
        Threads to use; all cores by default. The result does not depend on it.
    """
    wanted = {"new_subject", *([protocols] if isinstance(protocols, str) else protocols)}
    _check_arguments(windows, wanted, folds, seed)
    check_model(model)
    feature_set = resolve_feature_set(windows, features)
    table = compute_features(windows, feature_set, jobs)
    choice = choose_model(model, table, windows.classes, seed)
    n_folds = folds or _affordable_folds(windows, choice.estimator, len(table.features))

    predictions, skipped = {}, {}
    for protocol in (protocol for protocol in PROTOCOLS if protocol in wanted):
        if not (splits := _split(protocol, windows, n_folds, seed)):
            skipped[protocol] = _WHY_SKIPPED[protocol]
            continue
        predictions[protocol] = predict_splits(
            windows,
            table.values,
            choice.estimator,
            splits,
            step=_STEPS[protocol],
            keep_models=protocol != "same_subject",
            seed=seed,
            jobs=jobs,
        )
    rows = predictions["new_subject"].rows
    commonest = np.full(len(rows), np.bincount(windows.class_codes[rows]).argmax())
    inflation = _inflation(windows, predictions, seed)
    findings = check_evaluation(windows, predictions, inflation, seed)
    return Evaluation(
        windows=windows,
        feature_set=feature_set,
        features=table,
        model=choice,
        predictions=predictions,
        skipped=skipped,
        baseline=score_predictions(windows, rows, commonest, seed),
        inflation=inflation,
        findings=most_severe_first([*findings, *windows.findings]),
        seed=seed,
    )


def _split(protocol: str, windows: Windows, n_folds: int, seed: int) -> list[Split]:
    match protocol:
        case "new_subject":
            return split_by_person(windows, n_folds, seed)
        case "same_subject":
            return split_within_people(windows)
        case "mixed":
            return split_shuffled(windows, seed)
        case _:
            return split_official(windows)


def _affordable_folds(windows: Windows, estimator: Estimator, n_features: int) -> int:
    # A fold of the linear model costs one factorisation; any other model is fitted anew.
    solvable = min(200, 2e11 / n_features**3) if type(estimator) is LinearDiscriminant else 0
    return len(windows.people) if len(windows.people) <= max(40, solvable) else 10


def _inflation(windows: Windows, predictions: dict[str, Predictions], seed: int) -> Estimate | None:
    if "mixed" not in predictions:
        return None
    new, mixed = predictions["new_subject"], predictions["mixed"]
    truth = windows.class_codes[new.rows]
    gains = (mixed.predicted == truth).astype(float) - (new.predicted == truth)
    return mean_over_people(gains, windows.person_codes[new.rows], seed)


def _check_arguments(windows: Windows, protocols: set[str], folds: int | None, seed: int) -> None:
    if not isinstance(windows, Windows):
        raise InputError(
            f"evaluate takes Windows, not {type(windows).__name__}. "
            "Make them with kt.window(kt.load(...)) or kt.Windows.from_arrays(...)."
        )
    if unknown := sorted(protocols - set(PROTOCOLS)):
        raise InputError(
            f"There is no protocol {listing(unknown)}. Choose from {listing(PROTOCOLS)}."
        )
    if folds is not None and folds < 2:
        raise InputError(f"folds must be 2 or more; got {folds}.")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1:,}; got {seed}.")
    title = windows.origin.title
    n_people = len(np.unique(windows.person_codes[original_rows(windows)]))
    if "" in windows.people or n_people < 2:
        cause = "does not say whose data it is" if "" in windows.people else "has only one subject"
        copied = " once copied recordings are left out" if n_people < len(windows.people) else ""
        raise InputError(
            f"{title} {cause}{copied}. A model that is tested on the people it learnt from scores "
            "too well, so Kinetrust needs the subjects, two or more. Add a `subject` column, name "
            "yours with --subject, or put {subject} in --pattern."
        )
    if "" in windows.classes:
        raise InputError(
            f"{title} has no labels. Add a `label` column, name yours with --label, or put "
            "{label} in --pattern."
        )
    if not 2 <= len(windows.classes) <= MAX_CLASSES:
        raise InputError(
            f"{title} has windows of {count(len(windows.classes), 'class', 'classes')} "
            f"({listing(windows.classes)}), and a classifier needs 2 to {MAX_CLASSES}. "
            "Check that the label column is the right one, and that the windows are short enough."
        )
