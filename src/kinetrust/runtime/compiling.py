"""How kernels are compiled. Numba is slow to import, so only the modules of kernels import this."""

from collections.abc import Callable
from typing import Any

from numba import njit

# The kernels allocate nothing, so Numba's reference counting, which would cost more than a small
# split, is off. No fastmath flag here lets the compiler assume that NaN does not occur.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    cache=True, nogil=True, **_OPTIONS
)
inlined = njit(inline="always")
