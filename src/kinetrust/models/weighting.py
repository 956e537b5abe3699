"""Where the label belongs to the person, people weigh alike, however many windows they have."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinetrust.runtime.arrays import Floats, Ints


def has_one_label_each(y: NDArray[Any], people: Ints) -> bool:
    _, first, person = np.unique(people, return_index=True, return_inverse=True)
    return bool((y == y[first][person]).all())


def person_weights(people: Ints) -> Floats:
    """Give each row's weight, so that every person's add up to 1."""
    return 1 / np.bincount(people)[people]


def evening_weights(y: NDArray[Any], subjects: ArrayLike | None) -> Floats | None:
    """Give weights with a mean of 1, or None where rows should weigh alike, or people do."""
    if subjects is None:
        return None
    people = np.unique(np.asarray(subjects), return_inverse=True)[1]
    weights = person_weights(people)
    return weights / weights.mean() if np.ptp(weights) and has_one_label_each(y, people) else None
