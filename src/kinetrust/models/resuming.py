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


def fingerprint(*arrays: Floats | Ints) -> str:
    """Give a hash of arrays, or nothing where no fit is kept."""
    if _folder.get() is None:
        return ""
    digest = hashlib.sha256()
    for own in arrays:
        digest.update(f"{own.shape}{own.dtype.str}".encode())
        digest.update(np.ascontiguousarray(own).data)
    return digest.hexdigest()


def remembered(
    fit: Callable[[], list[Estimator]], estimator: Estimator, n_fits: int, *inputs: object
) -> list[Estimator]:
    """Give `fit()`, or an earlier run's result. It depends only on the estimator and `inputs`."""
    # Only a plain network can save itself: not one in a pipeline, or a federation with its traffic.
    network = last_step(estimator)
    is_savable = not is_network(network) or (
        network is estimator and not hasattr(network, "rounds")
    )
    if (folder := _folder.get()) is None or not is_savable:
        return fit()
    digest = joblib.hash((estimator, inputs, _VERSIONS), "sha1")
    paths = [folder / f"{digest}-{place}" for place in range(n_fits)]
    # A file that cannot be read is fitted again.
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        fitted = [
            clone(estimator).restore(path.read_bytes())
            if is_network(estimator)
            else load_estimator(path.read_bytes(), path)
            for path in paths
        ]
        announce("Resuming from finished folds", 1, 1)
        return fitted
    start = time.perf_counter()
    fitted = fit()
    if time.perf_counter() - start >= WORTH_KEEPING_S:
        for path, own in zip(paths, fitted, strict=False):
            replace_whole(
                path, own.state() if is_network(own) else dump_steps(prediction_steps(own))
            )
    return fitted
