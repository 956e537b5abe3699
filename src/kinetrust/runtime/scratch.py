"""Temporary folders that only their owner can read, and that do not outlast a killed process.

A process holds a lock in its folder. The system frees the lock however the process ends, so the
next one that comes by can tell a leftover from a folder in use.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

from filelock import FileLock

PARTIAL = ".kinetrust-partial-"
_LOCK = ".lock"
# An empty folder may be so new that its maker has yet to lock it.
_TIME_TO_LOCK_S = 60
Rescue = Callable[[Path], None]


@contextmanager
def scratch_folder(
    parent: Path | None = None, prefix: str = PARTIAL, rescue: Rescue = lambda folder: None
) -> Iterator[Path]:
    """Give a new folder in `parent`, or among the system's temporary files.

    `rescue` takes out what must be kept. If it fails, the folder is left for a later try.
    """
    parent = parent or Path(gettempdir())
    remove_abandoned(parent, prefix, rescue)
    folder = Path(mkdtemp(dir=parent, prefix=prefix))
    lock = FileLock(folder / _LOCK, mode=0o600)
    try:
        lock.acquire()
        yield folder
    finally:
        try:
            rescue(folder)
        finally:
            lock.release()
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(
    parent: Path, prefix: str = PARTIAL, rescue: Rescue = lambda folder: None
) -> None:
    """Remove the scratch folders of dead processes, after `rescue` has seen each."""
    for folder in list(parent.glob(f"{prefix}*")):
        # It is locked, or another user's, or has just gone.
        with suppress(OSError):
            is_empty = all(path.name == _LOCK for path in folder.iterdir())
            is_new = time.time() - folder.stat().st_mtime < _TIME_TO_LOCK_S
            if folder.is_symlink() or (is_empty and is_new):
                continue
            with FileLock(folder / _LOCK, timeout=0, mode=0o600):
                rescue(folder)
            shutil.rmtree(folder)
