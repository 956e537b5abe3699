"""Shapley values of any model, by sampling permutations."""

from collections.abc import Callable

import numpy as np

from kinetrust.attribution.fold_values import FoldValues
from kinetrust.attribution.substitution import swap_in_turn
from kinetrust.runtime.arrays import Floats, Ints


def sample_shap(
    predict: Callable[[Floats], Floats],
    x: Floats,
    background: Floats,
    group_codes: Ints,
    rng: np.random.Generator,
) -> FoldValues:
    """Walk from each row of `x` to each background row, one random group at a time.

    A group's value is the mean change in the prediction at its step. The textbook algorithm
    samples each feature apart; one walk serves them all, for half the predictions, and makes
    the values add up exactly. Each walk is also taken in reverse order, which cancels
    the error from interactions between pairs.
    """
    n_groups, n_walks = group_codes.max() + 1, len(background)
    outputs = predict(x)
    rows, donors = np.repeat(x, n_walks, axis=0), np.tile(background, (len(x), 1))
    starts = np.repeat(outputs, n_walks, axis=0)[:, None]
    orders = rng.permuted(np.tile(np.arange(n_groups), (len(rows), 1)), axis=1)
    changes = np.zeros((len(rows), n_groups, outputs.shape[1]))
    for order in (orders, orders[:, ::-1]):
        path = swap_in_turn(predict, rows, donors, order, group_codes)
        changes[np.arange(len(rows))[:, None], order] -= np.diff(path, axis=1, prepend=starts) / 2
    walks = changes.reshape(len(x), n_walks, n_groups, -1)
    errors = walks.std(axis=1, ddof=1) / np.sqrt(n_walks)
    return FoldValues(walks.mean(axis=1), predict(background).mean(axis=0), outputs, errors)
