"""A site's data as features, and the federation's model as a file that predicts on it."""

from dataclasses import dataclass, replace
from pathlib import Path

from kinetrust.data.features import FeaturePlan, FeatureSet, FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.data.splits import original_rows
from kinetrust.data.windows import Windows
from kinetrust.datasets.loading import load_with
from kinetrust.deployment.final import wrap_fitted
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.writing import write_onnx
from kinetrust.features.extract import compute_features, plan_features
from kinetrust.features.registry import resolve_feature_set
from kinetrust.federation.fedavg.model import SharedModel
from kinetrust.federation.messages import MAX_CLASSES, MAX_NAME, Schema
from kinetrust.models.nets.mlp import MLP
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.runtime.arrays import Floats, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count
from kinetrust.validation.arguments import check_labelled
from kinetrust.validation.location import check_location
from kinetrust.workflow.inspection import cut
from kinetrust.workflow.settings import Settings


@dataclass(frozen=True, eq=False)
class Site:
    windows: Windows
    x: Floats
    labels: Texts
    schema: Schema
    findings: tuple[Finding, ...]

    def restated(self, version: int) -> tuple[Floats, Schema]:
        """Give the rows as a model of another version takes them."""
        table, schema = _features(self.windows, self._feature_set(version), None)
        return table.values[original_rows(self.windows)], replace(schema, version=version)

    def _feature_set(self, version: int) -> FeatureSet:
        feature_set = resolve_feature_set(self.windows, self.schema.feature_set)
        return replace(feature_set, adapt=None) if version == 1 else feature_set

    def export(self, model: SharedModel, path: Path) -> None:
        about = {"model": f"{MLP().in_words}, federated for {count(model.rounds, 'round')}"}
        fitted = wrap_fitted(
            self.windows,
            self._feature_set(model.schema.version),
            model.network(),
            head=Classes(tuple(model.classes)),
            about=about,
        )
        # A range that this site learnt would reject the classes that only the others have.
        if {*map(spelling_key, model.classes)} - {*map(spelling_key, self.windows.classes)}:
            fitted = fitted.without_range()
        write_onnx(fitted.under(model.guarantee), path)


def check_classes(windows: Windows) -> None:
    """Numbers that may be either are taken for classes, as one site shows only some of them."""
    if windows.label_kind == "amounts":
        raise InputError(
            f"The labels of {windows.origin.title} are amounts, and a federation learns classes "
            "only. If they are the codes of classes, write them as words."
        )


def read_site(settings: Settings) -> Site:
    windows = cut(load_with(settings.data, settings.reading), settings.cutting, finds_events=False)
    check_labelled(windows)
    check_classes(windows)
    if len(windows.classes) > MAX_CLASSES or max(map(len, windows.classes)) > MAX_NAME:
        raise InputError(
            f"{windows.origin.title} has over {MAX_CLASSES} classes, or a label of over {MAX_NAME} "
            "characters. The classes' names leave this site, so check the label column (--label)."
        )
    feature_set = resolve_feature_set(windows, settings.analysis.features or "auto")
    if feature_set.is_sequence:
        raise InputError(
            f"A federation trains on a table of features, which {feature_set.name} is not."
        )
    table, schema = _features(windows, feature_set, settings.analysis.jobs)
    rows, findings = original_rows(windows), (*windows.findings, *check_location(table.features))
    return Site(windows, table.values[rows], windows.labels[rows], schema, findings)


def _features(
    windows: Windows, feature_set: FeatureSet, jobs: int | None
) -> tuple[FeatureTable, Schema]:
    table, plan = compute_features(windows, feature_set, jobs), plan_features(windows, feature_set)
    schema = Schema(len(table.features), feature_set.name)
    if not plan:
        return table, replace(schema, columns=tuple(feature.name for feature in table.features))
    whole = {Cut.TURNS: "turns", Cut.CLIPS: "whole clips", Cut.DAYS: "whole days"}.get(windows.cut)
    return table, replace(
        schema,
        columns=_described_channels(plan),
        rate_hz=float(plan.rate_hz),
        cutting=whole or f"windows of {windows.length_s:g} s",
        anchors=plan.anchors.joints if plan.anchors else (),
    )


def _described_channels(plan: FeaturePlan) -> tuple[str, ...]:
    """Sites may spell a channel differently, but not measure it differently."""
    described = []
    for channel, gain in zip(plan.channels, plan.gains or [1] * len(plan.channels), strict=True):
        marks = [
            channel.unit and f"({channel.unit})",
            f"times {gain:g}" if gain != 1 else "",
            "up" if plan.vertical == 2 and channel.axis == "z" else "",
        ]
        described.append(" ".join(filter(None, [*channel.key, *marks])))
    return tuple(described)
