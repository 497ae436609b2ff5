"""Scoring zero-shot and few-shot answers. They are compared with the labels by name, and never remapped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.scoring.binding import BINDING_ERROR, distractor_operations
from compbench.benchmark.scoring.estimates import Bootstrap, FoldResamples, Resamples, mean_over_folds
from compbench.benchmark.scoring.groups import resampled_share, scene_groups
from compbench.benchmark.scoring.metrics import Definition, Readings
from compbench.benchmark.scoring.presentation import Presented
from compbench.benchmark.submissions.submission import Fit, Kind, Submission
from compbench.utils.errors import CompbenchError

ACCURACIES = ("accuracy", "support_accuracy", "operation_accuracy")
UNKNOWN_ANSWERS_LISTED = 5
DEFINITIONS = {
    "score": Definition("Score", "harmonic mean of held-out and seen in each fit, averaged over fits"),
    "held_out": Definition("Held-out", "accuracy on the held-out cells, of which there is no example"),
    "seen": Definition("Seen", "accuracy on the cells that examples may come from"),
    "accuracy": Definition("Accuracy", "share of pairs with both names right"),
    "support_accuracy": Definition("Support", "share of pairs with the support's name right"),
    "operation_accuracy": Definition("Operation", "share of pairs with the operation's name right"),
    "answered": Definition("Answered", "share of pairs whose two answers are among the dataset's names"),
    "binding_error": BINDING_ERROR,
}


class NamedResult(Presented, msgspec.Struct, frozen=True, kw_only=True):
    """The metrics of zero-shot or few-shot answers. One that does not apply is None."""

    score: float
    """What boards rank by. For zero-shot answers it is the accuracy."""
    accuracy: float
    support_accuracy: float
    operation_accuracy: float
    answered: float
    held_out: float | None = None
    seen: float | None = None
    binding_error: float | None = None
    intervals: dict[str, tuple[float, float]]
    cells: dict[str, dict[str, float]]
    """The three accuracies on each cell. For few-shot answers, they are from the folds that hold the cell out."""
    confusion: dict[str, list[list[int]]]
    """For each axis, a row for each true value and a column for each answer. The last column is for no known name."""
    unknown_answers: dict[str, int]
    """The most frequent answers that are not among the dataset's names, with their counts."""
    kind: Kind
    method: str
    dataset: str
    fingerprint: str
    about: dict[str, Any]
    supports: tuple[str, ...]
    operations: tuple[str, ...]
    complete: bool
    missing_folds: list[str]
    missing_pairs: int
    """How many test pairs are left out of a sample."""
    seeds: dict[str, list[int]]
    repeats: int
    test_scenes: int
    test_groups: int
    test_pairs: int

    @property
    def definitions(self) -> dict[str, Definition]:
        """The metrics to show. A zero-shot score would only repeat the accuracy."""
        shown = self.intervals.keys() - ({"score"} if self.kind == "zero-shot" else set())
        return {name: definition for name, definition in DEFINITIONS.items() if name in shown}


@dataclass(frozen=True)
class ScoredAnswers:
    """The metrics of every fit of a submission that is scored by name, on every resample of the test scenes."""

    submission: Submission

    @cached_property
    def readings(self) -> list[Readings]:
        """In the order of the submission's fits."""
        return [self._read(fit) for fit in self.submission.fits]

    @cached_property
    def folds(self) -> dict[str, dict[str, FoldResamples]]:
        """By fold, and then by metric. A fold is left out if a sample has none of its held-out or its seen pairs."""
        folds = {}
        if not self._fits:
            raise CompbenchError("the submission has no answers. Give them with `add`.")
        for name, fits in self._fits.items():
            is_held = np.isin(self._cells, fits[0].held_out_cells)
            if self.submission.kind == "zero-shot" or 0 < is_held.sum() < len(is_held):
                values = [self._metrics(fit, is_held) for fit in fits]
                folds[name] = {
                    metric: self._over_seeds(fits, [each[metric] for each in values]) for metric in values[0]
                }
        if not folds:
            raise CompbenchError("the sample is too small: no fold has both a held-out and a seen pair in it.")
        return folds

    @cached_property
    def n_groups(self) -> int:
        return self._count_groups(self.submission.positions)

    @property
    def cells(self) -> list[int]:
        """The cells that have an accuracy of their own."""
        return [cell for cell in np.unique(self._cells).tolist() if self._folds_testing(cell)]

    def bootstrap(self, metric: str, folds: Iterable[str]) -> Bootstrap:
        """Average a metric over some of the folds."""
        return mean_over_folds([self.folds[name][metric] for name in folds], self.n_groups)

    def cell_bootstrap(self, metric: str, cell: int) -> Bootstrap:
        """Average one of the `ACCURACIES` on one cell over the folds that hold it out, if there are folds."""
        among = self._cells == cell
        folds = [
            self._over_seeds(fits, [self._share(self._hits(fit)[metric], among) for fit in fits])
            for fits in map(self._fits.__getitem__, self._folds_testing(cell))
        ]
        return mean_over_folds(folds, self._count_groups(self.submission.positions[among]))

    def result(self) -> NamedResult:
        submission, dataset = self.submission, self.submission.dataset
        overall = {metric: self.bootstrap(metric, self.folds) for metric in next(iter(self.folds.values()))}
        values: dict[str, Any] = {metric: bootstrap.value for metric, bootstrap in overall.items()}
        missing_folds = [name for name in submission.folds if name not in self.folds]
        return NamedResult(
            **values,
            intervals={metric: bootstrap.interval() for metric, bootstrap in overall.items()},
            cells={
                dataset.grid.cells[cell]: {metric: self.cell_bootstrap(metric, cell).value for metric in ACCURACIES}
                for cell in self.cells
            },
            confusion={"support": self._confusion(0), "operation": self._confusion(1)},
            unknown_answers=self._unknown_answers(),
            kind=submission.kind,
            method=submission.method,
            dataset=dataset.name,
            fingerprint=dataset.fingerprint,
            about=submission.about,
            supports=dataset.grid.supports,
            operations=dataset.grid.operations,
            complete=not (missing_folds or submission.is_sample),
            missing_folds=missing_folds,
            missing_pairs=len(dataset.test_ids) - len(submission.ids),
            seeds={name: [fit.seed for fit in self._fits[name]] for name in self.folds},
            repeats=min(len(fold["score"].repeats) for fold in self.folds.values()),
            test_scenes=len(np.unique(dataset.test_labels.scenes[submission.positions])),
            test_groups=self.n_groups,
            test_pairs=len(submission.ids),
        )

    @cached_property
    def _fits(self) -> dict[str, list[Fit]]:
        by_fold: dict[str, list[Fit]] = {}
        for fit in self.submission.fits:
            by_fold.setdefault(fit.fold, []).append(fit)
        return by_fold

    @cached_property
    def _cells(self) -> NDArray[np.intp]:
        return self.submission.dataset.test_labels.cells[self.submission.positions]

    @cached_property
    def _truth(self) -> tuple[NDArray[np.intp], ...]:
        return np.unravel_index(self._cells, self.submission.dataset.grid.shape)

    @cached_property
    def _groups(self) -> list[str]:
        return scene_groups(self.submission.dataset)

    def _count_groups(self, positions: NDArray[np.intp]) -> int:
        return len({self._groups[scene] for scene in self.submission.dataset.test_labels.scenes[positions].tolist()})

    def _folds_testing(self, cell: int) -> list[str]:
        is_zero_shot = self.submission.kind == "zero-shot"
        return [name for name in self.folds if is_zero_shot or cell in self.submission.folds[name]]

    def _read(self, fit: Fit) -> Readings:
        supports, operations = self.submission.dataset.grid.shape
        return Readings(np.minimum(fit.support.codes, supports), np.minimum(fit.operation.codes, operations))

    def _hits(self, fit: Fit) -> dict[str, NDArray[np.bool_]]:
        support, operation = fit.support.codes == self._truth[0], fit.operation.codes == self._truth[1]
        supports, operations = self.submission.dataset.grid.shape
        answered = (fit.support.codes < supports) & (fit.operation.codes < operations)
        return dict(zip(ACCURACIES, (support & operation, support, operation), strict=True)) | {"answered": answered}

    def _metrics(self, fit: Fit, is_held: NDArray[np.bool_]) -> dict[str, Resamples]:
        hits = self._hits(fit)
        metrics = {name: self._share(each, np.ones_like(each)) for name, each in hits.items()}
        if self.submission.kind == "zero-shot":
            metrics["score"] = metrics["accuracy"]
        else:
            held, seen = (self._share(hits["accuracy"], part) for part in (is_held, ~is_held))
            metrics |= {
                "score": 2 * held * seen / np.where(held + seen, held + seen, 1),
                "held_out": held,
                "seen": seen,
            }
        if (distractors := distractor_operations(self.submission.dataset)) is not None:
            distractors = distractors[self.submission.positions]
            if (differs := distractors != self._truth[1]).any():
                metrics["binding_error"] = self._share(fit.operation.codes == distractors, differs)
        return metrics

    def _share(self, hits: NDArray[np.bool_], among: NDArray[np.bool_]) -> Resamples:
        return resampled_share(self.submission.dataset, self.submission.positions[among], hits[among])

    def _over_seeds(self, fits: Sequence[Fit], values: Sequence[Resamples]) -> FoldResamples:
        """Fits with the same answers are one repeat."""
        distinct = {np.array(self._read(fit)).tobytes(): each for fit, each in zip(fits, values, strict=True)}
        return FoldResamples(np.mean(values, axis=0), np.array(list(distinct.values())))

    def _confusion(self, axis: int) -> list[list[int]]:
        count = self.submission.dataset.grid.shape[axis]
        table = np.zeros((count, count + 1), np.intp)
        for readings in self.readings:
            np.add.at(table, (self._truth[axis], readings[axis]), 1)
        rows: list[list[int]] = table.tolist()
        return rows

    def _unknown_answers(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for fit in self.submission.fits:
            for slots, known in zip((fit.support, fit.operation), self.submission.dataset.grid.shape, strict=True):
                counts.update(str(slots.names[code]) for code in slots.codes[slots.codes >= known].tolist())
        del counts[""]
        return dict(counts.most_common(UNKNOWN_ANSWERS_LISTED))
