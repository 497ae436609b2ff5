"""Working out what slots stand for.

Counts have the shape (values, slots, resamples): every bootstrap resample is solved at once.
A map is a boolean array of that shape, true at most once for each value of a resample.
"""

import itertools
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float32]
Map = NDArray[np.bool_]

MAX_ENUMERATED_MAPS = 2_000


def many_to_one_map(counts: Counts) -> Map:
    """Each value's single most frequent slot. A tie maps nothing."""
    top = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
    single: Map = top & (top.sum(axis=1, keepdims=True, dtype=np.uint8) == 1)
    return single


def shares_a_slot(mapping: Map) -> NDArray[np.bool_]:
    return np.asarray((mapping.sum(axis=0, dtype=np.uint8) > 1).any(axis=0))


def injective_map(counts: Counts, many_to_one: Map) -> Map:
    """The assignments, with a count above zero, that every best one-to-one map agrees on."""
    # Where each value has a favourite slot to itself, no other map can do as well.
    contested = shares_a_slot(many_to_one) | ~many_to_one.any(axis=1).all(axis=0)
    if not contested.any():
        return many_to_one
    values, slots, _ = counts.shape
    # With too few slots to go round, some values get an empty one.
    padded = np.zeros((values, max(slots, values), np.count_nonzero(contested)), np.float32)
    padded[:, :slots] = counts[..., contested]
    few = math.perm(padded.shape[1], values) <= MAX_ENUMERATED_MAPS
    agreed = _agreed_by_enumeration(padded) if few else _agreed_by_hungarian(padded)
    mapping = many_to_one.copy()
    mapping[..., contested] = (agreed & (padded > 0))[:, :slots]
    return mapping


def _agreed_by_enumeration(counts: Counts) -> Map:
    values, slots, resamples = counts.shape
    maps = _every_map(values, slots)
    totals = maps @ counts.reshape(-1, resamples)
    best = (totals == totals.max(axis=0)).astype(np.float32)
    agreed: Map = (maps.T @ best == best.sum(axis=0)).reshape(counts.shape)
    return agreed


@cache
def _every_map(values: int, slots: int) -> Counts:
    choices = list(itertools.permutations(range(slots), values))
    return np.eye(slots, dtype=np.float32)[choices].reshape(len(choices), -1)


def _agreed_by_hungarian(counts: Counts) -> Map:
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
