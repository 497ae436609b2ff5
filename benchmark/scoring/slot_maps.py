"""Maps from the true values on one axis to a readout's anonymous slots.

Counts have the shape (values, slots, resamples), so that all bootstrap resamples are solved at once. A map is a
boolean array of that shape. Within a resample, each value maps to at most one slot.
"""

import itertools
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float32]
SlotMap = NDArray[np.bool_]

MAX_ENUMERATED_MAPS = 2_000


def many_to_one_map(counts: Counts) -> SlotMap:
    """Map each value to its most frequent slot. A value whose top count is tied is left unmapped."""
    is_mode = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
    mapping: SlotMap = is_mode & (is_mode.sum(axis=1, keepdims=True, dtype=np.uint8) == 1)
    return mapping


def shares_a_slot(mapping: SlotMap) -> NDArray[np.bool_]:
    """Return, for each resample, whether two values map to the same slot."""
    return np.asarray((mapping.sum(axis=0, dtype=np.uint8) > 1).any(axis=0))


def injective_map(counts: Counts, many_to_one: SlotMap) -> SlotMap:
    """Map each value to a slot of its own, so that the sum of the counts is as large as possible.

    A value is mapped only if every optimal assignment gives it the same slot, and its count there is above zero. The
    result therefore does not depend on how the slots are named or ordered.
    """
    # Where every value has its own most frequent slot, the many-to-one map is the only optimal injective map.
    is_contested = shares_a_slot(many_to_one) | ~many_to_one.any(axis=1).all(axis=0)
    if not is_contested.any():
        return many_to_one
    n_values, n_slots, _ = counts.shape
    # If there are fewer slots than values, empty slots are added.
    padded = np.zeros((n_values, max(n_slots, n_values), np.count_nonzero(is_contested)), np.float32)
    padded[:, :n_slots] = counts[..., is_contested]
    can_enumerate = math.perm(padded.shape[1], n_values) <= MAX_ENUMERATED_MAPS
    agreed = _agreed_by_enumeration(padded) if can_enumerate else _agreed_by_hungarian(padded)
    mapping = many_to_one.copy()
    mapping[..., is_contested] = (agreed & (padded > 0))[:, :n_slots]
    return mapping


def _agreed_by_enumeration(counts: Counts) -> SlotMap:
    """Return the (value, slot) entries that all optimal assignments share, by trying every one."""
    n_values, n_slots, n_resamples = counts.shape
    maps = _all_injective_maps(n_values, n_slots)
    totals = maps @ counts.reshape(-1, n_resamples)
    is_optimal = (totals == totals.max(axis=0)).astype(np.float32)
    agreed: SlotMap = (maps.T @ is_optimal == is_optimal.sum(axis=0)).reshape(counts.shape)
    return agreed


@cache
def _all_injective_maps(n_values: int, n_slots: int) -> Counts:
    """Return every injective map as a flattened one-hot row."""
    choices = list(itertools.permutations(range(n_slots), n_values))
    return np.eye(n_slots, dtype=np.float32)[choices].reshape(len(choices), -1)


def _agreed_by_hungarian(counts: Counts) -> SlotMap:
    """Return the (value, slot) entries with a count above zero that all optimal assignments share.

    An entry of one optimal assignment is in all of them exactly if setting its count to zero lowers the optimum.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and small grids never need it.

    agreed = np.zeros(counts.shape, np.bool_)
    for resample, table in enumerate(counts.transpose(2, 0, 1).astype(np.float64)):
        best = linear_sum_assignment(table, maximize=True)
        total = table[best].sum()
        for value, slot in zip(*best, strict=True):
            count, table[value, slot] = table[value, slot], 0
            agreed[value, slot, resample] = table[linear_sum_assignment(table, maximize=True)].sum() < total
            table[value, slot] = count
    return agreed
