"""Fits a model on each split and gathers its predictions."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from sklearn.base import clone

from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.models.capabilities import model_tags
from kinetrust.models.fitting import fit_fold
from kinetrust.models.networks import taking_turns
from kinetrust.models.predicting import in_chunks, predict_with_probabilities
from kinetrust.models.resuming import cached_fit, fingerprint
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.intervals import Estimate, gain_over_people
from kinetrust.tasks.metrics import score_predictions
from kinetrust.tasks.predictions import Estimator, Fold, Predictions

_FEW_MODELS = 10


class FitError(InputError):
    """A model cannot be fitted on a fold, which is usually too small for it."""


@dataclass(frozen=True, eq=False)
class Runner:
    """What all the folds of an evaluation share."""

    windows: Windows
    x: Floats
    seed: int
    jobs: int | None = None

    def fit(self, estimator: Estimator, rows: Ints) -> Estimator:
        """Fit a copy on some rows."""
        x, codes, people = self.x, self.windows.class_codes, self.windows.person_codes
        if model_tags(estimator).from_sums and len(rows) >= x.shape[1]:
            return clone(estimator).fit_rows(x, codes, rows)
        return fit_fold(estimator, x[rows], codes[rows], people[rows], self.seed)

    def solve(self, estimator: Estimator, trains: list[Ints], step: str) -> list[Estimator]:
        """Fit a few linear models from one pass over the rows. Give none where that is no gain."""
        if (
            not model_tags(estimator).from_sums
            or len(trains) > _FEW_MODELS
            or min(map(len, trains)) < self.x.shape[1]
        ):
            return []
        return self._from_sums(estimator, "fit_subsets", trains, step)

    def _from_sums(
        self, estimator: Estimator, way: str, rows: list[Ints] | list[Split], step: str
    ) -> list[Estimator]:
        fit = partial(
            getattr(estimator, way),
            self.x,
            self.windows.class_codes,
            rows,
            step=step,
            jobs=self.jobs,
        )
        arrays = [part for fold in rows for part in (fold if isinstance(fold, Split) else [fold])]
        return cached_fit(fit, estimator, len(rows), way, self._fingerprint, fingerprint(*arrays))

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.x, self.windows.class_codes)

    def predict(
        self, estimator: Estimator, splits: list[Split], step: str, *, keep_models: bool = False
    ) -> Predictions:
        windows, x, tests = self.windows, self.x, [split.test for split in splits]
        people = windows.person_codes
        solved = self.solve(estimator, [split.train for split in splits], step)
        if not solved and model_tags(estimator).from_sums and _suits_sums(splits, x.shape[1]):
            solved = self._from_sums(estimator, "fit_folds", splits, step)

        def run(index: int) -> tuple[Estimator, Ints, Floats]:
            train, test = splits[index]
            try:
                fitted = solved[index] if solved else self.fit(estimator, train)
                parts = [
                    predict_with_probabilities(fitted, chunk, len(windows.classes))
                    for chunk in in_chunks(x, test)
                ]
            except ValueError as error:
                cause = str(error).strip().splitlines()[-1].rstrip(".")
                raise FitError(
                    f"The model failed in the fold that tests {windows.people[people[test[0]]]} "
                    f"and trains on {len(train):,} windows: {cause}."
                ) from error
            predicted, chances = map(np.concatenate, zip(*parts, strict=True))
            return fitted if keep_models else None, predicted, chances.astype(np.float32)

        with taking_turns(estimator):
            outcomes = in_threads(run, range(len(splits)), step=step, jobs=self.jobs)
            models, labels, chances = zip(*outcomes, strict=True)
        rows = np.concatenate(tests)
        order = np.argsort(rows)
        rows, predicted = rows[order], np.concatenate(labels)[order]
        return Predictions(
            rows=rows,
            fold_codes=np.repeat(np.arange(len(tests)), [len(test) for test in tests])[order],
            predicted=predicted,
            probabilities=np.concatenate(chances)[order],
            shares_people=any(np.isin(people[test], people[train]).any() for train, test in splits),
            scores=score_predictions(windows, rows, predicted, self.seed, len(splits)),
            folds=tuple(
                Fold(*s, model) for s, model in zip(splits, models, strict=True) if keep_models
            ),
        )

    def difference(self, first: Predictions, second: Predictions) -> Estimate:
        """Give the accuracy of `first` less that of `second`, on the rows that both tested."""
        if first is second:
            return Estimate(0, 0, 0)
        rows, own, other = np.intersect1d(first.rows, second.rows, True, return_indices=True)
        truth = self.windows.class_codes[rows]
        gains = (first.predicted[own] == truth).astype(float) - (second.predicted[other] == truth)
        people, one_label_each = self.windows.person_codes[rows], self.windows.one_label_each
        return gain_over_people(gains, people, self.seed, one_label_each=one_label_each)


def _suits_sums(splits: list[Split], n_features: int) -> bool:
    """Whether every fold trains only on other folds' test rows, and on enough of them."""
    tested = np.concatenate([split.test for split in splits])
    return len(tested) > n_features and all(
        len(train) >= (len(tested) - len(test)) / 2 and np.isin(train, tested).all()
        for train, test in splits
    )
