"""Arrays that live in temporary files, so that memory does not grow with the data.

They are ordinary NumPy arrays. The system reads in what is used, and may drop it when memory is
short. The files have no names, and are gone with their last array or with the process.
"""

import math
import mmap
import os
import threading
import time
import weakref
from collections.abc import Sequence
from functools import singledispatch
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kinetrust.runtime.arrays import Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import for_each

# Less data than this stays in memory, which is faster.
LARGE_BYTES = 2**28
# Small arrays share a file, since each file takes one of the process's few descriptors.
_FILE_BYTES = 2**28
_TRIM_EVERY_S = 0.02
_BLOCK_COLUMNS = 2**18
_SCATTERED_ROWS = 64


class _File(mmap.mmap):
    """One of ours, whose pages can be let go without a loss."""


class _Store:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: list[weakref.ref[mmap.mmap]] = []
        self._used = 0

    def take(self, n_bytes: int) -> NDArray[np.uint8]:
        with self._lock:
            file = self._files[-1]() if self._files else None
            if file is None or self._used + n_bytes > len(file):
                file, self._used = _mapped_file(max(n_bytes, _FILE_BYTES)), 0
                if not self._files and hasattr(file, "madvise"):
                    threading.Thread(target=self._trim, daemon=True).start()
                self._files.append(weakref.ref(file))
            start, self._used = self._used, self._used + -(-n_bytes // 64) * 64
            return np.frombuffer(file, np.uint8, n_bytes, start)

    def _trim(self) -> None:
        """Hand used pages back to the system's file cache, for as long as any file lives.

        Otherwise they would count as this process's own, and a job scheduler would end it.
        """
        while True:
            time.sleep(_TRIM_EVERY_S)
            with self._lock:
                files = [
                    file for file in (reference() for reference in self._files) if file is not None
                ]
                if not files:
                    self._files = []
                    return
            while files:
                files.pop().madvise(mmap.MADV_DONTNEED)


def _mapped_file(n_bytes: int) -> mmap.mmap:
    try:
        with TemporaryFile(prefix="kinetrust-") as file:
            file.truncate(n_bytes)
            # A full disk then shows here, and not as a crash on some later write.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, n_bytes)
            return _File(file.fileno(), n_bytes)
    except OSError as error:
        raise InputError(
            f"Data of this size is held in temporary files, and {gettempdir()} cannot take another "
            f"{n_bytes / 1e9:.1f} GB: {error.strerror}. Free some space, or set TMPDIR to a folder "
            "on a larger disk."
        ) from None


_store = _Store()


@singledispatch
def is_spilled(array: Any) -> bool:
    return _file_of(array) is not None


def _file_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    file = getattr(array, "obj", array)
    return file if isinstance(file, mmap.mmap) else None


def take_rows(array: NDArray[Any], rows: Ints, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Give ``array[rows]``.

    The system maps a row's neighbours with it, so scattered rows of a file are let go at once.
    """
    out = np.empty((len(rows), *array.shape[1:]), array.dtype) if out is None else out
    file = _file_of(array)
    if not (isinstance(file, _File) and hasattr(file, "madvise") and array.flags.c_contiguous):
        # In any other mode, `take` fills a buffer first.
        return array.take(rows, axis=0, out=out, mode="wrap")
    offset = array.ctypes.data - np.frombuffer(file, np.uint8, 1).ctypes.data
    for first in range(0, len(rows), _SCATTERED_ROWS):
        block = slice(first, first + _SCATTERED_ROWS)
        some = rows[block] % len(array)
        array.take(some, axis=0, out=out[block], mode="wrap")
        if (n_spanned := int(np.ptp(some))) > 16 * _SCATTERED_ROWS:
            start = offset + int(some.min()) * array.strides[0]
            length = (n_spanned + 1) * array.strides[0]
            file.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, length)
    return out


def allocate(shape: Sequence[int], dtype: DTypeLike, *, spill: bool = False) -> NDArray[Any]:
    """Give an array to fill, which is in a file if it is large, or a part of something large."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes and (spill or n_bytes >= LARGE_BYTES):
        return _store.take(n_bytes).view(dtype).reshape(shape)
    return np.empty(shape, dtype)


def spilled(*parts: NDArray[Any]) -> NDArray[Any]:
    """Give arrays, joined along their last axis, in a file."""
    if len(parts) == 1 and is_spilled(parts[0]):
        return parts[0]
    shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
    joined = allocate(shape, parts[0].dtype, spill=True)
    places = np.split(joined, np.cumsum([part.shape[-1] for part in parts[:-1]], dtype=int), -1)
    for_each(lambda place: np.copyto(places[place], parts[place]), range(len(parts)))
    return joined


def columns_of(array: NDArray[Any], which: NDArray[Any] | slice) -> NDArray[Any]:
    """Give ``array[..., which]``, in a file if the array is in one."""
    if isinstance(which, slice) or not is_spilled(array):
        return array[..., which]
    blocks = np.split(which, range(_BLOCK_COLUMNS, len(which), _BLOCK_COLUMNS))
    is_mask = which.dtype == bool
    edges = np.cumsum([0, *map(np.count_nonzero if is_mask else len, blocks)])
    chosen = allocate((*array.shape[:-1], edges[-1]), array.dtype, spill=True)

    def fill(place: int) -> None:
        part = array[..., place * _BLOCK_COLUMNS :][..., :_BLOCK_COLUMNS] if is_mask else array
        for row in np.ndindex(array.shape[:-1]):
            chosen[row][edges[place] : edges[place + 1]] = part[row][blocks[place]]

    for_each(fill, range(len(blocks)))
    return chosen


def rows_of(array: NDArray[Any], rows: list[int]) -> NDArray[Any]:
    """Give ``array[rows]``: a view if they are neighbours, or else in a file if the array is."""
    if rows == [*range(rows[0], rows[-1] + 1)]:
        return array[rows[0] : rows[-1] + 1]
    chosen = allocate((len(rows), *array.shape[1:]), array.dtype, spill=is_spilled(array))
    return np.stack([array[row] for row in rows], out=chosen)
