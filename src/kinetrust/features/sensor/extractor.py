"""Features of sensors: measures applied to signals, with the description of every column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, compress

import numpy as np

from kinetrust.data.features import Feature, Readout
from kinetrust.features.operators import interleaved
from kinetrust.features.sensor.block import Array, Block
from kinetrust.features.sensor.signals import Derived, Inputs
from kinetrust.runtime.arrays import Ints


@dataclass(frozen=True)
class Measure:
    """One number for each signal of a block, or for each pair of its signals.

    `phrase` has a ``{}`` for each signal. `compute` gives (windows, signals), or for pairs
    (windows, signals, signals). The name of a `readout` is such a phrase too, and a ``{}`` in its
    unit is the signal's.
    """

    name: str
    family: str
    phrase: str
    compute: Callable[[Block], Array]
    readout: Readout | None = None

    def in_unit(self, unit: str = "{}") -> "Measure":
        """Give the same as a measure that reads as it is."""
        return replace(self, readout=Readout(self.phrase, unit))

    def read_on(self, *signals: Derived) -> Readout | None:
        if not self.readout:
            return None
        name = self.readout.name.format(*(signal.phrase for signal in signals))
        return self.readout._replace(name=name, unit=self.readout.unit.format(signals[0].unit))


@dataclass(frozen=True)
class EachSignal:
    signals: tuple[Derived, ...]
    measures: Sequence[Measure]

    def describe(self) -> Iterator[Feature]:
        for signal in self.signals:
            for measure in self.measures:
                yield Feature(
                    f"{signal.name}.{measure.name}",
                    measure.phrase.format(signal.phrase),
                    signal.sources,
                    signal.phrase,
                    measure.family,
                    signal.frame,
                    measure.read_on(signal),
                )

    def compute(self, block: Block) -> Array:
        return interleaved([measure.compute(block) for measure in self.measures], len(self.signals))


@dataclass(frozen=True)
class EachPair:
    signals: tuple[Derived, ...]
    measures: Sequence[Measure]
    source_phrases: Mapping[str, str]

    def describe(self) -> Iterator[Feature]:
        for measure in self.measures:
            for first, second in combinations(self.signals, 2):
                sources = tuple(dict.fromkeys([*first.sources, *second.sources]))
                phrases = " with ".join(self.source_phrases[source] for source in sources)
                frame = first.frame or second.frame
                yield Feature(
                    f"{first.name}+{second.name}.{measure.name}",
                    measure.phrase.format(first.phrase, second.phrase),
                    sources,
                    phrases if len(sources) > 1 else f"{phrases}, between axes",
                    measure.family,
                    "" if frame in sources else frame,
                    measure.read_on(first, second),
                )

    def compute(self, block: Block) -> Array:
        xp, size = block.xp, len(self.signals)
        upper = xp.asarray([i * size + j for i, j in combinations(range(size), 2)], dtype=xp.int64)
        flat = (xp.reshape(measure.compute(block), (-1, size * size)) for measure in self.measures)
        return xp.concat([xp.take(matrix, upper, axis=1) for matrix in flat], axis=1)


Part = EachSignal | EachPair


class SensorFeatures:
    """A stateless function from (windows, channels, samples) to (windows, features).

    It runs on any Array API library, in the precision of its input. Any `gains` multiply the
    channels first.
    """

    def __init__(
        self, parts: Sequence[Part], rate_hz: float, gains: tuple[float, ...] = ()
    ) -> None:
        self.parts = [
            part for part in parts if len(part.signals) >= (2 if isinstance(part, EachPair) else 1)
        ]
        self.rate_hz, self.gains = rate_hz, gains

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(chain(*self._described))

    @cached_property
    def _described(self) -> list[tuple[Feature, ...]]:
        return [tuple(part.describe()) for part in self.parts]

    def of_sources(self, sources: set[str]) -> tuple["SensorFeatures", Ints]:
        """Give the parts that depend on any of these sources, and their columns."""
        are_kept = [
            any(sources & {*signal.sources, signal.frame} for signal in part.signals)
            for part in self.parts
        ]
        some = SensorFeatures([*compress(self.parts, are_kept)], self.rate_hz, self.gains)
        some._described = [*compress(self._described, are_kept)]
        return some, np.flatnonzero(np.repeat(are_kept, [*map(len, self._described)]))

    def __call__(self, x: Array) -> Array:
        if self.gains:
            x = x * x.__array_namespace__().asarray([[gain] for gain in self.gains], dtype=x.dtype)
        inputs = Inputs(x, self.rate_hz)
        columns, block, held = [], None, tuple[Derived, ...]()
        for part in self.parts:
            # Neighbouring parts on the same signals, or on some of them, share one block.
            if block is None or not set(part.signals) <= set(held):
                stacked = inputs.xp.stack([inputs[signal] for signal in part.signals], axis=1)
                block = Block(stacked, self.rate_hz)
            elif part.signals != held:
                block = block.only([*map(held.index, part.signals)])
            columns.append(part.compute(block))
            held = part.signals
        return inputs.xp.concat(columns, axis=1)
