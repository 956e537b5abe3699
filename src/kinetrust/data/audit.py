"""What a data set holds, before any training."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinetrust.data.column_use import ColumnUse
from kinetrust.data.recording import Recording
from kinetrust.runtime.arrays import Floats, Ints, Texts
from kinetrust.runtime.text import natural_key


@dataclass(frozen=True, eq=False)
class Audit:
    """People, classes and amounts.

    Attributes
    ----------
    sizes
        By person and label, in `unit`. What has no label is under the empty one.
    unit
        ``minutes``, or ``windows`` for data that came already cut.
    measured_hz
        The lowest, median and highest rate at which recordings were delivered.
    columns
        What each column of the files was taken for.
    """

    sizes: Mapping[tuple[str, str], float]
    n_recordings: int
    unit: str
    measured_hz: tuple[float, ...]
    columns: Mapping[str, ColumnUse]

    @cached_property
    def people(self) -> tuple[str, ...]:
        """In natural order. Data without subjects has one, whose name is empty."""
        return tuple(sorted({person for person, _ in self.sizes}, key=natural_key))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({label for _, label in self.sizes if label}, key=natural_key))

    @cached_property
    def amounts(self) -> Floats:
        """The `sizes` shaped (people, classes + 1); the last column is unlabelled."""
        labels = (*self.classes, "")
        return np.array([[self.sizes.get((p, c), 0.0) for c in labels] for p in self.people])

    def pooled(self, name: str) -> Self:
        """Count all labels under one name, as suits an amount."""
        sizes: dict[tuple[str, str], float] = defaultdict(float)
        for (person, label), size in self.sizes.items():
            sizes[person, label and name] += size
        return replace(self, sizes=dict(sizes))

    @property
    def spare_columns(self) -> list[str]:
        """Unused columns of text, or named `id`, which may hold the subject or the label."""
        return [n for n, use in self.columns.items() if use.role == "spare"]


def audit_recordings(recordings: Sequence[Recording], columns: Mapping[str, ColumnUse]) -> Audit:
    samples: Counter[tuple[str, str]] = Counter()
    for recording in recordings:
        samples[recording.subject, ""] += len(recording)
        for start, stop, label in recording.spans:
            samples[recording.subject, label] += stop - start
            samples[recording.subject, ""] -= stop - start
    rates = {(r.subject, r.name): r.measured_hz or r.rate_hz for r in recordings}
    spread = tuple(np.quantile(list(rates.values()), [0, 0.5, 1]).round(2).tolist())
    minutes = {key: size / recordings[0].rate_hz / 60 for key, size in samples.items()}
    return Audit(minutes, len(rates), "minutes", spread, columns)


def audit_rows(
    subjects: Texts, labels: Texts, recordings: Ints, columns: Mapping[str, ColumnUse]
) -> Audit:
    sizes = Counter(zip(subjects.tolist(), labels.tolist(), strict=True))
    return Audit(sizes, int(recordings.max()) + 1, "windows", (), columns)
