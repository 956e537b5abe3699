"""Keeps each finished fit of a run on disk, so that a run that was killed need not repeat it.

A fit's file is named by a hash of all that it depends on, so a stale one is never found.
"""

import hashlib
import shutil
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn
from sklearn.base import clone

from kinetrust._version import __version__
from kinetrust.models.capabilities import model_tags
from kinetrust.models.integrity import expect
from kinetrust.models.introspection import prediction_steps
from kinetrust.models.storing import dump_steps, load_estimator, refusing_damage
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import are_kept
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.progress import announce
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.scratch import PARTIAL, remove_abandoned
from kinetrust.runtime.spill import is_spilled
from kinetrust.runtime.stand_ins import Patched
from kinetrust.tasks.predictions import Estimator

FOLDER = ".kinetrust-folds"
# A quicker fit is repeated sooner than it is saved and read.
WORTH_KEEPING_S = 1.0
# Some fits hold training rows, so those of a run that nobody resumed must not stay for good.
_EXPIRY_S = 7 * 24 * 3600

_HASHED_AT_ONCE, _STEP = 2**25, "Preparing to resume"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_VERSIONS = __version__, np.__version__, sklearn.__version__
_digests: dict[int, bytes] = {}
_folder: ContextVar[Path | None] = ContextVar("finished fits", default=None)


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    """Keep the block's fits in a run folder, until the block has come to its end."""
    token = _folder.set(out / FOLDER)
    try:
        yield
    finally:
        _folder.reset(token)
    _remove_fits(out / FOLDER)


def remove_expired_fits(out: Path) -> None:
    with suppress(OSError):
        if time.time() - (out / FOLDER).stat().st_mtime > _EXPIRY_S:
            _remove_fits(out / FOLDER)


def _remove_fits(folder: Path) -> None:
    """Another run may share the folder, so the fit that it is writing stays."""
    if folder.is_symlink():
        return
    remove_abandoned(folder)
    with suppress(OSError):
        for path in list(folder.iterdir()):
            if path.is_file():
                path.unlink(missing_ok=True)
            elif not path.name.startswith(PARTIAL):
                shutil.rmtree(path)
        folder.rmdir()


def fingerprint(*arrays: Floats | Ints) -> str:
    """Give a hash of arrays, or nothing where no fit is kept."""
    if _folder.get() is None:
        return ""
    return hashlib.sha256(b"".join(map(_digest, arrays))).hexdigest()


def _digest(array: Any) -> bytes:
    if isinstance(array, Patched):
        return b"".join(map(_digest, (array.table, array.replaced, array.new)))
    if (known := _digests.get(id(array))) is not None:
        return known
    digest = hashlib.sha256(f"{array.shape}{array.dtype.str}".encode())
    flat = np.ascontiguousarray(array.map(_hash_rows) if are_kept(array) else array).reshape(-1)
    first, *others = np.split(flat, range(_HASHED_AT_ONCE, flat.size, _HASHED_AT_ONCE))
    digest.update(first.data)
    parts = [part.data for part in others]
    for hashed in in_threads(hashlib.sha256, parts, step=_STEP, jobs=None) if parts else ():
        digest.update(hashed.digest())
    # Hashing a table in a file takes seconds, and several protocols ask for it.
    if is_spilled(array):
        _digests[id(array)] = digest.digest()
        weakref.finalize(array, _digests.pop, id(array), None)
    return digest.digest()


def _hash_rows(table: Floats) -> Any:
    """Eight bytes stand for each row that a worker keeps."""
    rows = np.ascontiguousarray(table)
    return np.array([hashlib.sha256(row.data).digest()[:8] for row in rows], "S8")


def cached_fit(
    fit: Callable[[], list[Estimator]],
    estimator: Estimator,
    n_fits: int,
    inputs: Callable[[], object] = tuple,
) -> list[Estimator]:
    """Give `fit()`, or an earlier run's result. It depends only on the estimator and `inputs()`.

    Those are asked for only if a fit is looked up or kept, which a quick run never does.
    """
    # Only a plain network can save itself: not one in a pipeline, or a federation with its traffic.
    tags = model_tags(estimator)
    is_savable = not tags.costly or (tags.network and not tags.federated)
    if (folder := _folder.get()) is None or not is_savable:
        return fit()

    @cache
    def paths() -> list[Path]:
        digest = joblib.hash((estimator, inputs(), _VERSIONS), "sha1")
        return [folder / f"{digest}-{place}" for place in range(n_fits)]

    # A file that cannot be read is fitted again.
    with suppress(OSError, InputError):
        if folder.exists():
            fitted = [_read(path, estimator) for path in paths()]
            announce("Resuming from finished folds", 1, 1)
            return fitted
    start = time.perf_counter()
    fitted = fit()
    if time.perf_counter() - start >= WORTH_KEEPING_S:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path, model in zip(paths(), fitted, strict=False):
            state = model.state() if tags.network else dump_steps(prediction_steps(model))
            replace_whole(path, _checksum(path, state) + state, private=True)
    return fitted


def _read(path: Path, estimator: Estimator) -> Estimator:
    content = path.read_bytes()
    checksum, state = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    with refusing_damage(path):
        # Changed weights, or another fold's, would make a model that is valid but wrong.
        expect(checksum == _checksum(path, state), "checksum")
        if model_tags(estimator).network:
            return clone(estimator).restore(state)
        return load_estimator(state, path)


def _checksum(path: Path, state: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + state).digest()
