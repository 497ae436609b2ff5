"""Scoring of zero-shot and few-shot answers, which are compared with the labels by name and never remapped."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.scoring.binding import BINDING_ERROR, binding_error
from compbench.benchmark.scoring.estimates import Bootstrap, Resamples, mean_over_folds
from compbench.benchmark.scoring.groups import count_groups, resampled_share
from compbench.benchmark.scoring.metrics import Definition, MappedPredictions
from compbench.benchmark.scoring.result import BaseResult, ScoredSubmission
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError

ACCURACIES = ("accuracy", "support_accuracy", "operation_accuracy")
MAX_UNKNOWN_ANSWERS_LISTED = 5
DEFINITIONS = {
    "score": Definition("Score", "harmonic mean of held-out and seen in each fit, averaged over fits"),
    "held_out": Definition("Held-out", "accuracy on the held-out cells, which no example is drawn from"),
    "seen": Definition("Seen", "accuracy on the cells that examples may come from"),
    "accuracy": Definition("Accuracy", "share of pairs with both names right"),
    "support_accuracy": Definition("Support", "share of pairs with the support's name right"),
    "operation_accuracy": Definition("Operation", "share of pairs with the operation's name right"),
    "answered": Definition("Answered", "share of pairs with both answers among the dataset's names"),
    "binding_error": BINDING_ERROR,
}


class NamedResult(BaseResult, frozen=True):
    """The result of scoring zero-shot or few-shot answers by name.

    Each metric is a mean over seeds and then over folds. Besides the attributes below, it has those of `Result` from
    `intervals` to `test_pairs`.

    Attributes:
        score: The metric that leaderboards rank by. It is `accuracy` for zero-shot answers, and the harmonic mean of
            `held_out` and `seen` in each fit for few-shot ones.
        accuracy: The share of pairs with both names right.
        support_accuracy: The share of pairs with the support's name right.
        operation_accuracy: The share of pairs with the operation's name right.
        answered: The share of pairs with both answers among the dataset's names.
        held_out: The accuracy on the held-out cells, or None for zero-shot answers.
        seen: The accuracy on the cells that examples may come from, or None for zero-shot answers.
        binding_error: How often the answer is the distractor's operation, as in `Result`.
        cells: The three accuracies on each cell. For few-shot answers, they are from the folds that hold it out.
        confusion: For "support" and "operation", a matrix with a row for each true value and a column for each
            answer. The last column counts empty and unknown answers.
        unknown_answers: The most frequent answers that are not among the dataset's names, with their counts.
        missing_pairs: The number of test pairs that a sample leaves out.
    """

    score: float
    accuracy: float
    support_accuracy: float
    operation_accuracy: float
    answered: float
    held_out: float | None
    seen: float | None
    binding_error: float | None
    cells: dict[str, dict[str, float]]
    confusion: dict[str, list[list[int]]]
    unknown_answers: dict[str, int]
    missing_pairs: int

    @property
    def definitions(self) -> dict[str, Definition]:
        """The heading and the meaning of each metric to show, by the metric's name."""
        # A zero-shot score would only repeat the accuracy.
        shown = self.intervals.keys() - ({"score"} if self.kind == "zero-shot" else set())
        return {name: definition for name, definition in DEFINITIONS.items() if name in shown}


class ScoredAnswers(ScoredSubmission):
    """The resampled metrics of zero-shot or few-shot answers.

    A few-shot fold is left out if the submission's sample has none of its held-out pairs or none of its seen pairs.
    """

    def __init__(self, submission: Submission) -> None:
        super().__init__(submission)
        n_supports, n_operations = shape = submission.dataset.grid.shape
        self._is_zero_shot = submission.kind == "zero-shot"
        self._true_cells = submission.dataset.test_labels.cells[submission.positions]
        self._true_values = np.unravel_index(self._true_cells, shape)
        self.mapped_predictions = [
            MappedPredictions(np.minimum(fit.support.codes, n_supports), np.minimum(fit.operation.codes, n_operations))
            for fit in self._fits
        ]
        self.folds = {}
        for name, positions in self._fits_of_fold.items():
            is_held_out = np.isin(self._true_cells, submission.folds[name])
            if self._is_zero_shot or 0 < is_held_out.sum() < len(is_held_out):
                by_fit = [self._metrics(self.mapped_predictions[position], is_held_out) for position in positions]
                self.folds[name] = self._over_seeds(name, by_fit)
        if not self.folds:
            raise CompbenchError("the sample is too small: no fold has both a held-out and a seen pair in it.")

    @property
    def cells(self) -> list[int]:
        """The cells that `cell_bootstrap` has an accuracy for."""
        return [cell for cell in np.unique(self._true_cells).tolist() if self._folds_testing(cell)]

    def cell_bootstrap(self, metric: str, cell: int) -> Bootstrap:
        """Return the distribution of one of the `ACCURACIES` on one cell.

        For few-shot answers, it is the mean over the folds that hold the cell out.
        """
        is_in_cell = self._true_cells == cell
        folds = []
        for name in self._folds_testing(cell):
            hits = (self._hits(self.mapped_predictions[position])[metric] for position in self._fits_of_fold[name])
            folds.append(self._over_seeds(name, [{metric: self._share(each, is_in_cell)} for each in hits])[metric])
        return mean_over_folds(folds, count_groups(self.submission.dataset, self.submission.positions[is_in_cell]))

    def result(self) -> NamedResult:
        dataset = self.submission.dataset
        fields: dict[str, Any] = dict.fromkeys(DEFINITIONS) | self._result_fields()  # Inapplicable metrics are None.
        return NamedResult(
            **fields,
            cells={
                dataset.grid.cells[cell]: {metric: self.cell_bootstrap(metric, cell).value for metric in ACCURACIES}
                for cell in self.cells
            },
            confusion={"support": self._confusion(0), "operation": self._confusion(1)},
            unknown_answers=self._unknown_answers(),
            missing_pairs=len(dataset.test_ids) - len(self.submission.ids),
        )

    def _repeat_key(self, position: int) -> Hashable:
        return np.array(self.mapped_predictions[position]).tobytes()

    def _folds_testing(self, cell: int) -> list[str]:
        return [name for name in self.folds if self._is_zero_shot or cell in self.submission.folds[name]]

    def _hits(self, answers: MappedPredictions) -> dict[str, NDArray[np.bool_]]:
        """Return which pairs count towards each of the `ACCURACIES`, and towards `answered`."""
        support, operation = answers.support == self._true_values[0], answers.operation == self._true_values[1]
        n_supports, n_operations = self.submission.dataset.grid.shape
        answered = (answers.support < n_supports) & (answers.operation < n_operations)
        return dict(zip(ACCURACIES, (support & operation, support, operation), strict=True)) | {"answered": answered}

    def _metrics(self, answers: MappedPredictions, is_held_out: NDArray[np.bool_]) -> dict[str, Resamples]:
        hits = self._hits(answers)
        metrics = {name: self._share(each, np.ones_like(each)) for name, each in hits.items()}
        if self._is_zero_shot:
            metrics["score"] = metrics["accuracy"]
        else:
            held_out_accuracy = self._share(hits["accuracy"], is_held_out)
            seen_accuracy = self._share(hits["accuracy"], ~is_held_out)
            total = held_out_accuracy + seen_accuracy
            metrics["score"] = 2 * held_out_accuracy * seen_accuracy / np.where(total, total, 1)
            metrics |= {"held_out": held_out_accuracy, "seen": seen_accuracy}
        if (error := binding_error(self.submission, answers.operation)) is not None:
            metrics["binding_error"] = error
        return metrics

    def _share(self, hits: NDArray[np.bool_], among: NDArray[np.bool_]) -> Resamples:
        return resampled_share(self.submission.dataset, self.submission.positions[among], hits[among])

    def _confusion(self, axis: int) -> list[list[int]]:
        n_values = self.submission.dataset.grid.shape[axis]
        table = np.zeros((n_values, n_values + 1), np.intp)
        for answers in self.mapped_predictions:
            np.add.at(table, (self._true_values[axis], answers[axis]), 1)
        rows: list[list[int]] = table.tolist()
        return rows

    def _unknown_answers(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for fit in self._fits:
            for answers, n_values in zip((fit.support, fit.operation), self.submission.dataset.grid.shape, strict=True):
                counts.update(str(answers.names[code]) for code in answers.codes[answers.codes >= n_values].tolist())
        del counts[""]
        return dict(counts.most_common(MAX_UNKNOWN_ANSWERS_LISTED))
