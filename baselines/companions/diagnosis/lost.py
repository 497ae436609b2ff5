"""LOST (Siméoni et al., 2021): finding one object from the tokens alone."""

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Mask

EXPANSION_SHARE = 0.1  # The fraction of the patches that are candidates for seed expansion.
CORLOC_THRESHOLD = 0.5


def discover(tokens: NDArray[np.float32], side: int) -> Mask:
    """Return the mask of one object, of shape (side, side), from an image's tokens of shape (patches, channels).

    The seed is the patch that is positively correlated with the fewest others. The object is the connected set of
    patches that are similar to the expanded seed.
    """
    centred = tokens - tokens.mean(axis=0)  # Otherwise, in many models, every similarity is positive.
    similarities = centred @ centred.T
    candidates = np.argsort((similarities > 0).sum(axis=1), kind="stable")[
        : max(1, round(EXPANSION_SHARE * len(tokens)))
    ]
    seeds = candidates[similarities[candidates[0], candidates] >= 0]
    is_similar = similarities[seeds].sum(axis=0) > 0
    is_similar[candidates[0]] = True
    _, components = cv2.connectedComponents(is_similar.reshape(side, side).view(np.uint8), connectivity=4)
    return np.asarray(components == components.flat[candidates[0]], np.uint8)


def box_iou(first: Mask, second: Mask) -> float:
    """Return the intersection over union of two masks' bounding boxes."""
    boxes = np.array([cv2.boundingRect(mask) for mask in (first, second)])
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    intersection = (ends.min(axis=0) - starts.max(axis=0)).clip(min=0).prod()
    return float(intersection / (boxes[:, 2:].prod(axis=1).sum() - intersection))


def mask_iou(first: Mask, second: Mask) -> float:
    """Return the intersection over union of two masks."""
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)
