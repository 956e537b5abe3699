"""Runs the protocols."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data import splits
from kinetrust.data.findings import most_severe_first
from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.features.extract import compute_features
from kinetrust.features.registry import Features, resolve_feature_set
from kinetrust.models.capabilities import model_tags
from kinetrust.models.choosing import (
    ModelChoice,
    choose_model,
    preferred_features,
    reseeded,
    wants_network,
)
from kinetrust.tasks.metrics import commonest_class, score_predictions
from kinetrust.tasks.outcomes import score_outcomes
from kinetrust.tasks.positive_class import positive_class
from kinetrust.tasks.predictions import Estimator, Predictions
from kinetrust.validation import calibrating, within_person
from kinetrust.validation.arguments import check_options, check_windows
from kinetrust.validation.checks import check_evaluation
from kinetrust.validation.comparisons import rank_models, split_inflation, trace_learning
from kinetrust.validation.evaluation import PROTOCOLS, Evaluation
from kinetrust.validation.location import check_location
from kinetrust.validation.runner import FitError, Runner

_STEPS = {
    "new_subject": "Testing on new people",
    "same_subject": "Testing each person's own model",
    "mixed": "Testing in shuffled folds",
    "official": "Testing on the official split",
    "same_subject_mixed": "Testing own models, shuffled",
}
_NO_OFFICIAL = "This data has no published split."


def evaluate(
    windows: Windows,
    model: str | Estimator | Sequence[str | Estimator] = "auto",
    *,
    features: Features = "auto",
    protocols: Iterable[str] | None = None,
    folds: int | None = None,
    balance: str | None = None,
    tune: bool = False,
    epochs: int | None = None,
    positive: str | None = None,
    inflation_parts: bool = True,
    calibrate: bool = True,
    learning_curve: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Evaluation:
    """Find out whether a model works on a new person.

    Parameters
    ----------
    model
        A name, any scikit-learn classifier or pipeline, or a PyTorch module; it is copied and
        fitted inside each fold. With a list, all are ranked on new people and the first is
        evaluated in full, since reporting the winner would flatter its score.
    features
        The name of a feature set, or your own function; see `extract_features`.
    protocols
        Which of ``same_subject``, ``mixed``, ``official`` and ``same_subject_mixed`` to run beside
        ``new_subject``, which always runs. By default the first three, or for a network none.
    folds
        The most folds for ``new_subject``. By default one person is left out at a time, or
        10 groups of people where that would take too long. A network gets one split by person.
    balance
        ``smote``, ``over`` or ``under``: even out the classes of each fold's training windows.
    tune
        Choose a named model's settings in inner folds of the training people.
    epochs
        How long a network trains, in place of its default.
    positive
        Of two classes, the one to detect; by default, not the one that is named like a control.
    inflation_parts
        Split the inflation of ``mixed`` by cause, which takes 10 more fits.
    calibrate
        Calibrate the confidence on inner folds of the training people, with up to 10 more fits.
    learning_curve
        Also score models that learnt from 1, 2, 4, ... people.
    jobs
        Threads to use; all cores by default. The result does not depend on it.
    """
    wanted = {"new_subject", *([protocols] if isinstance(protocols, str) else protocols or ())}
    models = list(model) if isinstance(model, list | tuple) else [model]
    check_options(models, wanted, folds, balance, epochs, seed)
    if protocols is None and not wants_network(models[0]):
        wanted |= {*PROTOCOLS}
    check_windows(windows)
    detected = positive_class(windows.classes, positive)
    sets = [
        resolve_feature_set(
            windows, preferred_features(own, windows) if features == "auto" else features
        )
        for own in models
    ]
    tables = {name: compute_features(windows, name, jobs) for name in dict.fromkeys(sets)}
    choices = _named_apart(
        choose_model(
            own,
            windows=windows,
            feature_set=name,
            empty_cells=bool(np.isnan(tables[name].values.min())),
            balance=balance,
            tune=tune,
            epochs=epochs,
            seed=seed,
        )
        for own, name in zip(models, sets, strict=True)
    )
    runners = [Runner(windows, tables[name].values, seed, jobs) for name in sets]
    estimator, runner = choices[0].estimator, runners[0]
    n_folds = folds or min(
        _affordable_folds(windows, own.estimator, min(runner.x.shape)) for own in choices
    )

    predictions: dict[str, Predictions] = {}
    skipped = {}
    for protocol in _STEPS:
        if protocol == "official" and _is_official(predictions["new_subject"], windows):
            predictions[protocol] = predictions["new_subject"]
            continue
        if protocol not in wanted:
            continue
        if not (own_splits := _split(protocol, windows, n_folds, seed)):
            skipped[protocol] = (
                _NO_OFFICIAL
                if protocol == "official"
                else within_person.reason_for_skipping(windows, protocol)
            )
            continue
        is_personal = protocol.startswith("same_subject")
        try:
            predictions[protocol] = runner.predict(
                estimator, own_splits, _STEPS[protocol], keep_models=not is_personal
            )
        except FitError as error:
            # One person's few windows may be too little for a model that is fine on the cohort.
            if not is_personal:
                raise
            skipped[protocol] = str(error)
    new, mixed = predictions["new_subject"], predictions.get("mixed")
    by_person = [Split(fold.train, fold.test) for fold in new.folds]
    others = [
        own.predict(choice.estimator, by_person, f"Testing {choice.name}")
        for own, choice in zip(runners[1:], choices[1:], strict=True)
    ]
    commonest = np.full(len(new.rows), commonest_class(windows, new.rows))
    inflation = runner.difference(mixed, new) if mixed else None
    findings = check_evaluation(windows, predictions, inflation, seed)
    return Evaluation(
        windows=windows,
        feature_set=sets[0].name,
        features=tables[sets[0]],
        model=choices[0],
        predictions=predictions,
        skipped=skipped,
        baseline=score_predictions(windows, new.rows, commonest, seed),
        inflation=inflation,
        findings=most_severe_first(
            [*findings, *check_location(tables[sets[0]].features), *windows.findings]
        ),
        seed=seed,
        reliability=calibrating.calibrate(runner, estimator, new) if calibrate else None,
        inflation_parts=split_inflation(runner, estimator, new, mixed)
        if mixed and inflation_parts
        else None,
        positive=None if detected is None else windows.classes[detected],
        outcomes={
            name: score_outcomes(windows, own, detected, seed) for name, own in predictions.items()
        },
        ranking=rank_models(runner, choices, [new, *others]) if others else (),
        learning_curve=trace_learning(runner, estimator, new) if learning_curve else {},
    )


def repeat_protocol(
    result: Evaluation, protocol: str, *, seed: int, jobs: int | None
) -> Evaluation:
    """Give the evaluation with one protocol run again, with another seed for splits and model."""
    before = result.predictions[protocol]
    again = _split(protocol, result.windows, before.n_folds, seed)
    estimator = reseeded(result.model.estimator, seed)
    if estimator is None:
        estimator = result.model.estimator
        if all(np.array_equal(a.test, b.test) for a, b in zip(again, before.folds, strict=True)):
            return replace(result, seed=seed)
    runner = Runner(result.windows, result.features.values, seed, jobs)
    repeated = runner.predict(estimator, again, "Repeating with another seed", keep_models=True)
    return replace(result, predictions={**result.predictions, protocol: repeated}, seed=seed)


def _split(protocol: str, windows: Windows, n_folds: int, seed: int) -> list[Split]:
    match protocol:
        case "new_subject":
            if n_folds == 1:
                return splits.split_once(windows, seed)
            return splits.split_by_person(windows, n_folds, seed)
        case "same_subject":
            return within_person.split_within_people(windows)
        case "same_subject_mixed":
            return within_person.split_shuffled_within_people(windows, seed)
        case "mixed":
            return splits.split_shuffled(windows, seed)
        case _:
            return splits.split_official(windows)


def _is_official(tested: Predictions, windows: Windows) -> bool:
    official = splits.split_official(windows) if tested.n_folds == 1 else []
    return len(official) == 1 and np.array_equal(official[0].test, tested.rows)


def _affordable_folds(windows: Windows, estimator: Estimator, size: int) -> int:
    if model_tags(estimator).network:
        return 1
    # A fold of the linear model costs one factorisation; any other model is fitted anew.
    solvable = min(200, 2e11 / size**3) if model_tags(estimator).from_sums else 0
    return len(windows.people) if len(windows.people) <= max(40, solvable) else 10


def _named_apart(choices: Iterable[ModelChoice]) -> list[ModelChoice]:
    uses: Counter[str] = Counter()
    named = []
    for choice in choices:
        uses[choice.name] += 1
        named.append(
            replace(choice, name=f"{choice.name} {uses[choice.name]}")
            if uses[choice.name] > 1
            else choice
        )
    return named
