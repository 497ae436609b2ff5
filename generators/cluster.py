"""Running tasks on a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

from compbench import __version__
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.extras import optional_imports
from compbench.benchmark.workers import GO_ON, TASKS_AHEAD_PER_WORKER, Workers

CONNECT_SECONDS = 15
MIN_CLUSTER_QUEUE = 256  # Enough to occupy workers that join later.

logger = logging.getLogger(__name__)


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
