"""The processes that tasks run in: on this machine, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import loky

from compbench import __version__
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.extras import optional_imports

STALL_SECONDS = 600.0
TASKS_AHEAD_PER_WORKER = 3
CONNECT_SECONDS = 15
MIN_CLUSTER_QUEUE = 256  # Enough to occupy workers that join later.
GO_ON = "Run the same command again to go on from where it stopped."

# There is a worker for each core already, so threads inside one only get in the way.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

T = TypeVar("T")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    executor: Executor
    queue_length: int
    patience_seconds: float | None

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        with _crashes_explained():
            return self.executor.submit(function, *arguments)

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
    executor = loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield Workers(executor, TASKS_AHEAD_PER_WORKER * count, STALL_SECONDS)
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster_workers(address: str, shared_folder: Path) -> Iterator[Workers]:
    """Dask does the scheduling, and runs a task again if its worker dies."""
    with optional_imports():
        import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CompbenchError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            logger.info("Waiting for a worker to join %s.", address)
        shared_folder.mkdir(parents=True, exist_ok=True)
        try:
            client.submit(_check_worker, __version__, shared_folder, pure=False).result()
            client.run(_check_worker, __version__, shared_folder)
            queue_length = max(MIN_CLUSTER_QUEUE, TASKS_AHEAD_PER_WORKER * sum(client.nthreads().values()))
            # No limit on patience: workers may be waiting in a batch queue.
            yield Workers(client.get_executor(pure=False), queue_length, None)
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError) as error:
            raise CompbenchError(f"the cluster lost a task ({type(error).__name__}). {GO_ON}") from None
        except ModuleNotFoundError as error:
            raise CompbenchError(f"a Dask worker lacks {error.name}. Install compbench on every worker.") from None


def _check_worker(version: str, shared_folder: Path) -> None:
    if version != __version__:
        raise CompbenchError(f"a Dask worker has compbench {__version__}, not {version}. Install one version on all.")
    if not shared_folder.is_dir():
        raise CompbenchError(f"a Dask worker cannot see {shared_folder}. Put --out on a disk that all of them share.")


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
