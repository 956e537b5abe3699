"""Computes the features again for those who wore a device turned, for training and for testing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from kinetrust.data.features import Augmentation, Extractor, FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.features.augmentation import with_augmented
from kinetrust.features.extract import extractor_for
from kinetrust.features.sensor.extractor import SensorFeatures
from kinetrust.features.wearing.reference import Reference
from kinetrust.models.capabilities import model_tags
from kinetrust.models.choosing import ModelChoice
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.kept import are_kept, select
from kinetrust.runtime.spill import is_spilled
from kinetrust.runtime.stand_ins import patched
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.task import Task
from kinetrust.validation.fitter import Training
from kinetrust.validation.protocols import changed_features
from kinetrust.validation.wearing import Study, Tested, probes_of, with_turns


class Alignment(NamedTuple):
    """How the people of an evaluation wore their devices.

    Attributes
    ----------
    references
        For each device, what a model of all people carries; `by_fold` holds those of the folds.
    ways
        By device, the people who wore it unlike the rest, and how.
    misfits
        The tested windows in a stretch that fits its fold's references in no way.
    training
        The features from which the first model learns.
    """

    references: tuple[Reference, ...]
    by_fold: tuple[tuple[Reference, ...], ...]
    ways: Mapping[str, Mapping[str, str]]
    misfits: Bools
    training: Training


class Aligned(NamedTuple):
    """The windows and each model's table as they are tested, and what each model learns from."""

    windows: Windows
    tables: list[FeatureTable]
    trainings: Sequence[Training | None]
    alignment: Alignment | None = None


def aligned_people(
    windows: Windows,
    task: Task,
    splits: Sequence[Split],
    tables: list[FeatureTable],
    choices: Sequence[ModelChoice],
    *,
    seed: int,
    jobs: int | None,
) -> Aligned:
    """Leave all as it is where there is no device, or too few windows to know its ways."""
    # The clients of federated averaging do not compare their people.
    is_apart = any(model_tags(choice.estimator).federated for choice in choices)
    has_no_signal = any(table.feature_set.is_ready for table in tables)
    if is_apart or has_no_signal or not (study := _study_of(windows, task, jobs)):
        return Aligned(windows, tables, [None] * len(tables))
    tested, tables, trainings = study.test(splits, jobs), [*tables], []
    for place, (table, choice) in enumerate(zip(tables, choices, strict=True)):
        trainings.append(Tabulator(study, choice.augmentations, seed, jobs).training(table))
        tables[place] = as_tested(study, trainings[-1].table, tested, jobs)
    named, windows = study.named_ways, tested.windows
    if findings := tuple(alignment_findings(named)):
        windows = replace(windows, findings=(*windows.findings, *findings))
    references = study.references(np.arange(len(windows.people)))
    alignment = Alignment(references, tested.by_fold, named, tested.misfits, trainings[0])
    return Aligned(windows, tables, trainings, alignment)


def as_tested(study: Study, learnt: FeatureTable, tested: Tested, jobs: int | None) -> FeatureTable:
    changed = Tabulator(study, (), 0, jobs).measured(learnt, tested.windows, tested.moved)
    return _whole(changed) if changed else learnt


def _study_of(windows: Windows, task: Task, jobs: int | None) -> "Study | None":
    """Keep the devices that have enough windows."""
    if not (probes := probes_of(windows)):
        return None
    classes, everyone = task.strata(windows).class_codes, np.arange(len(windows.people))
    taught = np.where(~windows.copies & task.trainable(windows), classes, -1)
    study = Study.of(windows, probes, taught, classes.max() + 1, jobs)
    devices = tuple(device for device in study.devices if device.learner.has_enough(everyone))
    return replace(study, devices=devices) if devices else None


def alignment_findings(ways: Mapping[str, Mapping[str, str]]) -> Iterator[Finding]:
    for device, people in ways.items():
        if names := [f"{person} ({way})" for person, way in people.items()]:
            yield Finding(
                "people-aligned",
                "info",
                f"{count(len(names), 'person', 'people')} wore the {f'{device} device'.lstrip()} "
                f"turned or mirrored from the others: {listing(names, most=4)}. Their samples were "
                "turned back for training. A tested person's way is found without labels, as "
                "`predict` finds it.",
            )


@dataclass(frozen=True, eq=False)
class Tabulator:
    """Computes the features again for windows that are turned anew. Gives None if none is."""

    study: Study
    augmentations: Sequence[Augmentation]
    seed: int
    jobs: int | None

    def training(self, table: FeatureTable) -> Training:
        ways = self.study.ways
        learnt = _whole(self.realigned(table, 0 * ways, ways) or table)
        return Training(learnt, partial(self.of_fold, learnt), self.moved)

    def of_fold(self, table: FeatureTable, rows: Ints) -> FeatureTable | None:
        ways = self._ways_of(rows)
        is_alike = np.array_equal(ways, self.study.ways)
        return None if is_alike else self.realigned(table, self.study.ways, ways)

    def moved(self, rows: Ints) -> Ints:
        people = (self._ways_of(rows) != self.study.ways).any(axis=0)
        return np.flatnonzero(people[self.study.windows.person_codes]) if people.any() else rows[:0]

    def _ways_of(self, rows: Ints) -> Ints:
        """In the study's own alignment, people beyond the training `rows` had a say."""
        people, ways = np.unique(self.study.windows.person_codes[rows]), self.study.ways.copy()
        ways[:, people] = [device.ways_among(people) for device in self.study.devices]
        return ways

    def realigned(self, table: FeatureTable, before: Ints, after: Ints) -> FeatureTable | None:
        windows = self.study.windows
        moved = (before != after)[:, windows.person_codes]
        turned = with_turns(windows, self.study.turns_of(after, np.flatnonzero(moved.any(axis=0))))
        return self.measured(table, turned, moved)

    def measured(self, table: FeatureTable, windows: Windows, moved: Bools) -> FeatureTable | None:
        """`moved` marks some windows for each device."""
        if not (rows := np.asarray(moved.any(axis=0))).any():
            return None
        old = table.augmented if self.augmentations else None
        stale = replace(
            table,
            values=select(table.values, rows),
            augmented=old and old.only(np.flatnonzero(rows)),
        )
        fresh = self._by_device(stale, windows.only(rows), moved[:, rows])
        table = replace(table, values=_patched(table.values, rows, fresh.values))
        if old and fresh.augmented:
            values = _patched(old.values, rows[old.places >= 0], fresh.augmented.values)
            table = replace(table, augmented=old._replace(values=values))
        return table

    def _by_device(self, table: FeatureTable, windows: Windows, moved: Bools) -> FeatureTable:
        """Compute only the features of the devices that moved, where the others can be kept."""
        extractor = extractor_for(self.study.windows, table.feature_set)
        if moved.all() or are_kept(table.values) or not isinstance(extractor, SensorFeatures):
            return self._fresh(table, windows, extractor)
        kinds, codes = np.unique(moved, axis=1, return_inverse=True)
        for code, kind in enumerate(kinds.T):
            names = {device.learner.device for device in compress(self.study.devices, kind)}
            sources = {c.source for c in self.study.signal.channels if c.device in names}
            (part, columns), rows = extractor.of_sources(sources), np.flatnonzero(codes == code)
            some = replace(table, values=table.values[np.ix_(rows, columns)])
            fresh = self._fresh(some, windows.only(codes == code), part)
            table.values[np.ix_(rows, columns)] = fresh.values
            if (copies := table.augmented) and fresh.augmented:
                places, values = copies.places[rows], fresh.augmented.values
                cells = np.ix_(places[places >= 0], np.arange(values.shape[1]), columns)
                copies.values[cells] = values
        return table

    def _fresh(self, table: FeatureTable, windows: Windows, extractor: Extractor) -> FeatureTable:
        values = changed_features(windows, extractor, table.values, self.jobs)
        augmentations = self.augmentations if table.augmented else ()
        fresh = replace(table, values=values, augmented=None)
        return with_augmented(fresh, windows, augmentations, self.seed, self.jobs, extractor)


def _patched(values: Floats, rows: Bools, new: Floats) -> Floats:
    return values.replacing(rows, new) if are_kept(values) else patched(values, rows, new)


def _whole(table: FeatureTable) -> FeatureTable:
    """A table that is read often is quicker as a plain array, unless it is too large to copy."""

    def plain(values: Floats) -> Floats:
        return values if is_spilled(values) or are_kept(values) else np.asarray(values)

    copies = table.augmented and table.augmented._replace(values=plain(table.augmented.values))
    return replace(table, values=plain(table.values), augmented=copies)
