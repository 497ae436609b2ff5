"""Hand-crafted features of one blob: the shape of the object under it, and how that object changed."""

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.baselines.controls.changes import SIDE, Changes, crop, window
from compbench.benchmark.datasets.images import Image, Mask, as_uint8

CROP_PX, CROP_MARGIN = 48, 1.05
SILHOUETTE_PX = 7
HOG_CELLS, HOG_BINS = 3, 8
FOREGROUND_THRESHOLD = 16  # The least distance from the surrounding colour, in Lab units.
LAB_WEIGHTS = 0.17, 1, 1  # Lightness is damped, so that shadows stay background.
N_SHAPE_MEASURES = 12  # The values of `_geometry` that come before the mask's position.
MAX_COLOUR_SAMPLES = 2000

Vector = NDArray[np.float32]


def describe(changes: Changes, blob: Mask) -> tuple[Vector, Vector]:
    """Return the features for predicting the support, and those for predicting the operation."""
    source, edited = changes.source, changes.edited
    silhouettes = [_silhouette(image, blob) for image in (source, edited)]
    before, after = (_Object(image, mask) for image, mask in zip((source, edited), silhouettes, strict=True))
    larger, smaller = (before, after) if before.area >= after.area else (after, before)
    geometry = _geometry(blob)
    coarse_map = cv2.resize(blob.astype(np.float32), (4, 4), interpolation=cv2.INTER_AREA).ravel()
    shape = [larger.shape, smaller.shape[:N_SHAPE_MEASURES], coarse_map, geometry]
    change = [_colour_change(source, edited, blob), geometry, before.compared_with(after)]
    return np.concatenate(shape, dtype=np.float32), np.concatenate(change, dtype=np.float32)


class _Object:
    """The object under a blob, in one of the two images."""

    def __init__(self, image: Image, mask: Mask) -> None:
        self.mask, self.area = mask, cv2.countNonZero(mask)
        self.centre, self.side = window(mask, CROP_MARGIN)
        self.colour = np.array(cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), mask)[:3])
        self.silhouette = crop(255 * mask, self.centre, self.side, CROP_PX).astype(np.float32) / 255
        self.grey = crop(as_uint8(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)), self.centre, self.side, CROP_PX)
        self.edges = _oriented_edges(self.grey, self.silhouette)

    @property
    def shape(self) -> NDArray[np.floating]:
        """The object's shape features. They are the same for its mirror image, which resembles the object turned."""
        coarse = cv2.resize(self.silhouette, (SILHOUETTE_PX,) * 2, interpolation=cv2.INTER_AREA)
        edges = self.edges
        if edges[..., 1 : HOG_BINS // 2].sum() < edges[..., HOG_BINS // 2 + 1 :].sum():
            coarse, edges = coarse[:, ::-1], _mirrored(edges)
        profiles = coarse.mean(axis=1), edges.sum(axis=(0, 1)), edges.sum(axis=(1, 2))
        return np.concatenate([_geometry(self.mask), *profiles, coarse.ravel(), edges.ravel()])

    def compared_with(self, other: _Object) -> NDArray[np.floating]:
        """Return features of how the two objects differ in size, position, colour and appearance."""
        (_, _, *own), (_, _, *others) = cv2.boundingRect(self.mask), cv2.boundingRect(other.mask)
        growth = np.abs(np.log(np.divide([*own, self.area, self.side], [*others, other.area, other.side])))
        shift, colour = np.abs(np.subtract(self.centre, other.centre)), np.abs(self.colour - other.colour)
        overlap = cv2.countNonZero(self.mask & other.mask)
        similarity = [
            _correlation(self.grey, other.grey),
            _correlation(self.grey, other.grey[:, ::-1]),
            _correlation(self.silhouette, other.silhouette),
            _correlation(self.silhouette, other.silhouette[:, ::-1]),
            _correlation(self.edges, other.edges),
            _correlation(self.edges, _mirrored(other.edges)),
            overlap / max(self.area, other.area),
            overlap / min(self.area, other.area),
        ]
        return np.concatenate([growth, shift, [np.hypot(*shift), np.hypot(*colour[1:])], colour, similarity])


def _silhouette(image: Image, blob: Mask) -> Mask:
    """Return the largest connected region near the blob whose colour differs from its surroundings."""
    hull = np.zeros_like(blob)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(blob)), 1)
    near = cv2.dilate(hull, np.ones((7, 7), np.uint8))
    ring = cv2.dilate(near, np.ones((13, 13), np.uint8)) > near
    if not ring.any():
        return blob
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    foreground = np.zeros_like(blob)
    offsets = (lab[near > 0] - np.median(lab[ring], axis=0)) * LAB_WEIGHTS
    foreground[near > 0] = np.linalg.norm(offsets, axis=1) > FOREGROUND_THRESHOLD
    n_components, components = cv2.connectedComponents(cv2.dilate(foreground, np.ones((3, 3), np.uint8)))
    if n_components == 1:
        return blob
    return as_uint8(foreground & (components == np.bincount(components[foreground > 0].astype(np.intp)).argmax()))


def _geometry(mask: Mask) -> NDArray[np.float64]:
    """Measure a mask's size, proportions, solidity, thickness and moments, and then its position."""
    points, moments = cv2.findNonZero(mask), cv2.moments(mask, binaryImage=True)
    left, top, width, height = cv2.boundingRect(points)
    area, hull = len(points), cv2.contourArea(cv2.convexHull(points)) + 1
    core = cv2.countNonZero(cv2.erode(mask, np.ones((3, 3), np.uint8)))
    thick = cv2.countNonZero(cv2.erode(mask, np.ones((7, 7), np.uint8)))
    sizes = [area / SIDE**2, width / SIDE, height / SIDE, width / height, area / (width * height), area / hull]
    spread = [moments["nu20"], moments["nu02"], abs(moments["nu11"]), moments["nu03"]]
    return np.array([*sizes, core / area, thick / area, *spread, left / SIDE, top / SIDE])


def _oriented_edges(grey: Mask, silhouette: NDArray[np.floating]) -> NDArray[np.float64]:
    """Make a histogram of oriented gradients on and around the silhouette, of shape (rows, columns, bins)."""
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    weights = np.sqrt(strength) * cv2.dilate(silhouette, np.ones((3, 3), np.uint8))
    cells = np.arange(CROP_PX) * HOG_CELLS // CROP_PX
    bins = np.round(angle / np.pi * HOG_BINS).astype(np.intp) % HOG_BINS
    indices = (cells[:, None] * HOG_CELLS + cells) * HOG_BINS + bins
    histogram = np.bincount(indices.ravel(), weights.ravel(), HOG_CELLS**2 * HOG_BINS)
    return np.reshape(histogram / (histogram.sum() + 1e-6), (HOG_CELLS, HOG_CELLS, HOG_BINS))


def _mirrored(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the histogram of oriented gradients that the mirror image would have."""
    return edges[:, ::-1, -np.arange(HOG_BINS)]


def _colour_change(source: Image, edited: Image, blob: Mask) -> NDArray[np.float64]:
    """Summarise how the brightness, chroma and hue of the blob's pixels changed."""
    inside = np.flatnonzero(blob)
    inside = inside[:: 1 + len(inside) // MAX_COLOUR_SAMPLES]
    before, after = (image.reshape(-1, 3)[inside].astype(np.float32) for image in (source, edited))
    brightness, chroma = after.max(axis=1) - before.max(axis=1), np.ptp(after, axis=1) - np.ptp(before, axis=1)
    tints = [each - each.mean(axis=1, keepdims=True) for each in (before, after)]
    agreement = np.sum(tints[0] * tints[1], axis=1) / (np.prod(np.linalg.norm(tints, axis=2), axis=0) + 1)
    values = np.array(
        [brightness, np.abs(brightness), chroma, np.abs(chroma), agreement, np.ptp(before + after, axis=1)]
    )
    return np.concatenate([np.percentile(values, (10, 50, 90), axis=1).ravel(), values.std(axis=1)])


def _correlation(first: NDArray[np.number], second: NDArray[np.number]) -> float:
    one, other = (each.ravel() - each.mean() for each in (first, second))
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))
