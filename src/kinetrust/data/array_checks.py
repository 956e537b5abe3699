"""Checks windows of sensors that come as arrays, and their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinetrust.data.amounts import missing_numbers
from kinetrust.data.channels import Channel, describe_channels
from kinetrust.runtime.arrays import Floats, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count


def checked_channels(
    given: list[str | Channel] | None, windows: Sequence[Floats]
) -> tuple[Channel, ...]:
    unnamed = [f"channel {i + 1}" for i in range(len(windows[0]))]
    table = describe_channels(unnamed if given is None else given)
    if len(table) != len(unnamed):
        raise InputError(
            f"Got {count(len(table), 'channel name')} for x shaped "
            f"{(len(windows), *windows[0].shape)}. x must be (windows, channels, samples); swap "
            "its last two axes if needed."
        )
    return table


def checked_samples(x: Any) -> Floats:
    try:
        with np.errstate(over="ignore"):
            values = np.array(x, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"x must be numbers shaped (windows, channels, samples): {error}"
        ) from None
    if values.ndim != 3 or not values.size:
        raise InputError(f"x must be shaped (windows, channels, samples); got {values.shape}.")
    if (broken := np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))).size:
        raise InputError(
            f"x has missing or infinite values in {count(len(broken), 'window')}, first in window "
            f"{broken[0]}. Fill them, or leave those windows out."
        )
    return values


def _one_each(values: ArrayLike, name: str, n_windows: int) -> NDArray[np.object_]:
    items = np.asarray(values, dtype=object)
    if items.shape != (n_windows,):
        raise InputError(
            f"{name} must have one entry for each of the {n_windows:,} windows; "
            f"got shape {items.shape}."
        )
    return items


def checked_labels(values: ArrayLike, n_windows: int) -> Texts:
    """A number that is missing becomes the empty label."""
    items = _one_each(values, "labels", n_windows)
    texts = items.astype(str)
    if not (missing := missing_numbers(np.unique(texts).tolist())):
        return checked_texts(items, "labels", n_windows)
    return np.where(np.isin(texts, [*missing]), "", texts)


def checked_texts(values: ArrayLike, name: str, n_windows: int) -> Texts:
    items = _one_each(values, name, n_windows)
    texts = items.astype(str)
    if (missing := np.flatnonzero(np.isin(texts, ["", "None", "nan", "<NA>"]))).size:
        for row in missing:
            if not isinstance(items[row], str) or not items[row]:
                raise InputError(f"{name} has no value for window {row}. Every window needs one.")
    return texts
