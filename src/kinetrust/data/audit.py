"""What a data set holds, before any training."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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
    people
        In natural order. Data without subjects has one, whose name is empty.
    amounts
        Shaped (people, classes + 1), in `unit`; the last column is unlabelled.
    unit
        ``minutes``, or ``windows`` for data that came already cut.
    measured_hz
        The lowest, median and highest rate at which recordings were delivered.
    columns
        What each column of the files was taken for.
    """

    people: tuple[str, ...]
    classes: tuple[str, ...]
    n_recordings: int
    amounts: Floats
    unit: str
    measured_hz: tuple[float, ...]
    columns: Mapping[str, ColumnUse]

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
    people, classes, amounts = _tabulate(samples)
    spread = tuple(np.quantile(list(rates.values()), [0, 0.5, 1]).round(2).tolist())
    minutes = amounts / recordings[0].rate_hz / 60
    return Audit(people, classes, len(rates), minutes, "minutes", spread, columns)


def audit_rows(
    subjects: Texts, labels: Texts, recordings: Ints, columns: Mapping[str, ColumnUse]
) -> Audit:
    people, classes, amounts = _tabulate(
        Counter(zip(subjects.tolist(), labels.tolist(), strict=True))
    )
    return Audit(people, classes, int(recordings.max()) + 1, amounts, "windows", (), columns)


def _tabulate(counts: Counter[tuple[str, str]]) -> tuple[tuple[str, ...], tuple[str, ...], Floats]:
    people = tuple(sorted({person for person, _ in counts}, key=natural_key))
    classes = tuple(sorted({label for _, label in counts if label}, key=natural_key))
    amounts = [[counts[person, label] for label in (*classes, "")] for person in people]
    return people, classes, np.array(amounts, dtype=float)
