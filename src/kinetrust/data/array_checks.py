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


def checked_samples(x: Any) -> list[Floats]:
    """Give each window as (channels, samples). Only those in a list may differ in length."""
    shape = "(windows, channels, samples), or a list of trials shaped (channels, samples)"
    try:
        with np.errstate(over="ignore"):
            is_list = isinstance(x, list | tuple)
            each = x if is_list else np.array(x, dtype=np.float32, order="C", ndmin=1)
            windows = [np.array(w, np.float32, order="C", copy=is_list or None) for w in each]
    except (TypeError, ValueError) as error:
        raise InputError(f"x must be numbers shaped {shape}: {error}") from None
    if not windows or not all(window.ndim == 2 and window.size for window in windows):
        got = (len(windows), *windows[0].shape) if windows else np.shape(x)
        raise InputError(f"x must be shaped {shape}; got {got}.")
    if len({len(window) for window in windows}) > 1:
        raise InputError(f"x must be shaped {shape}, but they differ in channels. Transpose each.")
    suspects = windows if is_list or not np.isfinite(each).all() else []
    if broken := [place for place, window in enumerate(suspects) if not np.isfinite(window).all()]:
        raise InputError(
            f"x has missing or infinite values in {count(len(broken), 'window')}, first in window "
            f"{broken[0]}. Fill them, or leave those windows out."
        )
    return windows


def one_per_window(values: ArrayLike, name: str, n_windows: int) -> NDArray[np.object_]:
    items = np.asarray(values, dtype=object)
    if items.shape != (n_windows,):
        raise InputError(
            f"{name} must have one entry for each of the {n_windows:,} windows; "
            f"got shape {items.shape}."
        )
    return items


def checked_labels(values: ArrayLike, n_windows: int) -> Texts:
    """A number that is missing becomes the empty label."""
    items = one_per_window(values, "labels", n_windows)
    texts = items.astype(str)
    if not (missing := missing_numbers(np.unique(texts).tolist())):
        return checked_texts(items, "labels", n_windows)
    return np.where(np.isin(texts, [*missing]), "", texts)


def checked_texts(values: ArrayLike, name: str, n_windows: int) -> Texts:
    items = one_per_window(values, name, n_windows)
    texts = items.astype(str)
    if (missing := np.flatnonzero(np.isin(texts, ["", "None", "nan", "<NA>"]))).size:
        for row in missing:
            if not isinstance(items[row], str) or not items[row]:
                raise InputError(f"{name} has no value for window {row}. Every window needs one.")
    return texts
