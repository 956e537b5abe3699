"""A user's feature function: its output is checked, and its columns are described by trying it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.features import Feature
from kinetrust.data.windows import Windows
from kinetrust.features.operators import in_graph
from kinetrust.features.sensor.block import Array
from kinetrust.runtime.arrays import Bools, Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing

_TRIED_WINDOWS = 12


@dataclass(frozen=True)
class CustomFeatures:
    """Gives one table, whether `function` returns one or a dict of columns."""

    function: Callable[[Any], Any]
    features: tuple[Feature, ...] = ()

    def tried_on(self, windows: Windows, channels: Sequence[Channel]) -> Self:
        """Refuse a function that is not stateless, and find out what its columns measure."""
        rows = np.unique(np.linspace(0, len(windows) - 1, _TRIED_WINDOWS).astype(int))
        x = np.stack([windows.take([row])[0, :, : windows.lengths[rows].min()] for row in rows])
        with np.errstate(all="ignore"):
            blocks = _blocks(self.function(x.copy()), len(x))
            _check_stateless(self, x)
            # A column that no channel changed may measure any.
            read = [[*compress(channels, row)] or channels for row in _channels_read(self, x)]
        features: list[Feature] = []
        for name, block in blocks.items():
            features += _describe(name, read[len(features) :][: block.shape[1]])
        return replace(self, features=tuple(features))

    def __call__(self, x: Array) -> Array:
        if in_graph(x):
            return self._traced(x)
        table = np.hstack([*_blocks(self.function(x), len(x)).values()])
        if self.features and table.shape[1] != len(self.features):
            raise InputError(
                f"The feature function gave {len(self.features)} columns for some windows and "
                f"{table.shape[1]} for others. It must give the same for every window."
            )
        return table

    def _traced(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        try:
            given = self.function(x)
            blocks = given.values() if isinstance(given, Mapping) else [given]
            columns = [block[:, None] if block.ndim == 1 else block for block in blocks]
            return xp.concat([xp.astype(block, x.dtype) for block in columns], axis=1)
        # Code for NumPy alone can fail in any way.
        except Exception as error:
            raise InputError(
                "To be exported or to predict, a feature function must follow the Array API: "
                "take every operation from `xp = x.__array_namespace__()`, as in "
                f"`xp.mean(x, axis=2)`. This one raised {type(error).__name__}: {error}"
            ) from error


def _blocks(given: Any, n_windows: int) -> dict[str, Floats]:
    """Give the output as (windows, columns) by name. A plain table's name is empty."""
    blocks, named = {}, given if isinstance(given, Mapping) and given else {"": given}
    for name, values in named.items():
        what = f"The feature function’s {f'`{name}`' if name else 'result'}"
        try:
            block = np.asarray(values)
        except ValueError as error:
            raise InputError(f"{what} is no array: {error}") from None
        if block.ndim not in (1, 2) or len(block) != n_windows or not block.size:
            raise InputError(
                f"{what} must be shaped (windows, features); for {count(n_windows, 'window')} "
                f"it was {type(values).__name__} of shape {block.shape}."
            )
        if block.dtype.kind not in "biuf":
            raise InputError(f"{what} must be real numbers; got {block.dtype}.")
        blocks[str(name)] = block.reshape(n_windows, -1).astype(np.float32)
    return blocks


def _check_stateless(compute: CustomFeatures, x: Floats) -> None:
    together, alone = compute(x.copy()), [compute(window[None].copy()) for window in x]
    # Sums round differently in batches of another size.
    rounding = 1e-3 * np.ptp(np.nan_to_num(together), axis=0) + 1e-5
    if not all(
        single.shape == row[None].shape and np.allclose(single, row, 1e-4, rounding, equal_nan=True)
        for single, row in zip(alone, together, strict=True)
    ):
        raise InputError(
            "The feature function gives a window other values alone than among other windows, so "
            "the test people could leak into training. Compute each window from itself only, with "
            "no randomness, and put scaling in the model: make_pipeline(StandardScaler(), ...)."
        )


def _channels_read(compute: CustomFeatures, x: Floats) -> Bools:
    """Say which channels change each column, shaped (columns, channels)."""
    usual, reads = compute(x.copy()), []
    noise = np.random.default_rng(0).normal(size=x.shape).astype(x.dtype)
    for channel in range(x.shape[1]):
        changed = x.copy()
        changed[:, channel] = np.roll(x[:, channel], 1, axis=0) * (1.5 + noise[:, channel] / 8)
        reads.append(~np.isclose(compute(changed), usual, 0, 0, equal_nan=True).all(axis=0))
    return np.transpose(reads)


def _describe(key: str, read: Sequence[Sequence[Channel]]) -> Iterator[Feature]:
    """Name a block's columns after their channels if each reads another one, else by number."""
    if key and len(read) == 1:
        names = [key]
    elif key and len({channels[0] for channels in read if len(channels) == 1}) == len(read):
        names = [f"{channels[0].name}.{key}" for channels in read]
    else:
        names = [f"{key or 'feature'} {number + 1}" for number in range(len(read))]
    for name, channels in zip(names, read, strict=True):
        sources = {channel.source: channel.source_in_words for channel in channels}
        yield Feature(name, name, (*sources,), listing(sources.values(), most=3), key or name)
