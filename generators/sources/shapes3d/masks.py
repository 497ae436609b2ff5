"""This module derives the masks of the floor, wall and object from an image whose three hues differ.

Geometry does not depend on the hues, so the same masks then fit every image of that geometry.
"""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, Mask, Regions, as_uint8
from compbench.generators.sources.shapes3d.factors import hue_distance

SURFACES = ("floor", "wall", "object")
SKY_SATURATION_BELOW = 0.5
HUE_TOLERANCE = 0.045  # As a fraction of a turn, this is under half the step between two hues.
MIN_CERTAIN_SHARE = 0.6

_UNDECIDED = 255
_SKY, _OBJECT = 0, SURFACES.index("object") + 1
_NEIGHBOURS = [step for step in itertools.product((0, 1, 2), repeat=2) if step != (1, 1)]


def derive_regions(image: Image, hues: NDArray[np.float64]) -> Regions | None:
    """Segment an image by its three hues, or return None if it does not show them."""
    hsv = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2HSV).astype(np.float64)
    coloured = hsv[..., 1] >= SKY_SATURATION_BELOW
    guesses = [~coloured, *(coloured & (hue_distance(hsv[..., 0] / 360, hue) < HUE_TOLERANCE) for hue in hues)]
    regions = np.full(image.shape[:2], _UNDECIDED, np.uint8)
    for label, guess in enumerate(guesses):
        # A blend of two surfaces can have the third one's hue, but only in a thin line.
        certain = as_uint8(cv2.morphologyEx(guess.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
        if not certain.any() and label != _SKY:
            return None
        if label in (_SKY, _OBJECT):
            certain = _largest_part(certain)  # A highlight is as pale as the sky.
        regions[certain > 0] = label
    if np.mean(regions != _UNDECIDED) < MIN_CERTAIN_SHARE:
        return None
    _grow(regions, image)
    return regions


def enlarge_regions(regions: Regions, size: int) -> Regions:
    """Resize regions so that they follow the smooth edges of the resized image.

    Nearest-neighbour resizing would leave steps.
    """
    labels = np.unique(regions)
    cover = [
        cv2.resize((regions == label).view(np.uint8) * 255, (size, size), interpolation=cv2.INTER_LINEAR_EXACT)
        for label in labels
    ]
    enlarged = np.zeros((size, size), np.uint8)
    most = np.maximum.reduce(cover)
    for label, share in zip(labels, cover, strict=True):
        np.copyto(enlarged, label, where=share == most)
    return enlarged


def _largest_part(mask: Mask) -> Mask:
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(mask)
    return as_uint8(parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else mask


def _grow(regions: Regions, image: Image) -> None:
    """Assign each undecided pixel, from the edges inwards, to the region of the neighbour that is closest in colour."""
    colours = np.pad(image.astype(np.int32), ((1, 1), (1, 1), (0, 0)))
    down, right = np.array(_NEIGHBOURS).T[:, :, None]
    while len((undecided := np.nonzero(regions == _UNDECIDED))[0]):
        around = undecided[0] + down, undecided[1] + right
        labels = np.pad(regions, 1, constant_values=_UNDECIDED)[around]
        distances = np.abs(colours[around] - image[undecided]).sum(axis=2)
        nearest = np.where(labels == _UNDECIDED, np.inf, distances).argmin(axis=0)
        regions[undecided] = labels[nearest, np.arange(len(nearest))]
