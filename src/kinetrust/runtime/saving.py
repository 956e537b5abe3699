"""Writes files without losing earlier ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from kinetrust.runtime.scratch import scratch_folder


def numbered(stem: str, suffix: str = "") -> Iterator[Path]:
    """Yield `run`, `run-2`, `run-3` and so on."""
    return (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in count(1))


def replace_whole(target: Path, content: str | bytes, *, private: bool = False) -> Path:
    """Replace an earlier file only once the new one is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with naming(target), scratch_folder(target.parent) as folder:
        write_new(folder / "draft", content, private=private)
        return (folder / "draft").replace(target)


def write_new(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Write a file through to the disk. A private one is its owner's alone from the start."""
    mode = 0o600 if private else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        # Text from a command line may hold bytes that are not UTF-8.
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def naming(target: Path) -> Iterator[None]:
    """Name the user's file in an error. A full disk names none, and a draft means nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
