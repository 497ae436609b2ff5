"""A submission's figures, and their intervals."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.answers import Answers
from compbench.benchmark.catalog import Catalog
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.maps import Counts
from compbench.benchmark.metrics import METRICS, Figures, fit_figures
from compbench.benchmark.reading import read_submission
from compbench.benchmark.submission import Submission

DRAWS = 1_000
CONFIDENCE = 0.95
_BLOCK_ELEMENTS = 2**24  # Bounds the memory that a block of draws takes on a large test set.
_SCENE_STREAM, _SEED_STREAM = 0, 1


class Result(Figures, frozen=True):
    """The metrics, each a mean over seeds and then over folds, and what they were computed from."""

    intervals: dict[str, tuple[float, float]]
    cells: dict[str, Figures]
    """The figures of each fold, by its held-out cell."""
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


def score(
    submission: Submission | PathLike,
    data: PathLike = "data",
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
) -> Result:
    """Score a `Submission`, or a predictions file against its dataset in the folder `data`.

    A table names neither its dataset nor its method: `dataset` and `method` do, and default to
    the dataset that has its ids and to the file's name.
    """
    if not isinstance(submission, Submission):
        submission = read_submission(submission, Catalog(data), dataset=dataset, method=method)
    if not submission.fits:
        raise CompbenchError("the submission has no fits. Add one for each fold.")
    answers = submission.dataset.answers
    grid = answers.grid
    seeds: dict[str, list[int]] = {}
    folds: dict[str, NDArray[np.float64]] = {}
    for held_out, group in itertools.groupby(submission.fits, lambda fit: fit.held_out):
        fits, cell = list(group), grid.cells[held_out]
        by_seed = [np.hstack([fit_figures(fit, answers, block) for block in _scene_weights(answers)]) for fit in fits]
        seeds[cell] = [fit.seed for fit in fits]
        folds[cell] = np.einsum("smd,sd->md", by_seed, _resampled(len(fits), _SEED_STREAM)) / len(fits)
    overall = np.mean(list(folds.values()), axis=0)
    return Result(
        **_named(overall[:, 0]),
        intervals={metric: _interval(draws) for metric, draws in zip(METRICS, overall, strict=True)},
        cells={cell: Figures(**_named(figures[:, 0])) for cell, figures in folds.items()},
        method=submission.method,
        dataset=submission.dataset.name,
        fingerprint=submission.dataset.fingerprint,
        about=submission.about,
        supports=grid.supports,
        operations=grid.operations,
        complete=len(folds) == len(grid.cells),
        missing_folds=[cell for cell in grid.cells if cell not in folds],
        seeds=seeds,
        test_scenes=answers.scene_count,
        test_pairs=len(answers.ids),
    )


@lru_cache(maxsize=8)
def _resampled(count: int, stream: int) -> NDArray[np.uint8]:
    """How often each of `count` things is in each draw. Draw 0 is the data as it is: each thing once."""
    rng = np.random.default_rng([stream, count])
    weights = np.ones((count, 1 + DRAWS), np.uint8)
    for draw in range(1, 1 + DRAWS):
        weights[:, draw] = np.bincount(rng.integers(count, size=count), minlength=count)
    return weights


def _scene_weights(answers: Answers) -> Iterator[Counts]:
    weights = _resampled(answers.scene_count, _SCENE_STREAM)
    width = max(1, _BLOCK_ELEMENTS // len(answers.ids))
    for start in range(0, weights.shape[1], width):
        yield weights[:, start : start + width].astype(np.float32)


def _interval(draws: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(draws[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    # A map that rests on an exact tie changes in nearly every draw, which can leave the figure outside.
    return float(min(low, draws[0])), float(max(high, draws[0]))


def _named(values: Sequence[float] | NDArray[np.float64]) -> dict[str, float]:
    return {metric: float(value) for metric, value in zip(METRICS, values, strict=True)}
