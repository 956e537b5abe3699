"""Fits a model on each split and gathers its predictions."""

import numpy as np
from sklearn.base import clone

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimator, Fold, Predictions, Split
from kinetrust.core.parallel import in_threads
from kinetrust.core.windows import Windows
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.models.predicting import probabilities
from kinetrust.scoring.metrics import score_predictions


def predict_splits(
    windows: Windows,
    x: Floats,
    estimator: Estimator,
    splits: list[Split],
    *,
    step: str,
    keep_models: bool,
    seed: int,
    jobs: int | None,
) -> Predictions:
    codes, tests = windows.class_codes, [split.test for split in splits]
    solved = None
    if type(estimator) is LinearDiscriminant and _suits_sums(splits, x.shape[1]):
        solved = estimator.fit_folds(x, codes, tests, step=step, jobs=jobs)

    def run(index: int) -> tuple[Estimator, Ints, Floats]:
        train, test = splits[index]
        fitted = solved[index] if solved else _fit(estimator, x[train], codes[train])
        held_out = x[test]
        chances = probabilities(fitted, held_out, len(windows.classes)).astype(np.float32)
        return fitted if keep_models else None, fitted.predict(held_out), chances

    models, labels, chances = zip(
        *in_threads(run, range(len(splits)), step=step, jobs=jobs), strict=True
    )
    rows = np.concatenate(tests)
    order = np.argsort(rows)
    rows, predicted = rows[order], np.concatenate(labels)[order]
    people = windows.person_codes
    return Predictions(
        rows=rows,
        fold_codes=np.repeat(np.arange(len(tests)), [len(test) for test in tests])[order],
        predicted=predicted,
        probabilities=np.concatenate(chances)[order],
        shares_people=any(np.isin(people[test], people[train]).any() for train, test in splits),
        scores=score_predictions(windows, rows, predicted, seed),
        folds=tuple(
            Fold(*s, model) for s, model in zip(splits, models, strict=True) if keep_models
        ),
    )


def _suits_sums(splits: list[Split], n_features: int) -> bool:
    """Whether every fold trains on just the other folds' test rows, and on enough of them."""
    n_rows = sum(len(split.test) for split in splits)
    return n_rows > n_features and all(len(train) + len(test) == n_rows for train, test in splits)


def _fit(estimator: Estimator, x: Floats, codes: Ints) -> Estimator:
    if (codes == codes[0]).all():
        # Many classifiers refuse one class, but the fold still counts.
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(x, codes)
    return clone(estimator).fit(x, codes)
