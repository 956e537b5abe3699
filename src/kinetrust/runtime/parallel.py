"""One way to spread work over the cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from threading import Event, Semaphore
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from kinetrust.runtime.context import setting
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.memory import reuse_freed_memory
from kinetrust.runtime.progress import track

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Other = TypeVar("Other")

# By default a thread that is back from NumPy waits 5 ms for one that runs Python.
_SWITCH_S = 2e-4

_inside = ContextVar("inside a task", default=False)
_default_jobs: ContextVar[int | None] = ContextVar("default jobs", default=None)
_extra_threads = ContextVar("threads beyond the cores", default=0)
_cores: ContextVar[Semaphore | None] = ContextVar("free cores", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("the other stage has failed", default=None)


def count_workers(jobs: int | None) -> int:
    jobs = _default_jobs.get() if jobs is None else jobs
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be 1 or more, or left out for all cores; got {jobs}.")
    return jobs


@lru_cache(maxsize=1)
def _threaded_libraries(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def in_turn() -> AbstractContextManager[None]:
    """Keep the tasks inside the block on the caller's thread, with no limit on their own."""
    return setting(_inside, True)


def at_most(jobs: int | None) -> AbstractContextManager[None]:
    """Let steps that are given no `jobs` of their own use this many threads."""
    return setting(_default_jobs, jobs)


def extra_threads(n_threads: int) -> AbstractContextManager[None]:
    """Start this many more tasks than there are cores, for tasks that are mostly `waiting`."""
    return setting(_extra_threads, n_threads)


@contextmanager
def waiting() -> Iterator[None]:
    """Let another task have this one's core."""
    if cores := _cores.get():
        cores.release()
    try:
        yield
    finally:
        if cores:
            cores.acquire()


@contextmanager
def as_one_task() -> Iterator[None]:
    """Give a call in a cluster's worker the limits that it would have had here."""
    # They stay, since lifting them would also lift them for the worker's other calls.
    _threaded_libraries(len(sys.modules)).limit(limits=1)
    with in_turn():
        yield


def in_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], *, step: str | None, jobs: int | None
) -> Iterator[Outcome]:
    """Yield `work(task)` for each task, in order.

    Each task gets one BLAS thread, so the cores are not oversubscribed and the results do not
    depend on `jobs`.
    """
    reuse_freed_memory()
    if _inside.get():
        # Work within a task stays on that task's thread.
        yield from map(work, tasks)
        return
    libraries, n_workers = _threaded_libraries(len(sys.modules)), count_workers(jobs)
    cores, context = _cores.get() or Semaphore(n_workers), copy_context()

    def run(task: Task) -> Outcome:
        _inside.set(True)
        _cores.set(cores)
        if (abandoned := _abandoned.get()) and abandoned.is_set():
            raise CancelledError
        with cores:
            return work(task)

    def set_up_thread() -> None:
        # OpenMP's limit holds only in the thread that sets it.
        libraries.limit(limits=1, user_api="openmp")

    pool = ThreadPoolExecutor(n_workers + _extra_threads.get(), initializer=set_up_thread)
    with libraries.limit(limits=1, user_api="blas"):
        try:
            outcomes = pool.map(lambda task: context.copy().run(run, task), tasks)
            yield from track(outcomes, step, len(tasks)) if step else outcomes
        finally:
            pool.shutdown(cancel_futures=True)


def together(
    first: Callable[[], Outcome],
    second: Callable[[], Other],
    *,
    at_once: bool,
    jobs: int | None = None,
) -> tuple[Outcome, Other]:
    """Run two independent stages, if `at_once` so that neither's serial parts leave cores idle.

    While both run, each one's steps get half of the threads.
    """
    if not at_once or _inside.get():
        return first(), second()
    n_workers, abandoned = count_workers(jobs), Event()
    shares = n_workers - n_workers // 2, n_workers // 2
    cores = [Semaphore(share) for share in shares]

    def run(place: int, stage: Callable[[], Task]) -> Task:
        try:
            with setting(_cores, cores[place]), setting(_abandoned, abandoned):
                return stage()
        finally:
            cores[1 - place].release(shares[place])

    with _threaded_libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
        if n_workers == 1:
            return first(), second()
        with _switching_quickly(), ThreadPoolExecutor(1) as pool:
            other = pool.submit(copy_context().run, run, 1, second)
            try:
                return run(0, first), other.result()
            finally:
                abandoned.set()


@contextmanager
def _switching_quickly() -> Iterator[None]:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def for_each(work: Callable[[Task], None], tasks: Sequence[Task]) -> None:
    """Do the parts of one step on all cores, without a word on progress."""
    if len(tasks) == 1:
        work(tasks[0])
    else:
        list(in_threads(work, tasks, step=None, jobs=None))


def one_ahead(items: Iterator[Outcome]) -> Iterator[Outcome]:
    """Yield `items`, none of which is None, making each while the one before it is used."""
    if _inside.get() or count_workers(None) == 1:
        yield from items
        return
    context = copy_context()

    def make() -> Outcome | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item
