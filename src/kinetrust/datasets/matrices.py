"""The plain text files of the UCI sets: numbers between spaces, and numbered names."""

from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.readers.files import check_file, read_utf8
from kinetrust.readers.tables.delimited import squeeze_spaces
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}. The copy is damaged or incomplete; unpack it again.")


def read_matrix(path: Path, n_columns: int | None = None) -> Floats:
    check_file(path, str(path))
    data = squeeze_spaces(path.read_bytes()).strip()
    width = BytesIO(data).readline().count(b" ") + 1
    schema = {str(place): pl.Float32 for place in range(n_columns or width)}
    try:
        values = pl.read_csv(data, has_header=False, separator=" ", schema=schema).to_numpy()
    except pl.exceptions.PolarsError:
        raise damaged(path, "is not rows of numbers") from None
    if not values.size or not np.isfinite(values).all():
        raise damaged(path, "is empty, or has a short row")
    return values


def read_names(path: Path) -> dict[int, str]:
    rows = [
        line.split(maxsplit=1)
        for line in read_utf8(path, str(path)).decode().splitlines()
        if line.strip()
    ]
    if not all(len(row) == 2 and row[0].isdecimal() for row in rows):
        raise damaged(path, "is not a numbered list")
    return {int(number): name.strip() for number, name in rows}
