"""Which fits a run asks for."""

from collections.abc import Iterable

from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.submission import MAX_FITS


def check_fits(dataset: Dataset, seeds: int, folds: Iterable[str] | None) -> list[str]:
    """Refuse a bad number of seeds or an unknown fold, and return the folds' names in the dataset's order."""
    most = MAX_FITS // len(dataset.held_out)
    if not 1 <= seeds <= most:
        raise CompbenchError(f"the number of seeds must be from 1 to {most:,}, not {seeds}.")
    wanted = set(map(dataset.fold_name, folds or dataset.held_out))
    return [name for name in dataset.held_out if name in wanted]
