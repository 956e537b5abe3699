"""The result of validating a model: its predictions, and the scores that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.windows import Windows
from kinetrust.models.capabilities import model_tags
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import are_kept
from kinetrust.runtime.notebook import Bars, as_html, histogram_bars
from kinetrust.runtime.spill import is_spilled
from kinetrust.runtime.text import count, json_numbers, listing
from kinetrust.tasks.bouts import TimelineScores
from kinetrust.tasks.calibration import Reliability
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.conformal import Conformal
from kinetrust.tasks.diagnosis import Diagnosis
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import Level
from kinetrust.tasks.predictions import Estimator, Fold, Outcome, Predictions, Scores
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task
from kinetrust.validation.adaptation import Adaptation
from kinetrust.validation.added_value import AddedValue
from kinetrust.validation.protocols import MIXED, NEW_SUBJECT, PROTOCOLS, Protocol
from kinetrust.validation.subgroups import Covariates, Subgroup, describe_people

if TYPE_CHECKING:
    import polars as pl

    from kinetrust.models.choosing import ModelChoice
    from kinetrust.validation.aligning import Alignment
    from kinetrust.validation.fitter import Training
    from kinetrust.validation.losses import DeviceRanking, Robustness
    from kinetrust.validation.mirroring import Mirroring
    from kinetrust.validation.permutation import PermutationTest

GUESSING = "no-better-than-baseline"


class Ranked(NamedTuple):
    """One of several models on new people, and how far its score is behind the best one's."""

    name: str
    predictions: Predictions
    behind: Estimate

    @property
    def score(self) -> Estimate:
        return self.predictions.scores.headline

    @property
    def accuracy(self) -> Estimate:
        return self.predictions.scores.accuracy


class Shortcut(NamedTuple):
    """A linear model of one thing alone, in the headline's folds.

    `lead` is how much better the run's own model is, paired by person.
    """

    name: str
    score: Estimate
    lead: Estimate
    is_notable: bool

    def as_row(self, metric: str) -> dict[str, Any]:
        keys = (metric, "low", "high", "model_lead", "model_lead_low", "model_lead_high")
        numbers = dict(zip(keys, json_numbers([*self.score, *self.lead]), strict=True))
        return {"shortcut": self.name, **numbers, "notable": self.is_notable}


class InflationParts(NamedTuple):
    """The inflation of ``mixed`` by cause, from shuffled folds in which no windows overlap."""

    overlap: Estimate
    person: Estimate
    without_overlap: Predictions


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `kinetrust.evaluate` returns.

    Attributes
    ----------
    windows, features
        What was evaluated, and the features that the model read.
    model, seed
        The model with its `description`, and the seed of splits, models and intervals.
    task, protocols
        What was predicted, and each `Protocol` that was asked for, by name.
    predictions
        By protocol: ``new_subject`` and those of the others that could run.
    skipped
        Why each of the rest could not.
    baseline
        The scores of a guess that ignores the movement, such as the commonest class.
    inflation
        How much better the score is in ``mixed`` than in ``new_subject``, paired by person.
    findings
        Those of the data and those of this evaluation, most severe first.
    outcomes
        By protocol, then by ``window``, ``recording`` or ``person`` where the label belongs to it.
        With two classes they include the AUC, and where one is `positive`, sensitivity and
        specificity.
    ranking
        With several models, the best first: each one's `name`, `score`, and how far it is `behind`.
    learning_curve
        On request, the predictions for new people by the number of training people.
    reliability
        The headline's calibrated confidence, and how well it matches the accuracy.
    conformal
        For an amount, its 90% prediction intervals, and how many new people they covered.
    covariates, subgroups, added_value
        Age, sex and the like, the score in each group, and what movement adds to them.
    diagnosis
        For two classes: the ROC and precision-recall curves, risk, and predictive values.
    permutation
        With one label a person, a permutation test over people.
    timeline
        Where recordings pass from class to class, the score of `predict` on new people's.
    adaptation
        On request, the scores after adapting to each new person.
    robustness, devices
        What a turned device and the like do to the score, and that of fewer devices.
    shortcuts
        For whole trials, the score of their duration, speed or starting posture alone.
    mirroring
        With `mirror`, the `pairs` of classes that differ only by side, and who is `affected` where.
    alignment
        Who wore a device unlike the others, in its `ways`. The `windows` and `features` are those
        that were tested: turned back as far as that was found without labels.
    fitted_on_all
        The model of all people, where the folds' sums gave it at no cost.

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=4, seconds_per_class=8)))
    >>> list(result.scores)
    ['new_subject', 'same_subject', 'mixed']
    >>> result.score.low < result.score.value <= result.score.high
    True
    """

    windows: Windows
    feature_set: str
    features: FeatureTable
    model: "ModelChoice"
    predictions: dict[str, Predictions]
    skipped: dict[str, str]
    baseline: Scores
    inflation: Estimate | None
    findings: tuple[Finding, ...]
    seed: int
    inflation_parts: InflationParts | None = None
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    ranking: tuple[Ranked, ...] = ()
    learning_curve: dict[int, Predictions] = field(default_factory=dict)
    reliability: Reliability | None = None
    conformal: Conformal | None = None
    covariates: Covariates = field(default_factory=dict)
    subgroups: tuple[Subgroup, ...] = ()
    added_value: AddedValue | None = None
    diagnosis: Diagnosis | None = None
    permutation: "PermutationTest | None" = None
    task: Task = field(default_factory=Classification)
    protocols: dict[str, Protocol] = field(default_factory=PROTOCOLS.copy)
    timeline: TimelineScores | None = None
    mirroring: "Mirroring | None" = None
    adaptation: Adaptation | None = None
    alignment: "Alignment | None" = None
    robustness: "Robustness | None" = None
    devices: "DeviceRanking | None" = None
    shortcuts: tuple[Shortcut, ...] = ()
    fitted_on_all: Estimator | None = None

    @property
    def scores(self) -> dict[str, Scores]:
        """Each protocol's metrics, with their intervals over people."""
        return {protocol: result.scores for protocol, result in self.predictions.items()}

    @property
    def training(self) -> "Training | None":
        """What the model learns from, where that is not `features`."""
        return self.alignment.training if self.alignment else None

    @property
    def headline(self) -> str:
        """``new_subject``; only a recipe whose data names no people has ``mixed`` alone."""
        return (NEW_SUBJECT if NEW_SUBJECT.name in self.predictions else MIXED).name

    @property
    def is_light(self) -> bool:
        """Whether two stages fit side by side: the model is linear, and its table in memory."""
        x = self.features.values
        return model_tags(self.model.estimator).from_sums and not (are_kept(x) or is_spilled(x))

    @property
    def tested(self) -> Predictions:
        """The predictions of the `headline`."""
        return self.predictions[self.headline]

    @property
    def score(self) -> Estimate:
        """The task's first metric on new people: its `value`, from `low` to `high`."""
        return self.tested.scores.headline

    @property
    def scale(self) -> float:
        """What a difference in `score` is judged against: for an error, the baseline's."""
        return 1 if self.task.metric.is_share else abs(self.baseline.headline.value)

    @property
    def level(self) -> Level:
        """What the scores count: each ``window``, ``recording`` or ``person``."""
        return self.task.level(self.windows)

    @property
    def accuracy(self) -> Estimate:
        """The accuracy on new people: its `value`, from `low` to `high`."""
        return self.tested.scores.accuracy

    @property
    def folds(self) -> tuple[Fold, ...]:
        """The folds on new people, each with its `train` and `test` rows and its `estimator`."""
        return self.tested.folds

    @property
    def positive(self) -> str | None:
        """Of two classes, the one to detect."""
        return self.task.positive

    @property
    def beats_guessing(self) -> bool:
        return all(finding.code != GUESSING for finding in self.findings)

    @property
    def critical(self) -> tuple[Finding, ...]:
        """The findings for which the result cannot be trusted."""
        return tuple(finding for finding in self.findings if finding.severity == "critical")

    @property
    def titles(self) -> dict[str, str]:
        """What each protocol that ran is called."""
        return {
            name: self.protocols[name].title_of(tested) for name, tested in self.predictions.items()
        }

    @property
    def in_words(self) -> str:
        """The answer in one sentence, led by what most limits it."""
        codes = {finding.code for finding in self.critical}
        outcome, claim = (
            self.windows.origin.outcome,
            self.task.claim_of(self.tested.scores, self.level),
        )
        lead = ""
        if "label-confounded" in codes:
            added = self.added_value
            cause = "The recording set-up predicts"
            if added and added.is_confounded:
                cause = f"Without movement, {listing(added.covariates, most=8)} can predict"
            lead = f"{cause} {outcome}, so the model may have learnt that rather than movement. "
        if self.protocols[self.headline].inflated:
            unknown = "how it fares on a new person is unknown"
            return f"{lead}In shuffled folds the model {claim}; {unknown}."
        people = "simulated people" if self.windows.origin.simulated else "people"
        model = "federated model" if model_tags(self.model.estimator).federated else "model"
        score = f"On {people} it has never seen, the {model} {claim}"
        guess = self.baseline.headline.value
        against = self.task.against(self.score.value, guess, beats=GUESSING not in codes)
        if "identity-shortcut" in codes:
            lead += f"The model recognises people rather than {outcome}. "
        return f"{lead}{score}{against}."

    def table(self, of: str = "scores") -> "pl.DataFrame":
        """Give every protocol's results as a Polars frame.

        Parameters
        ----------
        of
            ``scores``, ``people``, ``classes``, ``predictions``, ``subgroups``, ``robustness``,
            ``devices``, ``adaptation``, ``shortcuts``, ``characteristics``, which describes the
            people by class, or ``estimates``, which has an amount at the label's `level`.

        Returns
        -------
        polars.DataFrame
            A row for each metric, person, class, window, subgroup, change, device, step or
            characteristic.
        """
        import polars as pl

        makers = {
            "scores": self._score_columns,
            "people": self._person_columns,
            "classes": self._class_columns,
            "predictions": self._window_columns,
            "estimates": self._estimate_columns,
        }
        listed: dict[str, Callable[[], list[dict[str, Any]]]] = {
            "subgroups": self.subgroup_rows,
            "characteristics": self.characteristics,
            "robustness": self.robustness_rows,
            "devices": self.device_rows,
            "adaptation": self.adaptation.rows if self.adaptation else list,
            "shortcuts": self.shortcut_rows,
        }
        if of in listed:
            return pl.DataFrame(listed[of](), infer_schema_length=None).fill_nan(None)
        if of not in makers:
            raise InputError(
                f"A table is of {listing(makers | listed, most=12, last='or')}; got {of!r}."
            )
        frames = (pl.DataFrame({"protocol": name, **rest}) for name, rest in makers[of]().items())
        return pl.concat(frames, how="diagonal").fill_nan(None)

    def subgroup_rows(self) -> list[dict[str, Any]]:
        """Give the `subgroups` as plain rows."""
        metric = next(iter(self.task.metrics))
        return [
            dict(zip(("protocol", "covariate", "group", "people"), group, strict=False))
            | dict(zip((metric, "low", "high"), json_numbers(group.score), strict=True))
            | {"baseline": group.baseline}
            | dict(zip(("auc", "auc_low", "auc_high"), json_numbers(group.auc or ()), strict=False))
            for group in self.subgroups
        ]

    def robustness_rows(self) -> list[dict[str, Any]]:
        """Give the `robustness` as plain rows."""
        metric = next(iter(self.task.metrics))
        return [e.as_row(metric) for e in self.robustness.effects] if self.robustness else []

    def device_rows(self) -> list[dict[str, Any]]:
        """Give the `devices` as plain rows."""
        return self.devices.as_rows() if self.devices else []

    def shortcut_rows(self) -> list[dict[str, Any]]:
        """Give the `shortcuts` as plain rows."""
        return [shortcut.as_row(next(iter(self.task.metrics))) for shortcut in self.shortcuts]

    def characteristics(self) -> list[dict[str, str]]:
        """Describe the people, and where each has one label, those of each class or half."""
        strata, classes = self.task.strata(self.windows), {}
        if self.level == "person":
            names = strata.classes if strata is self.windows else ("Lower half", "Upper half")
            classes = {
                name: strata.class_codes == code
                for code, name in enumerate(names[: len(strata.classes)])
            }
        return describe_people(self.windows, self.covariates, classes)

    def _tests(self) -> dict[str, Predictions]:
        tests = dict(self.predictions)
        if self.inflation_parts and self.inflation_parts.without_overlap is not tests[MIXED.name]:
            tests["mixed without overlap"] = self.inflation_parts.without_overlap
        extras = {model.name: model.predictions for model in self.ranking}
        extras |= {f"{n} training people": tested for n, tested in self.learning_curve.items()}
        return tests | {f"new_subject: {k}": v for k, v in extras.items() if v is not self.tested}

    def _score_columns(self) -> dict[str, dict[str, Any]]:
        tests = {name: tested.scores for name, tested in self._tests().items()}
        return {
            name: {"metric": list(scores.overall)}
            | dict(zip(Estimate._fields, np.array([*scores.overall.values()]).T, strict=True))
            for name, scores in (tests | {"baseline": self.baseline}).items()
        }

    def _person_columns(self) -> dict[str, dict[str, Any]]:
        return {name: {"subject": s.people, **s.per_person} for name, s in self.scores.items()}

    def _class_columns(self) -> dict[str, dict[str, Any]]:
        if not self.tested.scores.per_class:
            raise InputError(f"A task of {self.task.name} has no classes.")
        classes = self.windows.classes
        return {name: {"label": classes, **s.per_class} for name, s in self.scores.items()}

    def _window_columns(self) -> dict[str, dict[str, Any]]:
        windows = self.windows
        known: dict[str, Any] = {"subject": windows.subjects, "recording": windows.recordings}
        if windows.signal:
            known["start_s"] = windows.starts / windows.signal.rate_hz
        tables = {
            name: {"fold": tested.fold_codes + 1, "window": tested.rows.astype(np.uint32)}
            | {key: column[tested.rows] for key, column in known.items()}
            | self.task.columns(windows, tested)
            for name, tested in self._tests().items()
        }
        if self.reliability:
            tables[self.headline]["calibrated"] = self.reliability.confidence
        if self.conformal:
            tables[self.headline] |= self.conformal.bounds(windows, self.tested, "window")
        return tables

    def _estimate_columns(self) -> dict[str, dict[str, Any]]:
        task, windows, (rows, estimates) = self.task, self.windows, self.tested.units
        if not isinstance(task, Regression):
            raise InputError(f"A task of {task.name} has no estimates of an amount.")
        columns: dict[str, Any] = {"subject": windows.subjects[rows]}
        if self.level != "person":
            columns["recording"] = windows.recordings[rows]
        columns |= task.shown(task.targets(windows)[rows], estimates)
        bounds = self.conformal.bounds(windows, self.tested, self.level) if self.conformal else {}
        return {self.headline: columns | bounds}

    def __repr__(self) -> str:
        show = self.task.metric.show
        scores = ", ".join(f"{name} {show(s.headline.value)}" for name, s in self.scores.items())
        simulated = " on simulated data" if self.windows.origin.simulated else ""
        findings = count(len(self.findings), "finding")
        return f"Evaluation({self.model.name}{simulated}: {scores}; {findings})"

    def _repr_html_(self) -> str:
        metric = self.task.metric
        tests = {self.titles[name]: scores for name, scores in self.scores.items()}
        tests |= {f"{model.name}, new person": model.predictions.scores for model in self.ranking}
        tests[self.task.baseline_title] = self.baseline
        rows = [(k, v.headline.value, metric.with_interval(v.headline)) for k, v in tests.items()]
        bars = [Bars(f"{metric.title} (95% interval)", rows)]
        recalls = self.tested.scores.per_class.get("recall", ())
        if found := sorted(
            (r, c) for r, c in zip(recalls, self.windows.classes, strict=False) if r >= 0
        ):
            rows = [(name, recall, f"{recall:.1%}") for recall, name in found]
            bars.append(Bars("Share of each class that is found", rows))
        if isinstance(self.task, Regression):
            units, estimates = self.tested.units
            errors = estimates - self.task.targets(self.windows)[units]
            bars.append(histogram_bars(f"Estimate minus truth, by {self.level}", errors))
        return as_html(self.in_words, bars, findings=self.findings)
