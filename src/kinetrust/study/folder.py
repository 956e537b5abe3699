"""The run folder. It replaces an earlier run whole or not at all, and nothing else."""

import json
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from kinetrust.core.errors import InputError
from kinetrust.core.saving import numbered
from kinetrust.core.text import listing
from kinetrust.models.resuming import FOLDER
from kinetrust.reporting.summary import FORMAT, Json

REPORT, SUMMARY = "report.html", "summary.json"
_DRAFT, _JOURNAL = ".kinetrust-draft-", "moves.json"


def unused_folder(stem: str) -> Path:
    """Give `run`, or `run-2` and so on where that is taken. A killed run's folder is not."""
    return next(
        name
        for name in numbered(stem)
        if not os.path.lexists(name) or [own.name for own in name.glob("*")] == [FOLDER]
    )


def check_folder(out: Path) -> list[str]:
    """Refuse a place that cannot take a run. Give the files of the earlier run there, if any."""
    nearest = next(path for path in [out, *out.absolute().parents] if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write a run to {out}: {nearest} is not a writable folder. Choose another "
            "--out."
        )
    for journal in list(out.glob(f"{_DRAFT}*/{_JOURNAL}")):
        _discard(journal.parent)
    present = [path.name for path in out.iterdir() if path.name[0] != "."] if out.is_dir() else []
    if not present:
        return []
    try:
        summary = json.loads((out / SUMMARY).read_bytes())
        newer, files = (
            summary["format"] > FORMAT,
            [name for name in present if name in summary["files"]],
        )
        summary["kinetrust"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{out} holds files that are not a Kinetrust run's "
            f"({listing(sorted(present), most=3)}). Choose a new or empty folder for --out."
        ) from None
    if newer:
        raise InputError(f"{out} holds a run of a newer Kinetrust. Choose another --out.")
    return files


def write_folder(out: Path, files: Mapping[str, str | bytes], summary: Json) -> None:
    names = [*files, SUMMARY]
    contents = {
        **files,
        SUMMARY: json.dumps({**summary, "files": names}, indent=1, allow_nan=False) + "\n",
    }
    earlier = check_folder(out)
    if foreign := [name for name in names if name not in earlier and os.path.lexists(out / name)]:
        raise InputError(
            f"{out} holds {listing(foreign)}, which no run wrote. Choose another --out."
        )
    out.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(dir=out, prefix=_DRAFT))
    moves = [(name, f"{draft.name}/old {name}") for name in earlier]
    moves += [(f"{draft.name}/{name}", name) for name in names]
    try:
        for name, content in contents.items():
            _write_through(draft / name, content)
        with _signals_held():
            _write_through(draft / _JOURNAL, json.dumps(moves))
            for source, target in moves:
                (out / source).replace(out / target)
            (draft / _JOURNAL).unlink()
    finally:
        _discard(draft)


def _write_through(path: Path, content: str | bytes) -> None:
    with path.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def _discard(draft: Path) -> None:
    """Remove a draft. If its swap began and did not end, first put the earlier run back."""
    out, journal = draft.parent, draft / _JOURNAL
    if journal.exists():
        for source, target in reversed(json.loads(journal.read_bytes() or "[]")):
            source, target = out / source, out / target
            inside = {source.parent, target.parent} == {out, draft}
            if inside and target.exists() and not source.exists():
                target.replace(source)
    shutil.rmtree(draft)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Let Ctrl-C or a request to stop take effect only after the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {
        stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in stops
    }
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in received:
            signal.raise_signal(number)
