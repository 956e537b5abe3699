"""Tests whether facts about people, or about recordings, predict their labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts, runs

PERMUTATIONS = 1999
# Weaker associations are not reported, however sure: this is a balanced accuracy of 65%.
_WEAKEST = 0.3
# Fewer units than this match a label exactly too often by chance.
_FEWEST_ALIASED = 6


@dataclass(frozen=True, eq=False)
class Fact:
    """One value a unit: text for a category, or a number, which is NaN where unknown.

    `weight` is its claim on the false alarms that all facts share.
    """

    name: str
    values: Texts | Floats
    weight: float = 1.0

    @property
    def is_number(self) -> bool:
        return self.values.dtype.kind == "f"


@dataclass(frozen=True, eq=False)
class Association:
    """A fact that tells one class from the rest.

    Attributes
    ----------
    label
        The index of the class that it tells best.
    strength
        Youden's J of the best guess from the fact alone: 0 for chance, 1 for no error.
    p_value
        Adjusted for all the facts that were tested.
    """

    fact: Fact
    label: int
    strength: float
    p_value: float


def find_associations(
    facts: Sequence[Fact], labels: Floats, *, strata: Ints | None = None, level: float = 0.05
) -> list[Association]:
    """Give the facts that predict the labels, the strongest first.

    `labels` is shaped (units, classes), and holds each class's share of each unit. They are
    permuted among the units, within any `strata`, and Westfall and Young's minimum p-value keeps
    the chance of any false alarm at `level`. A category that is the label under another name is
    always given, since no analysis could separate the two.
    """
    facts = [fact for fact in facts if len(np.unique(fact.values)) > 1]
    if np.count_nonzero(labels.any(axis=0)) < 2:
        return []
    best = [_best_class(fact, labels) for fact in facts]
    if not any(strength >= _WEAKEST for _, strength in best):
        return []
    p_values = _adjusted_p_values(facts, labels, strata)
    found = [
        Association(fact, label, strength, p_value)
        for fact, (label, strength), p_value in zip(facts, best, p_values, strict=True)
        if (strength >= _WEAKEST and p_value <= level)
        or (strata is None and _is_aliased(fact, labels > 0))
    ]
    return sorted(found, key=lambda association: -association.strength)


def _best_class(fact: Fact, labels: Floats) -> tuple[int, float]:
    known = ~np.isnan(fact.values) if fact.is_number else np.ones(len(labels), dtype=bool)
    levels, codes = np.unique(fact.values[known], return_inverse=True)
    table = np.zeros((len(levels), labels.shape[1]))
    np.add.at(table, codes, labels[known])
    rest = table.sum(axis=1, keepdims=True) - table
    excess = table / table.sum(axis=0).clip(1e-12) - rest / rest.sum(axis=0).clip(1e-12)
    # A number is cut at one threshold, while any categories may go together.
    strengths = (
        np.abs(excess.cumsum(axis=0)).max(axis=0, initial=0)
        if fact.is_number
        else excess.clip(0).sum(axis=0)
    )
    strengths[(np.count_nonzero(labels[known], axis=0) < 2) | (rest.sum(axis=0) < 1e-9)] = 0
    return int(strengths.round(9).argmax()), round(float(strengths.max()), 9)


def _is_aliased(fact: Fact, has_class: Bools) -> bool:
    sizes = has_class.sum(axis=0)[has_class.any(axis=0)]
    if fact.is_number or len(has_class) < _FEWEST_ALIASED or sizes.min() < 2:
        return False
    units, classes = np.nonzero(has_class)
    pairs = set(zip(fact.values[units].tolist(), classes.tolist(), strict=True))
    return len(pairs) == len(sizes) == len(np.unique(fact.values))


def _adjusted_p_values(facts: Sequence[Fact], labels: Floats, strata: Ints | None) -> list[float]:
    labels = labels[:, labels.any(axis=0)]
    centred = (labels - labels.mean(axis=0)) / np.sqrt(labels.mean(axis=0))
    strata = np.zeros(len(labels), dtype=int) if strata is None else strata
    places, rng = np.argsort(strata, kind="stable"), np.random.default_rng(0)
    statistics = [_statistic(fact) for fact in facts]
    scores, order = np.empty((PERMUTATIONS + 1, len(facts))), np.arange(len(labels))
    # The first row is the labels as they are.
    for row in scores:
        row[:] = [statistic(centred[order]) for statistic in statistics]
        order[places] = np.argsort(strata + rng.random(len(labels)))
    # Sums in another order must still tie.
    at_least = np.stack(
        [len(s) - np.searchsorted(np.sort(s), s * (1 - 1e-9) - 1e-12) for s in scores.T], axis=1
    )
    weighted = at_least / np.array([fact.weight for fact in facts])
    return [float(np.mean(weighted.min(axis=1) <= observed)) for observed in weighted[0]]


def _statistic(fact: Fact) -> Callable[[Floats], float]:
    """Give Kruskal and Wallis's H for a number, or Pearson's chi-square, up to a factor."""
    _, codes, sizes = np.unique(fact.values, return_inverse=True, return_counts=True)
    if fact.is_number:
        ranks, known = (sizes.cumsum() - sizes / 2)[codes], ~np.isnan(fact.values)
        ranks = np.where(known, ranks - known.sum() / 2, 0)
        return lambda labels: float(np.square(ranks @ labels).sum())
    order = np.argsort(codes, kind="stable")
    starts = runs(codes[order])[0]
    return lambda labels: float(
        np.square(np.add.reduceat(labels[order], starts)).sum(axis=1) @ (1 / sizes)
    )
