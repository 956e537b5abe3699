"""Fits a model on some rows, and a linear one from sums that many fits share."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from kinetrust.data.features import Copies, FeatureTable, with_copies
from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.models.capabilities import model_tags
from kinetrust.models.fitting import fit_fold
from kinetrust.models.linear.discriminant import LinearDiscriminant
from kinetrust.models.linear.kept_table import KeptTable
from kinetrust.models.linear.scatter import Table
from kinetrust.models.resuming import cached_fit, fingerprint
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.kept import are_kept
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.spill import is_spilled
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.levels import Level, unit_codes
from kinetrust.tasks.predictions import Estimator
from kinetrust.tasks.task import Task

_FEW_MODELS = 10
# With fewer rows, those that all the folds of two protocols treat alike are too few to share sums.
_MANY_ROWS = 200_000


class Training(NamedTuple):
    """Features to learn from in place of those that are tested.

    `of_fold` takes a fold's training rows. It gives another table if other people shaped this one.
    From the same rows, `moved` gives those in which that table differs.
    """

    table: FeatureTable
    of_fold: Callable[[Ints], FeatureTable | None] = lambda rows: None
    moved: Callable[[Ints], Ints] = lambda rows: rows[:0]


@dataclass(frozen=True, eq=False)
class Fitter:
    """What models learn from. `augmented` is as in `FeatureTable`."""

    windows: Windows
    x: Floats
    seed: int
    jobs: int | None = None
    task: Task = field(default_factory=Classification)
    augmented: Copies | None = None
    training: Training | None = None
    # For some of the windows only: the level of all of them.
    level: Level | None = None

    @property
    def _learnt(self) -> Floats:
        return self.training.table.values if self.training else self.x

    @cached_property
    def as_tested(self) -> Self:
        """For splits within people, whose windows must be alike on both sides."""
        return self if self._learnt is self.x else replace(self, training=None)

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.task.targets(self.windows)

    @cached_property
    def strata(self) -> Windows:
        return self.task.strata(self.windows)

    @cached_property
    def _trainable(self) -> Bools:
        return self.task.trainable(self.windows)

    def trainable(self, rows: Ints) -> Ints:
        """Keep the rows that the task lets a model learn from."""
        kept = self._trainable[rows]
        return rows if kept.all() or not kept.any() else rows[kept]

    @cached_property
    def _table(self) -> Table:
        level = self.level or self.task.level(self.windows)
        units = None if level == "window" else unit_codes(self.windows, level)
        y = self.y if self.task.estimator_type == "classifier" else self.y.astype(float)
        people = self.windows.person_codes
        kind = KeptTable if are_kept(self._learnt) else Table
        return kind(self._learnt, y, people, units, level == "person", self.augmented)

    def fit(self, estimator: Estimator, rows: Ints) -> Estimator:
        """Fit a copy on some rows."""
        rows = self.trainable(rows)
        if model_tags(estimator).from_sums and np.ptp(self.y[rows]):
            fit = partial(clone(estimator).fit_rows, self._table, rows)
            return cached_fit(lambda: [fit()], estimator, 1, partial(self._inputs, rows))[0]
        fitted = fit_fold(estimator, *self.training_set(rows), self.seed)
        if hasattr(fitted, "validation_rows_"):
            # They are looked up among `rows`, which lack the copies.
            fitted.validation_rows_ = fitted.validation_rows_[fitted.validation_rows_ < len(rows)]
        return fitted

    def training_set(self, rows: Ints) -> tuple[Floats, NDArray[Any], Ints]:
        """Give the features, targets and people of some rows, followed by their copies'."""
        x, origins = with_copies(self._learnt, self.augmented, rows)
        return x, self.y[origins], self.windows.person_codes[origins]

    def keep_sums(self, estimator: Estimator, splits: list[Split], step: str) -> bool:
        """Sum these folds once for all that is fitted on whole ones of them, if that gains time."""
        splits = [Split(*map(self.trainable, split)) for split in splits]
        n_tested = sum(len(split.test) for split in splits)
        is_partition = all(len(train) + len(test) == n_tested for train, test in splits)
        if _is_discriminant(estimator) and is_partition and n_tested > 2 * self._rows_for_sums:
            # A person who is realigned would make their whole block useless to that fold.
            moved = self.moved(splits, step) if is_spilled(self._learnt) else np.zeros(0, int)
            steady = [Split(train, test[~np.isin(test, moved)]) for train, test in splits]
            steady = steady if all(split.test.size for split in steady) else splits
            estimator.keep_sums(self._table, steady, step=step, jobs=self.jobs)
        return bool(self._table.kept)

    def moved(self, splits: list[Split], step: str) -> Ints:
        """Give the rows that any of these folds aligns in its own way."""
        if not self.training:
            return np.zeros(0, int)
        trains = [self.trainable(split.train) for split in splits]
        found = in_threads(self.training.moved, trains, step=step, jobs=self.jobs)
        return np.unique(np.concatenate([np.zeros(0, int), *found]))

    def solve(self, estimator: Estimator, trains: list[Ints], step: str) -> list[Estimator]:
        """Fit a few linear models from what they share. Give none where that is no gain."""
        trains = [*map(self.trainable, trains)]
        if self._ahead and (keys := _keys(estimator, trains)) in self._ahead:
            return self._ahead.pop(keys)
        if not (trains and model_tags(estimator).from_sums):
            return []
        if min(map(len, trains)) >= self._rows_for_sums:
            return self._from_sums(estimator, "fit_subsets", trains, step)
        can_share = _is_discriminant(estimator) and not are_kept(self._learnt)
        return self._from_sums(estimator, "fit_wide", trains, step) if can_share else []

    def solve_ahead(self, estimator: Estimator, soon: Iterable[list[Split]], step: str) -> None:
        """Let one pass over a long or wide table serve protocols that will `soon` be tested."""
        if not model_tags(estimator).from_sums or self._rows_for_sums <= len(self.x) < _MANY_ROWS:
            return
        few = [[self.trainable(s.train) for s in each] for each in soon if len(each) <= _FEW_MODELS]
        solved = self.solve(estimator, [*chain(*few)], step) if len(few) > 1 else []
        for trains in few if solved else ():
            self._ahead[_keys(estimator, trains)] = [solved.pop(0) for _ in trains]

    def _solve_folds(
        self, estimator: Estimator, splits: list[Split], step: str, personal: bool
    ) -> dict[int, Estimator]:
        """Fit folds from what they share, by their places. Give none where that is no gain."""
        if not model_tags(estimator).from_sums:
            return {}
        trains, solved = [split.train for split in splits], list[Estimator]()
        if max(map(len, trains)) < self._rows_for_sums:
            # A fold that aligns someone in its own way has rows of its own.
            steady = [i for i, train in enumerate(trains) if not self._realigns(train)]
            if solved := self.solve(estimator, [trains[place] for place in steady], step):
                return dict(zip(steady, solved, strict=True))
        elif len(splits) <= _FEW_MODELS:
            solved = self.solve(estimator, trains, step)
        if not (solved or personal):
            summed = [Split(train, self.trainable(test)) for train, test in splits]
            if _suits_sums(summed, self._rows_for_sums):
                solved = self._from_sums(estimator, "fit_folds", summed, step)
        return dict(enumerate(solved))

    def _realigns(self, train: Ints) -> bool:
        return bool(self.training and self.training.moved(train).size)

    def _fit_realigned(self, estimator: Estimator, train: Ints) -> Estimator | None:
        """Give None unless the fold aligns someone in its own way."""
        if not (self.training and (table := self.training.of_fold(train))):
            return None
        other = replace(self, x=table.values, augmented=table.augmented, training=None)
        other._table.keep_unchanged(self._table, self.training.moved(train))
        return other.fit(estimator, train)

    @cached_property
    def _ahead(self) -> dict[Hashable, list[Estimator]]:
        return {}

    @property
    def _rows_for_sums(self) -> float:
        """With fewer rows than this, copies included, solving from the rows is quicker."""
        return float(self.x.shape[1] / self._table.n_versions)

    def _from_sums(
        self, estimator: Estimator, way: str, rows: list[Ints] | list[Split], step: str
    ) -> list[Estimator]:
        fit = partial(getattr(estimator, way), self._table, rows, step=step, jobs=self.jobs)
        arrays = [part for fold in rows for part in (fold if isinstance(fold, Split) else [fold])]
        return cached_fit(fit, estimator, len(rows), lambda: (way, *self._inputs(*arrays)))

    def _inputs(self, *rows: Ints) -> tuple[str, str]:
        return self._fingerprint, fingerprint(*rows)

    @cached_property
    def _fingerprint(self) -> str:
        codes = self.windows.person_codes, self.windows.recording_codes
        return fingerprint(self._learnt, self.y, *codes, *self.augmented or ())


def _is_discriminant(estimator: Estimator) -> bool:
    return isinstance(estimator, LinearDiscriminant) and model_tags(estimator).from_sums


def _keys(estimator: Estimator, trains: list[Ints]) -> Hashable:
    return id(estimator), *(hash(train.tobytes()) for train in trains)


def _suits_sums(splits: list[Split], least_rows: float) -> bool:
    """Whether every fold trains only on other folds' test rows, and on enough of them."""
    tested = np.concatenate([split.test for split in splits])
    return len(tested) > least_rows and all(
        len(train) >= (len(tested) - len(test)) / 2 and np.isin(train, tested).all()
        for train, test in splits
    )
