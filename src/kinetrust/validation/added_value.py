"""What covariates alone achieve, and what movement adds to them.

This is the pre-validation of Tibshirani and Efron: the model's held-out outputs become one more
covariate, and both small models are tested in ten folds of people.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtr

from kinetrust.data.findings import Finding
from kinetrust.data.splits import deal
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.text import encode, listing
from kinetrust.tasks.intervals import Estimate, mean_over_people
from kinetrust.tasks.levels import unit_means
from kinetrust.tasks.outcomes import auc, placements
from kinetrust.tasks.predictions import Predictions
from kinetrust.tasks.task import Metric, Task
from kinetrust.validation.subgroups import Covariates, is_known

FEWEST_PEOPLE = 10
_LEVEL, _FOLDS = 0.025, 10
_PENALTIES = 4.0 ** np.arange(7)


@dataclass(frozen=True)
class AddedValue:
    """Scores on new people, in the AUC for two classes and otherwise the task's first metric.

    Attributes
    ----------
    alone, together, gain
        Of the covariates, of those with movement, and the paired difference.
    p_alone, p_added
        One-sided p-values against “they say nothing of the label”, and against “movement says
        nothing beyond them”. These have more power than the difference of two scores.
    """

    covariates: tuple[str, ...]
    metric: Metric
    alone: Estimate
    together: Estimate
    gain: Estimate
    p_alone: float
    p_added: float

    @property
    def adds(self) -> bool:
        return self.p_added < _LEVEL

    @property
    def is_confounded(self) -> bool:
        return self.p_alone < _LEVEL and self.p_added >= 2 * _LEVEL

    def finding(self, outcome: str, *, beats_guessing: bool) -> Finding:
        return Finding(
            "label-confounded",
            "critical" if beats_guessing else "warning",
            f"Without movement, {listing(self.covariates, most=8)} can predict {outcome} "
            f"({self.metric.title}: {self.metric.show(self.alone.value)}), and movement adds "
            f"nothing reliable: {self.metric.difference(self.gain)}. The model may only have "
            "learnt how these show in movement. Match the people on them, or record more people.",
        )


def added_value(
    task: Task, windows: Windows, tested: Predictions, covariates: Covariates, seed: int
) -> AddedValue | None:
    """Give None where each person has several classes, which no covariate can explain."""
    level, classifies = task.level(windows), task.estimator_type == "classifier"
    if not covariates or len(tested.scores.people) < FEWEST_PEOPLE:
        return None
    if classifies and level != "person":
        return None
    outputs = tested.predicted[:, None]
    if classifies:
        # Log-odds follow a covariate in a straight line, where probabilities bend.
        outputs = np.log(tested.probabilities.clip(1e-6))
        outputs -= outputs.mean(axis=1, keepdims=True)
    rows, movement = unit_means(windows, level, tested.rows, outputs.astype(float))
    known = unit_means(windows, level, tested.rows, _design(covariates, tested.rows))[1]
    truth, people = task.targets(windows)[rows], windows.person_codes[rows]
    targets = np.eye(len(windows.classes))[truth] if classifies else truth[:, None]
    folds = _balanced_folds(task.strata(windows).class_codes[rows], people, seed)
    alone, together, beyond = _cross_validate(known, movement, targets, folds, people)
    if classifies and len(windows.classes) == 2:
        metric, gains = Metric("AUC"), _auc_gains(together[:, 1], alone[:, 1], truth)
        scores = [auc(fitted[:, 1], truth, people, seed) for fitted in (alone, together)]
    else:
        first, second = (x.argmax(axis=1) if classifies else x[:, 0] for x in (alone, together))
        metric, gains = task.metric, task.gains(windows, rows, second, first)
        scores = [
            task.score(windows, rows, predicted, seed).headline for predicted in (first, second)
        ]
    return AddedValue(
        tuple(covariates),
        metric,
        alone=scores[0],
        together=scores[1],
        gain=mean_over_people(gains, people, seed),
        # At chance, cross-validation doubles the variance.
        p_alone=_covariance_test(alone - alone.mean(0), targets - targets.mean(0), people, 0.5),
        p_added=_covariance_test(beyond, targets - alone, people),
    )


def _design(covariates: Covariates, rows: Ints) -> Floats:
    """Give a column for each category, and three steps beside each number, since effects bend."""
    columns = []
    for every in covariates.values():
        values = every[rows]
        given = is_known(values)
        if values.dtype.kind != "f":
            columns += [values == name for name in encode(values)[0]]
        elif given.any() and np.ptp(values[given]):
            z = np.where(given, (values - values[given].mean()) / values[given].std(), 0)
            columns += [z, *(np.tanh(z - knot) for knot in (-1, 0, 1)), ~given]
    return np.column_stack([np.zeros(len(rows)), *columns])


def _balanced_folds(strata: Ints, people: Ints, seed: int) -> Ints:
    _, first, person = np.unique(people, return_index=True, return_inverse=True)
    return deal(strata[first], _FOLDS, seed)[person]


def _cross_validate(
    known: Floats, movement: Floats, targets: Floats, folds: Ints, people: Ints
) -> tuple[Floats, Floats, Floats]:
    """Give held-out estimates without and with movement, and movement less what is known of it."""
    alone, together, beyond = np.empty((3, *targets.shape))
    weights = 1 / np.bincount(people)[people]
    for test in rows_by_code(folds):
        fit = partial(_ridge, known, weights * (folds != folds[test[0]]))
        # Shrinking here would leave part of a covariate in what movement seems to add.
        extra, estimates = movement - fit(movement, _PENALTIES[:1]), fit(targets, _PENALTIES)
        seen = np.delete(extra, test, axis=0)
        # A held-out output leans against its own label, which a negative slope would exploit.
        covariance = float(np.vdot(np.delete(targets, test, axis=0), seen))
        slope = max(0, covariance) / (np.vdot(seen, seen) or 1)
        alone[test], beyond[test] = estimates[test], extra[test]
        together[test] = (slope * movement + fit(targets - slope * movement, _PENALTIES))[test]
    return alone, together, beyond


def _ridge(x: Floats, weights: Floats, y: Floats, penalties: Floats) -> Floats:
    """Give every row's fitted value, with the penalty that generalised cross-validation prefers.

    Each training person's weights add up to 1, and all others are 0.
    """
    centre = np.average(y, axis=0, weights=weights)
    x, y = x - np.average(x, axis=0, weights=weights), y - centre
    variances, axes = np.linalg.eigh(x.T * weights @ x)
    x = x @ axes
    fits = [x / (variances + penalty) @ (x.T * weights @ y) for penalty in penalties]
    spent = 1 + np.sum(variances / (variances + penalties[:, None]), axis=1)
    errors = np.array([weights @ np.square(y - fitted).sum(axis=1) for fitted in fits])
    return centre + fits[np.argmin(errors / np.maximum(weights.sum() - spent, 1e-6) ** 2)]


def _auc_gains(first: Floats, second: Floats, truth: Ints) -> Floats:
    """Give values whose mean is the difference of two AUCs, with the variance that DeLong gives."""
    gains = placements(first, truth) - placements(second, truth)
    return gains.mean() + (gains - gains.mean()) * len(truth) / np.bincount(truth)[truth]


def _covariance_test(first: Floats, second: Floats, people: Ints, worth: float = 1) -> float:
    """Test whether two residuals rise together, over people (Shah and Peters's measure)."""
    sizes = np.bincount(people)
    products = np.bincount(people, (first * second).sum(axis=1))[sizes > 0] / sizes[sizes > 0]
    error = products.std(ddof=1) / np.sqrt(worth * len(products))
    return float(stdtr(len(products) - 1, -products.mean() / error)) if error > 1e-12 else 1.0
