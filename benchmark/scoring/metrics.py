"""The metrics of one fit of a trained readout, computed on any number of resamples of the test scenes."""

from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from compbench.benchmark.datasets.labels import Labels
from compbench.benchmark.scoring.slot_maps import Counts, SlotMap, injective_map, many_to_one_map, shares_a_slot
from compbench.benchmark.submissions.submission import Fit

COLLAPSE_THRESHOLD = 0.5


class Metrics(msgspec.Struct, frozen=True):
    """The metrics of one fold, averaged over its seeds. `Result` describes the fields."""

    score: float
    injective: float
    many_to_one: float
    laundering_gap: float
    seen: float
    collapse_rate: float
    slot_reuse: float
    grid_recovery: float


METRICS: tuple[str, ...] = Metrics.__struct_fields__


class Definition(NamedTuple):
    """The heading and the one-line meaning of a metric, as the terminal, the exports and the pages show them."""

    heading: str
    meaning: str


DEFINITIONS = {
    "score": Definition("Score", "harmonic mean of injective and seen in each fit, averaged over fits"),
    "injective": Definition("Injective", "accuracy on held-out cells, when each value needs its own slot"),
    "many_to_one": Definition("Many-to-one", "accuracy on held-out cells, when values may share a slot"),
    "laundering_gap": Definition("Laundering gap", "many-to-one minus injective"),
    "seen": Definition("Seen", "accuracy on the cells that were trained on"),
    "collapse_rate": Definition("Collapse rate", f"share of fits with injective below {COLLAPSE_THRESHOLD}"),
    "slot_reuse": Definition("Slot reuse", "share of fits in which two values share a slot"),
    "grid_recovery": Definition("Grid recovery", "share of seen cells whose most frequent prediction is right"),
}


class MappedPredictions(NamedTuple):
    """The support and operation that a fit predicts for each pair, as indices into the grid's axes.

    For a trained readout, these are its slots under the injective maps. An index equal to the length of the axis means
    that the prediction matches no value.
    """

    support: NDArray[np.uint8]
    operation: NDArray[np.uint8]


class FitDetails(NamedTuple):
    """The results of one fit on the whole test set that are not resampled.

    Attributes:
        mapped: The fit's prediction for each pair.
        cell_accuracies: The injective and the many-to-one accuracy on each held-out cell.
    """

    mapped: MappedPredictions
    cell_accuracies: dict[int, tuple[float, float]]


class _Outcomes(NamedTuple):
    """The distinct (cell, support slot, operation slot) triples of a fit, sorted, with their resampled counts."""

    cells: NDArray[np.intp]
    support_slots: NDArray[np.intp]
    operation_slots: NDArray[np.intp]
    counts: Counts


class _AxisMatch(NamedTuple):
    """The result of fitting both slot maps on one axis.

    Attributes:
        injective: For each outcome and resample, whether the injective map sends the true value to the predicted slot.
        many_to_one: The same for the many-to-one map.
        reuse: For each resample, whether two values share a slot in the many-to-one map.
        value_of_slot: For each slot, the value that the injective map of the first resample sends to it.
    """

    injective: SlotMap
    many_to_one: SlotMap
    reuse: NDArray[np.bool_]
    value_of_slot: NDArray[np.uint8]


def score_fit(fit: Fit, labels: Labels, scene_weights: Counts) -> tuple[NDArray[np.float64], FitDetails]:
    """Compute the metrics of one fit on each resample, fitting the slot maps anew in each.

    Args:
        fit: The predictions on the whole test set.
        labels: The labels of the test set.
        scene_weights: How often each scene occurs in each resample, of shape (scenes, resamples).

    Returns:
        An array of shape (metrics, resamples) in the order of `METRICS`, and the details of the first resample. The
        metrics are NaN in a resample that has no held-out pair or no seen pair.
    """
    cells, support_slots, operation_slots, counts = _count_outcomes(fit, labels, scene_weights)
    supports, operations = np.divmod(cells, len(labels.grid.operations))
    is_held_out = np.isin(cells, fit.held_out_cells)
    support = _match_axis(supports, support_slots, counts, ~is_held_out)
    operation = _match_axis(operations, operation_slots, counts, ~is_held_out)

    hits = counts * (support.injective & operation.injective)
    many_to_one_hits = counts[is_held_out] * (support.many_to_one[is_held_out] & operation.many_to_one[is_held_out])
    held_out_hits, n_held_out = hits[is_held_out].sum(axis=0), counts[is_held_out].sum(axis=0)
    injective = _ratio(held_out_hits, n_held_out)
    many_to_one = _ratio(many_to_one_hits.sum(axis=0), n_held_out)
    n_seen = counts.sum(axis=0) - n_held_out
    seen = _ratio(hits.sum(axis=0) - held_out_hits, n_seen)

    misses = counts - hits
    bounds = np.searchsorted(cells, np.arange(len(labels.grid.cells) + 1))
    seen_cells = [slice(*span) for cell, span in enumerate(pairwise(bounds)) if cell not in fit.held_out_cells]
    recovered = [hits[cell].max(axis=0, initial=0) > misses[cell].max(axis=0, initial=0) for cell in seen_cells]
    present = [counts[cell].any(axis=0) for cell in seen_cells]
    metrics = {
        "score": _ratio(2 * injective * seen, injective + seen),
        "injective": injective,
        "many_to_one": many_to_one,
        "laundering_gap": many_to_one - injective,
        "seen": seen,
        "collapse_rate": injective < COLLAPSE_THRESHOLD,
        "slot_reuse": support.reuse | operation.reuse,
        "grid_recovery": _ratio(np.sum(recovered, axis=0), np.sum(present, axis=0)),
    }
    mapped = MappedPredictions(support.value_of_slot[fit.support.codes], operation.value_of_slot[fit.operation.codes])
    cell_hits, cell_many_to_one_hits, cell_counts = (
        np.bincount(cells[is_held_out], each[:, 0], len(labels.grid.cells))
        for each in (hits[is_held_out], many_to_one_hits, counts[is_held_out])
    )
    accuracies = np.column_stack([_ratio(cell_hits, cell_counts), _ratio(cell_many_to_one_hits, cell_counts)]).tolist()
    details = FitDetails(mapped, {cell: tuple(accuracies[cell]) for cell in fit.held_out_cells})
    values = np.array([metrics[metric] for metric in METRICS], np.float64)
    return np.where((n_held_out > 0) & (n_seen > 0), values, np.nan), details


def _count_outcomes(fit: Fit, labels: Labels, scene_weights: Counts) -> _Outcomes:
    """Count each distinct outcome in each resample. There are far fewer outcomes than pairs."""
    shape = len(labels.grid.cells), len(fit.support.names), len(fit.operation.names)
    codes = (labels.cells * shape[1] + fit.support.codes) * shape[2] + fit.operation.codes
    occurs = np.bincount(codes) > 0
    distinct, outcomes = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]
    order, bounds = labels.by_scene
    by_scene = scipy.sparse.csc_array(
        (np.ones(len(codes), np.float32), outcomes[order], bounds), shape=(len(distinct), labels.n_scenes)
    )
    cells, support_slots, operation_slots = np.unravel_index(distinct, shape)
    return _Outcomes(cells, support_slots, operation_slots, by_scene @ scene_weights)


def _match_axis(
    values: NDArray[np.intp], slots: NDArray[np.intp], counts: Counts, is_seen: NDArray[np.bool_]
) -> _AxisMatch:
    """Fit both maps on the outcomes of the seen cells, and apply them to all outcomes."""
    shape = values.max() + 1, slots.max() + 1
    # Only the seen cells are counted, so that the held-out labels cannot influence a map.
    membership = (np.arange(shape[0] * shape[1])[:, None] == values * shape[1] + slots) & is_seen
    table = (membership.astype(np.float32) @ counts).reshape(*shape, -1)
    many_to_one = many_to_one_map(table)
    injective = injective_map(table, many_to_one)
    on_test_set = injective[..., 0]
    value_of_slot = np.where(on_test_set.any(axis=0), on_test_set.argmax(axis=0), shape[0]).astype(np.uint8)
    return _AxisMatch(injective[values, slots], many_to_one[values, slots], shares_a_slot(many_to_one), value_of_slot)


def _ratio(numerator: NDArray[np.number], denominator: NDArray[np.number]) -> NDArray[np.float64]:
    """Divide elementwise, taking 0 / 0 to be 0."""
    ratio: NDArray[np.float64] = numerator.astype(np.float64) / np.where(denominator > 0, denominator, 1)
    return ratio
