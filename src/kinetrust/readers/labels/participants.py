"""A table with one row a person, which labels all of that person's data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrust.data import ready_rows
from kinetrust.data.column_use import ColumnUse
from kinetrust.data.copies import DUPLICATE
from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading
from kinetrust.data.recording import Span
from kinetrust.data.setup import Setup
from kinetrust.data.spelling import NO_ANSWER, spelling_key
from kinetrust.preprocessing import duplicates
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.spelling import merge_labels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.labels.relabelling import new_labels
from kinetrust.readers.tables.columns import columns_for, recognise
from kinetrust.readers.tables.feature_table import without_label_copies
from kinetrust.readers.tables.loading import given_table
from kinetrust.readers.tables.roles import find_column
from kinetrust.readers.tables.setup_columns import setup_facts
from kinetrust.readers.tables.table import Table, values_by_owner
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, natural_key, words


@dataclass(frozen=True)
class Participants:
    """`label` is the sheet's column that the user named, or else one that is named like a label."""

    sheet: Table
    label: str | None

    def announce_labels(self, raws: list[RawRecording], title: str) -> list[RawRecording]:
        """Let the cleaning know each person's class, so that it skips none of them wholly."""
        if not self.label:
            return raws
        people = tuple({spelling_key(raw.subject): raw.subject for raw in raws}.values())
        _, owners = _match_people(people, title, self.sheet, self.label)
        cells = zip(owners, self.sheet.texts(self.label), strict=True)
        labels = {
            spelling_key(who): spelling_key(cell)
            for who, cell in cells
            if cell.casefold() not in NO_ANSWER
        }
        return [
            replace(raw, person_label=labels.get(spelling_key(raw.subject), "")) for raw in raws
        ]


def read_participants(options: Reading) -> Participants:
    sheet = given_table(options.participants, "the frame of participants")
    if options.label:
        return Participants(sheet, find_column(sheet, options.label, "label"))
    return Participants(sheet, next(iter(columns_for("label", sheet.frame.columns)), None))


def with_participants(
    data: Dataset, participants: Participants, options: Reading, *, needs_label: bool = True
) -> Dataset:
    """Without a label in the sheet, the data keeps its own, and only gains `attributes`."""
    sheet, names = participants.sheet, participants.sheet.frame.columns
    label = participants.label if options.label or not data.audit.classes else None
    if needs_label and not label and not data.audit.classes:
        raise InputError(
            f"Name the column of {sheet.name} to predict with --label: "
            f"{listing(names, most=12, last='or')}."
        )
    column, owners = _match_people(data.audit.people, data.origin.title, sheet, label)
    facts = values_by_owner(sheet, owners, names)

    def described(setup: Setup, person: str) -> Setup:
        cells = facts.get(person, {}).items()
        return setup.with_facts(setup_facts({n: c for n, c in cells if n not in (label, column)}))

    data = replace(
        data,
        recordings=tuple(replace(r, setup=described(r.setup, r.subject)) for r in data),
        table_setups={key: described(setup, key[0]) for key, setup in data.table_setups.items()},
        attributes={
            who: data.attributes.get(who, {}) | facts.get(who, {}) for who in data.audit.people
        },
        columns=data.columns | {f"{sheet.name}: {column}": ColumnUse("whose row it is")},
    )
    return _copies_judged(_labelled(data, sheet, label, owners, options)) if label else data


def _copies_judged(data: Dataset) -> Dataset:
    """Which side of a copy is kept depends on the labels, which have only now come."""
    if data.ready and not data.ready.signal:
        if any(finding.code == DUPLICATE for finding in data.ready.findings):
            return replace(data, ready=ready_rows.with_copies_marked(data.ready))
    elif any(finding.code == DUPLICATE for finding in data.findings):
        return duplicates.with_copies_marked(data)
    return data


def _labelled(
    data: Dataset, sheet: Table, label: str, owners: Sequence[str], options: Reading
) -> Dataset:
    tally = Tally()
    labels = _labels_by_person(sheet, label, owners, options, tally)
    for person in {*data.audit.people} - labels.keys():
        tally.add("subject-unlabelled", person)
    for name in (name for name, use in data.columns.items() if use.role == "label"):
        tally.ignore_column(name, "the participants give the label")
    origin = replace(data.origin, outcome=label, column=label)
    if ready := data.ready:
        ready = ready.only(np.isin(ready.subjects, [*labels]))
        # Recordings stay in the data without a label, but rows do not.
        if not data.recordings:
            n_lost = data.audit.n_recordings - len(np.unique(ready.recording_codes))
            origin = origin.excluding("no label", round(tally.total("subject-unlabelled")), n_lost)
        ready = replace(ready, labels=np.array([labels[who] for who in ready.subjects.tolist()]))
        ready = ready if options.channels else without_label_copies(ready, tally)
    kept = (f for f in data.findings if f.code not in ("unlabelled", "subject-unlabelled"))
    return replace(
        data,
        recordings=tuple(
            replace(r, spans=(Span(0, len(r), text),) if text else (), amounts=None)
            for r in data
            for text in [labels.get(r.subject)]
        ),
        ready=ready,
        columns=data.columns
        | tally.columns
        | {f"{sheet.name}: {label}": ColumnUse("label", "label")},
        findings=(*kept, *tally.findings()),
        origin=origin,
    )


def _labels_by_person(
    sheet: Table, label: str, owners: Sequence[str], options: Reading, tally: Tally
) -> dict[str, str]:
    labels, cells = dict[str, str](), sheet.texts(label)
    rows = [row for row, who in enumerate(owners) if who and cells[row].casefold() not in NO_ANSWER]
    renamed = new_labels((cells[row] for row in rows), options, tally)
    cells = [renamed.get(cell, "") for cell in cells]
    rows = [row for row in rows if cells[row]]
    spelled = merge_labels(Counter(cells[row] for row in rows), tally)
    for row in (row for row in rows if spelled[cells[row]]):
        if labels.setdefault(owners[row], spelled[cells[row]]) != spelled[cells[row]]:
            raise sheet.fault(label, row, f"but an earlier line gives {owners[row]} another label.")
    if not labels:
        raise InputError(f"{sheet.name}: the label column `{label}` is empty.")
    return labels


def _match_people(
    people: Sequence[str], title: str, sheet: Table, label: str | None
) -> tuple[str, list[str]]:
    """Give the column of subjects, and each row's person; empty for one who is not in the data."""
    names = [name for name in sheet.frame.columns if name != label]
    if "" in people:
        raise InputError(
            f"{title} does not say whose data it is, so {sheet.name} cannot label it. "
            "Name the column with --subject, or put {subject} in --pattern."
        )
    # A spreadsheet drops leading zeros, so they count only where they tell people apart.
    key = _unpadded if len({*map(_unpadded, people)}) == len(people) else spelling_key
    known = {key(person): person for person in people}
    owners = {
        name: [known.get(key(cell), "") for cell in sheet.texts(name)] for name in _likeliest(names)
    }
    if not owners:
        raise InputError(f"{sheet.name} has no column of subjects. Name one `subject`.")
    column = max(owners, key=lambda name: len({*owners[name]} - {""}))
    if absent := sorted({*people} - {*owners[column]}, key=natural_key):
        cells = zip(sheet.texts(column), owners[column], strict=True)
        strangers = [cell for cell, owner in cells if cell and not owner]
        raise InputError(
            f"{sheet.name} has no row for {listing(absent)}"
            + f"; its column `{column}` has {listing(strangers)}" * bool(strangers)
            + ". Spell them alike, or add a row with an empty label to leave someone out."
        )
    if rivals := [n for n, who in owners.items() if {*people} <= {*who} and who != owners[column]]:
        raise InputError(
            f"In {sheet.name}, both `{column}` and `{rivals[0]}` could be the subjects. Name the "
            "right one `subject`."
        )
    return column, owners[column]


def _likeliest(names: list[str]) -> list[str]:
    """A column that numbers the rows may fit the subjects by chance, so it never counts."""
    return (
        [name for name in names if words(name) == ["subject"]]
        or [n for n in names if recognise(n)[0] == "subject" or {"id", "code"} & {*words(n)}]
        or [n for n in names if not recognise(n)[0] and not re.fullmatch(r"column \d+", n)]
    )


def _unpadded(name: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", spelling_key(name))
