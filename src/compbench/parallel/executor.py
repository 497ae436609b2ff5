"""The choice of where a command's tasks run: in local processes or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from compbench.parallel.cluster import cluster_workers
from compbench.parallel.workers import Workers, local_workers
from compbench.utils.errors import CompbenchError


@dataclass(frozen=True)
class Executor:
    """Where tasks run. Nothing is started or connected before `start`.

    Attributes:
        workers: The number of local processes. The default is one for each GPU in `gpus`, or else one for each core.
        scheduler: The address of a Dask scheduler, to use in place of local processes.
        gpus: CUDA device indices, dealt to the local workers in turn. A worker sees only its own, as `cuda:0`.
    """

    workers: int | None = None
    scheduler: str | None = None
    gpus: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.scheduler and self.workers:
            raise CompbenchError("--workers counts local processes, and a cluster has its own. Give only one of them.")
        if self.scheduler and self.gpus:
            raise CompbenchError("a cluster's workers use their own GPUs. Give either devices or --scheduler.")

    def start(
        self, shared_folders: Sequence[Path] = (), check: Callable[[], object] = lambda: None, long_tasks: bool = False
    ) -> AbstractContextManager[Workers]:
        """Start or connect to the workers, for the length of a `with` block.

        Args:
            shared_folders: Folders that every worker of a cluster must see. They are created if they are missing.
            check: Runs on a cluster's worker before each task, and raises `CompbenchError` if the worker is unfit.
            long_tasks: Share all cores among local workers and set no time limit, as encoding and training need.
        """
        if self.scheduler:
            return cluster_workers(self.scheduler, shared_folders, check)
        return local_workers(self.workers, gpus=self.gpus, long_tasks=long_tasks)
