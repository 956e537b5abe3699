"""Prediction intervals from the errors on people whom a model never saw."""

from dataclasses import dataclass

import numpy as np

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.tasks.intervals import Estimate, share_over_people
from kinetrust.tasks.levels import Level, unit_means
from kinetrust.tasks.predictions import Predictions

COVERAGE = 0.9
_FEWEST_PEOPLE = 4


@dataclass(frozen=True, eq=False)
class Conformal:
    """How far an estimate for a new person may lie from the truth.

    Each is by level: ``window``, and the label's own. A level with too few people is absent.

    Attributes
    ----------
    half_widths
        For a model fitted on everyone, from the errors on every tested person.
    by_fold
        For each fold's model, from its training people only.
    covered
        The share of the tested units that their fold's interval held, with people weighing alike.
    coverage
        The share that is aimed at.
    """

    half_widths: dict[Level, float]
    by_fold: dict[Level, Floats]
    covered: dict[Level, Estimate]
    coverage: float = COVERAGE

    def bounds(self, windows: Windows, tested: Predictions, level: Level) -> dict[str, Floats]:
        """Give the ``low`` and ``high`` of the estimates at a level, if they have any."""
        if level not in self.by_fold:
            return {}
        both = np.column_stack([tested.predicted, self.by_fold[level][tested.fold_codes]])
        estimates, reach = unit_means(windows, level, tested.rows, both)[1].T
        return {"low": estimates - reach, "high": estimates + reach}


def half_width(errors: Floats, person_codes: Ints, coverage: float = COVERAGE) -> float:
    """Give the size that a share `coverage` of a new person's errors stay within.

    People weigh alike. Of n independent errors it is the one of rank (n + 1) x coverage, and
    infinite where there is no such rank. A rank between two is interpolated: the errors come from
    models with fewer training people, so rounding it up as well would cover too much.
    """
    _, person, counts = np.unique(person_codes, return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_PEOPLE or coverage * (len(errors) + 1) > len(errors) + 1e-9:
        return np.inf
    order = np.argsort(np.abs(errors))
    sizes, person = np.abs(errors[order]), person[order]
    shares = np.cumsum(1 / counts[person]) / len(counts)
    n = _effective_number(sizes <= np.interp(coverage, shares, sizes), person, counts)
    return float(np.interp(coverage * (n + 1) / n, shares, sizes))


def share_covered(
    windows: Windows, truth: Floats, tested: Predictions, level: Level, by_fold: Floats, seed: int
) -> Estimate:
    """Give the share of units within their fold's half width of the truth. People weigh alike."""
    both = np.column_stack([tested.predicted, by_fold[tested.fold_codes]])
    rows, means = unit_means(windows, level, tested.rows, both)
    inside = np.abs(means[:, 0] - truth[rows]) <= means[:, 1]
    person = np.unique(windows.person_codes[rows], return_inverse=True)[1]
    shares = np.bincount(person, inside) / np.bincount(person)
    return share_over_people(shares, np.arange(len(shares)), seed, one_label_each=True)


def _effective_number(inside: Bools, person: Ints, counts: Ints) -> float:
    """Give how many independent errors would fix the share `inside` as well as these people do."""
    shares = np.bincount(person, inside) / counts
    if not np.ptp(shares):
        return float(counts.sum())
    per_person = shares.mean() * (1 - shares.mean()) / shares.var(ddof=1)
    return float(np.clip(len(counts) * per_person, len(counts), counts.sum()))
