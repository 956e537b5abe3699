"""Numbers in the forms in which a page holds them."""

import base64
from typing import Any

import numpy as np

from kinetrust.runtime.arrays import Floats

Json = dict[str, Any]

_MOST_MOMENTS = 300


def rounded(values: Floats) -> list[float]:
    """Keep four significant digits of the largest value, which is all that a figure shows."""
    digits = 3 - int(np.floor(np.log10(np.abs(values).max(initial=0) or 1)))
    return values.astype(float).round(digits).tolist()


def percentiles(values: Floats) -> list[float]:
    """Only ranks reach the page, never a feature's own values."""
    order = np.sort(values[~np.isnan(values)])
    middle = (np.searchsorted(order, values) + np.searchsorted(order, values, "right")) / 2
    return np.where(np.isnan(values), 50, 100 * middle / max(len(order), 1)).round().tolist()


def packed_in_time(values: Floats, kind: str = "int16") -> Json:
    """Pack SHAP values whose last axis is time, summing neighbours beyond what a plot can show."""
    stride = -(-values.shape[-1] // _MOST_MOMENTS)
    return packed(np.add.reduceat(values, range(0, values.shape[-1], stride), axis=-1), kind)


def packed(values: Floats, kind: str = "int8") -> Json:
    """Give a large array in base 64: as `float32`, or as `int8` or `int16` times a scale."""
    scale = 1.0
    if kind != "float32":
        scale = float(np.abs(values).max(initial=0) or 1) / np.iinfo(kind).max
        values = (values / scale).round()
    data = values.astype(np.dtype(kind).newbyteorder("<")).tobytes()
    return {
        "kind": kind,
        "shape": values.shape,
        "scale": scale,
        "data": base64.b64encode(data).decode(),
    }
