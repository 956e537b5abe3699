"""Where and how networks run: the device, seeds, precision, and prediction in batches."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import RLock

import torch
from torch import Tensor, nn

from kinetrust.core.arrays import Floats

# PyTorch's generators belong to the whole process.
_GENERATORS = RLock()
_BATCH_VALUES = {"cpu": 2**18, "cuda": 2**23}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_of(module: nn.Module) -> torch.device:
    return next((own.device for own in module.state_dict().values()), torch.device("cpu"))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch inside the block, and give the caller its own random state back."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    with _GENERATORS, torch.random.fork_rng(devices):
        torch.manual_seed(seed)
        yield


def full_precision() -> AbstractContextManager[None]:
    """By default cuDNN rounds to ten bits, which is too coarse for values that must add up."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def in_batches(
    function: Callable[..., Tensor], device: torch.device, x: Floats | Tensor, *more: Tensor
) -> Tensor:
    """Apply a function to a few rows of `x` and of `more` at a time, without gradients."""
    rows = as_tensor(x)
    size = max(1, _BATCH_VALUES[device.type] // rows[0].numel())
    batches = zip(*(own.split(size) for own in (rows, *more)), strict=True)
    with torch.no_grad(), full_precision():
        return torch.cat([function(*(own.to(device) for own in batch)).cpu() for batch in batches])


def as_tensor(x: Floats | Tensor) -> Tensor:
    """Share an array's memory, unless it is read-only, which PyTorch cannot promise to respect."""
    if isinstance(x, Tensor):
        return x
    return torch.from_numpy(x.astype("float32", order="C", copy=not x.flags.writeable))
