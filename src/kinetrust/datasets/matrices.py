"""The plain text files of the UCI sets: numbers between spaces, and numbered names."""

from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from kinetrust.readers.files import check_file, read_utf8
from kinetrust.readers.tables.delimited import squeeze_spaces
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

# How MATLAB saves a number on Windows, ` -1.2345678e-003`, with each character at its lowest and
# highest. A sign is then 0 or 13 above the lowest, and the exponent's 0 or 2.
_LOWEST = np.frombuffer(b"  0.0000000e+000", np.uint8)
_HIGHEST = np.frombuffer(b" -9.9999999e-099", np.uint8)
# These add up the first four digits, the last four, and a place in `_SCALES`.
_WEIGHTS = np.zeros((3, len(_LOWEST)), np.float32)
_WEIGHTS[0, [2, 4, 5, 6]] = _WEIGHTS[1, 7:11] = 1000, 100, 10, 1
_WEIGHTS[2, [1, 12, 14, 15]] = 300, 100, 10, 1
_SCALES = np.full((14, 3, 100), np.nan)
_SCALES[::13, ::2] = np.multiply.outer([1e-7, -1e-7], 10.0 ** np.outer([1, -1], range(100)))
_CACHED_BYTES = 2**17


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}. The copy is damaged or incomplete; unpack it again.")


def read_matrix(path: Path, n_columns: int | None = None) -> Floats:
    check_file(path, str(path))
    values = _read_fixed_width(path)
    if values is None or values.shape[1] != (n_columns or values.shape[1]):
        values = _read_any_width(path, n_columns)
    if not values.size or not np.isfinite(values).all():
        raise damaged(path, "is empty, or has a short row")
    return values


def _read_fixed_width(path: Path) -> Floats | None:
    """Decode MATLAB's layout by arithmetic, which is several times as fast as parsing it."""
    with path.open("rb") as file:
        line = file.readline()
        n_columns = len(line) // len(_LOWEST)
        width = n_columns * len(_LOWEST)
        if not width or not line[width:].isspace() or path.stat().st_size % len(line):
            return None
        ending = np.frombuffer(line[width:], np.uint8)
        lowest, highest = (np.r_[np.tile(cell, n_columns), ending] for cell in (_LOWEST, _HIGHEST))
        values = np.empty((path.stat().st_size // len(line), n_columns), np.float32)
        file.seek(0)
        for rows in np.array_split(values, len(values) * len(line) // _CACHED_BYTES + 1):
            text = np.frombuffer(file.read(len(rows) * len(line)), np.uint8).reshape(-1, len(line))
            digits = text - lowest
            if (digits > highest - lowest).any():
                return None
            cells = digits[:, :width].astype(np.float32).reshape(-1, len(_LOWEST))
            first, last, scale = _WEIGHTS @ cells.T
            numbers = (first.astype(float) * 10_000 + last) * _SCALES.take(scale.astype(int))
            with np.errstate(over="ignore"):
                rows[:] = numbers.reshape(rows.shape)
    return None if np.isnan(values).any() else values


def _read_any_width(path: Path, n_columns: int | None) -> Floats:
    data = squeeze_spaces(path.read_bytes()).strip()
    width = BytesIO(data).readline().count(b" ") + 1
    schema = {str(place): pl.Float32 for place in range(n_columns or width)}
    try:
        return pl.read_csv(data, has_header=False, separator=" ", schema=schema).to_numpy()
    except pl.exceptions.PolarsError:
        raise damaged(path, "is not rows of numbers") from None


def read_names(path: Path) -> dict[int, str]:
    rows = [
        line.split(maxsplit=1)
        for line in read_utf8(path, str(path)).decode().splitlines()
        if line.strip()
    ]
    if not all(len(row) == 2 and row[0].isdecimal() for row in rows):
        raise damaged(path, "is not a numbered list")
    return {int(number): name.strip() for number, name in rows}
