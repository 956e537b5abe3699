"""A data set: what `kinetrust.load` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kinetrust.core.audit import Audit, audit_recordings, audit_rows
from kinetrust.core.findings import Finding
from kinetrust.core.recording import Recording
from kinetrust.core.text import count
from kinetrust.core.windows import Origin, Windows


@dataclass(frozen=True, eq=False)
class Dataset:
    """Recordings that share their channels and rate. Iterate over it, or index it.

    Attributes
    ----------
    ready
        Windows that came already cut, or the rows of a feature table.
    columns
        What each column of the files was taken for.
    attributes
        For each subject, the extra columns of a manifest.
    copies
        The places in `recordings` of those that repeat an earlier one.
    test_subjects
        The test people of a public set's own split.
    """

    recordings: tuple[Recording, ...] = ()
    ready: Windows | None = None
    findings: tuple[Finding, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    copies: frozenset[int] = frozenset()
    test_subjects: frozenset[str] = frozenset()
    origin: Origin = field(default_factory=Origin)

    @cached_property
    def audit(self) -> Audit:
        if self.ready and not self.recordings:
            rows = self.ready
            return audit_rows(rows.subjects, rows.labels, rows.recording_codes, self.columns)
        return audit_recordings(self.recordings, self.columns)

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.recordings)

    def __getitem__(self, index: int) -> Recording:
        return self.recordings[index]

    def __repr__(self) -> str:
        content = count(len(self), "recording") if self.recordings else repr(self.ready)
        return f"Dataset({self.origin.title!r}, {content}, {count(len(self.findings), 'finding')})"
