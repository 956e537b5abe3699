"""A model's scores, calibration and explanation, from the totals of its sites' counts.

No count is one person's. An interval needs people, so it is that of stand-ins: as many, with the
same scores to within a band. Where each person is simply right or wrong, they are exact.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinetrust.attribution.explanation import Importance
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.terms import ERROR_BANDS, ODDS_BANDS, PROTOCOLS, Terms
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.agreement import amount_metrics, estimate_metrics
from kinetrust.tasks.calibration import Calibration, Reliability
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.conformal import COVERAGE
from kinetrust.tasks.intervals import Estimate, share_of_people, with_one_more_person
from kinetrust.tasks.levels import Level
from kinetrust.tasks.metrics import (
    class_metrics,
    overall_metrics,
    score_confusions,
    worth_of_a_person,
)
from kinetrust.tasks.outcomes import auc
from kinetrust.tasks.positive_class import positive_class
from kinetrust.tasks.predictions import Scores
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.reliability import CANDIDATES, coverage_of, curve_of, is_needed
from kinetrust.tasks.task import Metric


class SiteScores(NamedTuple):
    n_people: int
    by_protocol: dict[str, Estimate]


def best_calibration(losses: Floats) -> Calibration:
    """Without a window that could be judged, keep the model's own confidence."""
    return CANDIDATES[int(losses.argmin())] if losses.max() > 1e-6 else Calibration()


def half_widths(terms: Terms, errors_by_band: Floats, n_people: int) -> dict[Level, float]:
    """As `conformal.half_width`, but only people count as independent, so nine are needed."""
    share, widths = COVERAGE * (n_people + 1) / max(n_people, 1), {}
    by_level = _whole(errors_by_band).reshape(len(terms.levels), -1)
    for level, counts in zip(terms.levels, by_level, strict=True):
        if n_people and share <= 1 + 1e-9:
            reached, sizes = counts[counts > 0].cumsum() / counts.sum(), ERROR_BANDS[counts > 0]
            widths[level] = float(np.interp(share, reached, sizes) * terms.scale[-1])
    return widths


@dataclass(frozen=True, eq=False)
class Validation:
    """What the `counts` of a tested model say."""

    model: LinearModel

    @cached_property
    def task(self) -> Classification | Regression:
        schema, classes = self.model.schema, self.model.classes
        if schema.amounts:
            return Regression(schema.outcome or "the amount", schema.unit)
        positive = positive_class(classes, None)
        return Classification(None if positive is None else classes[positive])

    @property
    def metrics(self) -> dict[str, Metric]:
        has_auc = "auc" in self.scores["new_subject"].overall
        area = {"auc": Classification.outcome_metrics["auc"]} if has_auc else {}
        return {**self.task.metrics, **area}

    @property
    def n_people(self) -> int:
        """Those who were tested, which a site that left after training was not."""
        return int(self.people_by_band(0)[1].sum())

    @cached_property
    def scores(self) -> dict[str, Scores]:
        score = self._amount_scores if self.model.schema.amounts else self._class_scores
        return {protocol: score(place) for place, protocol in enumerate(PROTOCOLS)}

    @cached_property
    def baseline(self) -> Scores:
        if self.model.schema.amounts:
            return Scores(self._error_metrics(-1), (), {})
        actual = _whole(self.model.counts["confusion"][0]).sum(axis=1)
        guesses = np.outer(actual, np.arange(len(actual)) == actual.argmax())
        return Scores(_without_intervals(overall_metrics(guesses)), (), {})

    @property
    def beats_baseline(self) -> bool:
        """Whether the interval leaves out the baseline's score."""
        score, guess = self.scores["new_subject"].headline, self.baseline.headline.value
        return score.high < guess if self.task.metric.lower_is_better else score.low > guess

    @property
    def by_site(self) -> dict[str, SiteScores]:
        """Those with enough people."""
        rows = zip(self.model.terms.sites, self.model.counts["by_site"].tolist(), strict=True)
        return {
            site: SiteScores(
                round(row[0]), {PROTOCOLS[0]: Estimate(*row[1:4]), PROTOCOLS[1]: Estimate(*row[4:])}
            )
            for site, row in rows
            if row[0] > 0.5
        }

    @cached_property
    def reliability(self) -> Reliability | None:
        """Each site was tested with the calibration that the other sites' people call for."""
        if self.model.schema.amounts:
            return None
        counts = self.model.counts
        raw, calibrated = map(curve_of, counts["reliability"])
        shares, size = self._stand_ins(0, float(np.average(raw.accuracy, weights=raw.windows)))
        people = np.arange(len(shares)).repeat(size)
        needed = is_needed(raw, calibrated, with_one_more_person(shares[people], people))
        overall = best_calibration(counts["held_out"]) if needed else Calibration()
        coverage = coverage_of(counts["coverage"][int(needed)].round())
        curve = calibrated if needed else raw
        return Reliability(np.empty(0), (overall,), overall, curve, raw, coverage)

    @property
    def half_widths(self) -> dict[Level, float]:
        return half_widths(self.model.terms, self.model.counts["held_out"], self.n_people)

    @property
    def covered(self) -> dict[Level, float]:
        """How often the other sites' interval held the truth, with people weighing alike."""
        rows = zip(self.model.terms.levels, self.model.counts["covered"].tolist(), strict=True)
        return {level: held / people for level, (held, people) in rows if people > 0.5}

    def importance(self, by: str) -> Importance:
        names, counts = self.model.schema.groups[by], self.model.counts
        means = counts[f"by_{by}"] / np.maximum(counts["decisions"], 1)
        order = np.argsort(-Importance(tuple(names), means).parts.sum(axis=1), kind="stable")
        return Importance(tuple(names[i] for i in order), means[order])

    @property
    def leaders(self) -> dict[str, float]:
        """The three largest shares, at the coarsest level that has more than one name."""
        groups = self.model.schema.groups
        levels = [by for by in ("part", "source", "signal") if len(groups.get(by, ())) > 1]
        return dict([*self.importance(levels[0]).shares.items()][:3]) if levels else {}

    def people_by_band(self, place: int) -> tuple[Floats, Ints]:
        counts = _whole(self.model.counts["people_by_band"][place])
        return self.model.terms.bands[counts > 0], counts[counts > 0]

    def _stand_ins(self, place: int, around: float) -> tuple[Floats, int]:
        """Give the scores of people of one size, and that size. Their mean is the true score.

        People who differ in size count as fewer, by Kish's effective number.
        """
        scores, (total, squares) = (
            np.repeat(*self.people_by_band(place)),
            self.model.counts["sizes"],
        )
        kept = np.linspace(0, len(scores) - 1, max(2, round(total**2 / squares)))
        scores = scores[kept.round().astype(int)]
        if self.model.schema.amounts:
            return scores * around / scores.mean(), round(total / len(scores))
        return scores + around - scores.mean(), round(total / len(scores))

    def _class_scores(self, place: int) -> Scores:
        terms, confusion = self.model.terms, _whole(self.model.counts["confusion"][place])
        n_folds, worth = self.n_people, 1.0
        if terms.level == "person":
            cells = np.arange(confusion.size).repeat(confusion.ravel())
            people = (cells[:, None] == np.arange(confusion.size)).reshape(-1, *confusion.shape)
            overall = score_confusions(people, (), terms.seed, n_folds).overall
            worth = worth_of_a_person(people, n_folds)
        else:
            overall = _without_intervals(overall_metrics(confusion))
            shares, size = self._stand_ins(place, overall["accuracy"].value)
            sizes = np.full(len(shares), float(size))
            low, high = np.clip(
                share_of_people(shares * size, sizes, terms.seed, one_label_each=False)[1:], 0, 1
            )
            overall["accuracy"] = overall["accuracy"]._replace(low=float(low), high=float(high))
        if len(confusion) == 2:
            by_odds = _whole(self.model.counts["units_by_odds"][place])
            odds, truth = (
                np.tile(ODDS_BANDS, 2).repeat(by_odds.ravel()),
                np.repeat([0, 1], by_odds.sum(axis=1)),
            )
            # Windows cannot be told apart by person here, so their area gets no interval.
            whose = np.arange(len(truth)) * (terms.level == "person")
            overall["auc"] = auc(odds, truth, whose, terms.seed, worth)
        return Scores(overall, (), {}, class_metrics(confusion), confusion[None])

    def _amount_scores(self, place: int) -> Scores:
        overall = self._error_metrics(place)
        errors, _ = self._stand_ins(place, overall["mae"].value)
        people, seed = np.arange(len(errors)), self.model.terms.seed
        _, low, high = estimate_metrics(people, 0 * errors, errors, seed)["mae"]
        return Scores(overall | {"mae": overall["mae"]._replace(low=low, high=high)}, (), {})

    def _error_metrics(self, place: int) -> dict[str, Estimate]:
        sums, scale = self.model.counts["error_sums"][place], self.model.terms.scale[-1]
        # Rounding would give the baseline an ICC of minus zero.
        metrics = {name: v.round(12) + 0.0 for name, v in amount_metrics(sums, sums[0]).items()}
        return _without_intervals(
            metrics | {name: metrics[name] * scale for name in ("mae", "rmse")}
        )


def _whole(counts: Floats) -> Ints:
    return np.rint(counts).astype(int)


def _without_intervals(metrics: dict[str, Floats]) -> dict[str, Estimate]:
    return {name: Estimate(float(value), np.nan, np.nan) for name, value in metrics.items()}
