"""The run folder. It replaces an earlier run whole or not at all, and nothing else."""

import json
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kinetrust.deployment.stored import PRIVATE_FILE
from kinetrust.models.resuming import FOLDER, remove_expired_fits
from kinetrust.reporting.packing import Json
from kinetrust.reporting.summary import FORMAT
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import naming, numbered, write_new
from kinetrust.runtime.scratch import remove_abandoned, scratch_folder
from kinetrust.runtime.text import listing
from kinetrust.workflow.network_files import EXPLORER_FILE

REPORT, SUMMARY = "report.html", "summary.json"
PREDICTIONS, SETTINGS = "predictions.csv", "settings.toml"
_DRAFT, _JOURNAL = ".kinetrust-draft-", "moves.json"
_PRIVATE_FILES = (PRIVATE_FILE, EXPLORER_FILE)


def unused_folder(stem: str) -> Path:
    """Give `run`, or `run-2` and so on where that is taken. A killed run's folder is not."""
    return next(name for name in numbered(stem) if _is_free(name))


def _is_free(folder: Path) -> bool:
    """Clear what killed runs left in a folder, since no later run may be sent there."""
    if not os.path.lexists(folder):
        return True
    found = {path.name for path in folder.glob("*")}
    _clear_leftovers(folder)
    if found and {path.name for path in folder.glob("*")} <= {FOLDER}:
        return True
    remove_expired_fits(folder)
    return False


def _clear_leftovers(out: Path) -> None:
    remove_abandoned(out, _DRAFT, _undo_swap)
    remove_abandoned(out)
    remove_abandoned(out / FOLDER)


def check_folder(out: Path) -> list[str]:
    """Refuse a place that cannot take a run. Give the files of the earlier run there, if any."""
    nearest = next(path for path in [out, *out.absolute().parents] if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write a run to {out}: {nearest} is not a writable folder. Choose another "
            "--out."
        )
    _clear_leftovers(out)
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
    # A scheduler's request to stop would otherwise end the process with the draft in place.
    with _signals_held(), scratch_folder(out, _DRAFT, _undo_swap) as draft:
        for name, content in contents.items():
            with naming(out / name):
                write_new(draft / name, content, private=name in _PRIVATE_FILES)
        moves = [(name, f"{draft.name}/old {name}") for name in earlier]
        moves += [(f"{draft.name}/{name}", name) for name in names]
        with naming(out):
            # Renamed into place, the journal is whole or absent.
            write_new(draft / f"new {_JOURNAL}", json.dumps(moves))
            (draft / f"new {_JOURNAL}").rename(draft / _JOURNAL)
        for source, target in moves:
            (out / source).replace(out / target)
        (draft / _JOURNAL).unlink()


def _undo_swap(draft: Path) -> None:
    """If a draft's swap began and did not end, put the earlier run back."""
    out, journal = draft.parent, draft / _JOURNAL
    if journal.exists():
        for source, target in reversed(json.loads(journal.read_bytes() or "[]")):
            source, target = out / source, out / target
            inside = {source.parent, target.parent} == {out, draft}
            if inside and target.exists() and not source.exists():
                target.replace(source)
        journal.unlink()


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
