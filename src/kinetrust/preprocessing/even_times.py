"""The times of a device that samples evenly, without a number for each sample."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.spill import allocate

NS_PER_S = 1_000_000_000
_CHUNK_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class EvenTimes:
    """Stands in for an array of nanoseconds, which for a week at 100 Hz would take 0.5 GB.

    Attributes
    ----------
    starts
        The time of the first row of each stretch without a gap.
    edges
        The first row of each stretch, and then the number of rows.
    measured_hz
        The device's true rate, if its reader has resampled it to `rate_hz`.
    """

    starts: Ints
    edges: Ints
    rate_hz: float
    measured_hz: float | None = None

    @classmethod
    def of_blocks(cls, starts: Ints, block_rows: int, rate_hz: float) -> Self:
        """Join blocks of one size, where one starts within half a sample of the last one's end."""
        late = np.diff(starts) * (rate_hz / NS_PER_S) - block_rows
        firsts = np.append(0, np.flatnonzero(np.abs(late) > 0.5) + 1)
        return cls(starts[firsts], np.append(firsts, len(starts)) * block_rows, rate_hz)

    @property
    def stretches(self) -> list[tuple[int, int]]:
        return list(pairwise(self.edges.tolist()))

    @property
    def stops(self) -> Ints:
        """The time of the last row of each stretch."""
        return self._at(self.edges[1:] - 1)

    @property
    def is_increasing(self) -> bool:
        return bool((self.starts[1:] > self.stops[:-1]).all())

    def __len__(self) -> int:
        return int(self.edges[-1])

    def _at(self, rows: Ints) -> Ints:
        stretch = np.searchsorted(self.edges, rows, side="right") - 1
        elapsed = np.rint((rows - self.edges[stretch]) * (NS_PER_S / self.rate_hz))
        return self.starts[stretch] + elapsed.astype(np.int64)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int):
            return self._at(np.array(range(len(self))[rows]))
        if isinstance(rows, slice) and len(range(len(self))[rows]) <= _CHUNK_ROWS:
            return self._at(np.arange(*rows.indices(len(self))))
        return np.asarray(self)[rows]

    def min(self) -> int:
        return int(self.starts.min())

    def max(self) -> int:
        return int(self.stops.max())

    def __add__(self, ns: int) -> Self:
        return replace(self, starts=self.starts + ns)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        times = allocate((len(self),), dtype or np.int64)
        for first in range(0, len(self), _CHUNK_ROWS):
            rows = np.arange(first, min(first + _CHUNK_ROWS, len(self)))
            times[first : first + _CHUNK_ROWS] = self._at(rows)
        return times
