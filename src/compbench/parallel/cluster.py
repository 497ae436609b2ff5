"""A pool of workers on a Dask cluster."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from compbench import __version__
from compbench.parallel.workers import TASKS_AHEAD_PER_WORKER, Workers
from compbench.utils.errors import CompbenchError
from compbench.utils.extras import optional_imports

CONNECT_SECONDS = 15
MIN_CLUSTER_QUEUE = 256  # Enough to occupy workers that join later.

logger = logging.getLogger(__name__)


@contextmanager
def cluster_workers(address: str, shared_folders: Sequence[Path], check: Callable[[], object]) -> Iterator[Workers]:
    """Connect to a Dask scheduler for the duration of a `with` block.

    Dask runs a task again if its worker dies. `Executor.start` describes the arguments.
    """
    with optional_imports():
        import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CompbenchError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            logger.info("Waiting for a worker to join %s.", address)
        for folder in shared_folders:
            folder.mkdir(parents=True, exist_ok=True)
        # Functions are sent as pickled bytes, so that the scheduler needs no plugin and no torch.
        requirements = __version__, [folder.absolute() for folder in shared_folders], cloudpickle.dumps(check)
        executor = client.get_executor(pure=False)

        def enqueue(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
            task: Future[Any] = executor.submit(_run, requirements, cloudpickle.dumps((function, arguments)))
            return task

        crash_errors = distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError
        queue_length = max(MIN_CLUSTER_QUEUE, TASKS_AHEAD_PER_WORKER * sum(client.nthreads().values()))
        # There is no time limit, as workers may be waiting in a batch queue.
        workers = Workers(enqueue, queue_length, None, crash_errors)
        try:
            workers.result(executor.submit(_check_worker, *requirements))
            client.run(_check_worker, *requirements)
            yield workers
        except crash_errors as error:
            raise CompbenchError(f"lost the connection to the cluster at {address} ({error!r}).") from None
        except ModuleNotFoundError as error:
            raise CompbenchError(f"a Dask worker lacks {error.name}. Install it on every worker.") from None


def _run(requirements: tuple[str, list[Path], bytes], task: bytes) -> Any:
    """Run a pickled task, after checking the worker, which may have joined since the first check."""
    _check_worker(*requirements)
    function, arguments = pickle.loads(task)
    return function(*arguments)


def _check_worker(version: str, shared_folders: list[Path], check: bytes) -> None:
    if version != __version__:
        raise CompbenchError(
            f"a Dask worker has compbench {__version__}, not {version}. Install the same version on every worker."
        )
    for folder in shared_folders:
        if not folder.is_dir():
            raise CompbenchError(f"a Dask worker cannot see {folder}. Put it on a disk that all workers share.")
    pickle.loads(check)()
