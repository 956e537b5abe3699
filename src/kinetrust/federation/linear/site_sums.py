"""A site's half: it sums its rows, and tests on them the models that it solves from the total."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from kinetrust.attribution.explanation import membership
from kinetrust.data.features import FeatureTable, with_copies
from kinetrust.data.findings import Finding
from kinetrust.data.splits import Split, original_rows, split_at_site
from kinetrust.data.windows import Windows
from kinetrust.features.augmentation import usual_augmentations, with_augmented
from kinetrust.federation.client import codes_among
from kinetrust.federation.linear import wearing
from kinetrust.federation.linear.scores import best_calibration, half_widths
from kinetrust.federation.linear.terms import (
    CALIBRATE,
    CENSUS,
    ERROR_BANDS,
    LEVELS,
    LIMIT_BANDS,
    MIN_PEOPLE,
    ODDS_BANDS,
    PENALTY,
    PROTOCOLS,
    TEST,
    Terms,
    census_shapes,
    count_strata,
    headcount_shapes,
    in_bands,
    joined,
    n_values,
    wearing_shapes,
)
from kinetrust.federation.messages import (
    HEADCOUNT,
    MIN_ROWS,
    MOMENTS,
    Content,
    Refusal,
    class_names,
    number,
    vector,
)
from kinetrust.federation.site import Site
from kinetrust.models.linear.penalty import PENALTIES, penalty_errors
from kinetrust.models.linear.scatter import Table
from kinetrust.models.predicting import logits
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.text import listing
from kinetrust.tasks.agreement import error_sums, score_amounts
from kinetrust.tasks.calibration import Calibration
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import Level, label_levels, unit_codes, unit_means
from kinetrust.tasks.metrics import score_confusions
from kinetrust.tasks.outcomes import log_odds
from kinetrust.tasks.predictions import Estimator, Units
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.reliability import calibration_losses, coverage_counts, reliability_counts
from kinetrust.tasks.task import Task
from kinetrust.validation.aligning import Tabulator, alignment_findings, as_tested
from kinetrust.validation.fitter import Training
from kinetrust.validation.wearing import Study

_PENALTY_GROUPS = 5
# Each person's errors are counted as this many quantiles, so that people weigh alike.
_QUANTILES = (np.arange(40) + 0.5) / 40


class _Learnt(NamedTuple):
    """The site's targets, and the features of its aligned people. Without devices, no `study`."""

    windows: Windows
    y: NDArray[Any]
    training: Training
    study: Study | None


class _Rows(NamedTuple):
    """The windows that take part, among all of the site's. `table` has a row for every window."""

    windows: Windows
    table: Table
    rows: Ints

    @classmethod
    def of(cls, terms: Terms, learnt: _Learnt, features: FeatureTable) -> Self:
        """Give the training rows of a run, with empty cells filled."""
        windows, x, copies = learnt.windows, features.values, features.augmented
        rows = original_rows(windows)
        if np.isnan(x).any() or (copies and np.isnan(copies.values).any()):
            fill, hidden = terms.centre[: x.shape[1]].astype(x.dtype), _nearly_empty(x[rows])
            x = np.where(np.isnan(x) | hidden, fill, x)
            if copies:
                is_empty = np.isnan(copies.values) | hidden
                copies = copies._replace(values=np.where(is_empty, fill, copies.values))
        units = None if terms.level == "window" else unit_codes(windows, terms.level)
        table = Table(x, learnt.y, windows.person_codes, units, terms.level == "person", copies)
        return cls(windows, table, rows)

    @property
    def y(self) -> NDArray[Any]:
        return self.table.y

    @property
    def people(self) -> Ints:
        return self.whose(self.rows)

    def whose(self, rows: Ints) -> Ints:
        return np.unique(self.windows.person_codes[rows], return_inverse=True)[1]

    def moments(self, terms: Terms, rows: Ints) -> Floats:
        return terms.moments.pack(self.table.with_people(self.table.scatter(rows), rows))

    def means(self, level: Level, values: Floats) -> tuple[Ints, Floats]:
        return unit_means(self.windows, level, self.rows, values)


@dataclass(eq=False)
class SiteSums:
    """Answers `Pooling`. What it learns of itself is kept, to be taken out of the next total.

    Attributes
    ----------
    units, scores
        By protocol: what was predicted here, which never leaves, and its headline.
    """

    site: Site
    name: str
    units: dict[str, Units] = field(default_factory=dict, init=False)
    scores: dict[str, Estimate] = field(default_factory=dict, init=False)
    _kept: dict[str, Floats] = field(default_factory=dict, init=False)
    _learnt: dict[object, _Learnt] = field(default_factory=dict, init=False)
    _of_wearing: list[Finding] = field(default_factory=list, init=False)

    def contribute(self, kind: str, request: Content) -> Floats:
        schema, classes = self.site.schema, class_names(request)
        if kind == HEADCOUNT:
            return joined(self._headcount(classes), headcount_shapes(len(classes)))
        seed, n_rows = number(request, "seed", 0, 2**32 - 1), number(request, "rows", 1, 2**31)
        if (key := (classes, seed, n_rows)) not in self._learnt:
            self._learnt = {key: self._learn(*key)}
        learnt = self._learnt[key]
        if kind == CENSUS:
            return joined(self._census(learnt), census_shapes(schema, len(classes)))
        terms = Terms.from_request(request, schema, classes)
        data = _Rows.of(terms, learnt, learnt.training.table)
        if kind == MOMENTS:
            return data.moments(terms, data.rows)
        steps: dict[str, Callable[[Terms, _Rows, Content], dict[str, ArrayLike]]] = {
            PENALTY: self._penalty,
            TEST: partial(self._test, learnt=learnt),
            CALIBRATE: self._calibrate,
        }
        return joined(steps[kind](terms, data, request), terms.shapes(kind))

    @property
    def findings(self) -> list[Finding]:
        x = self.site.x
        hidden = np.flatnonzero(_nearly_empty(x) & ~np.isnan(x).all(axis=0))
        if not (self._learnt and hidden.size):
            return self._of_wearing
        message = (
            f"This site has under {MIN_ROWS} values of "
            f"{listing(self.site.table.features[i].name for i in hidden)}. A sum would show them, "
            "so they were taken for empty cells."
        )
        return [*self._of_wearing, Finding("too-few-to-sum", "info", message)]

    @property
    def _task(self) -> Task:
        return Regression() if self.site.schema.amounts else Classification()

    def _labelled(self, classes: tuple[str, ...]) -> tuple[Windows, NDArray[Any]]:
        """Give the targets. A window of another class is left out, as a copy is."""
        windows = self.site.windows
        if self.site.schema.amounts:
            return windows, windows.amounts.astype(float)
        codes = codes_among(windows.classes, classes)[windows.class_codes]
        return replace(windows, copies=windows.copies | (codes < 0)), codes

    def _learn(self, classes: tuple[str, ...], seed: int, n_rows: int) -> _Learnt:
        """Make the copies that a run would learn from, and align the people as it would."""
        site, (windows, y) = self.site, self._labelled(classes)
        amounts, table = site.schema.amounts, site.table
        changes = [] if amounts else usual_augmentations(table.feature_set, windows)
        table = with_augmented(table, windows, changes, seed, None)
        if not site.probes:
            return _Learnt(windows, y, Training(table, lambda rows: None), None)
        strata = np.where(
            windows.copies, -1, self._task.strata(windows).class_codes if amounts else y
        )
        n_strata = count_strata(site.schema, len(classes))
        study = wearing.study_at_site(windows, site.probes, strata, n_strata, n_rows)
        self._of_wearing = [*alignment_findings(study.named_ways)]
        return _Learnt(windows, y, Tabulator(study, changes, seed, None).training(table), study)

    def _headcount(self, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
        windows, y = self._labelled(classes)
        rows, amounts = original_rows(windows), self.site.schema.amounts
        levels = {*label_levels(windows, y)}
        levels |= {"recording"} if "person" in levels else set()
        levels -= set() if any(windows.people) else {"person"}
        levels -= set() if amounts else {"recording"}
        return {
            "rows": [len(rows)] if amounts else np.bincount(y[rows], minlength=len(classes)),
            "people": windows.n_people,
            "people_at_small_sites": windows.n_people * (windows.n_people < MIN_PEOPLE),
            "sites_without_level": [level not in levels for level in LEVELS],
        }

    def _census(self, learnt: _Learnt) -> dict[str, ArrayLike]:
        rows, features = original_rows(learnt.windows), learnt.training.table
        x, _ = with_copies(features.values, features.augmented, rows)
        x = np.column_stack([x, learnt.y[rows]]) if self.site.schema.amounts else x.astype(float)
        is_empty = np.isnan(x) | _nearly_empty(x[: len(rows)])
        x[is_empty] = 0
        return {
            "filled": len(x) - is_empty.sum(axis=0),
            "empty_cells": is_empty.any(),
            "sums": x.sum(axis=0),
            "squares": np.einsum("ij,ij->j", x, x),
            "wearing": wearing.packed(learnt.study) if learnt.study else [],
        }

    def _others(self, request: Content, name: str) -> Floats:
        """Take this site's part out of a total."""
        if name not in self._kept:
            raise Refusal("this site has started again since the last step")
        return vector(request, name, self._kept[name].size, np.float64) - self._kept[name].ravel()

    def _penalty(self, terms: Terms, data: _Rows, request: Content) -> dict[str, ArrayLike]:
        total = vector(request, "total", terms.moments.size, np.float64)
        others = terms.moments.unpack(total - data.moments(terms, data.rows))
        groups = [data.rows[places] for places in rows_by_code(data.people % _PENALTY_GROUPS)]
        found = penalty_errors(data.table, groups, others) / terms.scale[-1]
        is_missing = np.arange(len(PENALTIES)) >= len(found)
        self._kept["errors"] = np.array([np.pad(found, (0, is_missing.sum())), is_missing])
        return {"errors": self._kept["errors"]}

    def _test(
        self, terms: Terms, data: _Rows, request: Content, learnt: _Learnt
    ) -> dict[str, ArrayLike]:
        total = vector(request, "total", terms.moments.size, np.float64)
        errors = self._others(request, "errors") if terms.schema.amounts else None
        windows, others = data.windows, total - data.moments(terms, data.rows)
        splits = split_at_site(self._task.strata(windows), data.table.x.shape[1], terms.seed)
        x, at_new_site, for_limits = self._as_tested(terms, learnt, request, splits)
        outputs = np.empty((len(x), len(terms.classes)))
        evidence = np.empty(x.shape, np.float32)

        def test(split: Split) -> None:
            if realigned := learnt.training.of_fold(split.train):
                sums = others + _Rows.of(terms, learnt, realigned).moments(terms, split.train)
            else:
                sums = total - data.moments(terms, np.setdiff1d(data.rows, split.train))
            model, rows = terms.fit(terms.moments.unpack(sums), errors), split.test
            outputs[rows] = _outputs(terms, model, x[rows])
            evidence[rows] = _evidence(model, x[rows], outputs[rows])

        list(in_threads(test, splits, step="Testing on new people", jobs=None))
        model = terms.fit(terms.moments.unpack(others), errors)
        new_person, new_site = outputs[data.rows], _outputs(terms, model, at_new_site[data.rows])
        self._kept["outputs"] = new_person
        count = self._count_amounts if terms.schema.amounts else self._count_classes
        counts = count(terms, data, [new_person, new_site], total)
        self._kept["held_out"] = np.asarray(counts["held_out"])
        by_site = np.zeros(terms.shapes(TEST)["by_site"])
        if self.name in terms.sites and windows.n_people >= MIN_PEOPLE:
            by_site[terms.sites.index(self.name)] = np.r_[windows.n_people, *self.scores.values()]
        shares = self._shares(terms, evidence[data.rows], new_person.argmax(axis=1))
        return counts | shares | for_limits | {"by_site": by_site}

    def _as_tested(
        self, terms: Terms, learnt: _Learnt, request: Content, splits: list[Split]
    ) -> tuple[Floats, Floats, dict[str, ArrayLike]]:
        """Give the features of new people and of a new site, and the counts for devices' limits."""
        table = learnt.training.table
        if not learnt.study:
            x = _Rows.of(terms, learnt, table).table.x
            return x, x, {name: [] for name in LIMIT_BANDS}
        size = n_values(wearing_shapes(terms.schema, len(terms.classes)))
        study = wearing.beside(learnt.study, terms, vector(request, "wearing", size, np.float64))
        people, strangers = study.test(splits, None), wearing.as_strangers(study)
        self._of_wearing = [
            *alignment_findings(study.named_ways),
            *wearing.site_findings(strangers),
        ]
        x, at_new_site = (
            _Rows.of(terms, learnt, as_tested(study, table, tested, None)).table.x
            for tested in (people, strangers)
        )
        return x, at_new_site, {**wearing.count_held_out(study)}

    def _count_classes(
        self, terms: Terms, data: _Rows, outputs: list[Floats], total: Floats
    ) -> dict[str, ArrayLike]:
        n_classes, y, sizes = len(terms.classes), data.y, np.bincount(data.people)
        bands, confusion, odds = [], [], []
        for protocol, scores in zip(PROTOCOLS, outputs, strict=True):
            right = np.bincount(data.people, scores.argmax(axis=1) == y[data.rows])
            bands.append(in_bands(right / sizes, terms.bands))
            rows, chances = data.means(terms.level, softmax(scores, axis=1))
            self.units[protocol] = Units(rows, chances.argmax(axis=1))
            by_person = np.zeros((len(sizes), n_classes, n_classes), dtype=int)
            np.add.at(by_person, (data.whose(rows), y[rows], chances.argmax(axis=1)), 1)
            self.scores[protocol] = score_confusions(by_person, (), terms.seed, 2).accuracy
            confusion.append(by_person.sum(axis=0))
            if n_classes == 2:
                odds += [in_bands(log_odds(chances[y[rows] == c]), ODDS_BANDS) for c in (0, 1)]
        return {
            "people_by_band": bands,
            "sizes": [sizes.sum(), sizes @ sizes],
            "confusion": confusion,
            "units_by_odds": odds,
            "held_out": calibration_losses(outputs[0], y[data.rows]),
        }

    def _count_amounts(
        self, terms: Terms, data: _Rows, outputs: list[Floats], total: Floats
    ) -> dict[str, ArrayLike]:
        y, centre, scale = data.y, terms.centre[-1], terms.scale[-1]
        guess = np.full_like(outputs[0], terms.moments.unpack(total).means[0, -1])
        bands, sums = [], []
        for protocol, estimates in zip([*PROTOCOLS, None], [*outputs, guess], strict=True):
            rows, means = data.means(terms.level, estimates[:, 0])
            truth, errors = (y[rows] - centre) / scale, (means - y[rows]) / scale
            by_person = error_sums(data.whose(rows), truth, errors)
            sums.append(by_person.sum(axis=0))
            if protocol:
                scores = score_amounts(data.windows, rows, y[rows], means, terms.seed)
                self.units[protocol], self.scores[protocol] = Units(rows, means), scores.headline
                bands.append(in_bands(scores.per_person["mae"], terms.bands))
        sizes = by_person[:, 0]
        quantiles = [
            [np.quantile(errors, _QUANTILES) for errors in _errors(data, level, outputs[0])]
            for level in terms.levels
        ]
        return {
            "people_by_band": bands,
            "sizes": [sizes.sum(), sizes @ sizes],
            "error_sums": sums,
            "held_out": [in_bands(np.ravel(some) / scale, ERROR_BANDS) for some in quantiles],
        }

    def _shares(self, terms: Terms, evidence: Floats, decisions: Ints) -> dict[str, ArrayLike]:
        """Sum the size of each group's evidence, in the windows that were given each class."""
        given = np.eye(len(terms.classes))[decisions]
        features, layout = self.site.table.features, self.site.windows.layout
        return {"decisions": given.sum(axis=0)} | {
            f"by_{by}": np.abs(evidence @ membership(features, layout, by)[1]).T @ given
            for by in terms.schema.groups
        }

    def _calibrate(self, terms: Terms, data: _Rows, request: Content) -> dict[str, ArrayLike]:
        """Test on this site's people what the other sites' errors call for."""
        others, outputs = self._others(request, "held_out"), self._kept["outputs"]
        if terms.schema.amounts:
            n_others = number(request, "people", 2, 2**31) - data.windows.n_people
            widths = half_widths(terms, others, n_others)
            covered = np.zeros(terms.shapes(CALIBRATE)["covered"])
            for row, level in zip(covered, terms.levels, strict=True):
                if level in widths:
                    held = [np.mean(e <= widths[level]) for e in _errors(data, level, outputs)]
                    row[:] = sum(held), len(held)
            return {"covered": covered}
        right = outputs.argmax(axis=1) == data.y[data.rows]
        ways = Calibration(), best_calibration(others)
        confidences = [way.probabilities(outputs).max(axis=1) for way in ways]
        return {
            "reliability": [reliability_counts(sure, right) for sure in confidences],
            "coverage": [coverage_counts(sure, right) for sure in confidences],
        }


def _nearly_empty(x: Floats) -> NDArray[np.bool_]:
    """The sums of such a feature would show its few values, so they count as empty too."""
    return np.count_nonzero(~np.isnan(x), axis=0) < MIN_ROWS


def _outputs(terms: Terms, model: Estimator, x: Floats) -> Floats:
    if terms.schema.amounts:
        return model.predict(x)[:, None]
    return logits(model, x, len(terms.classes))


def _evidence(model: Estimator, x: Floats, outputs: Floats) -> Floats:
    """Give the SHAP values of the amount, or of the chosen class against the runner-up."""
    weights = model.coef_
    if weights.ndim == 2:
        ranked = np.argsort(-outputs[:, model.classes_], axis=1, kind="stable")[:, :2]
        weights = weights[ranked[:, 0]] - weights[ranked[:, -1]]
    return (x - model.mean_) * weights


def _errors(data: _Rows, level: Level, estimates: Floats) -> list[Floats]:
    """Give the size of each person's errors at a level."""
    rows, means = data.means(level, estimates[:, 0])
    errors = np.abs(means - data.y[rows])
    return [errors[places] for places in rows_by_code(data.whose(rows))]
