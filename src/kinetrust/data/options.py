"""How to read and cut data. The command line, `kinetrust.load` and study files all fill these."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args, get_origin, get_type_hints

from kinetrust.runtime.errors import InputError

# The command line and study files read these types, and can only give text.
if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

    from kinetrust.data.layout import Layout

    PathOrFrame = str | os.PathLike[str] | IntoFrame
    LayoutOrName = str | os.PathLike[str] | Layout
else:
    PathOrFrame = LayoutOrName = str

TimeUnitName = Literal["s", "ms", "us", "ns", "min", "h", "d", "10ms", "0.1ms", "1/32768s", "100ns"]


def flag_name(option: str) -> str:
    """Spell an option as the command line does."""
    return option.removesuffix("_hz").replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data.

    Parameters
    ----------
    pattern
        Which files of a folder or zip to read, and what their paths say, such as
        `{subject}/{label}_{trial}.csv`. `{}` matches a part that means nothing, and
        `{trial:digits}` or `{label:walk,sit}` limits a field.
    exclude
        Leave out the files whose path, folder or name fits, such as `*_pilot*`.
    rate_hz
        Resample to this many samples a second. Files without a time column need it.
    subject
        The column that says whose data a row is, if it is not recognised.
    label
        The column of classes to predict, if it is not recognised.
    time
        The column of timestamps, if it is not recognised.
    recording
        The column that tells one person's trials apart, if it is not recognised.
    columns
        A table's columns in order, if it has no header or a poor one, such as
        `time,acc_{x,y,z},force{1..8}`. `_` leaves one out, and `...` all the rest.
    channels
        Use only these columns. `*` matches any text, and `acc_x=Column A` renames one.
    ignore
        Leave out these columns. `*` matches any text.
    metadata
        Keep these columns beside the data, as `site` and `age` are, and out of the model.
    variable
        In MATLAB or HDF5 files, the array or structure to read, such as `data.walk.acc`. Commas
        join several; each that fits `*`, or a field such as `{label}`, is a recording.
    spans
        Labelled stretches: a table with start, end and label columns, an export of BORIS, ELAN or
        Label Studio, or a folder with one for each recording.
    relabel
        Rename or merge labels, as in `D*=daily`. `0=` leaves a label out.
    background
        The label of whatever no other label covers.
    participants
        A table with one row a person, whose column named by `label` is predicted.
    time_zone
        The zone of times that name none, such as Europe/Berlin or UTC. It says where days end, and
        joins spans to recordings on another clock.
    kind
        Whether a table's rows are samples of a signal, activity counts, a skeleton's frames or
        ready features, if it is misjudged.
    time_unit
        The unit of numeric timestamps, if it is misjudged.
    date_order
        Whether 01/02/2024 has the day or the month first, where that matters and nothing shows it.
    acc_unit
        The unit of acceleration (g, mg or m/s2), if neither the header nor gravity shows it.
        For raw counts, their scale, such as "16384 counts/g".
    gyro_unit
        The unit of rotation (rad/s or deg/s), if neither the header nor gravity shows it.
        For raw counts, their scale, such as "131 counts/dps".
    layout
        A skeleton's layout: a name such as coco17, or a table of joint, parent and part.
    min_confidence
        Key points below this confidence count as missing; 0.3 by default.
    frame_size
        The video's width and height, such as 1920x1080, for key points that run from 0 to 1. By
        default the limbs' lengths show whether it is landscape or portrait.
    bodies
        Read this many people, 1 or 2, from each clip of NTU RGB+D; 1 by default.
    split
        NTU RGB+D's official split; x-sub by default, x-view of its 60 actions or x-set of 120.
    """

    pattern: str | None = None
    exclude: Sequence[str] | None = None
    rate_hz: float | None = None
    subject: str | None = None
    label: str | None = None
    time: str | None = None
    recording: str | None = None
    columns: Sequence[str] | None = None
    channels: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    metadata: Sequence[str] | None = None
    variable: str | None = None
    spans: PathOrFrame | None = None
    relabel: Sequence[str] | None = None
    background: str | None = None
    participants: PathOrFrame | None = None
    time_zone: str | None = None
    kind: Literal["signal", "counts", "skeleton", "features"] | None = None
    time_unit: TimeUnitName | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    acc_unit: str | None = None
    gyro_unit: str | None = None
    layout: LayoutOrName | None = None
    min_confidence: float | None = None
    frame_size: str | None = None
    bodies: Literal[1, 2] | None = None
    split: Literal["x-sub", "x-view", "x-set"] | None = None

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            kind = _TYPES.get(name)
            if value is None:
                continue
            if isinstance(value, os.PathLike):
                object.__setattr__(self, name, os.fspath(value))
            elif name == "relabel" and isinstance(value, Mapping):
                rules = [f"{old}={'' if new is None else new}" for old, new in value.items()]
                object.__setattr__(self, name, rules)
            elif get_origin(kind) is Sequence:
                object.__setattr__(self, name, [value] if isinstance(value, str) else [*value])
            elif get_origin(kind) is Literal and value not in get_args(kind):
                *choices, last = map(str, get_args(kind))
                raise InputError(f"{name} must be {', '.join(choices)} or {last}; got {value!r}.")


_TYPES = {name: get_args(hint)[0] for name, hint in get_type_hints(Reading).items()}


@dataclass(frozen=True, kw_only=True)
class Cutting:
    """How to cut windows.

    Parameters
    ----------
    window
        The length of a window in seconds; by default 2.56, or a skeleton's whole clip.
    overlap
        The share of a window that the next one repeats; 0.5 by default.
    boundaries
        Drop a window that spans two labels (the default), or give it the label that covers most.
    whole
        Make one window of each trial, however long, in place of sliding windows.
    turns
        Make one window of each turn that a vehicle takes, in place of sliding windows.
    events
        The class to find as brief events, such as fall. By default, one whose spans are brief and
        rare against a background.
    """

    window: float | None = None
    overlap: float | None = None
    boundaries: Literal["drop", "majority"] | None = None
    whole: bool | None = None
    turns: bool | None = None
    events: str | None = None
