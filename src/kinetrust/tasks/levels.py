"""The level to which a label belongs: the window, the recording or the person."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints

Level = Literal["window", "recording", "person"]


def unit_codes(windows: Windows, level: Level) -> Ints:
    if level == "window":
        return np.arange(len(windows))
    return windows.person_codes if level == "person" else windows.recording_codes


def label_levels(windows: Windows, labels: NDArray[Any]) -> list[Level]:
    """Give the levels whose every unit has one label, from the window up."""
    rows, levels = np.flatnonzero(~windows.copies), list[Level](["window"])
    for level in ("recording", "person"):
        _, first, unit = np.unique(unit_codes(windows, level)[rows], True, True)
        # A recording of one window is that window.
        if (labels[rows] == labels[rows[first]][unit]).all() and (
            len(first) < len(rows) or level == "person"
        ):
            levels.append(level)
    return levels


def unit_means(windows: Windows, level: Level, rows: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Give each unit's mean of `values`, which are those of `rows`, and a row to stand for it.

    That is its first original one, whichever were tested, so that protocols can be paired.
    """
    if level == "window":
        return rows, values
    codes, order = unit_codes(windows, level), np.argsort(windows.copies, kind="stable")
    first = order[np.unique(codes[order], return_index=True)[1]]
    leading, unit, sizes = np.unique(first[codes[rows]], return_inverse=True, return_counts=True)
    totals = np.zeros((len(leading), *values.shape[1:]))
    np.add.at(totals, unit, values)
    return leading, (totals.T / sizes).T
