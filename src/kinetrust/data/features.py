"""Features, sets of them, and tables of their values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.layout import Layout
from kinetrust.data.modality import Cut, Modality
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.kept import select
from kinetrust.runtime.spill import take_rows
from kinetrust.runtime.stand_ins import rows_at
from kinetrust.runtime.text import words

# A word that marks a column as a summary of a window.
STATISTIC = re.compile(
    r"mean|avg|average|median|std|stdev|sd|var|variance|min|max|range|iqr|mad|rms|sma|energy|"
    r"entropy|skew(?:ness)?|kurt(?:osis)?|peak|corr(?:elation)?|centroid|zcr|feat(?:ure)?"
)


def are_statistics(names: Sequence[str]) -> bool:
    """Whether most of some columns are named as summaries of windows."""
    return 2 * sum(any(map(STATISTIC.fullmatch, words(name))) for name in names) > len(names)


class Readout(NamedTuple):
    """How a feature reads as a measure: its name, and its value in a real `unit`.

    A feature that is a logarithm reads as ``scale * exp(power * value)``. One that could not be
    measured holds the stand-in `absent`, since some models take no empty cells.
    """

    name: str
    unit: str
    absent: float = np.nan
    power: float = 0
    scale: float = 1

    def of(self, values: Floats) -> Floats:
        read = np.exp(self.power * values.astype(float)) if self.power else values.astype(float)
        return np.where(values == np.float32(self.absent), np.nan, self.scale * read)


@dataclass(frozen=True)
class Feature:
    """One column of a feature table.

    Attributes
    ----------
    name
        A unique code, such as ``acc_x.mean``.
    description
        What it measures, in plain words.
    sources
        The sensors or key points that it measures. They share its importance equally.
    signal
        The signal that it is taken from, in plain words.
    family
        The kind of measure, such as ``level`` or ``rhythm``.
    frame
        A source that only supplies the direction of gravity, if any.
    readout
        For a feature that is a measure in real units.
    """

    name: str
    description: str
    sources: tuple[str, ...]
    signal: str
    family: str
    frame: str = ""
    readout: Readout | None = None

    @property
    def group(self) -> str:
        """The signal by the family: the unit in which explanations are checked."""
        return f"{self.signal}: {self.family}" if self.family != self.signal else self.signal


class Extractor(Protocol):
    """A stateless function of windows, on any Array API library, and what its columns measure."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    def __call__(self, x: Any) -> Any: ...


@dataclass(frozen=True)
class Augmentation:
    """A change under which a window keeps its label, so that a model can learn from the copy too.

    `change` takes (windows, channels, samples), their plan, and `n_draws` numbers from -1 to 1 for
    each window, and keeps the shape. It is made of one in `every` of a person's windows, if it
    `suits` their channels. `description` follows "copies of each window, ". It would change the
    labels in `except_for`, whose copies therefore stay as they are.
    """

    change: Callable[[Floats, "FeaturePlan", Floats], Floats]
    description: str
    copies: int = 1
    n_draws: int = 0
    except_for: tuple[str, ...] = ()
    every: int = 1
    suits: Callable[[Sequence[Channel]], object] = bool


@dataclass(frozen=True)
class FeatureSet:
    """A way to describe each window by numbers, for ``features=`` in `evaluate`.

    Parameters
    ----------
    function
        From (windows, channels, samples) to (windows, features), or to a dict of named columns.
        To be exported, it must take its operations from ``x.__array_namespace__()``.
    name, description
        For summary.json, and for the methods paragraph, where it follows the number of features.
    modality, cuts, is_sequence
        The data that it applies to, and whether it keeps the axis of time, for a network.
    build, adapt
        For the sets that come with Kinetrust: `adapt` completes a `FeaturePlan` from the signals
        and the windows' lengths, and `build` makes the function from the plan alone.
    augmentations
        The copies of its training windows from which the default classifier also learns.
    adds_measures
        Whether the joint angles and gait measures that the data allows follow its own columns.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=2, seconds_per_class=12))
    >>> sway = kt.FeatureSet(lambda x: {"sway": x[:, 0].std(axis=1)}, description="sway measure")
    >>> kt.describe_features(windows, features=sway).select("name", "sources").rows()
    [('sway', ['acc'])]
    """

    # A callable object need not be hashable.
    function: Callable[[Any], Any] | None = field(default=None, hash=False)
    _: KW_ONLY
    name: str = "custom"
    description: str = "custom features"
    modality: type[Modality] = Modality
    cuts: tuple[Cut, ...] = (Cut.SLIDING, Cut.CLIPS, Cut.TURNS, Cut.DAYS)
    is_sequence: bool = False
    build: Callable[["FeaturePlan"], Extractor] | None = None
    adapt: Callable[["FeaturePlan", Sequence[Floats], Ints], "FeaturePlan"] | None = None
    augmentations: tuple[Augmentation, ...] = ()
    adds_measures: bool = False

    @property
    def is_ready(self) -> bool:
        """Whether it stands for the table that came with the data."""
        return self.function is None and self.build is None


READY = FeatureSet(name="ready", description="ready features")


class Facing(StrEnum):
    """What shows which way a body faces in a picture: its left and right, or its toes and nose."""

    FRONT = "front"
    PROFILE = "profile"


class FeaturePlan(NamedTuple):
    """All that a feature function depends on, so that it can be rebuilt without the data.

    `n_samples` is the shortest window, or a pose's frames. `anchors` are the joints on which a
    skeleton is centred, `vertical` is its upward axis, and `gains` multiply the channels. By
    the cue of `facing`, bodies in a picture are turned to face one way. `feet` are the channels
    that add up to the force under each foot.
    """

    feature_set: FeatureSet
    channels: tuple[Channel, ...]
    rate_hz: float
    n_samples: int
    modality: Modality
    anchors: Layout | None = None
    gains: tuple[float, ...] = ()
    vertical: int = 1
    facing: Facing | None = None
    feet: tuple[tuple[int, ...], ...] = ()


class Copies(NamedTuple):
    """The features of changed copies, shaped (windows that have any, copies, features).

    `places` gives each window's place among those, or -1.
    """

    values: Floats
    places: Ints

    @property
    def per_window(self) -> float:
        return float(np.prod(self.values.shape[:2]) / len(self.places))

    def only(self, rows: Ints) -> "Copies":
        places = self.places[rows]
        values = select(self.values, places[places >= 0])
        return Copies(values, np.where(places >= 0, np.cumsum(places >= 0) - 1, -1))


def with_copies(x: Floats, copies: Copies | None, rows: Ints) -> tuple[Floats, Ints]:
    """Give some rows, then their first copies, and so on, and the row that each comes from."""
    if copies is None:
        return rows_at(x, rows), rows
    if not (isinstance(x, np.ndarray) and isinstance(copies.values, np.ndarray)):
        theirs = copies.only(rows)
        fetched = theirs._replace(values=theirs.values[:])
        joined, places = with_copies(rows_at(x, rows), fetched, np.arange(len(rows)))
        return joined, rows[places]
    copied, n_copies = rows[copies.places[rows] >= 0], copies.values.shape[1]
    joined = np.empty((len(rows) + n_copies * len(copied), *x.shape[1:]), x.dtype)
    every = copies.values.reshape(-1, *x.shape[1:])
    places = np.add.outer(np.arange(n_copies), n_copies * copies.places[copied]).ravel()
    take_rows(x, rows, joined[: len(rows)])
    take_rows(every, places, joined[len(rows) :])
    return joined, np.r_[rows, np.tile(copied, n_copies)]


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Values shaped (windows, features), with NaN for an empty cell.

    What a network reads is shaped (windows, channels, samples), and each channel is a feature.
    A model may learn from the `augmented` copies of its training windows, and none is ever tested.
    """

    values: Floats
    features: tuple[Feature, ...]
    feature_set: FeatureSet = READY
    augmented: Copies | None = None


def group_features(features: Sequence[Feature]) -> tuple[tuple[Feature, ...], Ints]:
    """Give one entry for each group, and each feature's place among them."""
    firsts = {feature.group: feature for feature in reversed(features)}
    places = {group: i for i, group in enumerate(dict.fromkeys(f.group for f in features))}
    groups = tuple(replace(firsts[group], name=group, description=group) for group in places)
    return groups, np.array([places[feature.group] for feature in features])
