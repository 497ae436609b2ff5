"""Running tasks on a Dask cluster."""

import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compbench import __version__
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.extras import optional_imports
from compbench.benchmark.workers import GO_ON, TASKS_AHEAD_PER_WORKER, Workers
from compbench.generators.recipe import Recipe

CONNECT_SECONDS = 15
MIN_CLUSTER_QUEUE = 256  # Enough to occupy workers that join later.

logger = logging.getLogger(__name__)


@contextmanager
def cluster_workers(address: str, shared_folder: Path, recipe: Recipe) -> Iterator[Workers]:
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
        expected = __version__, shared_folder, recipe, recipe.to_dict()
        executor = client.get_executor(pure=False)

        def start(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
            # As bytes, so that the scheduler needs no plugin.
            task: Future[Any] = executor.submit(_run, expected, pickle.dumps((function, arguments)))
            return task

        try:
            client.submit(_check_worker, *expected, pure=False).result()
            client.run(_check_worker, *expected)
            queue_length = max(MIN_CLUSTER_QUEUE, TASKS_AHEAD_PER_WORKER * sum(client.nthreads().values()))
            # No limit on patience: workers may be waiting in a batch queue.
            yield Workers(start, queue_length, None)
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError) as error:
            raise CompbenchError(f"the cluster lost a task ({type(error).__name__}). {GO_ON}") from None
        except ModuleNotFoundError as error:
            raise CompbenchError(f"a Dask worker lacks {error.name}. Install it on every worker.") from None


def _run(expected: tuple[str, Path, Recipe, object], task: bytes) -> Any:
    """Each task checks its worker, which may have joined late."""
    _check_worker(*expected)
    function, arguments = pickle.loads(task)
    return function(*arguments)


def _check_worker(version: str, shared_folder: Path, recipe: Recipe, published: object) -> None:
    if version != __version__:
        raise CompbenchError(f"a Dask worker has compbench {__version__}, not {version}. Install one version on all.")
    if not shared_folder.is_dir():
        raise CompbenchError(f"a Dask worker cannot see {shared_folder}. Put --out on a disk that all of them share.")
    try:
        found = recipe.to_dict()
    except CompbenchError as error:
        raise CompbenchError(f"a Dask worker {error}. Install the plugin on every worker.") from None
    if found != published:
        raise CompbenchError("a Dask worker has another version of a plugin. Install one version on all.")
