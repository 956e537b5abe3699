"""Groups a table's rows by subject and recording."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinetrust.data.spelling import spelling_key
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Ints, rows_by_code


def group_rows(
    table: Table, subject: str | None, recording: Sequence[str]
) -> Iterator[tuple[str, str, Ints]]:
    """Yield the subject, the trial and the rows of each recording."""
    if not subject and not recording:
        yield "", "", np.arange(len(table))
        return
    people, person = combine_columns(table, [subject] if subject else [])
    if subject and "" in people:
        row = int(np.argmax(person == people.index("")))
        raise table.fault(subject, row, "but every row needs its subject. Fill in the column.")
    trials, trial = combine_columns(table, recording)
    for rows in rows_by_code(person * len(trials) + trial):
        yield people[person[rows[0]]], trials[trial[rows[0]]], rows


def combine_columns(table: Table, columns: Sequence[str]) -> tuple[list[str], Ints]:
    """Name each combination of some columns' values. Spellings of one value count as one."""
    names, combined = [""], np.zeros(len(table), dtype=np.int64)
    for column in columns:
        texts, codes = table.codes(column)
        usual: dict[str, int] = {}
        # The code of an empty cell, -1, picks the last entry.
        spelled = [*(text.strip() for text in texts), ""]
        merged = np.array(
            [usual.setdefault(spelling_key(text), i) for i, text in enumerate(spelled)]
        )
        pairs, combined = np.unique(combined * len(spelled) + merged[codes], return_inverse=True)
        parts = (divmod(pair, len(spelled)) for pair in pairs.tolist())
        names = [f"{names[earlier]} {spelled[code]}".strip() for earlier, code in parts]
    return names, combined
