"""The sums from which a linear discriminant is solved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints

_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Scatter:
    """The count and mean of each class, and the summed outer products around those means."""

    counts: Floats
    means: Floats
    within: Floats

    @classmethod
    def of(cls, x: Floats, codes: Ints, rows: Ints, n_classes: int) -> Self:
        total = None
        for first in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[first : first + _CHUNK_ROWS]
            counts, means, residuals = centre_classes(x[chunk], codes[chunk], n_classes)
            part = cls(counts, means, residuals.T @ residuals)
            total = cls.merge([total, part]) if total else part
        assert total
        return total

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Pool parts exactly, without the cancellation that raw sums of squares would suffer."""
        counts = np.stack([part.counts for part in parts])
        means = np.stack([part.means for part in parts])
        pooled = weighted_mean(means, counts)
        shifts = ((means - pooled) * np.sqrt(counts)[..., None])[counts > 0]
        within = shifts.T @ shifts
        for part in parts:
            within += part.within
        return cls(counts.sum(axis=0), pooled, within)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Average over the first axis. Equal values give exactly that value."""
    heaviest = np.take_along_axis(values, weights.argmax(axis=0)[None, ..., None], axis=0)
    shares = weights / np.maximum(weights.sum(axis=0), 1)
    return heaviest[0] + ((values - heaviest) * shares[..., None]).sum(axis=0)


def centre_classes(x: Floats, codes: Ints, n_classes: int) -> tuple[Floats, Floats, Floats]:
    """Give each class's count and mean, and the rows less their class's mean, grouped by class."""
    counts = np.bincount(codes, minlength=n_classes)
    residuals = x[np.argsort(codes, kind="stable")].astype(float)
    means = np.zeros((n_classes, x.shape[1]))
    for code, members in enumerate(np.split(residuals, np.cumsum(counts)[:-1])):
        if len(members):
            # Going by way of the first row keeps a constant feature's residuals exactly zero.
            means[code] = members[0]
            members -= means[code]
            shift = members.mean(axis=0)
            members -= shift
            means[code] += shift
    return counts.astype(float), means, residuals
