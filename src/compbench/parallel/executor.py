"""The choice between local processes and a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from compbench.parallel.cluster import cluster_workers
from compbench.parallel.workers import Workers, local_workers
from compbench.utils.errors import CompbenchError


@dataclass(frozen=True)
class Executor:
    """An executor says where tasks run: in local processes or on a Dask cluster.

    Creating one starts no process and opens no connection.

    Attributes:
        workers: The number of local processes. The default is one for each GPU in `gpus`, or else one for each core.
        scheduler: The address of a Dask scheduler, to use in place of local processes.
        gpus: CUDA device indices, assigned to the local workers in turn. A worker sees only its own, as `cuda:0`.

    Raises:
        CompbenchError: If `scheduler` is given together with `workers` or `gpus`.
    """

    workers: int | None = None
    scheduler: str | None = None
    gpus: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.scheduler and self.workers:
            raise CompbenchError(
                "--workers sets the number of local processes, so it cannot be combined with --scheduler."
            )
        if self.scheduler and self.gpus:
            raise CompbenchError(
                "a cluster's workers use their own GPUs. Give either --device or --scheduler, not both."
            )

    def start(
        self, shared_folders: Sequence[Path] = (), check: Callable[[], object] = lambda: None, long_tasks: bool = False
    ) -> AbstractContextManager[Workers]:
        """Start the local workers, or connect to the cluster, for the duration of a `with` block.

        Args:
            shared_folders: Folders that every worker of a cluster must see. They are created if they are missing.
            check: A function that a cluster's worker calls before each task. It raises `CompbenchError` if the worker
                cannot run the tasks.
            long_tasks: Whether local workers share all cores and have no time limit, as encoding and training need.

        Returns:
            A context manager that gives the pool of workers.
        """
        if self.scheduler:
            return cluster_workers(self.scheduler, shared_folders, check)
        return local_workers(self.workers, gpus=self.gpus, long_tasks=long_tasks)
