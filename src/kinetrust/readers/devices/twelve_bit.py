"""Signed 12-bit values, packed two to three bytes with the highest bit first."""

import numpy as np
from numpy.typing import NDArray


def twelve_bit_values(data: NDArray[np.uint8]) -> NDArray[np.int16]:
    """Unpack along the last axis. A last half byte is left over."""
    values = np.empty((*data.shape[:-1], data.shape[-1] * 2 // 3), np.int16)
    # Each value is moved to the top of 16 bits, so that shifting it back extends its sign.
    first, second = values[..., ::2], values[..., 1::2]
    first[:] = data[..., :-1:3].astype(np.int16) << 8 | data[..., 1::3]
    second[:] = data[..., 1:-1:3].astype(np.int16) << 12 | data[..., 2::3].astype(np.int16) << 4
    return np.right_shift(values, 4, out=values)
