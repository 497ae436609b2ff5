"""What every trained entry shares, with or without an encoder: its folds and seeds, and its record of training."""

from collections.abc import Iterable
from typing import Any

from compbench import __version__
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.submission import MAX_FITS
from compbench.utils.errors import CompbenchError


def resolve_folds(dataset: Dataset, seeds: int, folds: Iterable[str] | None) -> list[str]:
    """Check the number of seeds and the folds, and return the folds' names in the dataset's order."""
    max_seeds = MAX_FITS // len(dataset.fold_cells)
    if not 1 <= seeds <= max_seeds:
        raise CompbenchError(f"the number of seeds must be from 1 to {max_seeds:,}, not {seeds}.")
    wanted = set(map(dataset.fold_name, folds or dataset.fold_cells))
    return [name for name in dataset.fold_cells if name in wanted]


def training_about(supervision: str, **details: Any) -> dict[str, Any]:
    """Return the keys of a submission's `about` that say how it was trained, with any further details."""
    return {"supervision": supervision, "training_data": "the fold's train split", **details, "compbench": __version__}
