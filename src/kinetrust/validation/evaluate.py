"""Runs the protocols."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from kinetrust.data import splits
from kinetrust.data.covariates import FAMILY as COVARIATE
from kinetrust.data.covariates import find_column, with_inputs
from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import most_severe_first
from kinetrust.data.windows import Windows
from kinetrust.features.augmentation import with_augmented
from kinetrust.features.extract import compute_features, extractor_for
from kinetrust.features.registry import Features, resolve_feature_set
from kinetrust.models.capabilities import model_tags
from kinetrust.models.choosing import (
    ModelChoice,
    choose_model,
    preferred_features,
    reseeded,
    wants_network,
)
from kinetrust.runtime.parallel import together
from kinetrust.tasks.calibration import Reliability
from kinetrust.tasks.conformal import Conformal
from kinetrust.tasks.predictions import Estimator, Fold, Predictions
from kinetrust.tasks.registry import choose_task
from kinetrust.tasks.task import Task
from kinetrust.validation import calibrating
from kinetrust.validation.adapting import with_adaptation
from kinetrust.validation.aligning import Aligned, aligned_people
from kinetrust.validation.arguments import (
    check_cohort_options,
    check_options,
    check_windows,
    named_columns,
)
from kinetrust.validation.checks import check_evaluation
from kinetrust.validation.cohort import with_cohort
from kinetrust.validation.comparisons import (
    prepare_inflation,
    rank_models,
    split_inflation,
    trace_learning,
)
from kinetrust.validation.detecting import runner_for
from kinetrust.validation.devices import rank_devices
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.location import check_location
from kinetrust.validation.mirroring import Mirroring
from kinetrust.validation.permutation import permutation_test
from kinetrust.validation.protocols import (
    GIVEN,
    MIXED,
    NEW_SUBJECT,
    OFFICIAL,
    ROBUSTNESS,
    USUAL,
    Protocol,
    changed_features,
    changed_windows,
    checked_splits,
    choose_protocols,
    new_group,
    new_subject,
    new_subject_by_site,
)
from kinetrust.validation.robustness import measure_robustness
from kinetrust.validation.runner import FitError, Runner
from kinetrust.validation.shortcuts import score_shortcuts
from kinetrust.validation.timeline import with_timeline

_STEP = "Testing on new people"


def evaluate(
    windows: Windows,
    model: str | Estimator | Sequence[str | Estimator] = "auto",
    *,
    task: str | Task = "auto",
    features: Features = "auto",
    protocols: Iterable[str | Protocol] | None = None,
    folds: Any = None,
    hold_out: str | None = None,
    covariates: Iterable[str] = (),
    inputs: Iterable[str] = (),
    prevalence: float | None = None,
    permutations: int | None = None,
    balance: str | None = None,
    mirror: bool = False,
    affected: str | None = None,
    align: bool = True,
    tune: bool = False,
    epochs: int | None = None,
    positive: str | None = None,
    order: Sequence[str] = (),
    false_alarms: float | None = None,
    inflation_parts: bool = True,
    calibrate: bool = True,
    learning_curve: bool = False,
    adapt: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Evaluation:
    """Find out whether a model works on a new person.

    Parameters
    ----------
    windows
        From `window` or `Windows.from_arrays`.
    model
        A name, any scikit-learn classifier or pipeline, or a PyTorch module; it is copied and
        fitted inside each fold. With a list, all are ranked on new people and the first is
        evaluated in full, since reporting the winner would flatter its score.
    task
        ``classification``, ``regression``, ``ordinal``, ``events``, or your own `Task`. By default
        the labels decide, and numbers that may be either amounts or codes are refused.
    features
        The name of a feature set, or your own function; see `extract_features`.
    protocols
        Which of ``same_subject``, ``mixed``, ``official``, ``robustness`` and
        ``same_subject_mixed`` to run beside ``new_subject``, which always runs, or your own
        `Protocol`. By default the first four, or for a network only ``robustness``, which tests
        what would break the model and ranks its devices.
    folds
        The most folds for ``new_subject``. By default one person is left out at a time, or
        10 groups of people where that would take too long. A network gets one split by person.
        Or any scikit-learn splitter, which is given one row a person. Or the column of the
        metadata that names each person's site, for the folds that a federation of those would use.
    hold_out
        A column of the metadata, such as ``site``. Each of its values is held out in ``new_group``.
    covariates
        Columns of the metadata to compare movement with. Age, sex, height, weight, site and device
        are found by their names.
    inputs
        Columns of the metadata that the model gets beside the features. By default it gets none.
    prevalence
        Of two classes, the share of cases at which to give predictive values.
    permutations
        With one label a person, how often to repeat ``new_subject`` on shuffled labels. By default
        the permutation test is of a linear model that needs no refitting.
    balance
        ``smote``, ``over`` or ``under``: even out the classes of each fold's training windows.
    mirror
        Also learn from each person's mirror image, so that the side does not matter, and have the
        exported model name the affected one. For skeletons, and channels in left and right pairs.
    affected
        For `mirror`, the affected side in this data: ``left``, ``right``, or a column of the
        metadata. One that is named ``affected side`` is found.
    align
        Turn back the devices of those who wore them unlike the others, and let the exported model
        find how a new person wears theirs, and whether in the same place.
    tune
        Choose a named model's settings in inner folds of the training people.
    epochs
        How long a network trains, in place of its default.
    positive
        Of two classes, the one to detect; by default, not the one that is named like a control.
    order
        Grades that are words, from least to most, where that order is not a well-known one.
    false_alarms
        For events, the rate an hour for which each fold chooses its threshold; 3 by default.
    inflation_parts
        Split the inflation of ``mixed`` by cause, which takes 10 more fits.
    calibrate
        Calibrate the confidence, or an amount's prediction intervals, on inner folds of the
        training people, with up to 10 more fits.
    learning_curve
        Also score models that learnt from 1, 2, 4, ... people.
    adapt
        Also score the model once it has adapted to each new person, without their labels and with
        a few. If the first gains, the exported model does it in `predict`.
    seed
        For splits, models and intervals.
    jobs
        Threads to use; all cores by default. The result does not depend on it.

    Returns
    -------
    Evaluation
        Each protocol's predictions and scores, and the reasons to distrust them.

    Examples
    --------
    >>> from sklearn.model_selection import KFold
    >>> windows = kt.window(kt.simulate(people=6, seconds_per_class=8))
    >>> result = kt.evaluate(windows, folds=KFold(3), protocols=["mixed"])
    >>> result.tested.n_folds, result.tested.shares_people
    (3, False)
    """
    models = list(model) if isinstance(model, list | tuple) else [model]
    check_windows(windows)
    task = choose_task(task, windows, positive, order, false_alarms)
    check_options(models, task, folds, balance, epochs, seed)
    given = splits.with_given_split(windows)
    others = _other_protocols(given, models[0], task, protocols, hold_out, given is not windows)
    windows, tests_changes = given, ROBUSTNESS in others
    others = [protocol for protocol in others if protocol is not ROBUSTNESS]
    inputs = named_columns(windows, inputs, "--inputs")
    covariates = [*named_columns(windows, covariates, "--covariates"), *inputs]
    check_cohort_options(windows, task, prevalence, permutations)
    mirroring = Mirroring.of(windows, mirror, affected)
    tables = _feature_tables(windows, models, features, inputs, jobs)
    choices = _named_apart(
        choose_model(
            model,
            windows=windows,
            estimator_type=task.estimator_type,
            feature_set=table.feature_set,
            empty_cells=bool(np.isnan(table.values.min())),
            covariates=[i for i, f in enumerate(table.features) if f.family == COVARIATE],
            balance=balance,
            tune=tune,
            epochs=epochs,
            seed=seed,
        ).augmented_by([mirroring.augmentation] if mirroring else [])
        for model, table in zip(models, tables, strict=True)
    )
    for place, choice in enumerate(choices):
        tables[place] = with_augmented(tables[place], windows, choice.augmentations, seed, jobs)
    main = _main_protocol(windows, task, folds, choices, tables[0])
    by_person = checked_splits(main, windows, task, seed)
    aligned = Aligned(windows, tables, [None] * len(tables))
    if align:
        aligned = aligned_people(windows, task, by_person, tables, choices, seed=seed, jobs=jobs)
    windows, tables, trainings, alignment = aligned
    runners = [
        runner_for(windows, table, seed, jobs, task, training)
        for table, training in zip(tables, trainings, strict=True)
    ]
    estimator, runner, table = choices[0].estimator, runners[0], tables[0]
    has_sums = runner.keep_sums(estimator, by_person, _STEP)
    new = runner.predict(estimator, by_person, _STEP, keep_models=True)
    about_sides = mirroring.findings(windows) if mirroring else ()
    result = Evaluation(
        windows=windows,
        feature_set=table.feature_set.name,
        features=table,
        model=choices[0],
        task=task,
        protocols={protocol.name: protocol for protocol in (OFFICIAL, main, *others)},
        predictions={NEW_SUBJECT.name: new},
        skipped={},
        baseline=task.score(windows, new.units.rows, task.baseline(windows, new), seed),
        inflation=None,
        findings=(*check_location(table.features), *windows.findings, *about_sides),
        mirroring=mirroring,
        alignment=alignment,
        fitted_on_all=runner.fit(estimator, splits.original_rows(windows)) if has_sums else None,
        seed=seed,
    )
    compared, result = together(
        partial(_under_other_protocols, result, runner, others, inflation_parts),
        partial(_as_shipped, result, runner, calibrate, adapt, tests_changes),
        jobs=jobs,
        at_once=result.is_light,
    )
    result = replace(
        result,
        **compared,
        ranking=rank_models(runners, choices, new),
        permutation=permutation_test(runner, estimator, main, new, permutations),
        learning_curve=trace_learning(runner, estimator, new) if learning_curve else {},
        shortcuts=score_shortcuts(result, jobs),
    )
    findings = most_severe_first([*check_evaluation(result), *result.findings])
    return with_cohort(replace(result, findings=findings), covariates, prevalence)


def _under_other_protocols(
    result: Evaluation, runner: Runner, protocols: list[Protocol], inflation_parts: bool
) -> dict[str, Any]:
    """Give the fields of the evaluation that come from them."""
    estimator, new, task = result.model.estimator, result.tested, result.task
    if inflation_parts and MIXED in protocols and _can_score(task, MIXED):
        prepare_inflation(runner.as_tested, estimator)
    predictions, skipped = _run_protocols(protocols, runner, estimator, new, result.features)
    outcomes = {k: task.outcomes(result.windows, v, result.seed) for k, v in predictions.items()}
    fields: dict[str, Any] = {"predictions": predictions, "skipped": skipped, "outcomes": outcomes}
    if mixed := predictions.get(MIXED.name):
        fields["inflation"] = runner.difference(mixed, new)
    if mixed and inflation_parts:
        fields["inflation_parts"] = split_inflation(runner.as_tested, estimator, new, mixed)
    return fields


def _as_shipped(
    result: Evaluation, runner: Runner, calibrate: bool, adapt: bool, tests_changes: bool
) -> Evaluation:
    """Measure what the exported model adds to the estimator, and what would break it."""
    estimator, jobs = result.model.estimator, runner.jobs
    if calibrate:
        found = calibrating.calibrate(result.task, runner, estimator, result.tested)
        result = replace(
            result,
            reliability=found if isinstance(found, Reliability) else None,
            conformal=found if isinstance(found, Conformal) else None,
        )
    result, adapters = with_adaptation(result, jobs) if adapt else (result, {})
    result = with_timeline(result, adapters, jobs)
    if not tests_changes:
        return result
    robustness, devices = measure_robustness(result, jobs), rank_devices(result, jobs)
    return replace(result, robustness=robustness, devices=devices)


def _other_protocols(
    windows: Windows,
    model: str | Estimator,
    task: Task,
    named: Iterable[str | Protocol] | None,
    hold_out: str | None,
    has_given_split: bool,
) -> list[Protocol]:
    usual = [p for p in USUAL if _can_score(task, p) and not wants_network(model)]
    chosen = choose_protocols([*usual, ROBUSTNESS] if named is None else named)
    if has_given_split:
        chosen = [*(p for p in chosen if p is not OFFICIAL), GIVEN]
    if hold_out:
        chosen.append(new_group(windows, find_column(windows.metadata, hold_out, "--hold-out")))
    return chosen


def _feature_tables(
    windows: Windows,
    models: Sequence[str | Estimator],
    features: Features,
    inputs: Sequence[str],
    jobs: int | None,
) -> list[FeatureTable]:
    """Give each model's table. Those that read the same features share one."""
    wanted = (preferred_features(m, windows) if features == "auto" else features for m in models)
    sets = [resolve_feature_set(windows, name) for name in wanted]
    tables = {
        name: with_inputs(compute_features(windows, name, jobs), windows.metadata, inputs)
        for name in dict.fromkeys(sets)
    }
    return [tables[name] for name in sets]


def _run_protocols(
    protocols: list[Protocol],
    runner: Runner,
    estimator: Estimator,
    new: Predictions,
    table: FeatureTable,
) -> tuple[dict[str, Predictions], dict[str, str]]:
    """Give the predictions of those that ran, and why the others did not."""
    predictions, skipped = {NEW_SUBJECT.name: new}, {}
    for protocol in protocols:
        tested = _run_protocol(protocol, runner, estimator, new, table)
        if isinstance(tested, str):
            skipped[protocol.name] = tested
        else:
            predictions[protocol.name] = tested
    if _is_official(new, runner.windows):
        predictions.setdefault(OFFICIAL.name, new)
    return predictions, skipped


def _run_protocol(
    protocol: Protocol,
    runner: Runner,
    estimator: Estimator,
    new: Predictions,
    table: FeatureTable,
) -> Predictions | str:
    """Give its predictions, or the reason why it was skipped."""
    windows, step, tested = runner.windows, f"Testing: {protocol.title.lower()}", new
    if not _can_score(runner.task, protocol):
        return "It splits recordings, and alarms can only be counted in whole ones."
    if protocol in (OFFICIAL, GIVEN) and _is_official(new, windows):
        return new
    if protocol.split:
        if not (found := checked_splits(protocol, windows, runner.task, runner.seed)):
            return protocol.why_not(windows) if protocol.why_not else "This data has no such split."
        if protocol == OFFICIAL and (fitted := _among_folds(found, new)):
            return replace(runner.predict_again(fitted, step), folds=tuple(fitted))
        runner = _runner_of(protocol, runner)
        keep = bool(not protocol.personal or protocol.change or protocol.adapt)
        try:
            tested = runner.predict(estimator, found, step, keep_models=keep)
        except FitError as error:
            # One person's few windows may be too little for a model that is fine on the cohort.
            if not protocol.personal:
                raise
            return str(error)
    if protocol.change:
        extractor = extractor_for(windows, table.feature_set)
        changed = changed_windows(windows, protocol.change)
        runner = replace(runner, x=changed_features(changed, extractor, table.values, runner.jobs))
    if protocol.change or protocol.adapt:
        return runner.predict_again(tested.folds, step, protocol.adapt)
    return tested


def _runner_of(protocol: Protocol, runner: Runner) -> Runner:
    return runner.as_tested if protocol.personal or protocol.inflated else runner


def _can_score(task: Task, protocol: Protocol) -> bool:
    return not (task.needs_whole_recordings and (protocol.personal or protocol.inflated))


def repeat_protocols(
    result: Evaluation, protocols: Sequence[str], *, seed: int, jobs: int | None
) -> Evaluation:
    """Give the evaluation with some protocols run again, with another seed for splits and model."""
    windows, task, step = result.windows, result.task, "Repeating with another seed"
    runner = runner_for(windows, result.features, seed, jobs, task, result.training)
    again = {
        name: checked_splits(result.protocols[name], windows, task, seed) for name in protocols
    }
    estimator = reseeded(result.model.estimator, seed)
    if estimator is None:
        estimator = result.model.estimator
        again = {k: v for k, v in again.items() if not _tests_alike(v, result.predictions[k])}
    runners = {name: _runner_of(result.protocols[name], runner) for name in again}
    soon = []
    for found in (found for name, found in again.items() if runners[name] is runner):
        # Folds that align someone in their own way cannot be solved beforehand.
        if not (runner.moved(found, step).size and runner.keep_sums(estimator, found, step)):
            soon.append(found)
    runner.solve_ahead(estimator, soon, step)
    repeated = {
        name: runners[name].predict(estimator, found, step, keep_models=True)
        for name, found in again.items()
    }
    return replace(result, predictions=result.predictions | repeated, seed=seed)


def _tests_alike(found: Sequence[splits.Split], tested: Predictions) -> bool:
    return all(np.array_equal(a.test, b.test) for a, b in zip(found, tested.folds, strict=True))


def _among_folds(wanted: Sequence[splits.Split], tested: Predictions) -> list[Fold]:
    """Give the folds that were fitted on these very splits, if all were."""
    found = [
        fold
        for (train, test), fold in product(wanted, tested.folds)
        if np.array_equal(test, fold.test) and np.array_equal(train, fold.train)
    ]
    return found if len(found) == len(wanted) else []


def _is_official(tested: Predictions, windows: Windows) -> bool:
    official = splits.split_official(windows) if tested.n_folds == 1 else []
    return len(official) == 1 and np.array_equal(official[0].test, tested.rows)


def _main_protocol(
    windows: Windows, task: Task, folds: Any, choices: Sequence[ModelChoice], table: FeatureTable
) -> Protocol:
    if isinstance(folds, str):
        column = find_column(windows.metadata, folds, "--folds")
        return new_subject_by_site(windows, column, task, table.values.shape[1])
    return new_subject(folds or _affordable_folds(windows, choices, min(table.values.shape)))


def _affordable_folds(windows: Windows, choices: Sequence[ModelChoice], size: int) -> int:
    tags = [model_tags(choice.estimator) for choice in choices]
    if any(tag.network for tag in tags):
        return 1
    return splits.affordable_folds(
        len(windows.people), size if all(t.from_sums for t in tags) else None
    )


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
