"""A table with one row a person, which labels all of that person's data."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinetrust.core.dataset import Dataset
from kinetrust.core.errors import InputError
from kinetrust.core.recording import Span
from kinetrust.core.settings import Reading
from kinetrust.core.text import listing, natural_key
from kinetrust.readers.columns import columns_for
from kinetrust.readers.roles import find_column
from kinetrust.readers.table import NO_VALUE, Table
from kinetrust.signal.spelling import merge_spellings, spelling_key
from kinetrust.signal.tally import Tally


def with_participants(
    load: Callable[[Reading], Dataset], sheet: Table, options: Reading
) -> Dataset:
    """Without a label in the sheet, the data keeps its own, and only gains `attributes`."""
    label = find_column(sheet, options.label, "label") if options.label else None
    data, names = load(replace(options, label=None)), sheet.frame.columns
    if (
        not label
        and not data.audit.classes
        and not (label := next(iter(columns_for("label", names)), None))
    ):
        raise InputError(
            f"Name the column of {sheet.name} to predict with --label: "
            f"{listing(names, most=12, last='or')}."
        )
    rows = _rows_of(data, sheet, label)
    cells = {name: sheet.texts(name) for name in names}
    attributes = {
        person: data.attributes.get(person, {})
        | {n: own[row] for n, own in cells.items() if own[row]}
        for person, row in rows.items()
    }
    data = replace(data, attributes=attributes)
    if not label:
        return data
    given = {person: cells[label][row] for person, row in rows.items()}
    tally = Tally()
    spelled = merge_spellings(
        Counter(own for own in given.values() if own.casefold() not in NO_VALUE), tally
    )
    labels = {person: spelled[own] for person, own in given.items() if own in spelled}
    for person in given.keys() - labels.keys():
        tally.add("subject-unlabelled", person)
    if not labels:
        raise InputError(f"{sheet.name}: the label column `{label}` is empty.")
    ready = data.ready
    if ready:
        ready = ready.only(np.isin(ready.subjects, [*labels]))
        ready = replace(ready, labels=np.array([labels[own] for own in ready.subjects.tolist()]))
    return replace(
        data,
        recordings=tuple(
            replace(
                own,
                spans=(Span(0, len(own), labels[own.subject]),) if own.subject in labels else (),
            )
            for own in data
        ),
        ready=ready,
        columns={
            name: "not used: the participants give the label" if use == "label" else use
            for name, use in data.columns.items()
        }
        | {label: f"label, from {sheet.name}"},
        findings=(
            *(own for own in data.findings if not own.code.endswith("unlabelled")),
            *tally.findings(),
        ),
        origin=replace(data.origin, outcome=label),
    )


def _rows_of(data: Dataset, sheet: Table, label: str | None) -> dict[str, int]:
    """Give each person's row, by the column that names most of them, whatever it is called."""
    people = {spelling_key(person): person for person in data.audit.people}
    if "" in people:
        raise InputError(
            f"{data.origin.title} does not say whose data it is, so {sheet.name} cannot label it. "
            "Name the column with --subject, or put {subject} in --pattern."
        )
    names = [*columns_for("subject", sheet.frame.columns), *sheet.frame.columns]
    keys = {name: [*map(spelling_key, sheet.texts(name))] for name in names if name != label}
    column = max(keys, key=lambda name: len(people.keys() & keys[name]), default=names[0])
    rows: dict[str, int] = {}
    labels = [*map(spelling_key, sheet.texts(label))] if label else [""] * len(sheet)
    for row, key in enumerate(keys.get(column, [])):
        if key in people and labels[rows.setdefault(people[key], row)] != labels[row]:
            raise sheet.fault(column, row, "whom an earlier line gives another label.")
    if absent := sorted({*people.values()} - rows.keys(), key=natural_key):
        strangers = [own for own in sheet.texts(column) if spelling_key(own) not in people]
        raise InputError(
            f"{sheet.name} has no row for {listing(absent)}"
            + f"; its column `{column}` has {listing(strangers)}" * bool(strangers)
            + ". Spell them alike, or add a row with an empty label to leave someone out."
        )
    return rows
