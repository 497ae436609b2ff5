"""Which fits a run asks for."""

from collections.abc import Iterable

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.submission import MAX_FITS
from compbench.utils.errors import CompbenchError


def check_fits(dataset: Dataset, seeds: int, folds: Iterable[str] | None) -> list[str]:
    """Refuse a bad number of seeds or an unknown fold, and return the folds' names in the dataset's order."""
    most = MAX_FITS // len(dataset.fold_cells)
    if not 1 <= seeds <= most:
        raise CompbenchError(f"the number of seeds must be from 1 to {most:,}, not {seeds}.")
    wanted = set(map(dataset.fold_name, folds or dataset.fold_cells))
    return [name for name in dataset.fold_cells if name in wanted]
