"""How well slots agree with regions, over all the frames of a clip at once."""

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.integer]
"""A number for each pixel. Among regions, 0 is the background."""


def foreground_ari(regions: Labels, slots: Labels) -> float:
    """The adjusted Rand index over the pixels that are in a region."""
    table = _overlaps(regions, slots)[1:]
    both, by_region, by_slot, every = (
        float((counts * (counts - 1)).sum()) for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    expected, most = by_region * by_slot / max(every, 1), (by_region + by_slot) / 2
    return 1.0 if most == expected else (both - expected) / (most - expected)


def mean_best_overlap(regions: Labels, slots: Labels) -> float:
    """Each region's best IoU with any slot, averaged. Background pixels count in the unions."""
    table = _overlaps(regions, slots)
    sizes = table.sum(axis=1, keepdims=True)
    best = (table / (sizes + table.sum(axis=0) - table).clip(min=1)).max(axis=1)
    return float(best[1:][sizes[1:, 0] > 0].mean())


def _overlaps(regions: Labels, slots: Labels) -> NDArray[np.float64]:
    shape = int(regions.max()) + 1, int(slots.max()) + 1
    codes = regions.astype(np.intp) * shape[1] + slots
    return np.bincount(codes.ravel(), minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)
