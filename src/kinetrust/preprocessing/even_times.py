"""The times of a device that samples evenly, without a number for each sample."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, overload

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
        """Join blocks of one size, where each starts within half a sample of its forerunner's end."""
        late = np.diff(starts) * (rate_hz / NS_PER_S) - block_rows
        firsts = np.append(0, np.flatnonzero(np.abs(late) > 0.5) + 1)
        return cls(starts[firsts], np.append(firsts, len(starts)) * block_rows, rate_hz)

    @property
    def stretches(self) -> list[tuple[int, int]]:
        return list(pairwise(self.edges.tolist()))

    @property
    def is_increasing(self) -> bool:
        return bool((self.starts[1:] > self[self.edges[1:-1] - 1]).all())

    def __len__(self) -> int:
        return int(self.edges[-1])

    @overload
    def __getitem__(self, rows: int) -> int: ...
    @overload
    def __getitem__(self, rows: Ints | slice) -> Ints: ...
    def __getitem__(self, rows: int | Ints | slice) -> int | Ints:
        chosen = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        chosen = np.remainder(chosen, len(self))
        stretch = np.searchsorted(self.edges, chosen, side="right") - 1
        elapsed = np.rint((chosen - self.edges[stretch]) * (NS_PER_S / self.rate_hz))
        return self.starts[stretch] + elapsed.astype(np.int64)

    def __add__(self, ns: int) -> Self:
        return replace(self, starts=self.starts + ns)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        times = allocate((len(self),), dtype or np.int64)
        for first in range(0, len(self), _CHUNK_ROWS):
            times[first : first + _CHUNK_ROWS] = self[first : first + _CHUNK_ROWS]
        return times
