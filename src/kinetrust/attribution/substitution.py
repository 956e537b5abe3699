"""Predictions for windows in which groups of features are swapped, one by one, for a donor's."""

from collections.abc import Callable

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints

_BATCH_VALUES = 2**23


def swap_in_turn(
    predict: Callable[[Floats], Floats], x: Floats, donors: Floats, orders: Ints, group_codes: Ints
) -> Floats:
    """Predict each row of `x` after the first 1, 2, ... groups of its order come from its donor.

    `orders` is shaped (rows, steps); the result is (rows, steps, outputs).
    """
    n_rows, n_steps = orders.shape
    steps = np.arange(n_steps)
    turns = np.full((n_rows, group_codes.max() + 1), n_steps)
    np.put_along_axis(turns, orders, steps, axis=1)
    size = max(1, _BATCH_VALUES // (n_steps * x.shape[1]))
    outputs = []
    for batch in (slice(first, first + size) for first in range(0, n_rows, size)):
        swapped = turns[batch, None, group_codes] <= steps[:, None]
        mixed = np.where(swapped, donors[batch, None], x[batch, None])
        outputs.append(predict(mixed.reshape(-1, x.shape[1])))
    return np.concatenate(outputs).reshape(n_rows, n_steps, -1)
