"""The paired difference between two submissions."""

from collections.abc import Iterable

import msgspec

from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import difference
from compbench.benchmark.files import PathLike
from compbench.benchmark.scoring import as_submission, judge
from compbench.benchmark.submission import Submission

COMPARED = ("score", "injective", "many_to_one", "seen")


class Difference(msgspec.Struct, frozen=True):
    first: float
    second: float
    difference: float
    interval: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


class Comparison(msgspec.Struct, frozen=True):
    """The first method less the second, by metric."""

    first: str
    second: str
    dataset: str
    overall: dict[str, Difference]
    cells: dict[str, dict[str, Difference]]
    missing_folds: list[str]
    """Those that either lacks. They are in no figure."""


def compare(
    first: Submission | PathLike,
    second: Submission | PathLike,
    data: PathLike = "data",
    *,
    across_datasets: bool = False,
) -> Comparison:
    """`across_datasets` allows two datasets that have the same test scenes and folds, as in a controlled experiment."""
    one, other = as_submission(first, data), as_submission(second, data)
    datasets = _datasets_named(one.dataset, other.dataset, across_datasets)
    judged = judge(one), judge(other)
    shared = [cell for cell in judged[0].folds if cell in judged[1].folds]
    if not shared:
        raise CompbenchError("the two submissions have no fold in common.")

    def differences(cells: Iterable[str]) -> dict[str, Difference]:
        left, right = (each.estimates(cells) for each in judged)
        gaps = {metric: difference(left[metric], right[metric]) for metric in COMPARED}
        return {
            name: Difference(left[name].value, right[name].value, gap.value, gap.interval())
            for name, gap in gaps.items()
        }

    missing = [cell for cell in one.dataset.held_out if cell not in shared]
    by_cell = {cell: differences([cell]) for cell in shared}
    return Comparison(one.method, other.method, datasets, differences(shared), by_cell, missing)


def _datasets_named(first: Dataset, second: Dataset, may_differ: bool) -> str:
    if first.fingerprint == second.fingerprint:
        return first.name
    both = " and ".join(f"{each.name} ({each.fingerprint[:12]})" for each in (first, second))
    if not may_differ:
        raise CompbenchError(
            f"the two submissions are for different datasets: {both}. If that is meant, pass --across-datasets."
        )
    if first.answers.scene_names != second.answers.scene_names:
        raise CompbenchError(f"{both} have different test scenes, so their figures cannot be paired.")
    if first.grid != second.grid or first.held_out != second.held_out:
        raise CompbenchError(f"{both} have different folds, so their figures cannot be paired.")
    return both
