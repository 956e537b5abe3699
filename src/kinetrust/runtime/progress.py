"""Progress of long steps. Outside a notebook, the library is silent until someone listens."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from importlib import import_module
from threading import current_thread, main_thread
from typing import Any, TypeVar

from kinetrust.runtime.context import setting

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]

_MOMENT_S = 0.5
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listening(listener: Listener) -> AbstractContextManager[None]:
    """Call `listener(step, done, total)` as the steps inside the block advance."""
    return setting(_listener, listener)


class _NotebookLine:
    """One line under the running cell, for as long as a step takes over a moment."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._cell, self._text, self._due = 0, "", 0.0

    def show(self, step: str, done: int, total: int) -> None:
        text, now = f"{step}: {done / total:.0%}" if 0 < done < total else "", time.monotonic()
        if text and now < self._due:
            return
        self._due, ipython = now + _MOMENT_S, import_module("IPython")
        if text != self._text and (shell := ipython.get_ipython()):
            if self._handle and self._cell == shell.execution_count:
                self._handle.update({"text/plain": text}, raw=True)
            else:
                self._handle = ipython.display.display(
                    {"text/plain": text}, raw=True, display_id=True
                )
            self._cell, self._text = shell.execution_count, text


_line = _NotebookLine()


def announce(step: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(step, done, total)
    elif "ipykernel" in sys.modules and current_thread() is main_thread():
        _line.show(step, done, total)


def track(items: Iterable[Item], step: str, total: int) -> Iterator[Item]:
    announce(step, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        announce(step, done, total)
