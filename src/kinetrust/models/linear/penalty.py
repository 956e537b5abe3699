"""Chooses a ridge regression's penalty, by leaving out groups of the training people."""

from collections.abc import Sequence

import numpy as np

from kinetrust.models.linear.krylov import Regressions, penalty_paths
from kinetrust.models.linear.scatter import Sums, Table
from kinetrust.runtime.arrays import Bools, Floats, Ints

# The strongest comes first, so that it wins a tie. It predicts all but the mean.
PENALTIES = 10 ** np.arange(5, -5.1, -0.5)
# The search ends once this many weaker penalties have done worse.
_PATIENCE = 2


def choose_penalties(
    table: Table, groups: Sequence[Ints], sums: Sequence[Sums], usable: Bools, boosts: Floats
) -> Floats:
    """Give the penalty with the least mean error for each row of `usable`, which marks its groups.

    Each of those is predicted from the others. A regression that two choices need is solved once.
    """
    choices, tested = np.nonzero(usable)
    members, solved = np.unique(
        usable[choices] & (np.arange(len(groups)) != tested[:, None]), axis=0, return_inverse=True
    )
    regressions, units = Regressions(sums, members, boosts), [_units(table, g) for g in groups]
    best, is_open = np.zeros(len(usable), dtype=int), np.ones(len(usable), dtype=bool)
    for path in penalty_paths(regressions, PENALTIES):
        for choice in np.flatnonzero(is_open):
            mine = choices == choice
            converged = path.converged[solved[mine]].all(axis=0)
            n_tried = max(1, np.logical_and.accumulate(converged).sum())
            errors = np.zeros(n_tried)
            for group, index in zip(tested[mine], solved[mine], strict=True):
                (x, y), weights = units[group], path.weights[index, :n_tried]
                centre, mean = regressions.means[index, :-1], regressions.means[index, -1]
                predicted = weights @ x.T + (mean - weights @ centre)[:, None]
                errors += np.abs(predicted - y).sum(axis=1)
            best[choice] = errors.argmin()
            is_open[choice] = n_tried < min(best[choice] + 1 + _PATIENCE, len(PENALTIES))
        if not is_open.any():
            break
    return PENALTIES[best]


def _units(table: Table, rows: Ints) -> tuple[Floats, Floats]:
    """A linear model's mean prediction for some rows is its prediction for their mean."""
    if table.units is None:
        return table.x[rows], table.y[rows].astype(float)
    firsts, means = table.means(rows, table.units)
    return means, table.y[firsts].astype(float)
