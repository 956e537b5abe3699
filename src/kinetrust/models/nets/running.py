"""Where and how networks run: the device, seeds, costs, precision, and prediction in batches."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from threading import RLock
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import count

Outcome = TypeVar("Outcome")

# PyTorch's generators belong to the whole process.
_GENERATORS = RLock()
_BATCH_VALUES = {"cpu": 2**18, "cuda": 2**23}
# Fewer rows leave a CPU's fast convolutions unused, and more push a signal out of its cache.
_FEWEST_ROWS, _MOST_SIGNALS_ON_CPU = 16, 32


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_of(module: nn.Module) -> torch.device:
    tensors = chain(module.parameters(), module.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch inside the block, and give the caller its own random state back."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    with _GENERATORS, torch.random.fork_rng(devices):
        torch.manual_seed(seed)
        yield


class Cost(NamedTuple):
    """Where some work ran, for how long, and the peak memory of a GPU's tensors or the process."""

    device: str
    seconds: float
    peak_mib: float | None


def stopwatch(device: torch.device) -> Callable[[], Cost]:
    """Start measuring. The result gives the cost so far."""
    start = time.perf_counter()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)

    def read() -> Cost:
        seconds = time.perf_counter() - start
        if device.type == "cuda":
            name = torch.cuda.get_device_name(device)
            return Cost(name, seconds, torch.cuda.max_memory_allocated(device) / 2**20)
        return Cost(f"a CPU with {count(torch.get_num_threads(), 'thread')}", seconds, _peak_mib())

    return read


def _peak_mib() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def full_precision() -> AbstractContextManager[None]:
    """By default cuDNN rounds to ten bits, which is too coarse for values that must add up."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def side_by_side(work: Callable[[int], Outcome], n_tasks: int, n_threads: int) -> Iterator[Outcome]:
    """Yield `work(0)`, `work(1)` and so on, from threads that divide PyTorch's among them."""
    if n_threads == 1:
        yield from map(work, range(n_tasks))
        return
    n_cores = torch.get_num_threads()

    def take_share() -> None:
        # Asking first keeps PyTorch from setting this thread up again later.
        torch.get_num_threads()
        torch.set_num_threads(n_cores // n_threads)

    pool = ThreadPoolExecutor(n_threads, initializer=take_share)
    try:
        yield from pool.map(work, range(n_tasks))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(n_cores)


def in_batches(
    function: Callable[..., Tensor], device: torch.device, x: Floats | Tensor, *more: Tensor
) -> Tensor:
    """Apply a function to a few rows of `x` and of `more` at a time, without gradients."""
    rows = as_tensor(x)
    size = max(_FEWEST_ROWS, _BATCH_VALUES[device.type] // rows[0].numel())
    if device.type == "cpu" and rows.ndim > 2:
        size = min(size, _MOST_SIGNALS_ON_CPU)
    batches = zip(*(tensor.split(size) for tensor in (rows, *more)), strict=True)
    with torch.no_grad(), full_precision():
        return torch.cat([function(*(t.to(device) for t in batch)).cpu() for batch in batches])


def as_tensor(x: Floats | Tensor) -> Tensor:
    """Share an array's memory, unless it is read-only, which PyTorch cannot promise to respect."""
    if isinstance(x, Tensor):
        return x
    return torch.from_numpy(x.astype("float32", order="C", copy=not x.flags.writeable))
