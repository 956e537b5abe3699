"""Windows: the rows that a model learns from, each with its person."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kinetrust.data.amounts import LabelKind, label_kind, label_numbers, name_and_unit
from kinetrust.data.array_checks import (
    checked_channels,
    checked_labels,
    checked_samples,
    checked_texts,
)
from kinetrust.data.audit import Audit, audit_rows
from kinetrust.data.channels import Channel
from kinetrust.data.clips import checked_clips, holds_clips
from kinetrust.data.events import EventSpans
from kinetrust.data.features import FeatureTable
from kinetrust.data.findings import Finding
from kinetrust.data.frames import FrameSize
from kinetrust.data.layout import Layout
from kinetrust.data.metadata import Metadata
from kinetrust.data.modality import Cut, Modality, ReadyFeatures, Skeletons, signal_modality
from kinetrust.data.ready_windows import relate_windows
from kinetrust.data.recording import Recording
from kinetrust.data.spelling import encode_people, person_key
from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import fetch
from kinetrust.runtime.notebook import amount_bars, as_html, histogram_bars
from kinetrust.runtime.text import count, encode, listing

TRAIN_ONLY, UNUSED = -1, -2
SHORTEST_WINDOW = 8
# Among longer trials, any that moves at all is kept.
SHORTEST_TRIAL = 2


class Exclusion(NamedTuple):
    """Why some recordings were left out, and how many people went with them."""

    reason: str
    people: int
    recordings: int


@dataclass(frozen=True)
class Origin:
    """Where data came from: its title, authors, whether it is simulated, and what it labels.

    `column` is the name that the labels had in the user's files. `frame_size` is that of the video,
    where key points were converted from shares of it to pixels. `exclusions` count what was
    read, but is not in the data. `file_format` has, as JSON, the options that named the files'
    columns or joints, and those that go with them.
    """

    title: str = "your data"
    credit: str = ""
    simulated: bool = False
    outcome: str = "the label"
    column: str = ""
    frame_size: FrameSize | None = None
    exclusions: tuple[Exclusion, ...] = ()
    file_format: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def excluding(self, reason: str, people: int, recordings: int) -> Self:
        if not (people or recordings):
            return self
        return replace(self, exclusions=(*self.exclusions, Exclusion(reason, people, recordings)))


@dataclass(frozen=True, eq=False)
class Signal:
    """The samples behind windows, held once however much the windows overlap.

    Window ``i`` lies in ``arrays[parts[i]]``, shaped (channels, samples), from ``offsets[i]`` on.
    `hop` is the step of sliding windows in samples, unless they came cut. `recordings` are those of
    the arrays, with their labelled spans, where the windows were cut from any.
    """

    arrays: tuple[Floats, ...]
    parts: Ints
    offsets: Ints
    channels: tuple[Channel, ...]
    rate_hz: float
    modality: Modality
    cut: Cut
    hop: int | None = None
    recordings: tuple[Recording, ...] = ()

    @property
    def layout(self) -> Layout | None:
        return self.modality.layout


@dataclass(frozen=True, eq=False)
class Windows:
    """Labelled stretches of signal, or rows of ready features, one a row.

    Make them with `kinetrust.window` or `Windows.from_arrays`.

    Attributes
    ----------
    subjects, labels, recordings
        Text, one for each row; empty where unknown.
    starts, lengths
        Each row's place in its recording, in samples.
    copies
        The rows that repeat others, or whose copy has another label. Only a published split uses
        them.
    signal
        Absent for a table of ready features.
    table
        Features that came with the data, if any.
    official_folds
        For a public set's own split: the fold that tests each row, `TRAIN_ONLY` or `UNUSED`.
    findings
        Those of the data, and what was left out in cutting.
    audit
        What the files held before they were cut.
    adjacency_known
        False when any two rows of a recording may overlap, whatever their `starts` say.
    metadata
        All else that is known, such as ``site`` or ``age``: a mapping from a column's name to one
        value a row. Numbers are NaN where unknown, and text is empty.
    absent_classes
        These count among the `classes` even if no row has them, as those of a frozen model do.
    events
        For windows that were cut to find events: where those lie.

    Examples
    --------
    >>> x, people = np.random.default_rng(0).normal(size=(4, 3, 100)), ["a", "a", "b", "b"]
    >>> kt.Windows.from_arrays(x, labels=["sit", "walk"] * 2, subjects=people, rate_hz=50)
    Windows(4 from 2 people, 2 classes)
    """

    subjects: Texts
    labels: Texts
    recordings: Texts
    starts: Ints
    lengths: Ints
    copies: Bools
    signal: Signal | None = None
    table: FeatureTable | None = None
    official_folds: Ints | None = None
    findings: tuple[Finding, ...] = ()
    origin: Origin = field(default_factory=Origin)
    audit: Audit | None = None
    adjacency_known: bool = True
    metadata: Metadata = field(default_factory=Metadata)
    absent_classes: tuple[str, ...] = ()
    events: EventSpans | None = None

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike | Sequence[ArrayLike],
        *,
        labels: ArrayLike,
        subjects: ArrayLike,
        rate_hz: float,
        channels: Iterable[str | Channel] | None = None,
        layout: str | Layout | None = None,
        recordings: ArrayLike | None = None,
        metadata: Any = None,
    ) -> Self:
        """Wrap windows that are already cut.

        Windows that overlap or repeat are recognised from their samples, in any order, and also
        if they were normalised one by one.

        Parameters
        ----------
        x
            Shaped (windows, channels, samples), in any units. Skeletons may also be (clips,
            frames, joints, 2 or 3). Whole trials that differ in length come as a list.
        labels, subjects
            One for each window. They are kept as text. Among numbers, a label of NaN leaves its
            window out, and a series lends an amount its name.
        rate_hz
            Samples per second.
        channels
            Names such as ``acc_x``, from which sensors are recognised. Unnamed channels are
            treated one by one. For skeletons, names such as ``nose_x``, or one for each joint.
        layout
            A skeleton's `Layout`, or the name of one.
        recordings
            The session or trial of each window. Only windows of one recording count as
            neighbours; samples that two recordings share are a copy.
        metadata
            A data frame of any library, or a dict of columns, with a row for each window.
        """
        rate_hz, given = (
            checked_positive(rate_hz, "rate_hz"),
            None if channels is None else [*channels],
        )
        names = None if given is None else [getattr(c, "name", str(c)) for c in given]
        arrays: Sequence[Floats]
        modality: Modality
        if layout or holds_clips(x, names):
            arrays, skeleton, repairs = checked_clips(x, names, layout, rate_hz)
            modality = Skeletons(skeleton)
            table = skeleton.channels(len(arrays[0]) // len(skeleton.joints))
        else:
            arrays, repairs = checked_samples(x), []
            table = checked_channels(given, arrays)
            modality = signal_modality(table)
        people = checked_texts(subjects, "subjects", len(arrays))
        classes, column = checked_labels(labels, len(arrays)), getattr(labels, "name", "")
        lengths = np.array([array.shape[1] for array in arrays])
        known = Metadata.from_frame({} if metadata is None else metadata, len(arrays))
        if recordings is not None:
            recordings = checked_texts(recordings, "recordings", len(arrays))
        related = relate_windows(arrays, people, classes, recordings)
        # Windows that are all too short get a message later.
        long = (lengths >= SHORTEST_TRIAL) | (lengths.max() < SHORTEST_TRIAL)
        rows = np.flatnonzero(long & (classes != ""))
        cut = Cut.CLIPS if np.ptp(lengths[rows]) else Cut.SLIDING
        return cls(
            subjects=people[rows],
            labels=classes[rows],
            recordings=related.recordings[rows],
            starts=related.starts[rows],
            lengths=lengths[rows],
            copies=related.copies[rows],
            signal=Signal(tuple(arrays), rows, np.zeros_like(rows), table, rate_hz, modality, cut),
            findings=(
                *related.findings,
                *similar_subject_findings(people),
                *repairs,
                *short_trial_findings(int((~long).sum())),
                *_unlabelled_findings(int((classes == "").sum())),
            ),
            origin=Origin(column=column if isinstance(column, str) else ""),
            adjacency_known=related.adjacency_known,
            metadata=known.only(rows),
        )

    def __len__(self) -> int:
        return len(self.subjects)

    def __repr__(self) -> str:
        labels = self._amount_in_words or count(len(self.classes), "class", "classes")
        return (
            f"Windows({len(self):,} from {count(self.n_people, 'person', 'people')}, "
            f"{labels}"
            f"{', simulated' if self.origin.simulated else ''})"
        )

    def _repr_html_(self) -> str:
        if self._amount_in_words:
            bars = histogram_bars("Windows", self.amounts)
        else:
            bars = amount_bars("Windows", self.classes, np.bincount(self.class_codes).tolist())
        return as_html(repr(self), [bars], findings=self.findings)

    @property
    def in_words(self) -> str:
        people = count(self.n_people, "person", "people")
        whose = f" from {people}" if any(self.people) else ""
        labels = self._amount_in_words or listing(self.classes, most=8)
        classes = f", labelled {'with ' * bool(self._amount_in_words)}{labels}" if labels else ""
        n_copies = int(self.copies.sum())
        copies = f" Left out {count(n_copies, 'copied window')}." if n_copies else ""
        return f"{count(len(self) - n_copies, 'window')}{whose}{classes}.{copies}"

    @property
    def _amount_in_words(self) -> str:
        if self.label_kind != "amounts":
            return ""
        name, unit = name_and_unit(self.origin.column)
        low, high = np.nanmin(self.amounts), np.nanmax(self.amounts)
        return f"{name or 'an amount'} from {low:.4g} to {high:.4g} {unit}".strip()

    @cached_property
    def label_kind(self) -> LabelKind:
        """Whether the labels look like ``classes`` or ``amounts``, or are ``doubtful``."""
        pairs = zip(self.subjects.tolist(), self.labels.tolist(), strict=True)
        return label_kind(pairs, self.origin.column)

    @cached_property
    def amounts(self) -> Floats:
        """Each label as a number, or NaN."""
        return label_numbers(self.classes)[self.class_codes]

    @cached_property
    def _encoded(self) -> list[tuple[tuple[str, ...], Ints]]:
        classes, codes = encode(np.append(self.labels, np.array(self.absent_classes, str)))
        return [encode_people(self.subjects), (classes, codes[: len(self)])]

    @property
    def people(self) -> tuple[str, ...]:
        """The subjects, with those that are spelt nearly alike, as `7` and `007`, as one."""
        return self._encoded[0][0]

    @property
    def n_people(self) -> int:
        """How many people are left once copies are left out."""
        return len(np.unique(self.person_codes[~self.copies]))

    @property
    def person_codes(self) -> Ints:
        return self._encoded[0][1]

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels' names, in the order of every table and model."""
        return self._encoded[1][0]

    @property
    def class_codes(self) -> Ints:
        return self._encoded[1][1]

    @cached_property
    def recording_codes(self) -> Ints:
        """One code a recording, in order of appearance. Two people's may share a name."""
        names = np.unique(self.recordings, return_inverse=True)[1]
        pairs = np.unique(self.subjects, return_inverse=True)[1] * len(self) + names
        _, first_rows, codes = np.unique(pairs, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first_rows))[codes]

    @property
    def one_label_each(self) -> bool:
        """Whether the label belongs to the person, as a diagnosis does."""
        pairs = (self.person_codes * len(self.classes) + self.class_codes)[~self.copies]
        return len(np.unique(pairs)) == self.n_people

    @property
    def modality(self) -> Modality:
        """The kind of data: sensors, skeletons or ready features."""
        return self.signal.modality if self.signal else ReadyFeatures()

    @property
    def cut(self) -> Cut:
        """How they were made: ``sliding``, ``clips``, ``turns`` or ``rows``."""
        return self.signal.cut if self.signal else Cut.ROWS

    @property
    def layout(self) -> Layout | None:
        """The skeleton's `Layout`, or None for other data."""
        return self.modality.layout

    @property
    def length_s(self) -> float | None:
        """How long each window is, unless they are ready features or clips of several lengths."""
        if self.signal and (self.lengths == self.lengths[0]).all():
            return int(self.lengths[0]) / self.signal.rate_hz
        return None

    @cached_property
    def event_bounds(self) -> Ints:
        """Each window's start and stop on the axis of its `events`, shaped (windows, 2)."""
        assert self.events
        assert self.signal
        starts = self.events.origins[self.signal.parts] + self.signal.offsets
        return np.column_stack([starts, starts + self.lengths])

    @property
    def audited(self) -> Audit:
        """The `audit`, or for windows that came without files, a count of the windows."""
        return self.audit or audit_rows(self.subjects, self.labels, self.recording_codes, {})

    @property
    def x(self) -> Floats:
        """All the windows as a new array shaped (windows, channels, samples)."""
        return self.take(range(len(self)))

    def only(self, kept: Bools | Ints) -> Self:
        """Give the rows that are marked."""
        signal, table, folds = self.signal, self.table, self.official_folds
        rows = {
            name: getattr(self, name)[kept]
            for name in ("subjects", "labels", "recordings", "starts", "lengths", "copies")
        }
        return replace(
            self,
            **rows,
            signal=signal
            and replace(signal, parts=signal.parts[kept], offsets=signal.offsets[kept]),
            table=table and replace(table, values=table.values[kept], augmented=None),
            official_folds=None if folds is None else folds[kept],
            metadata=self.metadata.only(kept),
        )

    def take(self, rows: Iterable[Any]) -> Floats:
        """Give some windows of one length, shaped (windows, channels, samples)."""
        each = self.each(rows := list(rows))
        if np.ptp(self.lengths[rows]):
            raise InputError(
                "These clips differ in length. Take them one by one: windows.take([0])."
            )
        return np.stack(each)

    def each(self, rows: Iterable[Any]) -> list[Floats]:
        """Give some windows of any lengths, each shaped (channels, samples). They may be views."""
        if (signal := self.signal) is None:
            raise InputError("These rows are ready features; they have no signal.")
        places = ((signal.parts[row], signal.offsets[row], self.lengths[row]) for row in rows)
        return fetch([(signal.arrays[i], np.s_[:, at : at + n]) for i, at, n in places])


def checked_positive(value: float, name: str) -> float:
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a number above zero; got {value}.")
    return float(value)


def similar_subject_findings(subjects: Iterable[str]) -> tuple[Finding, ...]:
    first: dict[str, str] = {}
    named = ((first.setdefault(person_key(name), name), name) for name in sorted({*subjects}))
    pairs = [f"“{other}” and “{name}”" for other, name in named if other != name]
    message = (
        f"Took {count(len(pairs), 'pair')} of subjects that are spelt nearly alike for one person "
        f"each, so that nobody sits on both sides of a split: {listing(pairs, most=3)}. If they "
        "are different people, rename one."
    )
    return (Finding("similar-subjects", "warning", message),) if pairs else ()


def short_trial_findings(n_trials: int) -> tuple[Finding, ...]:
    message = f"Skipped {count(n_trials, 'trial')} of a single sample."
    return (Finding("short-recording", "info", message),) if n_trials else ()


def _unlabelled_findings(n_windows: int) -> tuple[Finding, ...]:
    message = f"Left out {count(n_windows, 'window')} without a label."
    return (Finding("unlabelled", "info", message),) if n_windows else ()
