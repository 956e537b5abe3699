"""The model that is shipped: fitted on all people, with what it needs beside its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from kinetrust.data.amounts import name_and_unit
from kinetrust.data.covariates import FAMILY, input_values
from kinetrust.data.features import Feature, FeaturePlan
from kinetrust.data.splits import original_rows, sample_evenly
from kinetrust.data.windows import SHORTEST_WINDOW, Windows
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.heads.amounts import Amounts, Grades
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.events import Detector
from kinetrust.deployment.heads.head import Head
from kinetrust.deployment.private import private_contract, shareable_description, shareable_message
from kinetrust.features.extract import build_extractor, plan_features
from kinetrust.features.familiarity import Familiarity, Traits, traits_of, usual_rows
from kinetrust.features.posture import PostureCheck, Postures
from kinetrust.features.registry import Features
from kinetrust.features.wearing.reference import Reference
from kinetrust.models.capabilities import model_tags
from kinetrust.models.fitting import fit_fold
from kinetrust.models.linear.embedding import Embedding
from kinetrust.models.networks import guarantee_of
from kinetrust.models.predicting import calibration_from_validation
from kinetrust.models.privacy import Guarantee
from kinetrust.preprocessing.long_recordings import STILL_CLASS_CODE
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.progress import announce
from kinetrust.runtime.text import json_numbers
from kinetrust.tasks.calibration import Calibration, Reliability
from kinetrust.tasks.events import Detections, Events, Watch
from kinetrust.tasks.levels import Level
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.predictions import Estimator, Scores
from kinetrust.tasks.task import Task
from kinetrust.validation.adapting import embedding_for
from kinetrust.validation.detecting import runner_for
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.mirroring import Mirroring, learn_postures
from kinetrust.validation.timeline import smoothing_for

# How many windows the file is checked on.
_EXAMPLES = 200
_MOST_EXAMPLE_VALUES = 2**20
_STEP = "Fitting on all people"


class TrainingData(NamedTuple):
    """What a network has yet to learn from. `codes` are the task's targets."""

    x: Floats
    codes: NDArray[Any]
    people: Ints
    seed: int


@dataclass(frozen=True, eq=False)
class FinalModel:
    """Everything that goes into an ONNX file.

    Attributes
    ----------
    plan
        The features; None where they come ready.
    examples
        Real inputs to check the file on.
    example_features
        What the estimator gets for each of them.
    pending
        Present as long as the estimator is not fitted; see `trained`.
    posture
        The sides and the view that it knows.
    embedding
        The space of the contract's adapter.
    """

    contract: Contract
    plan: FeaturePlan | None
    estimator: Estimator
    calibration: Calibration | None
    familiarity: Familiarity
    examples: list[Floats]
    example_features: Floats
    pending: TrainingData | None = None
    posture: PostureCheck = PostureCheck()  # noqa: RUF009
    embedding: Embedding | None = None

    @property
    def example_covariates(self) -> Floats:
        """The last of the `example_features`."""
        first = self.example_features.shape[1] - len(self.contract.covariates)
        return self.example_features[:, first:]

    def trained(self) -> Self:
        if not self.pending:
            return self
        x, codes, people, seed = self.pending
        fitted = fit_fold(self.estimator, x, codes, people, seed)
        held_out = None
        if is_classifier(fitted):
            held_out = calibration_from_validation(x, codes, people, fitted, np.arange(len(x)))
        return replace(
            self, estimator=fitted, calibration=held_out or self.calibration, pending=None
        )

    def without_range(self) -> Self:
        """Give a model to which no input is unfamiliar."""
        n_traits = len(self.familiarity.middles)
        unbounded = Familiarity(np.zeros(n_traits, "f4"), np.full(n_traits, np.inf, "f4"))
        return replace(self, familiarity=unbounded, posture=PostureCheck())

    def under(self, guarantee: Guarantee | None) -> Self:
        """For a model with a guarantee, leave out all that was computed exactly from the data."""
        if not guarantee:
            return self
        plan = self.plan
        if plan and not self.contract.cutting.has_one_length:
            # Features of whole clips or turns do not depend on the shortest one's length.
            plan = plan._replace(n_samples=SHORTEST_WINDOW)
        contract = private_contract(self.contract, guarantee)
        return replace(
            self.without_range(), contract=contract, plan=plan, calibration=None, embedding=None
        )


def final_model(result: Evaluation) -> FinalModel:
    """Fit on all people. A network takes long, so its training is left to `trained`."""
    windows, x, estimator = result.windows, result.features.values, result.model.estimator
    runner = runner_for(windows, result.features, result.seed, None, result.task, result.training)
    rows, pending = runner.trainable(original_rows(windows)), None
    if model_tags(estimator).costly:
        pending = TrainingData(*runner.training_set(rows), result.seed)
    elif result.fitted_on_all is not None:
        estimator = result.fitted_on_all
    else:
        announce(_STEP, 0, 1)
        estimator = runner.fit(estimator, rows)
        announce(_STEP, 1, 1)
    head = head_of(result.task, result)
    model = wrap_fitted(
        runner.strata,
        result.features.feature_set,
        estimator,
        head=head,
        calibration=result.reliability.overall if result.reliability else None,
        about=_about(result, head),
        features=x,
        covariates=[f for f in result.features.features if f.family == FAMILY],
        mirroring=result.mirroring,
        wearing=result.alignment.references if result.alignment else (),
    )
    if adapting := embedding_for(result):
        embedding, adapter = adapting
        contract = replace(model.contract, adapter=adapter)
        model = replace(model, contract=contract, embedding=embedding)
    return replace(model, pending=pending).under(guarantee_of(estimator))


@singledispatch
def head_of(task: Task, result: Evaluation) -> Head:
    """Give the head that ships what a task's estimators predict."""
    if task.estimator_type == "classifier":
        windows = result.windows
        smoothing = smoothing_for(windows, result.model.estimator, original_rows(windows))
        return Classes(windows.classes, task.positive, smoothing)
    return Amounts(**_about_amount(result))


@head_of.register
def _(task: Ordinal, result: Evaluation) -> Head:
    return Grades(**_about_amount(result), grades=task.grades)


@head_of.register
def _(task: Events, result: Evaluation) -> Head:
    tested, watch = result.tested, Watch(result.windows, result.tested.rows)
    assert isinstance(tested, Detections)
    return Detector(
        event=watch.truth.label,
        background=watch.truth.background,
        code=task.code,
        threshold=tested.threshold,
        n_averaged=watch.n_averaged,
        false_alarms_per_hour=task.false_alarms,
    )


def _about_amount(result: Evaluation) -> dict[str, Any]:
    name, unit = name_and_unit(result.windows.origin.column)
    known = {"name": (name or Amounts.name) + f" ({unit})" * bool(unit)}
    if not (conformal := result.conformal):
        return known
    return known | {"coverage": conformal.coverage, "half_widths": conformal.half_widths}


def wrap_fitted(
    windows: Windows,
    feature_set: Features,
    estimator: Estimator,
    *,
    head: Head | None = None,
    calibration: Calibration | None = None,
    about: Mapping[str, Any] | None = None,
    features: Floats | None = None,
    covariates: Sequence[Feature] = (),
    rows: Ints | None = None,
    mirroring: Mirroring | None = None,
    wearing: tuple[Reference, ...] = (),
) -> FinalModel:
    """Make an estimator that was fitted elsewhere ready for `write_onnx`.

    Parameters
    ----------
    windows
        They give the input contract, the examples, and class by class, the range of what is
        familiar.
    head
        What the estimator predicts; by default the codes of the windows' classes.
    about
        For the metadata: `model`, `trained_on` and `new_subject`.
    features
        The windows' feature table, if it is at hand.
    covariates
        Its last columns, where they are inputs from the metadata.
    rows
        The windows to use; all by default.
    mirroring
        How it learnt from mirrored people, if it did.
    wearing
        What its training people's devices looked like.
    """
    rng, rows = np.random.default_rng(0), original_rows(windows) if rows is None else rows
    head = head or Classes(windows.classes, smoothing=smoothing_for(windows, estimator, rows))
    plan = plan_features(windows, feature_set)

    def take(chosen: Ints) -> Floats:
        return windows.take(chosen) if plan or not windows.table else windows.table.values[chosen]

    n_examples = int(np.clip(_MOST_EXAMPLE_VALUES // take(rows[:1]).size, 20, _EXAMPLES))
    shown = rows[sample_evenly(windows.class_codes[rows], n_examples, rng)]
    examples = [np.array(example) for example in (windows.each(shown) if plan else take(shown))]
    if plan:
        contract = Contract.for_signal(windows, examples, head, about or {})
        contract = replace(contract, wearing=wearing)
    else:
        contract = Contract.for_table(windows, head, about or {})
    if features is not None:
        seen = features[shown]
    else:
        compute = build_extractor(plan) if plan else np.asarray
        seen = np.concatenate([compute(example[None]) for example in examples])

    usual = usual_rows(windows.class_codes, rows)
    mirror = mirroring.mirror if mirroring else None
    traits = traits_of(windows, usual, mirror) if plan else Traits(take(usual))
    familiarity = Familiarity.learn(traits, windows.class_codes[usual])
    if covariates:
        contract = replace(contract, covariates=tuple(covariates))
        values = input_values(windows.metadata, covariates)[usual].astype(np.float32)
        # A weight in pounds is as unfamiliar as a signal in the wrong unit.
        ranges = Familiarity.learn(Traits(values), windows.class_codes[usual])
        familiarity = Familiarity(*map(np.concatenate, zip(familiarity, ranges, strict=True)))
    postures = Postures.sample(windows, plan, rows)
    posture = learn_postures(postures, windows, mirroring) if postures else PostureCheck()
    if mirroring and posture.sides and posture.sides.sided.any() and head.names_side:
        contract = replace(contract, sides=mirroring.side_names)
    return FinalModel(
        contract, plan, estimator, calibration, familiarity, examples, seen, posture=posture
    )


def _about(result: Evaluation, head: Head) -> dict[str, Any]:
    windows, table = result.windows, result.features
    about: dict[str, Any] = {
        "model": shareable_description(result.model.description),
        "trained_on": {
            "people": windows.n_people * any(windows.people),
            "windows": len(original_rows(windows)),
            "simulated": windows.origin.simulated,
            "one_label_each": windows.one_label_each,
            "still_class": any(f.code == STILL_CLASS_CODE for f in windows.findings),
            "label": windows.origin.column,
            "incomplete_covariates": [
                feature.sources[0]
                for place, feature in enumerate(table.features)
                if feature.family == FAMILY and np.isnan(table.values[:, place]).any()
            ],
            "columns": {
                use.role: name
                for name, use in windows.audited.columns.items()
                if use.role in ("subject", "time")
            },
            "file_format": windows.origin.file_format,
        },
        "critical": [
            [finding.code, shareable_message(finding)]
            for finding in result.findings
            if finding.severity == "critical"
        ],
    }
    if adaptation := result.adaptation:
        steps = {name: step.accuracy.value for name, step in adaptation.steps.items()}
        about["adaptation"] = {**steps, "helps": adaptation.helps}
    scores = result.tested.scores
    # A task from outside the package may have a headline that the head cannot name.
    if result.headline == "new_subject" and next(iter(scores.overall)) == head.score_key:
        n_people = len(scores.people)
        about["new_subject"] = stated_score(scores, result.level, n_people, result.reliability)
    return about


def stated_score(
    scores: Scores, level: Level, n_people: int, reliability: Reliability | None
) -> dict[str, Any]:
    """Give what a model's file says of its score on new people."""
    values = json_numbers(estimate.value for estimate in scores.overall.values())
    return {
        **dict(zip(scores.overall, values, strict=True)),
        "interval": json_numbers(scores.headline[1:]),
        "level": level,
        "people": n_people,
        **({"calibration_error": reliability.curve.error} if reliability else {}),
    }
