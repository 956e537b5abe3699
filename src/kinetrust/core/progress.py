"""Progress of long steps. The library is silent until someone listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener(step, done, total)` as the steps inside the block advance."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(step: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(step, done, total)


def track(items: Iterable[Item], step: str, total: int) -> Iterator[Item]:
    announce(step, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        announce(step, done, total)
