"""What would break it: the folds' models, on a sample of new people's windows that were changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import softmax

from kinetrust.data.events import covered
from kinetrust.data.splits import sample_evenly
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.events import Detections, Events, Watch
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.predictions import Units
from kinetrust.validation.answering import STEP, Answers, Measured, Sample
from kinetrust.validation.changes.change import Change
from kinetrust.validation.changes.registry import list_changes
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.losses import ChangedScore, Effect, Robustness, Verdict
from kinetrust.validation.protocols import changed_windows

_UNCHANGED = Change("unchanged", "As recorded")
# A loss of this much accuracy, or of this share of the baseline's error, breaks a model.
_BREAKING_LOSS = 0.05
# With this share of windows `unknown`, nobody would trust the answers.
_WARNING_SHARE = 0.9
_WINDOWS, _WINDOWS_A_PERSON, _MOST_WINDOWS = 300, 4, 1200
# For events: how many are followed, for how many windows, and as many stretches without one.
_EVENTS, _RUN = 30, 12
_CHANGES_AT_ONCE = 6


def measure_robustness(result: Evaluation, jobs: int | None) -> Robustness | None:
    """Give None for ready features, and for data to which no change applies."""
    windows, is_ready = result.windows, result.features.feature_set.is_ready
    if is_ready or not (changes := list_changes(windows.modality, windows)):
        return None
    sample, skipped = Sample(result, _sample_rows(result), jobs), {}

    def measure(some: Sequence[Change]) -> list[list[Measured]]:
        changed = [changed_windows(sample.windows, each.change) for each in some if each.change]
        try:
            alone = sample.measure(changed)
            if not result.alignment:
                return [[each] for each in alone]
            return [
                [each if change.silences else sample.turn_back(version, each), each]
                for change, version, each in zip(some, changed, alone, strict=True)
            ]
        # A user's function or model may fail on a flat signal, which their data never has.
        except (ArithmeticError, LookupError, ValueError) as error:
            if len(some) > 1:
                return [versions for change in some for versions in measure([change])]
            skipped[some[0].title] = str(error).strip().partition("\n")[0]
            return [[]]

    # Only clips of one length are measured at once, and a clip's versions have that.
    size = _CHANGES_AT_ONCE if np.ptp(sample.windows.lengths) else 1
    batches = [changes[first : first + size] for first in range(0, len(changes), size)]
    unchanged = [sample.unchanged]
    if result.alignment:
        unchanged.append(sample.alone(sample.windows, sample.unchanged))
    measured = [unchanged, *chain(*in_threads(measure, batches, step=STEP, jobs=jobs))]
    answers = sample.answer([version for versions in measured for version in versions])
    judge, remaining = _Judge(sample, answers[0]), iter(answers)
    effects = [
        judge.effect(change, *(next(remaining) for _ in versions))
        for change, versions in zip([_UNCHANGED, *changes], measured, strict=True)
        if versions
    ]
    return Robustness(sample.rows, tuple(effects), dict(sorted(skipped.items())))


def _sample_rows(result: Evaluation) -> Ints:
    """Take as many windows from each person and class."""
    windows, rows, rng = result.windows, result.tested.rows, np.random.default_rng(result.seed)
    if isinstance(result.task, Events):
        return rows[_stretches(Watch(windows, rows), rng)]
    strata = result.task.strata(windows)
    cells = (windows.person_codes * len(strata.classes) + strata.class_codes)[rows]
    size = np.clip(_WINDOWS_A_PERSON * len(result.tested.scores.people), _WINDOWS, _MOST_WINDOWS)
    return rows[sample_evenly(cells, size, rng)]


def _stretches(watch: Watch, rng: np.random.Generator) -> Ints:
    """An alarm takes consecutive windows: choose some from the start of events, and some apart."""
    events = watch.events[sample_evenly(watch.event_people, _EVENTS, rng)]
    onsets = np.searchsorted(watch.bounds[:, 1], events[:, 0], "right")
    starts = np.arange(0, len(watch.rows), _RUN)
    stops = np.minimum(starts + _RUN, len(watch.rows)) - 1
    spans = np.column_stack([watch.bounds[starts, 0], watch.bounds[stops, 1]])
    quiet = starts[covered(watch.truth.events, spans) == 0]
    firsts = np.append(onsets, quiet[sample_evenly(watch.people[quiet], _EVENTS, rng)])
    return np.unique(np.add.outer(firsts, np.arange(_RUN)).clip(max=len(watch.rows) - 1))


@dataclass(frozen=True, eq=False)
class _Judge:
    """Compares answers with the `unchanged` ones."""

    sample: Sample
    unchanged: Answers

    @property
    def result(self) -> Evaluation:
        return self.sample.result

    def effect(self, change: Change, predict: Answers, file: Answers | None = None) -> Effect:
        shipped, alone = self._score(change, predict), file and self._score(change, file)
        verdict = self._verdict(shipped)
        if verdict == "breaks" and self._withholds_altered_answers(change, predict):
            verdict = "breaks, with a warning"
        if verdict == "no clear loss" and alone and self._is_large(alone.loss):
            verdict = "corrected" if self._beats_guessing else verdict
        return Effect(change, verdict, shipped, alone)

    @cached_property
    def _usual(self) -> Units:
        return self._units(_UNCHANGED, self.unchanged.outputs)

    @cached_property
    def _usual_score(self) -> float:
        result = self.result
        return result.task.score(result.windows, *self._usual, result.seed).headline.value

    @cached_property
    def _usual_alarms(self) -> Estimate | None:
        return self._false_alarms(self._usual)

    @cached_property
    def _beats_guessing(self) -> bool:
        result = self.result
        return result.task.beats_baseline(result.windows, result.tested, result.seed)

    def _score(self, change: Change, answers: Answers) -> ChangedScore:
        task, windows, loss = self.result.task, self.result.windows, Estimate(0, 0, 0)
        units = self._units(change, answers.outputs)
        if change is not _UNCHANGED:
            gains = task.gains(windows, *self._usual, units.predicted)
            loss = task.mean_gain(windows, units.rows, gains, self.result.seed)
        # The headline is a mean of what is paired, and scoring in full would take far longer.
        score = self._usual_score + (loss.value if task.metric.lower_is_better else -loss.value)
        unknown = float(answers.unknown.mean())
        return ChangedScore(round(score, 12) + 0.0, loss, unknown, self._false_alarms(units))

    def _units(self, change: Change, outputs: Floats) -> Units:
        task, tested, windows = self.result.task, self.result.tested, self.result.windows
        rows = self.sample.rows
        if task.estimator_type != "classifier":
            return task.units(windows, rows, outputs[:, 0], outputs[:, :0])
        outputs = self._by_label(change, outputs)
        if isinstance(task, Events) and isinstance(tested, Detections):
            levels = Watch(windows, rows).levels(outputs[:, task.code] - outputs[:, 1 - task.code])
            thresholds = np.nan_to_num(tested.thresholds)[self.sample.fold_codes]
            return Units(rows, task.codes(levels > thresholds))
        return task.units(windows, rows, outputs.argmax(axis=1), softmax(outputs, axis=1))

    def _by_label(self, change: Change, outputs: Floats) -> Floats:
        """An answer is right if it is the class that the change made of the label."""
        classes = self.result.windows.classes
        return outputs[:, [classes.index(change.labels.get(name, name)) for name in classes]]

    def _withholds_altered_answers(self, change: Change, answers: Answers) -> bool:
        """A change may spoil only some classes, as a mirror spoils a limp and no normal walk."""
        task = self.result.task
        # An alarm is raised on unfamiliar input too.
        if task.estimator_type != "classifier" or isinstance(task, Events):
            return False
        before = self.unchanged.outputs.argmax(axis=1)
        altered = self._by_label(change, answers.outputs).argmax(axis=1) != before
        altered &= ~self.unchanged.unknown
        return bool(altered.any() and answers.unknown[altered].mean() >= _WARNING_SHARE)

    def _false_alarms(self, units: Units) -> Estimate | None:
        task = self.result.task
        if not isinstance(task, Events):
            return None
        watch = Watch(self.result.windows, units.rows)
        matches = watch.match(units.predicted == task.code)
        return watch.false_alarm_rates(matches, self.result.seed)[0]

    def _verdict(self, changed: ChangedScore) -> Verdict:
        _, loss, unknown, alarms = changed
        if unknown >= _WARNING_SHARE > self.unchanged.unknown.mean():
            return "breaks, with a warning"
        # An alarm that is always on misses no event.
        if alarms and self._usual_alarms and alarms.low > self._usual_alarms.high:
            return "breaks"
        if loss.low > 0:
            return "breaks" if self._is_large(loss) else "weakens"
        # The score of a model that only guesses rises and falls by chance.
        return "may break" if self._is_large(loss) and self._beats_guessing else "no clear loss"

    def _is_large(self, loss: Estimate) -> bool:
        return bool(loss.value >= _BREAKING_LOSS * self.result.scale)
