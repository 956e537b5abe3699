"""Fits a model on each split and gathers its predictions."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.kept_windows import to_send
from kinetrust.data.splits import Split
from kinetrust.models.capabilities import model_tags
from kinetrust.models.networks import taking_turns
from kinetrust.models.predicting import over_rows, predict_with_probabilities
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import are_kept, on_workers, select
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.predictions import Estimator, Fold, Predictions
from kinetrust.validation.fitter import Fitter


class FitError(InputError):
    """A model cannot be fitted on a fold, which is usually too small for it."""


class _Outputs(NamedTuple):
    rows: Ints
    predicted: NDArray[Any]
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class Runner(Fitter):
    """What all the folds of an evaluation share."""

    def predict(
        self, estimator: Estimator, splits: list[Split], step: str, *, keep_models: bool = False
    ) -> Predictions:
        splits = [Split(self.trainable(train), test) for train, test in splits]
        with taking_turns(estimator):
            if model_tags(estimator).from_sums and self._by_person(splits):
                outcomes = self._test_each_person(estimator, splits, step, keep_models)
            else:
                outcomes = self._test(estimator, splits, step=step, keep_models=keep_models)
        folds, outputs = zip(*outcomes, strict=True)
        return replace(self._gather(folds, outputs), folds=folds if keep_models else ())

    def _by_person(self, splits: list[Split]) -> list[list[Split]]:
        """Group neighbouring splits by the one person whom they learn from, or give nothing."""
        people = self.windows.person_codes
        if any(np.ptp(people[split.train]) for split in splits):
            return []
        return [list(theirs) for _, theirs in groupby(splits, lambda split: people[split.train[0]])]

    def _test_each_person(
        self, estimator: Estimator, splits: list[Split], step: str, keep_models: bool
    ) -> list[tuple[Fold, _Outputs]]:
        """Each person's folds share their sums, on one thread, or on the worker that has them."""
        if self._learnt is self.x and are_kept(self.x):
            homes = self.x.homes
            if not any(np.ptp(homes[np.concatenate(split)]) for split in splits):
                return self._test_on_workers(estimator, splits, step, keep_models, homes)
        test = partial(self._test, estimator, step=step, keep_models=keep_models, personal=True)
        parts = in_threads(test, self._by_person(splits), step=step, jobs=self.jobs)
        return list(chain.from_iterable(parts))

    def _test_on_workers(
        self, estimator: Estimator, splits: list[Split], step: str, keep_models: bool, homes: Ints
    ) -> list[tuple[Fold, _Outputs]]:
        level = self.task.level(self.windows)

        def call(home: int, theirs: Iterable[Split]) -> Callable[[], list[tuple[Fold, _Outputs]]]:
            rows = np.flatnonzero(homes == home)
            part = replace(
                self,
                windows=replace(to_send(self.windows, rows), signal=None),
                x=select(self.x, rows),
                augmented=self.augmented and self.augmented.only(rows),
                training=None,
                level=level,
            )
            within = [Split(*(np.searchsorted(rows, side) for side in split)) for split in theirs]
            return partial(part._test_each_person, estimator, within, step, keep_models)

        calls = starmap(call, groupby(splits, lambda split: homes[split.test[0]]))
        found = chain.from_iterable(on_workers(calls, step))
        return [
            (Fold(*split, fold.estimator), outputs._replace(rows=split.test))
            for split, (fold, outputs) in zip(splits, found, strict=True)
        ]

    def _test(
        self,
        estimator: Estimator,
        splits: list[Split],
        *,
        step: str,
        keep_models: bool,
        personal: bool = False,
    ) -> list[tuple[Fold, _Outputs]]:
        solved = self._solve_folds(estimator, splits, step, personal)

        def run(index: int) -> tuple[Fold, _Outputs]:
            train, test = splits[index]
            try:
                if (fitted := self._fit_realigned(estimator, train)) is None:
                    fitted = solved[index] if index in solved else self.fit(estimator, train)
                fold = Fold(train, test, fitted if keep_models else None)
                return fold, self._outputs(fitted, test)
            except ValueError as error:
                cause = str(error).strip().splitlines()[-1].rstrip(".")
                person = self.windows.people[self.windows.person_codes[test[0]]]
                raise FitError(
                    f"The model failed in the fold that tests {person} and trains on "
                    f"{len(train):,} windows: {cause}."
                ) from error

        return list(in_threads(run, range(len(splits)), step=step, jobs=self.jobs))

    def predict_again(
        self,
        folds: Sequence[Fold],
        step: str,
        adapt: Callable[[Estimator, Floats], Estimator] | None = None,
    ) -> Predictions:
        """Test fitted models on this runner's features, if asked after adapting to each person."""

        def run(fold: Fold) -> _Outputs:
            if adapt is None:
                return self._outputs(fold.estimator, fold.test)
            people = [fold.test[i] for i in rows_by_code(self.windows.person_codes[fold.test])]
            # A copy, so that adapting in place carries nothing over to the next person.
            parts = [self._outputs(adapt(deepcopy(fold.estimator), self.x[r]), r) for r in people]
            return _joined(parts)

        with taking_turns(folds[0].estimator):
            return self._gather(folds, list(in_threads(run, folds, step=step, jobs=self.jobs)))

    def _outputs(self, fitted: Estimator, rows: Ints) -> _Outputs:
        if self.task.estimator_type != "classifier":
            amounts = over_rows(fitted.predict, self.x, rows)
            return _Outputs(rows, amounts, np.empty((len(rows), 0), np.float32))
        both = over_rows(partial(_answers, fitted, len(self.windows.classes)), self.x, rows)
        return _Outputs(rows, both[:, 0].astype(int), both[:, 1:])

    def _gather(self, folds: Sequence[Fold], outputs: Sequence[_Outputs]) -> Predictions:
        joined, people = _joined(outputs), self.windows.person_codes
        order = np.argsort(joined.rows)
        rows, predicted, chances = (
            joined.rows[order],
            joined.predicted[order],
            joined.probabilities[order],
        )
        units = self.task.units(self.windows, rows, predicted, chances)
        scores = self.task.score(self.windows, *units, self.seed, len(folds))
        by_person = self.task.by_person(self.windows, rows, predicted, scores)
        return Predictions(
            rows=rows,
            fold_codes=np.repeat(np.arange(len(folds)), [len(f.test) for f in folds])[order],
            predicted=predicted,
            probabilities=chances,
            shares_people=any(np.isin(people[f.test], people[f.train]).any() for f in folds),
            units=units,
            scores=replace(scores, per_person=by_person),
        )

    def difference(self, first: Predictions, second: Predictions) -> Estimate:
        """Give how much better `first` is than `second`, on the units that both tested."""
        if first is second:
            return Estimate(0, 0, 0)
        one, other = first.units, second.units
        rows, i, j = np.intersect1d(one.rows, other.rows, True, return_indices=True)
        gains = self.task.gains(self.windows, rows, one.predicted[i], other.predicted[j])
        return self.task.mean_gain(self.windows, rows, gains, self.seed)


def _answers(classifier: Estimator, n_classes: int, x: Floats) -> Floats:
    """Give a column of class indices, and then the probabilities."""
    return np.column_stack(predict_with_probabilities(classifier, x, n_classes)).astype(np.float32)


def _joined(outputs: Sequence[_Outputs]) -> _Outputs:
    return _Outputs(*map(np.concatenate, zip(*outputs, strict=True)))
