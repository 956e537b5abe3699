"""Runs calls in another process, for compiled libraries that a damaged file can crash or hang."""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


class IsolatedError(Exception):
    """The call raised an error, crashed, or went past its limit of time or memory."""


class _Worker:
    """One process serves all calls, since it takes longer to start than most of them take."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: object) -> tuple[Any, str]:
        with self._lock:
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            )
            assert self._process.stdin and self._process.stdout  # noqa: PT018
            result, error = None, "its reader crashed, or took too long"
            try:
                with suppress(EOFError, OSError, pickle.UnpicklingError):
                    pickle.dump(request, self._process.stdin)
                    self._process.stdin.flush()
                    result, error = pickle.load(self._process.stdout)
            finally:
                # After an error, a library's memory may be corrupt.
                if error:
                    self.stop()
            return result, error

    def stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = None


_worker = _Worker()
atexit.register(_worker.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.__init__)  # type: ignore[misc]


def isolated(
    function: Callable[..., Outcome], *arguments: object, seconds: float, n_bytes: int
) -> Outcome:
    """Call a module's function. On Linux it may take `n_bytes` of memory beyond its imports'."""
    result, error = _worker.ask((function, arguments, seconds, n_bytes))
    if error:
        raise IsolatedError(error)
    return result


def _limit_memory(n_bytes: int | None) -> None:
    if sys.platform == "linux":
        import resource

        most = limit = resource.getrlimit(resource.RLIMIT_AS)[1]
        if n_bytes:
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            limit = used + n_bytes if most == resource.RLIM_INFINITY else min(used + n_bytes, most)
        resource.setrlimit(resource.RLIMIT_AS, (limit, most))


def _serve() -> None:
    # Whatever a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        function, arguments, seconds, n_bytes = pickle.load(sys.stdin.buffer)
        # This watchdog needs no interpreter lock, which a hung library would hold.
        faulthandler.dump_traceback_later(seconds, exit=True)
        _limit_memory(n_bytes)
        try:
            answer = function(*arguments), ""
        except Exception as error:
            answer = None, str(error) or type(error).__name__
        faulthandler.cancel_dump_traceback_later()
        _limit_memory(None)
        pickle.dump(answer, answers, protocol=5)
        answers.flush()


if __name__ == "__main__":
    _serve()
