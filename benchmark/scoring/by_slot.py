"""Scoring of trained readouts, whose anonymous slots are first mapped to the grid's supports and operations."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.scoring.binding import BINDING_ERROR, binding_error
from compbench.benchmark.scoring.estimates import Resamples
from compbench.benchmark.scoring.groups import scene_weights
from compbench.benchmark.scoring.metrics import DEFINITIONS, METRICS, Definition, FitDetails, Metrics, score_fit
from compbench.benchmark.scoring.result import BaseResult, ScoredSubmission
from compbench.benchmark.submissions.submission import Submission

_BLOCK_ELEMENTS = 2**24  # Bounds the memory that a block of resamples takes on a large test set.


class Confusion(msgspec.Struct, frozen=True):
    """The confusion matrices of one axis on held-out and on seen cells, summed over all fits.

    Each has a row for each true value and a column for each predicted value, under the injective map. An extra last
    column counts the slots that no value maps to.
    """

    held_out: list[list[int]]
    seen: list[list[int]]


class CellAccuracy(msgspec.Struct, frozen=True):
    """The accuracy on one held-out cell, under each kind of slot map."""

    injective: float
    many_to_one: float


class Result(BaseResult, frozen=True):
    """The result of scoring a trained readout.

    Each metric is computed for each fit, and then averaged over seeds and over folds. In a notebook, a result displays
    as a table.

    Attributes:
        score: The harmonic mean of `injective` and `seen` in each fit. Leaderboards rank by it.
        injective: The accuracy on held-out cells, when each support and each operation needs a slot of its own.
        many_to_one: The accuracy on held-out cells, when several supports or operations may share a slot.
        laundering_gap: `many_to_one` minus `injective`.
        seen: The accuracy on the cells that were trained on, under the injective maps.
        collapse_rate: The share of fits whose `injective` is below 0.5.
        slot_reuse: The share of fits in which two supports or two operations share a slot.
        grid_recovery: The share of seen cells whose most frequent prediction is right.
        cells: The metrics above for each fold, by the fold's name.
        when_held_out: The `injective` and `many_to_one` accuracy on each cell, over the folds that hold it out.
        confusion: For "support" and "operation", the `held_out` and `seen` confusion matrices. Rows are true values,
            and the last column counts slots that no value maps to.
        random_split: Whether the dataset is a random-split control, whose folds train on every cell.
        permuted_names: Slots that have one of the dataset's names but were mapped to another, as in
            "'floor' as 'wall'".
        binding_error: How often the distractor's operation is predicted, among the pairs where it differs from the
            label. It is None without distractor edits, in a private test, and if the test shards are absent.
        intervals: The 95% confidence interval of each metric, by the metric's name.
        kind: The kind of the submission.
        method: The name of the method.
        dataset: The name of the dataset.
        fingerprint: The fingerprint of the dataset.
        about: The submission's description of the method.
        supports: The names of the grid's rows.
        operations: The names of the grid's columns.
        complete: Whether the submission covers every fold and every test pair. Only complete ones are ranked.
        missing_folds: The folds that were not scored.
        seeds: The seeds of each fold's fits.
        repeats: The smallest number of distinct fits in any fold. Fits with identical predictions count once.
        test_scenes: The number of test scenes that were scored.
        test_groups: The number of groups that those scenes form, which the bootstrap resamples.
        test_pairs: The number of test pairs that were scored.
    """

    score: float
    injective: float
    many_to_one: float
    laundering_gap: float
    seen: float
    collapse_rate: float
    slot_reuse: float
    grid_recovery: float
    cells: dict[str, Metrics]
    when_held_out: dict[str, CellAccuracy]
    confusion: dict[str, Confusion]
    random_split: bool
    permuted_names: list[str]
    binding_error: float | None = None

    @property
    def definitions(self) -> dict[str, Definition]:
        """The heading and the meaning of each metric to show, by the metric's name."""
        return DEFINITIONS | ({} if self.binding_error is None else {"binding_error": BINDING_ERROR})


class ScoredFits(ScoredSubmission):
    """The resampled metrics of a trained readout."""

    def __init__(self, submission: Submission) -> None:
        super().__init__(submission)
        values, self._details = self._resample()
        self.mapped_predictions = [details.mapped for details in self._details]
        by_fit = [dict(zip(METRICS, each, strict=True)) for each in values]
        for metrics, mapped in zip(by_fit, self.mapped_predictions, strict=True):
            # Unlike the other metrics, this one uses the slot maps of the whole test set in every resample.
            if (error := binding_error(submission, mapped.operation)) is not None:
                metrics["binding_error"] = error
        self.folds = {
            name: self._over_seeds(name, [by_fit[position] for position in positions])
            for name, positions in self._fits_of_fold.items()
        }

    def result(self) -> Result:
        return Result(
            **self._result_fields(),
            cells={
                name: Metrics(*(float(fold[metric].mean[0]) for metric in METRICS)) for name, fold in self.folds.items()
            },
            when_held_out=self._when_held_out(),
            confusion={"support": self._confusion(0), "operation": self._confusion(1)},
            random_split=self.submission.dataset.manifest.is_random_split,
            permuted_names=self._permuted_names(),
        )

    def _repeat_key(self, position: int) -> Hashable:
        fit = self._fits[position]
        return fit.support.partition, fit.operation.partition

    def _resample(self) -> tuple[Resamples, list[FitDetails]]:
        """Return the metrics as an array of shape (fits, metrics, resamples), and the details of each fit."""
        dataset = self.submission.dataset
        labels, weights = dataset.test_labels, scene_weights(dataset).weights
        block_size = max(1, _BLOCK_ELEMENTS // len(labels.ids))
        values = np.empty((len(self._fits), len(METRICS), weights.shape[1]))
        details = []
        for start in range(0, weights.shape[1], block_size):
            block = weights[:, start : start + block_size].astype(np.float32)
            for fit, row in zip(self._fits, values, strict=True):
                row[:, start : start + block_size], fit_details = score_fit(fit, labels, block)
                if start == 0:
                    details.append(fit_details)
        # A resample that has none of a fit's held-out or seen pairs takes the fit's value on the whole test set.
        return np.where(np.isnan(values), values[..., :1], values), details

    def _permuted_names(self) -> list[str]:
        """List the slots that have one of the dataset's names but map to another, the most frequent first."""
        grid, counts = self.submission.dataset.grid, Counter[str]()
        for fit, mapped in zip(self._fits, self.mapped_predictions, strict=True):
            axes = zip((grid.supports, grid.operations), (fit.support, fit.operation), mapped, strict=True)
            for names, predictions, values in axes:
                for code, pair in zip(*np.unique(predictions.codes, return_index=True), strict=True):
                    slot, value = predictions.names[code], values[pair]
                    if slot in names and value < len(names) and slot != names[value]:
                        counts[f"{slot!r} as {names[value]!r}"] += 1
        return [text for text, _ in counts.most_common()]

    def _when_held_out(self) -> dict[str, CellAccuracy]:
        """Average each cell's accuracies over seeds, and then over the folds that hold it out."""
        fold_means: defaultdict[int, list[NDArray[np.float64]]] = defaultdict(list)
        for name, positions in self._fits_of_fold.items():
            for cell in self.submission.folds[name]:
                by_seed = [self._details[position].cell_accuracies[cell] for position in positions]
                fold_means[cell].append(np.mean(by_seed, axis=0))
        names = self.submission.dataset.grid.cells
        return {names[cell]: CellAccuracy(*np.mean(fold_means[cell], axis=0).tolist()) for cell in sorted(fold_means)}

    def _confusion(self, axis: int) -> Confusion:
        labels = self.submission.dataset.test_labels
        n_values, true_values = labels.grid.shape[axis], np.unravel_index(labels.cells, labels.grid.shape)[axis]
        tables: NDArray[np.intp] = np.zeros(2 * n_values * (n_values + 1), np.intp)
        for fit, mapped in zip(self._fits, self.mapped_predictions, strict=True):
            is_seen = np.isin(labels.cells, fit.held_out_cells, invert=True)
            rows = is_seen * n_values + true_values
            tables += np.bincount(rows * (n_values + 1) + mapped[axis], minlength=len(tables))
        return Confusion(*tables.reshape(2, n_values, n_values + 1).tolist())
