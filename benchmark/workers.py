"""The processes that tasks run in."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import loky

from compbench.benchmark.errors import CompbenchError

STALL_SECONDS = 600.0
TASKS_AHEAD_PER_WORKER = 3
GO_ON = "Run the same command again to go on from where it stopped."

# There is a worker for each core already, so threads inside one only get in the way.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    start: Callable[..., Future[Any]]
    queue_length: int
    patience_seconds: float | None

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        with _crashes_explained():
            return self.start(function, *arguments)

    def result(self, task: Future[T]) -> T:
        with _crashes_explained():
            try:
                return task.result(self.patience_seconds)
            except TimeoutError:
                if task.done():
                    raise
                raise CompbenchError(f"a worker hung: no result in {self.patience_seconds:g} s. {GO_ON}") from None


@contextmanager
def _crashes_explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise CompbenchError(f"a worker crashed or was killed, perhaps for lack of memory. {GO_ON}") from None


@contextmanager
def local_workers(count: int | None) -> Iterator[Workers]:
    """loky starts fresh processes, as EGL, h5py and OpenCV need, and does not run the user's script again."""
    if count is not None and count < 1:
        raise CompbenchError(f"the number of workers must be at least 1, not {count}.")
    count = count or loky.cpu_count()
    earlier_threads = set(threading.enumerate())
    executor = loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield Workers(executor.submit, TASKS_AHEAD_PER_WORKER * count, STALL_SECONDS)
    finally:
        executor.shutdown(kill_workers=True)
        # loky does not wait for the thread that frees its semaphores, and warns of a leak if Python exits first.
        for thread in set(threading.enumerate()) - earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)  # It never ends if it was sending a large task to a killed worker.


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
