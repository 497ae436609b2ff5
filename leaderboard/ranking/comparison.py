"""Paired comparison of two submissions."""

from collections.abc import Sequence

import msgspec

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.scoring.by_name import ACCURACIES, ScoredAnswers
from compbench.benchmark.scoring.by_slot import ScoredFits
from compbench.benchmark.scoring.estimates import Bootstrap, difference, significance
from compbench.benchmark.scoring.groups import scene_origin
from compbench.benchmark.scoring.score import score_submission
from compbench.benchmark.submissions.reading import as_submission
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike

TRAINED_METRICS = ("score", "injective", "many_to_one", "seen")
BY_NAME_METRICS = (*ACCURACIES, "answered", "binding_error")
FEW_SHOT_METRICS = ("score", "held_out", "seen")


class Difference(msgspec.Struct, frozen=True):
    """One metric of two submissions, their difference (first minus second), and its 95% confidence interval."""

    first: float
    second: float
    difference: float
    interval: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        """Return whether the difference is significant, which means that its interval excludes 0.

        The leaderboard's rank ranges come from this same test.
        """
        return significance(self.interval) != 0


class Comparison(msgspec.Struct, frozen=True):
    """The differences between two submissions, as returned by `compare`.

    Each difference has the values `first` and `second`, their `difference` (first minus second), its 95% confidence
    `interval`, and `is_clear`, which is true if the interval excludes 0.

    Attributes:
        first: The name of the first method.
        second: The name of the second method.
        dataset: The name of the dataset, or of both datasets if they differ.
        overall: The difference in each metric, by the metric's name.
        cells: The same for each fold of trained readouts, or for each cell of answers that are scored by name.
        missing_folds: The folds that either submission lacks. They are left out of every difference.
        missing_pairs: The number of test pairs that are left out because either submission is a sample without them.
    """

    first: str
    second: str
    dataset: str
    overall: dict[str, Difference]
    cells: dict[str, dict[str, Difference]]
    missing_folds: list[str]
    missing_pairs: int = 0


def compare(
    first: Submission | PathLike,
    second: Submission | PathLike,
    data: PathLike = "data",
    *,
    across_datasets: bool = False,
) -> Comparison:
    """Estimate the difference between two submissions, with confidence intervals that are paired by test scene.

    Args:
        first: A submission, or the path of its file.
        second: The submission to subtract, or the path of its file.
        data: The folder in which to find the datasets of submissions that are given as paths.
        across_datasets: Whether to allow two datasets with the same test scenes and folds, as in an ablation.

    Returns:
        The first submission's metrics minus the second's, overall and for each fold or cell.

    Raises:
        CompbenchError: If the submissions cannot be paired, or only one of them is a trained readout.

    Example:
        >>> comparison = compbench.compare("submissions/a.json", "submissions/b.json")
        >>> comparison.first, comparison.second
        ('pixels-factored', 'pixels-flat')
        >>> gap = comparison.overall["score"]
        >>> gap.difference > 0, gap.is_clear
        (True, True)
    """
    one, other = as_submission(first, data), as_submission(second, data)
    datasets = _check_datasets(one.dataset, other.dataset, across_datasets)
    if "trained" not in (one.kind, other.kind):
        return _compare_by_name(one, other, datasets)
    if one.kind != other.kind:
        raise CompbenchError(
            f"one submission is {one.kind} and the other is {other.kind}. Their scores cannot be compared: a "
            "trained readout's slots are mapped to values first, while answers are scored by name."
        )
    scored = score_submission(one), score_submission(other)
    shared = _shared_folds(*scored)

    def subtract(metric: str, folds: Sequence[str]) -> Difference:
        return _subtract(*(each.bootstrap(metric, folds) for each in scored))

    overall = {metric: subtract(metric, shared) for metric in TRAINED_METRICS}
    by_fold = {fold: {metric: subtract(metric, [fold]) for metric in TRAINED_METRICS} for fold in shared}
    missing = [fold for fold in one.dataset.fold_cells if fold not in shared]
    return Comparison(one.method, other.method, datasets, overall, by_fold, missing)


def _compare_by_name(one: Submission, other: Submission, datasets: str) -> Comparison:
    """Compare answers that are scored by name. Zero-shot and few-shot ones are compared on their common metrics."""
    n_missing_pairs = 0
    if one.is_sample or other.is_sample:
        if not (ids := set(one.ids) & set(other.ids)):
            raise CompbenchError("the two submissions have no test pair in common.")
        one, other = one.subset(ids), other.subset(ids)
        n_missing_pairs = len(one.dataset.test_ids) - len(ids)
    scored = ScoredAnswers(one), ScoredAnswers(other)
    are_few_shot = one.kind == other.kind == "few-shot"
    folds = [_shared_folds(*scored) if are_few_shot else list(each.folds) for each in scored]
    overall = {
        metric: _subtract(*(each.bootstrap(metric, names) for each, names in zip(scored, folds, strict=True)))
        for metric in (*(FEW_SHOT_METRICS if are_few_shot else ()), *BY_NAME_METRICS)
        if all(metric in fold for each in scored for fold in each.folds.values())
    }
    cells = {
        one.dataset.grid.cells[cell]: {
            metric: _subtract(*(each.cell_bootstrap(metric, cell) for each in scored)) for metric in ACCURACIES
        }
        for cell in sorted(set(scored[0].cells) & set(scored[1].cells))
    }
    missing = [name for each, used in zip((one, other), folds, strict=True) for name in each.folds if name not in used]
    return Comparison(one.method, other.method, datasets, overall, cells, list(dict.fromkeys(missing)), n_missing_pairs)


def _shared_folds(first: ScoredFits | ScoredAnswers, second: ScoredFits | ScoredAnswers) -> list[str]:
    shared = [fold for fold in first.folds if fold in second.folds]
    if not shared:
        raise CompbenchError("the two submissions have no fold in common.")
    return shared


def _subtract(first: Bootstrap, second: Bootstrap) -> Difference:
    gap = difference(first, second)
    return Difference(first.value, second.value, gap.value, gap.interval)


def _check_datasets(first: Dataset, second: Dataset, may_differ: bool) -> str:
    """Check that results on two datasets can be paired, and return the name to report for them."""
    if first.fingerprint == second.fingerprint:
        return first.name
    both = " and ".join(f"{each.name} ({each.fingerprint[:12]})" for each in (first, second))
    if not may_differ:
        raise CompbenchError(
            f"the two submissions are for different datasets: {both}. To compare them anyway, pass --across-datasets."
        )
    if scene_origin(first) != scene_origin(second):
        raise CompbenchError(
            f"{both} have different test scenes, so they cannot be paired: one is drawn from "
            f"{scene_origin(first)}, and the other from {scene_origin(second)}."
        )
    if first.test_labels.scene_names != second.test_labels.scene_names:
        raise CompbenchError(f"{both} have different test scenes, so they cannot be paired.")
    if first.grid != second.grid or first.fold_cells != second.fold_cells:
        raise CompbenchError(f"{both} have different folds, so they cannot be paired.")
    return both
