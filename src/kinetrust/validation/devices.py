"""Which position is enough: models that are fitted on one device, or on the best few."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kinetrust.data.features import FeatureTable
from kinetrust.data.splits import Split
from kinetrust.features.extract import compute_features
from kinetrust.models.capabilities import model_tags
from kinetrust.models.linear.discriminant import LinearDiscriminant
from kinetrust.models.linear.ridge import RidgeRegression
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.predictions import Estimator, Predictions, Scores, Units
from kinetrust.validation.calibrating import fit_by_fold
from kinetrust.validation.changes.sensors import has_several_devices, separable_parts
from kinetrust.validation.detecting import runner_for
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.fitter import Training
from kinetrust.validation.losses import DeviceRanking, DeviceSet
from kinetrust.validation.runner import Runner

_MOST_TOGETHER = 3
_STEP = "Ranking the devices"


def rank_devices(result: Evaluation, jobs: int | None) -> DeviceRanking | None:
    """Fit the headline's folds on the features of some devices. Give None without several."""
    windows, table = result.windows, result.features
    if not (windows.signal and not windows.layout and has_several_devices(windows.signal.channels)):
        return None
    if table.feature_set.is_ready or table.feature_set.is_sequence:
        table = compute_features(windows, "auto", jobs)
    channels = windows.signal.channels
    sources = {
        name: {channels[row].source for row in rows}
        for name, rows in separable_parts(channels).items()
    }
    names = tuple(name for name in sources if _columns(table, sources[name]).size)
    if len(names) < 2:
        return None
    estimator, measured = result.model.estimator, _columns(table, set().union(*sources.values()))
    # Any other model would take many times the run's time. Covariates would blur the comparison.
    stands_in = not model_tags(estimator).from_sums or len(measured) < len(table.features)
    if stands_in:
        classifies = result.task.estimator_type == "classifier"
        estimator = LinearDiscriminant() if classifies else RidgeRegression()
    trial = _Trial(result, table, estimator, sources, jobs)
    whole = trial.test(names) if stands_in else result.tested

    def compared(devices: tuple[str, ...], units: Units, scores: Scores) -> DeviceSet:
        gains = result.task.gains(windows, *whole.units, units.predicted)
        return DeviceSet(
            devices, scores, result.task.mean_gain(windows, units.rows, gains, result.seed)
        )

    test = cache(trial.test)
    alone = [compared((name,), test((name,)).units, test((name,)).scores) for name in names]
    best = []
    for chosen in trial.choices(names):
        units = _by_fold(whole, [test(devices) for devices in chosen])
        scores = result.task.score(windows, *units, result.seed, len(chosen))
        devices, n_folds = Counter(chosen).most_common(1)[0]
        best.append(compared(devices, units, scores)._replace(share=n_folds / len(chosen)))
    return DeviceRanking(
        together=DeviceSet(names, whole.scores, Estimate(0, 0, 0)),
        alone=tuple(sorted(alone, key=lambda each: each.loss.value)),
        best=tuple(best),
        stands_in=stands_in,
    )


@dataclass(frozen=True, eq=False)
class _Trial:
    """Fits on the columns of some devices, which takes far less time than on all."""

    result: Evaluation
    table: FeatureTable
    estimator: Estimator
    sources: Mapping[str, set[str]]
    jobs: int | None

    def runner(self, devices: Sequence[str]) -> Runner:
        result, table = self.result, self.table
        columns = _columns(table, set().union(*(self.sources[name] for name in devices)))
        training = result.training if table is result.features else None

        def cut(whole: FeatureTable) -> FeatureTable:
            copies = whole.augmented
            copies = copies and copies._replace(values=copies.values.take(columns, axis=2))
            return replace(whole, values=whole.values.take(columns, axis=1), augmented=copies)

        # Aligning the training people anew in each fold would multiply the time by fifteen.
        learnt = Training(cut(training.table)) if training else None
        return runner_for(result.windows, cut(table), result.seed, self.jobs, result.task, learnt)

    def test(self, devices: tuple[str, ...]) -> Predictions:
        splits = [Split(fold.train, fold.test) for fold in self.result.folds]
        return self.runner(devices).predict(self.estimator, splits, _STEP)

    def choices(self, names: tuple[str, ...]) -> Iterator[list[tuple[str, ...]]]:
        """Yield each fold's best device, then its best two, and so on, from its training people."""
        runners, folds = [self.runner([name]) for name in names], self.result.folds
        held_out = [fit_by_fold(r, self.estimator, folds, lambda *both: both) for r in runners]
        size, orders = min(_MOST_TOGETHER, len(names) - 1), []
        for by_device in zip(*held_out, strict=True):
            if None in by_device:
                return
            rows, scores = by_device[0][0], [each[1] for each in by_device]
            orders.append(_add_greedily(runners[0], rows, scores, size))
        for n in range(1, size + 1):
            yield [tuple(names[place] for place in sorted(order[:n])) for order in orders]


def _columns(table: FeatureTable, sources: set[str]) -> Ints:
    return np.flatnonzero([{*f.sources, f.frame} <= {*sources, ""} for f in table.features])


def _add_greedily(runner: Runner, rows: Ints, scores: Sequence[Floats], size: int) -> list[int]:
    """Add the device that most improves the mean of the chosen ones' logits or amounts.

    That finds devices which make up for each other, without a fit for each pair.
    """
    truth, chosen = runner.y[rows], list[int]()

    def error(place: int) -> float:
        mean = np.mean([scores[each] for each in [*chosen, place]], axis=0)
        if runner.task.estimator_type != "classifier":
            return float(np.abs(mean - truth).mean())
        # Classes count alike, or a rare one, such as a fall, would have no say.
        return float(np.sum((mean.argmax(axis=1) != truth) / np.bincount(truth)[truth]))

    while len(chosen) < size:
        chosen.append(min((i for i in range(len(scores)) if i not in chosen), key=error))
    return chosen


def _by_fold(whole: Predictions, tested: Sequence[Predictions]) -> Units:
    """Take each fold's units from its own entry of `tested`."""
    rows, predicted = whole.units.rows, whole.units.predicted.copy()
    folds = whole.fold_codes[np.searchsorted(whole.rows, rows)]
    for fold, each in enumerate(tested):
        predicted[folds == fold] = each.units.predicted[folds == fold]
    return Units(rows, predicted)
