"""Features, and tables of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.text import words

# A word that marks a column as a summary of a window.
STATISTIC = re.compile(
    r"mean|avg|average|median|std|stdev|sd|var|variance|min|max|range|iqr|mad|rms|sma|energy|"
    r"entropy|skew(?:ness)?|kurt(?:osis)?|peak|corr(?:elation)?|centroid|zcr|feat(?:ure)?"
)


def are_statistics(names: Sequence[str]) -> bool:
    """Whether most of some columns are named as summaries of windows."""
    return 2 * sum(any(map(STATISTIC.fullmatch, words(name))) for name in names) > len(names)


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
    """

    name: str
    description: str
    sources: tuple[str, ...]
    signal: str
    family: str
    frame: str = ""

    @property
    def group(self) -> str:
        """The signal by the family: the unit in which explanations are checked."""
        return f"{self.signal}: {self.family}" if self.family != self.signal else self.signal


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Values shaped (windows, features), with NaN for an empty cell.

    What a network reads is shaped (windows, channels, samples), and each channel is a feature.
    """

    values: Floats
    features: tuple[Feature, ...]


def group_features(features: Sequence[Feature]) -> tuple[tuple[Feature, ...], Ints]:
    """Give one entry for each group, and each feature's place among them."""
    firsts = {feature.group: feature for feature in reversed(features)}
    places = {group: i for i, group in enumerate(dict.fromkeys(f.group for f in features))}
    groups = tuple(replace(firsts[group], name=group, description=group) for group in places)
    return groups, np.array([places[feature.group] for feature in features])
