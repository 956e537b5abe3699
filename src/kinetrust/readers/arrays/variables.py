"""Finds a recording among the named arrays of a MATLAB or HDF5 file, and reads it as a table."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinetrust.data.channels import AXES, MAX_CHANNELS, describe_channel
from kinetrust.data.layouts import LAYOUTS
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.arrays.contents import Contents
from kinetrust.readers.mocap.pose import VIDEO_HZ, clip, frame_rate, guess_layout
from kinetrust.readers.patterns import Pattern, match_files
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import recognise
from kinetrust.readers.tables.contents import read_rows
from kinetrust.readers.tables.given_names import given_names
from kinetrust.readers.tables.header import Header, tidy_table
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing

Array = NDArray[Any]
Load = Callable[[Sequence[str]], Mapping[str, Array]]
_Shapes = Mapping[str, tuple[int, ...]]
# The paths of arrays that belong together, by their parent and their length or name.
_Groups = dict[tuple[str, int | str], list[str]]
# Fewer rows than this are settings or results, not a signal.
_FEWEST_ROWS = 16
_UTD_MHAD = "d_skel"
_RATE_NAMES = ("fs", "sr", "hz", "fps", "srate", "freq", "frequency", "samplingfrequency")


def read_variables(
    source: Source, contents: Contents, load: Load
) -> Iterator[RawRecording | Table]:
    """Read what --variable names, or else the only signal."""
    shapes = {
        path: tuple(size for size in shape if size != 1) for path, shape in contents.shapes.items()
    }
    parts = _named_parts(source, shapes) if source.options.variable else _only_part(source, shapes)
    stated = _rates(shapes)
    rates = [_nearest_rate(paths[0], stated) for _, paths in parts]
    arrays = load([*filter(None, rates), *(path for _, paths in parts for path in paths)])
    trials: dict[tuple[str, ...], list[RawRecording]] = {}
    for (part, paths), rate in zip(parts, rates, strict=True):
        stated_hz = float(arrays[rate].item()) if rate else math.nan
        rate_hz = stated_hz if 1e-3 < stated_hz < 1e6 else None
        if len(shapes[paths[0]]) > 2:
            items: Sequence[RawRecording | Table] = [
                _skeleton(part, paths[0], arrays[paths[0]].squeeze(), rate_hz)
            ]
        else:
            columns = {path: arrays[path].squeeze() for path in paths}
            items = read_rows(_table(part, columns, contents.units, rate_hz), part)
        for item in items:
            if isinstance(item, Table):
                yield item
            else:
                key = (
                    *part.trial,
                    item.subject,
                    item.trial,
                    *[item.name] * ("sensor" not in part.known),
                )
                trials.setdefault(key, []).append(item)
    for first, *others in trials.values():
        streams = (stream for raw in (first, *others) for stream in raw.streams)
        yield replace(first, streams=tuple(streams), files=(source.name,))


def _n_rows(shape: tuple[int, ...]) -> int:
    """Samples lie along the longer side."""
    return max(shape, default=1)


def _signals(shapes: _Shapes) -> _Groups:
    """Group the arrays that lie side by side and have one length. A cube stands alone."""
    groups: _Groups = {}
    for path, shape in shapes.items():
        parent, _, leaf = path.rpartition("/")
        if _n_rows(shape) >= _FEWEST_ROWS and min(shape):
            is_alone = len(shape) > 2 or leaf.isdecimal()
            groups.setdefault((parent, leaf if is_alone else _n_rows(shape)), []).append(path)
    return groups


def _only_part(source: Source, shapes: _Shapes) -> list[tuple[Source, list[str]]]:
    groups = _signals(shapes)
    if [_UTD_MHAD] in groups.values():
        return [(source, [_UTD_MHAD])]
    if len(likely := _likely_signals(groups, shapes)) != 1:
        raise _choice_needed(source, shapes, f"holds {count(len(likely), 'signal')}")
    others = f"{source.name} (other arrays, which --variable names)"
    source.tally.add("signals-not-read", others, len(groups) > 1)
    return [(source, paths) for paths in likely.values()]


def _likely_signals(groups: _Groups, shapes: _Shapes) -> _Groups:
    """Beside a motion sensor's three axes, other arrays are likely to be results."""

    def is_sensor(path: str) -> bool:
        quantity = describe_channel(f"{path.rpartition('/')[2]} x").quantity
        return bool(quantity) and len(AXES) in shapes[path]

    return {key: paths for key, paths in groups.items() if any(map(is_sensor, paths))} or groups


def _choice_needed(source: Source, shapes: _Shapes, problem: str) -> InputError:
    groups = _signals(shapes)
    if not groups:
        return InputError(
            f"{source.name} has no numeric array of {_FEWEST_ROWS} or more rows. MATLAB's tables "
            "and objects are not read: save them as CSV with `writetable`."
        )
    n_beside = Counter(parent for parent, _ in groups)
    sizes = {}
    for (parent, _), paths in _likely_signals(groups, shapes).items():
        name = parent if parent and paths[1:] and n_beside[parent] == 1 else ",".join(paths)
        leaves = listing((path.rpartition("/")[2] for path in paths), most=4)
        sizes[name] = f"{_n_rows(shapes[paths[0]]):,} rows of {leaves}"
    described = listing((f"{name} ({size})" for name, size in sizes.items()), most=8)
    return InputError(
        f"{source.name} {problem}. It has {described}. Name one with --variable, such as "
        f"{shlex.quote(next(iter(sizes)))}; with `*` in the name, each that fits is a recording."
    )


def _named_parts(source: Source, shapes: _Shapes) -> list[tuple[Source, list[str]]]:
    """Give each recording's source and arrays. A name may leave out the start of its path."""
    nodes = {
        "/".join(steps[: depth + 1]).replace(".", "/"): "/".join(steps[: depth + 1])
        for steps in (path.split("/") for path in shapes)
        for depth in range(len(steps))
    }
    children: dict[str, list[str]] = {}
    for path in shapes:
        children.setdefault(path.rpartition("/")[0], []).append(path)
    found: dict[object, tuple[Source, list[str]]] = {}
    for name in (source.options.variable or "").split(","):
        text = name.strip().translate(str.maketrans(".(", "//", ")")).strip("/")
        fitting = match_files(source, [*nodes], Pattern(text)) or match_files(
            source, [*nodes], Pattern(f"**/{text}")
        )
        fitting = [match for match in fitting if match.name in nodes]
        signals = [(match, _signal_at(nodes[match.name], shapes, children)) for match in fitting]
        signals = [(match, paths) for match, paths in signals if paths]
        if not signals:
            raise _choice_needed(source, shapes, f"has no signal named {name.strip()!r}")
        if signals[1:] and not {"*", "{"} & set(name):
            raise _choice_needed(source, shapes, f"has {len(signals)} signals named {name!r}")
        for match, paths in signals:
            # Arrays that are named one by one, and lie side by side, are one recording.
            key = (
                paths[0].rpartition("/")[0] if "," in (source.options.variable or "") else paths[0]
            )
            part = _part(source, match, nodes[match.name], is_one_of_many=len(signals) > 1)
            found.setdefault(key, (part, []))[1].extend(paths)
    return [(part, _with_clock(paths, shapes, children)) for part, paths in found.values()]


def _signal_at(node: str, shapes: _Shapes, children: Mapping[str, list[str]]) -> list[str]:
    """Give an array itself, or the largest group of arrays within a structure."""
    if node in shapes:
        return [node] if shapes[node] and all(shapes[node]) else []
    groups = _signals({path: shapes[path] for path in children.get(node, [])})
    return max(groups.values(), key=lambda g: sum(math.prod(shapes[p]) for p in g), default=[])


def _part(source: Source, match: Source, path: str, *, is_one_of_many: bool) -> Source:
    known = {**source.known, **match.known}
    if not is_one_of_many:
        return replace(source, known=known)
    trial = [
        source.known.get("recording", ""),
        *(match.trial if "sensor" in match.known else [path]),
    ]
    known["recording"] = " ".join(filter(None, trial))
    return replace(source, name=f"{source.name}: {path}", known=known, trial=(), is_study=False)


def _with_clock(paths: list[str], shapes: _Shapes, children: Mapping[str, list[str]]) -> list[str]:
    beside = children[paths[0].rpartition("/")[0]]
    clocks = [
        path
        for path in beside
        if shapes[path] == (_n_rows(shapes[paths[0]]),) and _role(path) == "time"
    ]
    return [*dict.fromkeys(paths + clocks * (len(shapes[paths[0]]) < 3))]


def _role(path: str) -> str:
    leaf = path.rpartition("/")[2]
    return "rate" if leaf.casefold().replace("_", "") in _RATE_NAMES else recognise(leaf)[0]


def _rates(shapes: _Shapes) -> dict[tuple[str, str], str]:
    """Give the numbers such as `fs` or `fs/acc`, by their place and the array that they are for."""
    rates = {}
    for path in (path for path, shape in shapes.items() if not shape):
        parent, _, leaf = path.rpartition("/")
        if _role(path) == "rate":
            rates[parent, ""] = path
        elif _role(parent) == "rate":
            rates[parent.rpartition("/")[0], leaf] = path
    return rates


def _nearest_rate(path: str, rates: Mapping[tuple[str, str], str]) -> str:
    steps = path.split("/")
    places = ("/".join(steps[:depth]) for depth in range(len(steps), -1, -1))
    keys = ((place, array) for place in places for array in (steps[-1], ""))
    return next((rates[key] for key in keys if key in rates), "")


def _table(
    source: Source, arrays: Mapping[str, Array], units: Mapping[str, str], rate_hz: float | None
) -> Table:
    columns: list[Array] = []
    names: list[str | None] = []
    is_lone = sum(array.ndim == 2 or _role(path) != "time" for path, array in arrays.items()) == 1
    n_rows = max(_n_rows(array.shape) for array in arrays.values())
    for path, array in arrays.items():
        if array.ndim > 2 or n_rows not in array.shape or array.size > n_rows * MAX_CHANNELS:
            raise InputError(
                f"{source.name}: `{path}` is shaped {array.shape}, and not as up to {MAX_CHANNELS} "
                f"channels of {n_rows:,} samples. Name arrays of one length with --variable."
            )
        rows = array.T if len(array) == n_rows else array
        columns += [*np.atleast_2d(rows.astype(rows.dtype.newbyteorder("="), copy=False))]
        names += _column_names(path, rows, units.get(path, ""), is_lone=is_lone)
    if given := source.options.columns:
        names = [*given_names(given, len(names), source.name)]
    has_clock = "time" in map(_role, filter(None, [*arrays, *names]))
    if rate_hz and not source.options.time and not has_clock:
        columns.append(np.arange(n_rows) / rate_hz)
        names.append("time (s)")
    # MATLAB stores whole numbers in the smallest type that holds them, where differences wrap.
    wide = (c if c.dtype.kind == "f" else c.astype(np.int64) for c in columns)
    series = [pl.Series(str(n), column, nan_to_null=True) for n, column in enumerate(wide)]
    return tidy_table(source.name, pl.DataFrame(series), Header(names))


def _column_names(path: str, columns: Array, unit: str, *, is_lone: bool) -> list[str]:
    """Three columns are x, y and z, but a lone matrix is a table without a header."""
    leaf, suffix = path.rpartition("/")[2], f" ({unit})" if unit else ""
    if columns.ndim == 1:
        return [leaf + suffix]
    if len(columns) == len(AXES) and (describe_channel(f"{leaf} x").quantity or not is_lone):
        return [f"{leaf}_{axis}{suffix}" for axis in AXES]
    return ["" if is_lone else f"{leaf} {n + 1}{suffix}" for n in range(len(columns))]


def _skeleton(source: Source, path: str, array: Array, rate_hz: float | None) -> RawRecording:
    """Frames lie along the axis in which neighbours differ least."""
    with np.errstate(all="ignore"):
        cube = np.nan_to_num(array.astype(np.float32), nan=0, posinf=0, neginf=0)
        if path == _UTD_MHAD and cube.ndim == 3 and cube.shape[:2] == (20, 3):
            return clip(cube.transpose(2, 0, 1), LAYOUTS["utd-mhad"], source, VIDEO_HZ)
        short = [axis for axis, size in enumerate(cube.shape) if size in (2, 3)]
        if cube.ndim == 3 and short:
            points = np.moveaxis(cube, short[-1], 2)
            steps = [np.abs(np.diff(points, axis=axis)).mean() for axis in (0, 1)]
            points = points if steps[0] <= steps[1] else points.swapaxes(0, 1)
    if cube.ndim == 3 and short and 3 * points.shape[1] <= MAX_CHANNELS:
        options = source.options
        layout = guess_layout(points, source.name, options, source.tally)
        if layout.limbs or options.layout or options.kind == "skeleton":
            return clip(
                points, layout, source, rate_hz or frame_rate(source.name, options, source.tally)
            )
    raise InputError(
        f"{source.name}: `{path}` is shaped {array.shape}. If these are frames, joints and 2 or 3 "
        "coordinates, give --layout or --kind skeleton. For windows that are already cut, use "
        "`Windows.from_arrays` in Python."
    )
