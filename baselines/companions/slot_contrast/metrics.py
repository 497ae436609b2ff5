"""Metrics of how well object slots match the true regions, over all the frames of a clip at once."""

import numpy as np
from numpy.typing import NDArray

Segmentation = NDArray[np.integer]
"""The segment of each pixel. In the true regions, 0 is the background."""


def foreground_ari(regions: Segmentation, predicted: Segmentation) -> float:
    """Return FG-ARI, the adjusted Rand index over the pixels that are not background."""
    table = _overlaps(regions, predicted)[1:]
    both, by_region, by_prediction, total = (
        float((counts * (counts - 1)).sum()) for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    expected, maximum = by_region * by_prediction / max(total, 1), (by_region + by_prediction) / 2
    return 1.0 if maximum == expected else (both - expected) / (maximum - expected)


def mean_best_overlap(regions: Segmentation, predicted: Segmentation) -> float:
    """Return mBO, the mean over regions of the best IoU with any object slot. Unions include background pixels."""
    table = _overlaps(regions, predicted)
    sizes = table.sum(axis=1, keepdims=True)
    best = (table / (sizes + table.sum(axis=0) - table).clip(min=1)).max(axis=1)
    return float(best[1:][sizes[1:, 0] > 0].mean())


def _overlaps(regions: Segmentation, predicted: Segmentation) -> NDArray[np.float64]:
    """Count the pixels that each region shares with each object slot, in a table of shape (regions, object slots)."""
    shape = int(regions.max()) + 1, int(predicted.max()) + 1
    codes = regions.astype(np.intp) * shape[1] + predicted
    return np.bincount(codes.ravel(), minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)
