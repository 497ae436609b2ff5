"""Scoring a submission: its metrics and their confidence intervals."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.scoring.binding import BINDING_ERROR, distractor_operations
from compbench.benchmark.scoring.by_name import NamedResult, ScoredAnswers
from compbench.benchmark.scoring.estimates import Bootstrap, FoldResamples, Resamples, mean_over_folds
from compbench.benchmark.scoring.groups import resampled_share, scene_weights
from compbench.benchmark.scoring.metrics import DEFINITIONS, METRICS, Definition, Details, Metrics, Readings, score_fit
from compbench.benchmark.scoring.presentation import Presented
from compbench.benchmark.submissions.reading import read_submission
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike

_BLOCK_ELEMENTS = 2**24  # Bounds the memory that a block of resamples takes on a large test set.


class Confusion(msgspec.Struct, frozen=True):
    """For one axis, over all fits: a row for each true value, and a column for the slot that each value maps to.

    The last column is for slots that no value maps to.
    """

    held_out: list[list[int]]
    seen: list[list[int]]


class CellAccuracy(msgspec.Struct, frozen=True):
    injective: float
    many_to_one: float


class Result(Presented, Metrics, frozen=True):
    """The metrics, each a mean over seeds and then over folds, and what they were computed from."""

    intervals: dict[str, tuple[float, float]]
    cells: dict[str, Metrics]
    """The metrics of each fold, by its name, which for a single held-out cell is the cell's."""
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
    repeats: int
    """The fewest distinct fits that any fold has. Fits with identical predictions are one repeat."""
    test_scenes: int
    test_groups: int
    test_pairs: int
    permuted_names: list[str]
    """Where slots are the dataset's own names, but were taken to mean others: such as "'floor' as 'wall'"."""
    binding_error: float | None = None
    """None unless the dataset has distractor edits."""
    kind: Kind = "trained"

    @property
    def definitions(self) -> dict[str, Definition]:
        """The metrics to show."""
        return DEFINITIONS | ({} if self.binding_error is None else {"binding_error": BINDING_ERROR})


@dataclass(frozen=True)
class ScoredFits:
    """The metrics of every fit of a submission, on every resample of the test scenes."""

    submission: Submission
    folds: dict[str, dict[str, FoldResamples]]
    """By fold, and then by metric."""
    details: list[Details]
    """In the order of the submission's fits."""
    n_groups: int

    @property
    def readings(self) -> list[Readings]:
        return [details.readings for details in self.details]

    def bootstrap(self, metric: str, folds: Iterable[str]) -> Bootstrap:
        """Average a metric over some of the folds."""
        return mean_over_folds([self.folds[name][metric] for name in folds], self.n_groups)

    def result(self) -> Result:
        dataset = self.submission.dataset
        grid = dataset.grid
        overall = {metric: self.bootstrap(metric, self.folds) for metric in next(iter(self.folds.values()))}
        values: dict[str, Any] = {metric: bootstrap.value for metric, bootstrap in overall.items()}
        return Result(
            **values,
            intervals={
                metric: bootstrap.interval(-1.0 if metric == "laundering_gap" else 0.0)
                for metric, bootstrap in overall.items()
            },
            cells={
                name: Metrics(*(float(fold[metric].mean[0]) for metric in METRICS)) for name, fold in self.folds.items()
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
            complete=len(self.folds) == len(dataset.fold_cells),
            missing_folds=[name for name in dataset.fold_cells if name not in self.folds],
            seeds={name: [fit.seed for fit in self.submission.fits if fit.fold == name] for name in self.folds},
            repeats=min(len(fold["score"].repeats) for fold in self.folds.values()),
            test_scenes=dataset.test_labels.scene_count,
            test_groups=self.n_groups,
            test_pairs=len(dataset.test_labels.ids),
            permuted_names=self._permuted_names(),
        )

    def _permuted_names(self) -> list[str]:
        """List the dataset's own names that some fit's map takes for other values, the most frequent first."""
        grid, found = self.submission.dataset.grid, Counter[str]()
        for fit, readings in zip(self.submission.fits, self.readings, strict=True):
            axes = zip((grid.supports, grid.operations), (fit.support, fit.operation), readings, strict=True)
            for names, slots, values in axes:
                for code, pair in zip(*np.unique(slots.codes, return_index=True), strict=True):
                    said, value = slots.names[code], values[pair]
                    if said in names and value < len(names) and said != names[value]:
                        found[f"{said!r} as {names[value]!r}"] += 1
        return [text for text, _ in found.most_common()]

    def _when_held_out(self) -> dict[str, CellAccuracy]:
        found: defaultdict[int, defaultdict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
        for fit, details in zip(self.submission.fits, self.details, strict=True):
            for cell, accuracies in details.by_cell.items():
                found[cell][fit.fold].append(accuracies)
        means = {cell: np.mean([np.mean(seeds, axis=0) for seeds in found[cell].values()], axis=0) for cell in found}
        return {self.submission.dataset.grid.cells[cell]: CellAccuracy(*means[cell].tolist()) for cell in sorted(means)}

    def _confusion(self, axis: int) -> Confusion:
        answers = self.submission.dataset.test_labels
        count, truth = answers.grid.shape[axis], np.unravel_index(answers.cells, answers.grid.shape)[axis]
        tables: NDArray[np.intp] = np.zeros(2 * count * (count + 1), np.intp)
        for fit, (readings, _) in zip(self.submission.fits, self.details, strict=True):
            rows = np.isin(answers.cells, fit.held_out_cells, invert=True) * count + truth
            tables += np.bincount(rows * (count + 1) + readings[axis], minlength=len(tables))
        return Confusion(*tables.reshape(2, count, count + 1).tolist())


def score_fits(submission: Submission) -> ScoredFits | ScoredAnswers:
    if submission.kind != "trained":
        return ScoredAnswers(submission)
    fits = submission.fits
    if not fits:
        raise CompbenchError("the submission has no fits. Add one for each fold.")
    values, details = _resample(submission)
    metrics = {metric: values[:, row] for row, metric in enumerate(METRICS)} | _binding_errors(submission, details)
    by_fold: defaultdict[str, list[int]] = defaultdict(list)
    for number, fit in enumerate(fits):
        by_fold[fit.fold].append(number)
    folds = {}
    for name, numbers in by_fold.items():
        distinct: dict[tuple[bytes, bytes], int] = {}
        for number in numbers:
            distinct.setdefault((fits[number].support.partition, fits[number].operation.partition), number)
        folds[name] = {
            metric: FoldResamples(by_fit[numbers].mean(axis=0), by_fit[list(distinct.values())])
            for metric, by_fit in metrics.items()
        }
    return ScoredFits(submission, folds, details, scene_weights(submission.dataset).n_groups)


def _binding_errors(submission: Submission, details: list[Details]) -> dict[str, Resamples]:
    """Give each fit's binding error, if there is one. The resamples all use the maps of the whole test set."""
    dataset = submission.dataset
    distractors = distractor_operations(dataset)
    if distractors is None:
        return {}
    differs = np.flatnonzero(distractors != dataset.test_labels.cells % len(dataset.grid.operations))
    errors = [(each.readings.operation == distractors)[differs] for each in details if len(differs)]
    return {"binding_error": np.array([resampled_share(dataset, differs, each) for each in errors])} if errors else {}


def _resample(submission: Submission) -> tuple[Resamples, list[Details]]:
    """Return the metrics as an array of shape (fits, metrics, resamples), and the details of each fit."""
    answers, weights = submission.dataset.test_labels, scene_weights(submission.dataset).weights
    width = max(1, _BLOCK_ELEMENTS // len(answers.ids))
    values = np.empty((len(submission.fits), len(METRICS), weights.shape[1]))
    details = []
    for start in range(0, weights.shape[1], width):
        block = weights[:, start : start + width].astype(np.float32)
        for fit, row in zip(submission.fits, values, strict=True):
            row[:, start : start + width], first_resample = score_fit(fit, answers, block)
            details += [first_resample] if start == 0 else []
    # A resample that lacks a fit's held-out or seen pairs says nothing about the fit, which keeps its own value.
    return np.where(np.isnan(values), values[..., :1], values), details


def load_submission(
    path: PathLike,
    data: PathLike = "data",
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
    key: PathLike | None = None,
    kind: Kind | None = None,
) -> Submission:
    """Read and check a predictions file against its dataset in the folder `data`.

    A table names neither its dataset nor its method: `dataset` and `method` do, and default to the dataset that
    has its ids and to the file's name. `key` is the answer key of a private test, or a folder of keys.
    `kind` is "zero-shot" or "few-shot" for answers that are scored by name, if the file does not say so itself.
    """
    return read_submission(path, Catalog(data, key), dataset=dataset, method=method, kind=kind)


def as_submission(submission: Submission | PathLike, data: PathLike) -> Submission:
    return submission if isinstance(submission, Submission) else load_submission(submission, data)


def score(submission: Submission | PathLike, data: PathLike = "data") -> Result | NamedResult:
    """Score a `Submission`, or a file that `load_submission` reads with no further options.

    A trained readout gives a `Result`, and zero-shot or few-shot answers give a `NamedResult`.
    """
    return score_fits(as_submission(submission, data)).result()
