"""A site's data as features, and the federation's model as a file that predicts on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from kinetrust.attribution.explanation import membership, source_names
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import FeaturePlan, FeatureSet, FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.data.splits import original_rows
from kinetrust.data.windows import Windows
from kinetrust.deployment.final import FinalModel, stated_score, wrap_fitted
from kinetrust.deployment.heads.amounts import Amounts
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.head import Head
from kinetrust.deployment.writing import write_onnx
from kinetrust.features.extract import compute_features, plan_features
from kinetrust.features.registry import resolve_feature_set
from kinetrust.features.wearing.reference import Reference
from kinetrust.features.wearing.statistics import Probe
from kinetrust.federation.client import codes_among
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.scores import Validation
from kinetrust.federation.linear.terms import MAX_FEATURES
from kinetrust.federation.linear.wearing import worn_as_trained
from kinetrust.federation.messages import AMOUNT, MAX_CLASSES, MAX_NAME, Schema
from kinetrust.federation.model_files import AnyModel
from kinetrust.runtime.arrays import Bools, Floats, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.conformal import COVERAGE
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task
from kinetrust.validation.aligning import as_tested
from kinetrust.validation.arguments import check_labelled
from kinetrust.validation.location import check_location
from kinetrust.validation.timeline import smoothing_for
from kinetrust.validation.wearing import probes_of
from kinetrust.workflow.inspection import cut, load_study
from kinetrust.workflow.settings import Settings


@dataclass(frozen=True, eq=False)
class Site:
    """`table` has a row for each of the `windows`. `x` and `labels` leave out the copies."""

    windows: Windows
    table: FeatureTable
    schema: Schema

    @classmethod
    def of(cls, windows: Windows, table: FeatureTable, task: Task) -> Self:
        schema = _schema(windows, table)
        if isinstance(task, Regression):
            schema = replace(schema, amounts=True, unit=task.unit, outcome=task.amount)
        return cls(windows, table, schema)

    @property
    def x(self) -> Floats:
        return self.table.values[original_rows(self.windows)]

    @property
    def labels(self) -> Texts:
        labels = self.windows.labels[original_rows(self.windows)]
        return np.full(len(labels), AMOUNT) if self.schema.amounts else labels

    @cached_property
    def probes(self) -> dict[str, Probe]:
        return probes_of(self.windows) if self.schema.devices else {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return *self.windows.findings, *check_location(self.table.features)

    def only(self, kept: Bools) -> Self:
        """Give the site that some of these windows would make."""
        table = replace(self.table, values=self.table.values[kept], augmented=None)
        return replace(self, windows=self.windows.only(kept), table=table)

    def restated(self, version: int) -> tuple[Floats, Schema]:
        """Give the rows as a model of another version takes them."""
        table = compute_features(self.windows, self._feature_set(version), None)
        schema = replace(_schema(self.windows, table), version=version)
        return table.values[original_rows(self.windows)], schema

    def _feature_set(self, version: int) -> FeatureSet:
        feature_set = resolve_feature_set(self.windows, self.schema.feature_set)
        return replace(feature_set, adapt=None) if version == 1 else feature_set

    def export(self, model: AnyModel, path: Path) -> None:
        windows = self.windows
        if isinstance(model, LinearModel):
            fitted = self._wrap_linear(model)
        else:
            features = self._feature_set(model.schema.version)
            head, about = Classes(tuple(model.classes)), {"model": model.in_words}
            fitted = wrap_fitted(windows, features, model.network(), head=head, about=about)
        # A range that this site learnt would reject the classes that only the others have.
        if not model.schema.amounts and codes_among(model.classes, windows.classes).min() < 0:
            fitted = fitted.without_range()
        write_onnx(fitted.under(model.guarantee), path)

    def _wrap_linear(self, model: LinearModel) -> FinalModel:
        windows, estimator, validation = self.windows, model.estimator(), Validation(model)
        task, table, references = validation.task, self.table, tuple[Reference, ...]()
        if self.probes and model.schema.devices:
            # The range of what is familiar must be that of windows which were turned back.
            study, tested, references = worn_as_trained(windows, self.probes, model)
            windows, table = tested.windows, as_tested(study, table, tested, None)
        trained_on = {
            "people": model.n_people,
            "windows": model.n_rows,
            "simulated": windows.origin.simulated,
            "one_label_each": model.terms.level == "person",
            "file_format": windows.origin.file_format,
        }
        about: dict[str, Any] = {"model": model.in_words, "trained_on": trained_on}
        if isinstance(task, Regression):
            name = task.amount + f" ({task.unit})" * bool(task.unit)
            head: Head = Amounts(name, COVERAGE, validation.half_widths if model.counts else {})
        else:
            # How long classes last is this site's own, as the range is.
            is_alike = model.classes == windows.classes
            rule = smoothing_for(windows, estimator, original_rows(windows)) if is_alike else None
            head = Classes(model.classes, task.positive, rule)
        reliability = validation.reliability if model.counts else None
        if model.counts:
            scores = validation.scores["new_subject"]
            about["new_subject"] = stated_score(
                scores, model.terms.level, validation.n_people, reliability
            )
        return wrap_fitted(
            task.strata(windows),
            self.table.feature_set,
            estimator,
            head=head,
            calibration=reliability.overall if reliability else None,
            about=about,
            features=table.values,
            wearing=references,
        )


def site_task(windows: Windows, named: str | None) -> Classification | Regression:
    """Numbers that may be either are taken for classes, as one site shows only some of them."""
    usual = Regression if windows.label_kind == "amounts" else Classification
    if (named or usual.name) == Classification.name:
        return Classification()
    if (named or usual.name) != Regression.name:
        raise InputError(f"A federation learns classes or amounts, and --task is {named}.")
    # One site's labels may all be alike, so long as they are numbers.
    is_words = np.isnan(windows.amounts).any()
    return Regression().prepare(windows) if is_words else Regression().named(windows)


def read_windows(data: Dataset, settings: Settings) -> tuple[Windows, Classification | Regression]:
    windows = cut(data, settings.cutting, settings.analysis.task, finds_events=False)
    check_labelled(windows)
    return windows, site_task(windows, settings.analysis.task)


def read_site(settings: Settings) -> Site:
    windows, task = read_windows(load_study(settings), settings)
    names = windows.classes if isinstance(task, Classification) else (AMOUNT,)
    if len(names) > MAX_CLASSES or max(map(len, names)) > MAX_NAME:
        raise InputError(
            f"{windows.origin.title} has over {MAX_CLASSES} classes, or a label of over {MAX_NAME} "
            "characters. The classes' names leave this site, so check the label column (--label)."
        )
    feature_set = resolve_feature_set(windows, settings.analysis.features or "auto")
    if feature_set.is_sequence:
        raise InputError(
            f"A federation trains on a table of features, which {feature_set.name} is not."
        )
    return Site.of(windows, compute_features(windows, feature_set, settings.analysis.jobs), task)


def _schema(windows: Windows, table: FeatureTable) -> Schema:
    plan = plan_features(windows, table.feature_set)
    schema = Schema(len(table.features), table.feature_set.name, groups=_groups(windows, table))
    if not plan:
        return replace(schema, columns=tuple(feature.name for feature in table.features))
    whole = {Cut.TURNS: "turns", Cut.CLIPS: "whole clips", Cut.DAYS: "whole days"}.get(windows.cut)
    return replace(
        schema,
        columns=_described_channels(plan),
        rate_hz=float(plan.rate_hz),
        cutting=whole or f"windows of {windows.length_s:g} s",
        anchors=plan.anchors.joints if plan.anchors else (),
        devices=tuple(probe.symmetries.places.shape[1] for probe in probes_of(windows).values()),
    )


def _groups(windows: Windows, table: FeatureTable) -> dict[str, list[str]]:
    levels = windows.modality.levels if len(table.features) <= MAX_FEATURES else ()
    groups = {by: membership(table.features, windows.layout, by)[0] for by in levels}
    words = source_names(windows)
    return {
        by: [words.get(name, name) if by == "source" else name for name in names]
        for by, names in groups.items()
    }


def _described_channels(plan: FeaturePlan) -> tuple[str, ...]:
    """Sites may spell a channel differently, but not measure it differently."""
    described = []
    for channel, gain in zip(plan.channels, plan.gains or [1] * len(plan.channels), strict=True):
        marks = [
            channel.unit and f"({channel.unit})",
            f"times {gain:g}" if gain != 1 else "",
            "up" if plan.vertical == 2 and channel.axis == "z" else "",
            f"turned by its {plan.facing}" if plan.facing and channel.axis == "x" else "",
        ]
        described.append(" ".join(filter(None, [*channel.key, *marks])))
    return tuple(described)
