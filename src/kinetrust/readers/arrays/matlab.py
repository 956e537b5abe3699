"""The numeric arrays of MATLAB's level 5 files, after MathWorks' "MAT-File Format".

SciPy's compiled reader crashes the process on some damaged files. Version 7.3 is HDF5.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.readers.files import most_unpacked_bytes
from kinetrust.readers.source import Source
from kinetrust.runtime.errors import InputError

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED, _CUT_SHORT = 14, 15, -1
_NUMBERS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_CELL, _STRUCT, _NUMERIC_CLASSES = 1, 2, range(6, 16)
_COMPLEX = 0x800
_Element = tuple[int, memoryview]
_Named = Iterator[tuple[str, NDArray[Any]]]


def is_level_5(source: Source) -> bool:
    return source.head[124:_HEADER_BYTES] in (b"\0\1IM", b"\1\0MI")


def read_matlab(source: Source) -> dict[str, NDArray[Any]]:
    """Give each array by its path, such as ``trials/2/acc`` for ``trials(2).acc``."""
    if not is_level_5(source):
        raise InputError(
            f"{source.name} is not a MATLAB file of version 5 or later. Save it with `save -v7`."
        )
    order = "<" if source.head[126:128] == b"IM" else ">"
    data, room = source.path.read_bytes(), most_unpacked_bytes(source.path)
    arrays: dict[str, NDArray[Any]] = {}
    n_damaged = 0
    for kind, body in _elements(memoryview(data)[_HEADER_BYTES:], order):
        try:
            if kind == _COMPRESSED:
                inflater = zlib.decompressobj()
                inflated = inflater.decompress(body, max(room, 1))
                room -= len(inflated)
                if not inflater.eof:
                    raise ValueError("cut short, or too large")
                kind, body = next(_elements(memoryview(inflated), order))
            if kind != _MATRIX:
                raise ValueError("not a variable")
            arrays.update([*_arrays(body, order)])
        # An element that is absent ends a generator, which Python reports as a RuntimeError.
        except (ValueError, LookupError, StopIteration, RuntimeError, zlib.error):
            n_damaged += 1
    if n_damaged and not arrays:
        raise InputError(f"{source.name} is damaged, or unpacks to an unbelievable size.")
    source.tally.add("damaged-blocks", source.name, n_damaged)
    return arrays


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            # Up to four bytes share eight with their type and size.
            yield kind & 0xFFFF, data[at + 4 : at + 8][: kind >> 16]
            at += 8
            continue
        body = data[at + 8 : at + 8 + size]
        yield (kind if len(body) == size else _CUT_SHORT), body
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _arrays(matrix: memoryview, order: str, path: str = "") -> _Named:
    """Texts, objects, and sparse or complex arrays are passed over."""
    parts = _elements(matrix, order)

    def numbers() -> NDArray[Any]:
        kind, body = next(parts)
        return np.frombuffer(body, order + _NUMBERS[kind])

    flags = int(numbers()[0]) if len(matrix) else 0
    if (kind := flags & 0xFF) not in (_CELL, _STRUCT, *_NUMERIC_CLASSES) or flags & _COMPLEX:
        return
    shape, name = numbers().astype(np.int32).tolist(), bytes(next(parts)[1]).decode("latin-1")
    # MATLAB keeps its objects in a last variable without a name.
    if not (path := path or name):
        return
    if kind in _NUMERIC_CLASSES:
        yield path, numbers().reshape(shape, order="F")
        return
    fields = [""]
    if kind == _STRUCT:
        width, names = int(numbers()[0]), bytes(next(parts)[1]).decode("latin-1")
        fields = [
            "/" + names[at : at + width].partition("\0")[0]
            for at in range(0, len(names), width or 1)
        ]
    n_items = math.prod(shape)
    for place, (child_kind, child) in enumerate(parts if fields else ()):
        if child_kind != _MATRIX:
            raise ValueError("not an array")
        item, field = divmod(place, len(fields))
        number = f"/{item + 1}" if kind == _CELL or n_items > 1 else ""
        yield from _arrays(child, order, path + number + fields[field])
