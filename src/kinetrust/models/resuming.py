"""Keeps each finished fit of a run on disk, so that a run that was killed need not repeat it.

A fit's file is named by a hash of all that it depends on, so a stale one is never found.
"""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from zipfile import BadZipFile

import joblib
import numpy as np
import sklearn
from sklearn.base import clone

from kinetrust._version import __version__
from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimator
from kinetrust.core.progress import announce
from kinetrust.core.saving import replace_whole
from kinetrust.models.anatomy import last_step, prediction_steps
from kinetrust.models.networks import is_network
from kinetrust.models.storing import dump_steps, load_estimator

FOLDER = ".kinetrust-folds"
# A quicker fit is repeated sooner than it is saved and read.
WORTH_KEEPING_S = 1.0

_VERSIONS = __version__, np.__version__, sklearn.__version__
_folder: ContextVar[Path | None] = ContextVar("finished fits", default=None)


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    """Keep the block's fits in a run folder, until the block has come to its end."""
    token = _folder.set(out / FOLDER)
    try:
        yield
    finally:
        _folder.reset(token)
    shutil.rmtree(out / FOLDER, ignore_errors=True)


def remembered(
    fit: Callable[[], Estimator], estimator: Estimator, seed: int, *arrays: Floats | Ints
) -> Estimator:
    """Give `fit()`, which fits this estimator on these arrays, or an earlier run's result."""
    # Only a plain network can save itself: not one in a pipeline, or a federation with its traffic.
    network = last_step(estimator)
    is_savable = not is_network(network) or (
        network is estimator and not hasattr(network, "rounds")
    )
    if (folder := _folder.get()) is None or not is_savable:
        return fit()
    shapes = [(own.shape, own.dtype.str) for own in arrays]
    digest = hashlib.sha256(joblib.hash((estimator, seed, shapes, _VERSIONS), "sha1").encode())
    for own in arrays:
        digest.update(np.ascontiguousarray(own).data)
    path = folder / digest.hexdigest()
    # A file that cannot be read is fitted again.
    with suppress(OSError, ValueError, KeyError, BadZipFile):
        saved = path.read_bytes()
        fitted = (
            clone(estimator).restore(saved)
            if is_network(estimator)
            else load_estimator(saved, path)
        )
        announce("Resuming from finished folds", 1, 1)
        return fitted
    start = time.perf_counter()
    fitted = fit()
    if time.perf_counter() - start >= WORTH_KEEPING_S:
        replace_whole(
            path, fitted.state() if is_network(fitted) else dump_steps(prediction_steps(fitted))
        )
    return fitted
