"""A pool of workers that run tasks, and its implementation with local processes."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import loky

from compbench.utils.errors import CompbenchError

STALL_SECONDS = 600.0
TASKS_AHEAD_PER_WORKER = 3
GO_ON = "Run the same command again to go on from where it stopped."

_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
# Otherwise glibc hands each image's buffers back to the system, and takes page faults on the next image.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    """Local processes or a Dask cluster. Tasks are standard futures, so `as_completed` works on them.

    Attributes:
        start: Submits a function and its arguments.
        queue_length: The number of submitted tasks that keeps all workers busy.
        timeout: Seconds to wait for a result before the worker counts as hung, or None for no limit.
        crash_errors: The exceptions that mean that a task's worker died.
    """

    start: Callable[..., Future[Any]]
    queue_length: int
    timeout: float | None
    crash_errors: tuple[type[BaseException], ...]

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue `function(*arguments)` for the next free worker."""
        return self.start(function, *arguments)

    def result(self, task: Future[T]) -> T:
        """Wait for a task and return its result. A crash or a hang is a `CompbenchError`; other tasks go on."""
        try:
            return task.result(self.timeout)
        except self.crash_errors:
            raise CompbenchError(f"a worker crashed or was killed, perhaps for lack of memory. {GO_ON}") from None
        except TimeoutError:
            if task.done():
                raise
            raise CompbenchError(f"a worker hung: no result in {self.timeout:g} s. {GO_ON}") from None


@contextmanager
def local_workers(count: int | None, *, gpus: Sequence[int] = (), long_tasks: bool = False) -> Iterator[Workers]:
    """Start worker processes on this machine, and kill them when the block ends.

    Args:
        count: The number of processes. The default is one for each GPU in `gpus`, or else one for each core.
        gpus: CUDA device indices, dealt to the workers in turn. A worker sees only its own, as `cuda:0`.
        long_tasks: Share all cores among the workers and set no time limit, as encoding and training need.
            Otherwise a worker has one thread, and counts as hung after ten minutes without a result.
    """
    if count is not None and count < 1:
        raise CompbenchError(f"the number of workers must be at least 1, not {count}.")
    count = count or len(gpus) or loky.cpu_count()
    threads = max(1, loky.cpu_count() // count) if long_tasks else 1
    environments = [dict.fromkeys(_THREAD_VARIABLES, str(threads)) | _KEEP_FREED_MEMORY for _ in range(count)]
    for number, environment in enumerate(environments if gpus else ()):
        environment["CUDA_VISIBLE_DEVICES"] = _cuda_device(gpus[number % len(gpus)])
    pool = _ProcessPool(environments)
    timeout = None if long_tasks else STALL_SECONDS
    try:
        yield Workers(pool.submit, TASKS_AHEAD_PER_WORKER * count, timeout, (BrokenExecutor,))
    finally:
        pool.close()


def _cuda_device(index: int) -> str:
    """Translate a device index of this process, which a scheduler such as Slurm may have limited to some GPUs."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return str(index)
    devices = [device.strip() for device in visible.split(",") if device.strip()]
    if not 0 <= index < len(devices):
        raise CompbenchError(f"there is no GPU {index}: CUDA_VISIBLE_DEVICES lists {len(devices)}.")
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
        for number in range(len(environments)):
            self._idle.put(number)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._dispatcher.submit(self._run, function, *arguments)

    def close(self) -> None:
        self._dispatcher.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.shutdown(kill_workers=True)
        self._dispatcher.shutdown()
        # loky does not wait for the thread that frees its semaphores, and warns of a leak if Python exits first.
        for thread in set(threading.enumerate()) - self._earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)  # It never ends if it was sending a large task to a killed worker.

    def _run(self, function: Callable[..., T], *arguments: Any) -> T:
        number = self._idle.get()
        try:
            task: Future[T] = self._processes[number].submit(function, *arguments)
            return task.result()
        except BrokenExecutor:
            self._processes[number] = _new_process(self._environments[number])
            raise
        finally:
            self._idle.put(number)


def _new_process(environment: Mapping[str, str]) -> loky.ProcessPoolExecutor:
    """The process itself starts with its first task."""
    return loky.ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),), env=environment)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
