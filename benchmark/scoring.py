"""A submission's figures, and their intervals."""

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
from compbench.benchmark.metrics import METRICS, Figures, Readings, judge_fit
from compbench.benchmark.reading import read_submission
from compbench.benchmark.submission import Submission

_BLOCK_ELEMENTS = 2**24  # Bounds the memory that a block of draws takes on a large test set.


class Confusion(msgspec.Struct, frozen=True):
    """For one axis, over all fits: a row for each true value, and a column for the slot that each value maps to.

    The last column is for slots that no value maps to.
    """

    held_out: list[list[int]]
    seen: list[list[int]]


class Result(Figures, frozen=True):
    """The metrics, each a mean over seeds and then over folds, and what they were computed from."""

    intervals: dict[str, tuple[float, float]]
    cells: dict[str, Figures]
    """The figures of each fold, by its held-out cell."""
    confusion: dict[str, Confusion]
    method: str
    dataset: str
    fingerprint: str
    about: dict[str, Any]
    supports: tuple[str, ...]
    operations: tuple[str, ...]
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
    readings: list[Readings]
    """In the order of the submission's fits."""

    def estimates(self, cells: Iterable[str]) -> dict[str, Estimate]:
        """Each metric's mean over these folds."""
        scenes = self.submission.dataset.answers.scene_count
        return dict(zip(METRICS, mean_of_folds([self.folds[cell] for cell in cells], scenes), strict=True))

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
                cell: Figures(*np.mean([draws[:, 0] for draws in fold.values()], axis=0).tolist())
                for cell, fold in self.folds.items()
            },
            confusion={"support": self._confusion(0), "operation": self._confusion(1)},
            method=self.submission.method,
            dataset=dataset.name,
            fingerprint=dataset.fingerprint,
            about=self.submission.about,
            supports=grid.supports,
            operations=grid.operations,
            complete=len(self.folds) == len(grid.cells),
            missing_folds=[cell for cell in grid.cells if cell not in self.folds],
            seeds={cell: list(fold) for cell, fold in self.folds.items()},
            test_scenes=dataset.answers.scene_count,
            test_pairs=len(dataset.answers.ids),
        )

    def _confusion(self, axis: int) -> Confusion:
        answers = self.submission.dataset.answers
        count, truth = answers.grid.shape[axis], np.unravel_index(answers.cells, answers.grid.shape)[axis]
        tables: NDArray[np.intp] = np.zeros(2 * count * (count + 1), np.intp)
        for fit, readings in zip(self.submission.fits, self.readings, strict=True):
            rows = (answers.cells != fit.held_out) * count + truth
            tables += np.bincount(rows * (count + 1) + readings[axis], minlength=len(tables))
        return Confusion(*tables.reshape(2, count, count + 1).tolist())


def judge(submission: Submission) -> Judged:
    if not submission.fits:
        raise CompbenchError("the submission has no fits. Add one for each fold.")
    answers = submission.dataset.answers
    weights, width = scene_draws(answers.scene_count), max(1, _BLOCK_ELEMENTS // len(answers.ids))
    figures = np.empty((len(submission.fits), len(METRICS), weights.shape[1]))
    readings = []
    for start in range(0, weights.shape[1], width):
        block = weights[:, start : start + width].astype(np.float32)
        for fit, row in zip(submission.fits, figures, strict=True):
            row[:, start : start + width], first_draw = judge_fit(fit, answers, block)
            readings += [first_draw] if start == 0 else []
    folds: dict[str, dict[int, Draws]] = {}
    for fit, row in zip(submission.fits, figures, strict=True):
        folds.setdefault(answers.grid.cells[fit.held_out], {})[fit.seed] = row
    return Judged(submission, folds, readings)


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
