"""LOST (Siméoni et al., 2021): finding one object from the tokens alone."""

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Mask

EXPANSION_SHARE = 0.1
FOUND_AT_IOU = 0.5


def discover(tokens: NDArray[np.float32], side: int) -> Mask:
    """The seed is the patch that is like the fewest others. Give the connected patches that are like it."""
    centred = tokens - tokens.mean(axis=0)  # Otherwise, in many models, every similarity is positive.
    similarities = centred @ centred.T
    rarest = np.argsort((similarities > 0).sum(axis=1), kind="stable")[: max(1, round(EXPANSION_SHARE * len(tokens)))]
    seeds = rarest[similarities[rarest[0], rarest] >= 0]
    alike = similarities[seeds].sum(axis=0) > 0
    alike[rarest[0]] = True
    _, components = cv2.connectedComponents(alike.reshape(side, side).view(np.uint8), connectivity=4)
    return np.asarray(components == components.flat[rarest[0]], np.uint8)


def box_iou(first: Mask, second: Mask) -> float:
    boxes = np.array([cv2.boundingRect(mask) for mask in (first, second)])
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    common = (ends.min(axis=0) - starts.max(axis=0)).clip(min=0).prod()
    return float(common / (boxes[:, 2:].prod(axis=1).sum() - common))


def mask_iou(first: Mask, second: Mask) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)
