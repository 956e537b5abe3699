"""One way to spread work over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from kinetrust.core.errors import InputError
from kinetrust.core.progress import track

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def count_workers(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be 1 or more, or left out for all cores; got {jobs}.")
    return jobs


def in_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], *, step: str, jobs: int | None
) -> Iterator[Outcome]:
    """Yield `work(task)` for each task, in order.

    Each task gets one BLAS thread, so the cores are not oversubscribed and the results do not
    depend on `jobs`.
    """
    libraries = ThreadpoolController()
    # OpenMP's limit holds only in the thread that sets it.
    limit_openmp = partial(libraries.limit, limits=1, user_api="openmp")
    pool = ThreadPoolExecutor(count_workers(jobs), initializer=limit_openmp)
    with libraries.limit(limits=1, user_api="blas"):
        try:
            yield from track(pool.map(work, tasks), step, len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)
