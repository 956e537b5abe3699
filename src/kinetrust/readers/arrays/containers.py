"""MATLAB and HDF5 files: their arrays, or the data frame that DeepLabCut saved."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.arrays.contents import Contents
from kinetrust.readers.arrays.matlab import read_matlab
from kinetrust.readers.arrays.variables import read_variables
from kinetrust.readers.files import most_unpacked_bytes
from kinetrust.readers.mocap.pose_table import read_main_animal
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.isolation import IsolatedError, isolated

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# The library gets this long for a file, and a second more for each megabyte.
LEAST_SECONDS = 20.0
_SPARE_BYTES = 2**27


def is_hdf5(source: Source) -> bool:
    """MATLAB puts 512 bytes of its own before the signature."""
    return any(source.head.startswith(_HDF5_SIGNATURE, at) for at in (0, 512, 1024, 2048))


def read_mat(source: Source) -> Iterable[RawRecording | Table]:
    arrays = read_matlab(source)
    contents = Contents({path: array.shape for path, array in arrays.items()}, {}, [])
    return read_variables(source, contents, lambda paths: arrays)


def read_hdf5(source: Source) -> Iterable[RawRecording | Table]:
    from kinetrust.readers.arrays import hdf5

    contents = _isolated(source, hdf5.list_contents)
    if not contents.frames:
        return read_variables(source, contents, partial(_isolated, source, hdf5.read_arrays))
    index, columns, values = _isolated(source, hdf5.read_pose_frame, contents.frames[0])
    if {len(levels) for levels in columns} not in ({3}, {4}) or values.shape[1:] != (len(columns),):
        raise InputError(
            f"{source.name} holds a pandas data frame that is not DeepLabCut's. Save it with "
            "`to_parquet` or `to_csv`."
        )
    if not len(values):
        raise EmptyTableError(source.name)
    # Frames that were labelled by hand are indexed by their images' names.
    is_numbered = index.dtype.kind == "i" and index.shape == (len(values),)
    numbers = index.astype(np.int64) if is_numbered else np.arange(len(values))
    with np.errstate(all="ignore"):
        cells = {f"c{n}": column for n, column in enumerate(values.astype(np.float32).T)}
    frame = pl.DataFrame({"frame": numbers, **cells}, nan_to_null=True)
    animals = [levels[1] if len(levels) == 4 else "" for levels in columns]
    names = [f"{part}_{coordinate}" for *_, part, coordinate in columns]
    return read_main_animal(
        Table(source.name, frame, np.arange(len(frame)) + 1), animals, names, source
    )


def _isolated(source: Source, function: Callable[..., Any], *arguments: object) -> Any:
    seconds = LEAST_SECONDS + source.path.stat().st_size / 1e6
    n_bytes = _SPARE_BYTES + most_unpacked_bytes(source.path)
    try:
        path = str(source.path.resolve())
        return isolated(function, path, *arguments, seconds=seconds, n_bytes=n_bytes)
    except IsolatedError as error:
        raise InputError(
            f"{source.name} is damaged, or uses a part of HDF5 that cannot be read: "
            f"{str(error).rstrip('.')[:200]}."
        ) from None
