from concurrent.futures import CancelledError
from threading import Barrier, Event

import pytest

from kinetrust.runtime.parallel import in_threads, together


def step(work, n_tasks, jobs=2):
    return list(in_threads(lambda _: work(), range(n_tasks), step=None, jobs=jobs))


def test_a_stage_gets_the_threads_of_one_that_has_ended():
    stages, tasks = Barrier(2, timeout=20), Barrier(2, timeout=20)

    def long():
        stages.wait()
        return sorted(step(tasks.wait, 2))

    assert together(lambda: stages.wait() >= 0, long, at_once=True, jobs=2) == (True, [0, 1])


def test_a_stage_that_fails_stops_the_other():
    begun, stopped = Event(), []

    def endless():
        try:
            while True:
                step(begun.set, 1)
        except CancelledError:
            stopped.append(True)

    def failing():
        begun.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        together(failing, endless, at_once=True, jobs=2)
    assert stopped


@pytest.mark.parametrize(("at_once", "jobs"), [(False, 2), (True, 1)])
def test_stages_may_run_in_turn(at_once, jobs):
    order = []
    together(lambda: order.append(0), lambda: order.append(len(order)), at_once=at_once, jobs=jobs)
    assert order == [0, 1]
