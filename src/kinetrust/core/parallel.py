"""One way to spread work over the cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from kinetrust.core.errors import InputError
from kinetrust.core.progress import track

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_inside = ContextVar("inside a task", default=False)


def count_workers(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be 1 or more, or left out for all cores; got {jobs}.")
    return jobs


@lru_cache(maxsize=1)
def _threaded_libraries(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def in_turn() -> Iterator[None]:
    """Keep the tasks inside the block on the caller's thread, with no limit on their own."""
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


def in_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], *, step: str, jobs: int | None
) -> Iterator[Outcome]:
    """Yield `work(task)` for each task, in order.

    Each task gets one BLAS thread, so the cores are not oversubscribed and the results do not
    depend on `jobs`.
    """
    if _inside.get():
        # Work within a task stays on that task's thread.
        yield from map(work, tasks)
        return
    libraries = _threaded_libraries(len(sys.modules))

    def set_up_thread() -> None:
        _inside.set(True)
        # OpenMP's limit holds only in the thread that sets it.
        libraries.limit(limits=1, user_api="openmp")

    pool = ThreadPoolExecutor(count_workers(jobs), initializer=set_up_thread)
    with libraries.limit(limits=1, user_api="blas"):
        try:
            yield from track(pool.map(work, tasks), step, len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)
