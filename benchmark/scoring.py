"""A submission's figures, and their intervals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.catalog import Catalog
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import Draws, Estimate, mean_of_folds, scene_draws
from compbench.benchmark.files import PathLike
from compbench.benchmark.metrics import METRICS, Details, Figures, judge_fit
from compbench.benchmark.reading import read_submission
from compbench.benchmark.submission import Submission

_BLOCK_ELEMENTS = 2**24  # Bounds the memory that a block of draws takes on a large test set.


class Confusion(msgspec.Struct, frozen=True):
    """For one axis, over all fits: a row for each true value, and a column for the slot that each value maps to.

    The last column is for slots that no value maps to.
    """

    held_out: list[list[int]]
    seen: list[list[int]]


class CellAccuracy(msgspec.Struct, frozen=True):
    injective: float
    many_to_one: float


class Result(Figures, frozen=True):
    """The metrics, each a mean over seeds and then over folds, and what they were computed from."""

    intervals: dict[str, tuple[float, float]]
    cells: dict[str, Figures]
    """The figures of each fold, by its name, which for a single held-out cell is the cell's."""
    when_held_out: dict[str, CellAccuracy]
    """The accuracy on each cell, over the folds that hold it out."""
    confusion: dict[str, Confusion]
    method: str
    dataset: str
    fingerprint: str
    about: dict[str, Any]
    supports: tuple[str, ...]
    operations: tuple[str, ...]
    random_split: bool
    """True for a control, whose folds train on their own cells too."""
    complete: bool
    missing_folds: list[str]
    seeds: dict[str, list[int]]
    test_scenes: int
    test_pairs: int

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


@dataclass(frozen=True)
class Judged:
    """Every fit of a submission, on every draw of the test scenes."""

    submission: Submission
    folds: dict[str, dict[int, Draws]]
    details: list[Details]
    """In the order of the submission's fits."""

    def estimates(self, folds: Iterable[str]) -> dict[str, Estimate]:
        """Each metric's mean over these folds."""
        scenes = self.submission.dataset.answers.scene_count
        return dict(zip(METRICS, mean_of_folds([self.folds[name] for name in folds], scenes), strict=True))

    @cached_property
    def overall(self) -> dict[str, Estimate]:
        return self.estimates(self.folds)

    def result(self) -> Result:
        dataset = self.submission.dataset
        grid = dataset.grid
        return Result(
            **{metric: estimate.value for metric, estimate in self.overall.items()},
            intervals={
                metric: estimate.interval(-1.0 if metric == "laundering_gap" else 0.0)
                for metric, estimate in self.overall.items()
            },
            cells={
                name: Figures(*np.mean([draws[:, 0] for draws in fold.values()], axis=0).tolist())
                for name, fold in self.folds.items()
            },
            when_held_out=self._when_held_out(),
            confusion={"support": self._confusion(0), "operation": self._confusion(1)},
            method=self.submission.method,
            dataset=dataset.name,
            fingerprint=dataset.fingerprint,
            about=self.submission.about,
            supports=grid.supports,
            operations=grid.operations,
            random_split=dataset.manifest.is_random_split,
            complete=len(self.folds) == len(dataset.held_out),
            missing_folds=[name for name in dataset.held_out if name not in self.folds],
            seeds={name: list(fold) for name, fold in self.folds.items()},
            test_scenes=dataset.answers.scene_count,
            test_pairs=len(dataset.answers.ids),
        )

    def _when_held_out(self) -> dict[str, CellAccuracy]:
        found: defaultdict[int, defaultdict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
        for fit, details in zip(self.submission.fits, self.details, strict=True):
            for cell, accuracies in details.by_cell.items():
                found[cell][fit.fold].append(accuracies)
        means = {cell: np.mean([np.mean(seeds, axis=0) for seeds in found[cell].values()], axis=0) for cell in found}
        return {self.submission.dataset.grid.cells[cell]: CellAccuracy(*means[cell].tolist()) for cell in sorted(means)}

    def _confusion(self, axis: int) -> Confusion:
        answers = self.submission.dataset.answers
        count, truth = answers.grid.shape[axis], np.unravel_index(answers.cells, answers.grid.shape)[axis]
        tables: NDArray[np.intp] = np.zeros(2 * count * (count + 1), np.intp)
        for fit, (readings, _) in zip(self.submission.fits, self.details, strict=True):
            rows = np.isin(answers.cells, fit.held_out, invert=True) * count + truth
            tables += np.bincount(rows * (count + 1) + readings[axis], minlength=len(tables))
        return Confusion(*tables.reshape(2, count, count + 1).tolist())


def judge(submission: Submission) -> Judged:
    if not submission.fits:
        raise CompbenchError("the submission has no fits. Add one for each fold.")
    answers = submission.dataset.answers
    weights, width = scene_draws(answers.scene_count), max(1, _BLOCK_ELEMENTS // len(answers.ids))
    figures = np.empty((len(submission.fits), len(METRICS), weights.shape[1]))
    details = []
    for start in range(0, weights.shape[1], width):
        block = weights[:, start : start + width].astype(np.float32)
        for fit, row in zip(submission.fits, figures, strict=True):
            row[:, start : start + width], first_draw = judge_fit(fit, answers, block)
            details += [first_draw] if start == 0 else []
    folds: dict[str, dict[int, Draws]] = {}
    for fit, row in zip(submission.fits, figures, strict=True):
        folds.setdefault(fit.fold, {})[fit.seed] = row
    return Judged(submission, folds, details)


def load_submission(
    path: PathLike,
    data: PathLike = "data",
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
    key: PathLike | None = None,
) -> Submission:
    """Read and check a predictions file against its dataset in the folder `data`.

    A table names neither its dataset nor its method: `dataset` and `method` do, and default to the dataset that
    has its ids and to the file's name. `key` is the answer key of a private test, or a folder of keys.
    """
    return read_submission(path, Catalog(data, key), dataset=dataset, method=method)


def as_submission(submission: Submission | PathLike, data: PathLike) -> Submission:
    return submission if isinstance(submission, Submission) else load_submission(submission, data)


def score(submission: Submission | PathLike, data: PathLike = "data") -> Result:
    """Score a `Submission`, or a file that `load_submission` reads with no further options."""
    return judge(as_submission(submission, data)).result()
