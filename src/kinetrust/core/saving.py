"""Writes a file so that an earlier one is replaced only once the new one is whole."""

from pathlib import Path
from tempfile import TemporaryDirectory


def replace_whole(target: Path, content: str | bytes) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        draft = Path(folder) / target.name
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        return draft.replace(target)
