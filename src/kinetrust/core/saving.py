"""Writes files without losing earlier ones."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory


def numbered(stem: str, suffix: str = "") -> Iterator[Path]:
    """Yield `run`, `run-2`, `run-3` and so on."""
    return (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in count(1))


def replace_whole(target: Path, content: str | bytes) -> Path:
    """Replace an earlier file only once the new one is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        draft = Path(folder) / target.name
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        return draft.replace(target)
