"""The metrics of one fit, on any number of resamples of the test scenes."""

from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from compbench.benchmark.datasets.labels import Labels
from compbench.benchmark.scoring.slot_maps import Counts, Map, injective_map, many_to_one_map, shares_a_slot
from compbench.benchmark.submissions.submission import Fit

COLLAPSE_BELOW = 0.5


class Metrics(msgspec.Struct, frozen=True):
    """The metrics that docs/reference/metrics.md defines."""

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
    """How a metric is presented in the terminal, in notebooks, in the exports and on the pages."""

    heading: str
    meaning: str


DEFINITIONS = {
    "score": Definition("Score", "harmonic mean of injective and seen in each fit, averaged over fits"),
    "injective": Definition("Injective", "accuracy on held-out cells, each value in a slot of its own"),
    "many_to_one": Definition("Many-to-one", "accuracy on held-out cells, when values may share a slot"),
    "laundering_gap": Definition("Laundering gap", "many-to-one minus injective"),
    "seen": Definition("Seen", "accuracy on the cells that were trained on"),
    "collapse_rate": Definition("Collapse rate", f"share of fits with injective below {COLLAPSE_BELOW}"),
    "slot_reuse": Definition("Slot reuse", "share of fits in which two values share a slot"),
    "grid_recovery": Definition("Grid recovery", "share of seen cells whose most frequent prediction is right"),
}


class Readings(NamedTuple):
    """What each pair's slots stand for under the injective maps. One past the last value means nothing."""

    support: NDArray[np.uint8]
    operation: NDArray[np.uint8]


class Details(NamedTuple):
    """What one fit predicted on the whole test set."""

    readings: Readings
    by_cell: dict[int, tuple[float, float]]
    """The injective and the many-to-one accuracy on each held-out cell."""


class _Outcomes(NamedTuple):
    """Each distinct (cell, support slot, operation slot) of a fit, sorted, and its count in each resample."""

    cells: NDArray[np.intp]
    support_slots: NDArray[np.intp]
    operation_slots: NDArray[np.intp]
    counts: Counts


class _AxisMatch(NamedTuple):
    """For each outcome and resample, whether the slot is the one that the true value maps to."""

    injective: Map
    many_to_one: Map
    reuse: NDArray[np.bool_]
    meanings: NDArray[np.uint8]
    """For each slot, its entry in `Readings`."""


def score_fit(fit: Fit, answers: Labels, scene_weights: Counts) -> tuple[NDArray[np.float64], Details]:
    """Compute the metrics for weights of shape (scenes, resamples), and the details of the first resample.

    The metrics have the shape (metrics, resamples). They are NaN in a resample with no held-out or no seen pair.
    """
    cells, support_slots, operation_slots, counts = _count_outcomes(fit, answers, scene_weights)
    supports, operations = np.divmod(cells, len(answers.grid.operations))
    held = np.isin(cells, fit.held_out_cells)
    support = _match_axis(supports, support_slots, counts, ~held)
    operation = _match_axis(operations, operation_slots, counts, ~held)

    hits = counts * (support.injective & operation.injective)
    lenient_hits = counts[held] * (support.many_to_one[held] & operation.many_to_one[held])
    held_hits, held_pairs = hits[held].sum(axis=0), counts[held].sum(axis=0)
    injective = _share(held_hits, held_pairs)
    many_to_one = _share(lenient_hits.sum(axis=0), held_pairs)
    seen_pairs = counts.sum(axis=0) - held_pairs
    seen = _share(hits.sum(axis=0) - held_hits, seen_pairs)

    misses = counts - hits
    bounds = np.searchsorted(cells, np.arange(len(answers.grid.cells) + 1))
    seen_cells = [slice(*span) for cell, span in enumerate(pairwise(bounds)) if cell not in fit.held_out_cells]
    recovered = [hits[cell].max(axis=0, initial=0) > misses[cell].max(axis=0, initial=0) for cell in seen_cells]
    present = [counts[cell].any(axis=0) for cell in seen_cells]
    metrics = {
        "score": _share(2 * injective * seen, injective + seen),
        "injective": injective,
        "many_to_one": many_to_one,
        "laundering_gap": many_to_one - injective,
        "seen": seen,
        "collapse_rate": injective < COLLAPSE_BELOW,
        "slot_reuse": support.reuse | operation.reuse,
        "grid_recovery": _share(np.sum(recovered, axis=0), np.sum(present, axis=0)),
    }
    readings = Readings(support.meanings[fit.support.codes], operation.meanings[fit.operation.codes])
    right, leniently_right, asked = (
        np.bincount(cells[held], part[:, 0], len(answers.grid.cells))
        for part in (hits[held], lenient_hits, counts[held])
    )
    accuracies = np.column_stack([_share(right, asked), _share(leniently_right, asked)]).tolist()
    details = Details(readings, {cell: tuple(accuracies[cell]) for cell in fit.held_out_cells})
    values = np.array([metrics[metric] for metric in METRICS], np.float64)
    return np.where((held_pairs > 0) & (seen_pairs > 0), values, np.nan), details


def _count_outcomes(fit: Fit, answers: Labels, scene_weights: Counts) -> _Outcomes:
    shape = len(answers.grid.cells), len(fit.support.names), len(fit.operation.names)
    codes = (answers.cells * shape[1] + fit.support.codes) * shape[2] + fit.operation.codes
    occurs = np.bincount(codes) > 0
    distinct, outcomes = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]
    order, bounds = answers.by_scene
    by_scene = scipy.sparse.csc_array(
        (np.ones(len(codes), np.float32), outcomes[order], bounds), shape=(len(distinct), answers.scene_count)
    )
    cells, support_slots, operation_slots = np.unravel_index(distinct, shape)
    return _Outcomes(cells, support_slots, operation_slots, by_scene @ scene_weights)


def _match_axis(
    values: NDArray[np.intp], slots: NDArray[np.intp], counts: Counts, seen: NDArray[np.bool_]
) -> _AxisMatch:
    shape = values.max() + 1, slots.max() + 1
    # Only the seen cells are counted: a held-out one never helps to choose a map.
    membership = (np.arange(shape[0] * shape[1])[:, None] == values * shape[1] + slots) & seen
    table = (membership.astype(np.float32) @ counts).reshape(*shape, -1)
    many_to_one = many_to_one_map(table)
    injective = injective_map(table, many_to_one)
    first = injective[..., 0]
    meanings = np.where(first.any(axis=0), first.argmax(axis=0), shape[0]).astype(np.uint8)
    return _AxisMatch(injective[values, slots], many_to_one[values, slots], shares_a_slot(many_to_one), meanings)


def _share(part: NDArray[np.number], whole: NDArray[np.number]) -> NDArray[np.float64]:
    share: NDArray[np.float64] = part.astype(np.float64) / np.where(whole > 0, whole, 1)
    return share
