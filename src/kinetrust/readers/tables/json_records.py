"""JSON with one object a sample: in an array, or one a line."""

import re
from collections.abc import Sequence
from io import BytesIO

import polars as pl

from kinetrust.data.channels import AXES
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.contents import read_rows
from kinetrust.readers.tables.header import Header, tidy_table
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError

# Two objects that begin with the same key, where the first begins the file.
_RECORDS = re.compile(rb'\A\s*\[?\s*\{\s*("[^"]+")\s*:.*\}\s*,?\s*\{\s*\1', re.S)
_STARTS_ARRAY = re.compile(rb"\s*\[")


def is_records(source: Source) -> bool:
    return bool(_RECORDS.match(source.text_head))


def read_records(source: Source) -> Sequence[RawRecording | Table]:
    text = source.text()
    read = pl.read_json if _STARTS_ARRAY.match(text) else pl.read_ndjson
    try:
        frame = read(BytesIO(text), infer_schema_length=None)
        frame = pl.DataFrame([part for cells in frame for part in _flat(cells, source.name)])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{source.name} cannot be read as JSON: {str(error).splitlines()[0]}"
        ) from None
    return read_rows(tidy_table(source.name, frame, Header(frame.columns)), source)


def _flat(cells: pl.Series, name: str) -> list[pl.Series]:
    """Give `acc.x` for an object within an object, and for a list of three."""
    if cells.dtype == pl.Struct:
        inner = {part.name: part for part in cells.struct.unnest()}
    elif cells.dtype != pl.List:
        return [cells]
    elif (cells.list.len() == len(AXES)).all():
        inner = {axis: cells.list.get(place) for place, axis in enumerate(AXES)}
    else:
        raise InputError(
            f"{name}: `{cells.name}` holds lists that are not x, y and z. Save it as a table, with "
            "one sample a row."
        )
    parts = (part.alias(f"{cells.name}.{key}") for key, part in inner.items())
    return [flat for part in parts for flat in _flat(part, name)]
