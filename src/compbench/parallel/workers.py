"""The interface of a pool of workers, and its implementation with local processes."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import loky
from tqdm import tqdm

from compbench.utils.errors import CompbenchError

STALL_SECONDS = 600.0
TASKS_AHEAD_PER_WORKER = 3
RESUME_HINT = "Run the same command again to resume."

_PARENT_POLL_SECONDS = 0.2
_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
# Without these, glibc returns each image's buffers to the system, and takes page faults on the next image.
_MALLOC_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
# loky restarts a worker that has grown by 300 MB and warns of a leak, but importing torch alone takes that much.
_LOKY_SETTINGS = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(2**31)}


@dataclass(frozen=True)
class Workers:
    """A running pool of workers, which are local processes or those of a Dask cluster.

    Tasks are standard futures, so `concurrent.futures.as_completed` works on them.

    Attributes:
        enqueue: The pool's own function for submitting a task, which `submit` calls.
        queue_length: The number of submitted tasks that keeps all workers busy.
        timeout: The seconds to wait for a result before the worker counts as hung, or None for no limit.
        crash_errors: The exceptions that mean that a task's worker died.
    """

    enqueue: Callable[..., Future[Any]]
    queue_length: int
    timeout: float | None
    crash_errors: tuple[type[BaseException], ...]

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue `function(*arguments)` for the next free worker."""
        return self.enqueue(function, *arguments)

    def result[T](self, task: Future[T]) -> T:
        """Wait for a task and return its result.

        If its worker crashes or hangs, this raises `CompbenchError`. Other tasks keep running.
        """
        try:
            return task.result(self.timeout)
        except self.crash_errors:
            raise CompbenchError(f"a worker crashed or was killed, perhaps for lack of memory. {RESUME_HINT}") from None
        except TimeoutError:
            if task.done():
                raise
            raise CompbenchError(f"a worker hung: no result in {self.timeout:g} s. {RESUME_HINT}") from None


@contextmanager
def local_workers(n_workers: int | None, *, gpus: Sequence[int] = (), long_tasks: bool = False) -> Iterator[Workers]:
    """Start worker processes on this machine, and kill them when the `with` block ends.

    Args:
        n_workers: The number of processes. The default is one for each GPU in `gpus`, or else one for each core.
        gpus: CUDA device indices, assigned to the workers in turn. A worker sees only its own, as `cuda:0`.
        long_tasks: Whether the workers share all cores and have no time limit, as encoding and training need.
            Otherwise a worker has one thread, and counts as hung after `STALL_SECONDS` without a result.
    """
    if n_workers is not None and n_workers < 1:
        raise CompbenchError(f"the number of workers must be at least 1, not {n_workers}.")
    n_workers = n_workers or len(gpus) or loky.cpu_count()
    n_threads = max(1, loky.cpu_count() // n_workers) if long_tasks else 1
    shared = dict.fromkeys(_THREAD_VARIABLES, str(n_threads)) | _MALLOC_SETTINGS | _LOKY_SETTINGS
    environments = [shared.copy() for _ in range(n_workers)]
    for worker, environment in enumerate(environments if gpus else ()):
        environment["CUDA_VISIBLE_DEVICES"] = _cuda_device(gpus[worker % len(gpus)])
    pool = _ProcessPool(environments)
    timeout = None if long_tasks else STALL_SECONDS
    try:
        yield Workers(pool.submit, TASKS_AHEAD_PER_WORKER * n_workers, timeout, (BrokenExecutor,))
    finally:
        pool.close()


def _cuda_device(index: int) -> str:
    """Return the `CUDA_VISIBLE_DEVICES` value that selects this process's device `index`.

    The two differ when a scheduler such as Slurm has limited this process to some of the GPUs.
    """
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return str(index)
    devices = [device.strip() for device in visible.split(",") if device.strip()]
    if not 0 <= index < len(devices):
        raise CompbenchError(f"there is no GPU {index}: CUDA_VISIBLE_DEVICES lists only {len(devices)}.")
    return devices[index]


class _ProcessPool:
    """A pool in which each process has its own environment, and a crash fails only the task that was running.

    loky starts fresh processes, as EGL, h5py and CUDA need, and does not run the user's script again.
    """

    def __init__(self, environments: Sequence[Mapping[str, str]]) -> None:
        self._earlier_threads = set(threading.enumerate())
        self._environments = environments
        self._processes = [_new_process(environment) for environment in environments]
        self._dispatcher = ThreadPoolExecutor(len(environments))
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for worker in range(len(environments)):
            self._idle.put(worker)

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue `function(*arguments)` for the next idle process."""
        return self._dispatcher.submit(self._run, function, *arguments)

    def close(self) -> None:
        """Cancel the queued tasks and kill the processes."""
        self._dispatcher.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.shutdown(kill_workers=True)
        self._dispatcher.shutdown()
        # loky does not wait for the thread that frees its semaphores, and warns of a leak if Python exits first.
        for thread in set(threading.enumerate()) - self._earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)  # It never ends if it was sending a large task to a killed worker.

    def _run[T](self, function: Callable[..., T], *arguments: Any) -> T:
        worker = self._idle.get()
        try:
            task: Future[T] = self._processes[worker].submit(function, *arguments)
            return task.result()
        except BrokenExecutor:
            self._processes[worker] = _new_process(self._environments[worker])
            raise
        finally:
            self._idle.put(worker)


def _new_process(environment: Mapping[str, str]) -> loky.ProcessPoolExecutor:
    """Return an executor with a single process, which starts with its first task."""
    return loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=environment)


def _start_worker(parent: int) -> None:
    """Make this worker ignore Ctrl-C, which the parent handles, and exit if the parent is killed."""
    # tqdm's default lock is a semaphore, which is reported as leaked when the worker is killed.
    tqdm.set_lock(threading.RLock())

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # On Windows, the direct parent may be a launcher.
        threading.Thread(target=watch, daemon=True).start()
