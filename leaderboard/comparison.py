"""The paired difference between two submissions."""

from collections.abc import Sequence

import msgspec

from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import difference, significance
from compbench.benchmark.files import PathLike
from compbench.benchmark.groups import scene_origin
from compbench.benchmark.scoring import as_submission, score_fits
from compbench.benchmark.submission import Submission

COMPARED = ("score", "injective", "many_to_one", "seen")


class Difference(msgspec.Struct, frozen=True):
    first: float
    second: float
    difference: float
    interval: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes 0. The leaderboard's rank ranges come from this same test."""
        return significance(self.interval) != 0


class Comparison(msgspec.Struct, frozen=True):
    """The first method minus the second, by metric."""

    first: str
    second: str
    dataset: str
    overall: dict[str, Difference]
    cells: dict[str, dict[str, Difference]]
    missing_folds: list[str]
    """The folds that either submission lacks, which are left out of every difference."""


def compare(
    first: Submission | PathLike,
    second: Submission | PathLike,
    data: PathLike = "data",
    *,
    across_datasets: bool = False,
) -> Comparison:
    """Estimate the difference between two submissions, paired by test scene.

    Args:
        first: A submission, or its file.
        second: The submission to subtract, or its file.
        data: The folder that holds the datasets of the files.
        across_datasets: Allow two datasets that have the same test scenes and folds, as in a controlled experiment.
    """
    one, other = as_submission(first, data), as_submission(second, data)
    datasets = _datasets_named(one.dataset, other.dataset, across_datasets)
    scored = score_fits(one), score_fits(other)
    shared = [fold for fold in scored[0].folds if fold in scored[1].folds]
    if not shared:
        raise CompbenchError("the two submissions have no fold in common.")

    def subtract(metric: str, folds: Sequence[str]) -> Difference:
        left, right = (each.bootstrap(metric, folds) for each in scored)
        gap = difference(left, right)
        return Difference(left.value, right.value, gap.value, gap.interval)

    overall = {metric: subtract(metric, shared) for metric in COMPARED}
    by_fold = {fold: {metric: subtract(metric, [fold]) for metric in COMPARED} for fold in shared}
    missing = [fold for fold in one.dataset.held_out if fold not in shared]
    return Comparison(one.method, other.method, datasets, overall, by_fold, missing)


def _datasets_named(first: Dataset, second: Dataset, may_differ: bool) -> str:
    if first.fingerprint == second.fingerprint:
        return first.name
    both = " and ".join(f"{each.name} ({each.fingerprint[:12]})" for each in (first, second))
    if not may_differ:
        raise CompbenchError(
            f"the two submissions are for different datasets: {both}. If that is meant, pass --across-datasets."
        )
    if scene_origin(first) != scene_origin(second):
        raise CompbenchError(
            f"{both} have different test scenes, so they cannot be paired: one is drawn from "
            f"{scene_origin(first)}, and the other from {scene_origin(second)}."
        )
    if first.answers.scene_names != second.answers.scene_names:
        raise CompbenchError(f"{both} have different test scenes, so they cannot be paired.")
    if first.grid != second.grid or first.held_out != second.held_out:
        raise CompbenchError(f"{both} have different folds, so they cannot be paired.")
    return both
