"""Tables of ready features that lie in several files."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kinetrust.readers.source import Source
from kinetrust.readers.tables.roles import assign_roles
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

JOINED = ("subject", "label", "recording")


def join_feature_tables(
    files: Sequence[tuple[Source, Table]], title: str
) -> tuple[Table, dict[str, Source]]:
    """Lay files end to end, with what they or their paths say in the columns `JOINED`.

    Also give the source of each recording.
    """
    frames, lines, sources = [], [], dict[str, Source]()
    for source, table in files:
        roles = assign_roles(table, source)
        facts = {
            role: pl.lit(source.known[role])
            if role in source.known
            else pl.Series(table.texts(column or ""))
            for role, column in [("subject", roles.subject), ("label", roles.label)]
            if column or role in source.known
        }
        trials = map(pl.Series, map(table.texts, roles.recording))
        facts["recording"] = pl.concat_str(pl.lit(source.name), *trials, separator=" ")
        facts |= {name.strip("`"): pl.lit(text) for name, text in source.setup.items()}
        numbers = [table.numbers(column).alias(column) for column in roles.values]
        spent = set(filter(None, [roles.subject, roles.label, *roles.recording]))
        frames.append(table.frame.with_columns(numbers).drop(spent).with_columns(**facts))
        lines.append(table.lines)
        sources |= dict.fromkeys(frames[-1]["recording"].unique(), source)
        if apart := set(frames[-1].columns) ^ set(frames[0].columns):
            raise InputError(
                f"{source.name} and {files[0][0].name} differ in the columns "
                f"{listing(sorted(apart))}. Tables of features need the same ones."
            )
    return Table(title, pl.concat(frames, how="diagonal_relaxed"), np.concatenate(lines)), sources
