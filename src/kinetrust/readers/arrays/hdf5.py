"""Reads HDF5 files. These functions run `isolated`, since damage can crash the library."""

import pickletools
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from kinetrust.readers.arrays.contents import Contents

MAX_VARIABLES = 100_000
_NUMBERS = "biuf"
_Array = NDArray[Any]
# A data set, and the field of its rows if they have several.
_Variable = tuple[h5py.Dataset | _Array, str]


def list_contents(path: str) -> Contents:
    contents = Contents({}, {}, [])
    with h5py.File(path, "r", locking=False) as file:
        for name, (data, field) in _variables(file, "", contents.frames, set()):
            contents.shapes[name] = data.shape + (data.dtype[field].shape if field else ())
            attributes = getattr(data, "attrs", {})
            units = [attributes[key] for key in attributes if key.casefold() in ("unit", "units")]
            if units and isinstance(units[0], str | bytes):
                contents.units[name] = _text(units[0])
            if len(contents.shapes) > MAX_VARIABLES:
                raise ValueError(f"it has over {MAX_VARIABLES:,} variables")
    return contents


def read_arrays(path: str, names: Sequence[str]) -> dict[str, _Array]:
    wanted = set(names)
    with h5py.File(path, "r", locking=False) as file:
        return {
            name: np.asarray(data[field] if field else data[()])
            for name, (data, field) in _variables(file, "", [], set())
            if name in wanted
        }


def _variables(
    node: Any, path: str, frames: list[str], seen: set[Any]
) -> Iterator[tuple[str, _Variable]]:
    """Walk groups, and MATLAB's cells. Nothing is read that lies in another file."""
    if node.id in seen:
        return
    seen.add(node.id)
    prefix = f"{path}/" * bool(path)
    if "pandas_type" in node.attrs:
        frames.append(path)
        return
    for key in node.attrs:
        # A rate is often an attribute.
        stored = node.attrs.get_id(key)
        if stored.shape in ((), (1,)) and stored.dtype.kind in _NUMBERS:
            yield prefix + _text(key), (np.asarray(node.attrs[key]), "")
    if isinstance(node, h5py.Group):
        for key in node:
            if _text(key)[0] != "#" and isinstance(node.get(key, getlink=True), h5py.HardLink):
                yield from _variables(node[key], prefix + _text(key), frames, seen)
    elif not _holds_data(node):
        return
    elif h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(node[()].flat, start=1):
            yield from _variables(node.file[reference], f"{prefix}{number}", frames, seen)
    else:
        for field in node.dtype.names or [""]:
            if (node.dtype[field] if field else node.dtype).base.kind in _NUMBERS:
                yield prefix + field if field else path, (node, field)


def _holds_data(node: Any) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and node.shape is not None
        and not (node.external or node.is_virtual or "MATLAB_empty" in node.attrs)
        and node.attrs.get("MATLAB_class") != b"char"
    )


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_pose_frame(path: str, key: str) -> tuple[_Array, list[tuple[str, ...]], _Array]:
    """Give the index, the columns' names by level and the values of a pandas frame of floats.

    A frame whose columns have one level gives no names.
    """
    with h5py.File(path, "r", locking=False) as file:
        group = file[key]
        if not all(_holds_data(data) for name, data in group.items() if name[0] != "_"):
            return np.empty(0), [], np.empty(0)
        if "table" in group:
            table = group["table"]
            names = _pickled_tuples(bytes(table.attrs.get("values_block_0_kind", b".")))
            return table["index"], names, table["values_block_0"] if names else np.empty(0)
        levels = [
            group[f"block0_items_level{n}"][()][group[f"block0_items_label{n}"][()]]
            for n in range(group.attrs.get("block0_items_nlevels", 0))
        ]
        names = [tuple(map(_text, column)) for column in zip(*levels, strict=True)]
        index = group["axis1"][()] if "axis1" in group else np.empty(0)
        return index, names, group["block0_values"][()] if names else np.empty(0)


def _pickled_tuples(data: bytes) -> list[tuple[str, ...]]:
    """Pick the tuples of texts out of a pickle, which is only parsed and never run."""
    remembered: dict[object, str] = {}
    tuples: list[tuple[str, ...]] = []
    texts: list[str] = []
    for operation, argument, _ in pickletools.genops(data):
        match operation.name:
            case "MARK":
                texts = []
            case "UNICODE" | "STRING":
                texts.append(str(argument))
            case "PUT" if texts:
                remembered[argument] = texts[-1]
            case "GET" if argument in remembered:
                texts.append(remembered[argument])
            case "TUPLE":
                tuples.append(tuple(texts))
                texts = []
    return tuples
