"""Hints to glibc's allocator. Touching fresh memory costs more than most array operations do."""

import ctypes
import sys
from functools import cache

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_one_heap() -> None:
    """Let each thread reuse what another has freed. This is for the whole process."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


@cache
def reuse_freed_memory() -> None:
    """Spare temporary arrays their page faults, which take a third of features' time.

    glibc gives freed memory back to the system unless it has seen a larger block freed, of up to
    32 MB. This one is never touched, and costs other allocators nothing.
    """
    bytes(31 * 2**20)
