"""Finding what changed between two images with no learning: register them, subtract, and take the largest blobs."""

import contextlib
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, Mask, as_uint8

SIDE = 224  # Images are resized to this, so that the lengths below hold for any dataset.
MAX_CHANGES = 2
MIN_UNCHANGED_SHARE = 0.02  # With this share of identical pixels, the camera did not move.
ALIGNED_THRESHOLD, REGISTERED_THRESHOLD = 12, 16
PARALLAX_PX = 3
MIN_RUNNER_UP = 0.08  # A blob with less than this share of the largest one's weight is noise.

_ECC_LEVELS = (28, 56, 112)
_ECC_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3


class Changes(NamedTuple):
    source: Image
    edited: Image
    """The edited image in the source's frame, and with its exposure."""
    blobs: list[Mask]
    """At least one connected region of change, the strongest first."""


def find_changes(source: Image, edited: Image) -> Changes:
    """Register the edited image to the source if the camera moved, and find the regions that still differ."""
    source, edited = _resized(source, SIDE), _resized(edited, SIDE)
    difference = _largest_channel(cv2.absdiff(source, edited))
    if np.mean(difference == 0) > MIN_UNCHANGED_SHARE:
        return Changes(source, edited, _blobs(difference, ALIGNED_THRESHOLD, _without_shadows(source, edited)))
    edited = _registered(source, edited)
    difference = _beyond_parallax(_opponent(source), _opponent(edited))
    return Changes(source, edited, _blobs(difference, REGISTERED_THRESHOLD, difference))


def window(blob: Mask, margin: float) -> tuple[tuple[float, float], int]:
    """Give the centre and the side of a square around a blob."""
    left, top, width, height = cv2.boundingRect(blob)
    return (left + (width - 1) / 2, top + (height - 1) / 2), max(24, round(margin * max(width, height)))


def crop(image: NDArray[np.uint8], centre: tuple[float, float], side: int, size: int) -> NDArray[np.uint8]:
    """Cut a square out, repeating the image's border where it overhangs, and resize it."""
    return _resized(as_uint8(cv2.getRectSubPix(image, (side, side), centre)), size)


def _resized(image: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    return as_uint8(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA))


def _largest_channel(image: object) -> Mask:
    first, second, third = cv2.split(as_uint8(image))
    return as_uint8(cv2.max(cv2.max(first, second), third))


def _opponent(image: Image) -> Image:
    """Convert to colours in which shadows count for little: damped lightness, and two boosted opponent channels."""
    gains = np.array([[0.4, 0, 0, 0], [0, 3, 0, -256], [0, 0, 3, -256]], np.float32)
    return as_uint8(cv2.transform(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), gains))


def _without_shadows(source: Image, edited: Image) -> Mask:
    return _largest_channel(cv2.absdiff(_opponent(source), _opponent(edited)))


def _registered(source: Image, edited: Image) -> Image:
    """Fit a homography from coarse to fine, and then a colour transform that undoes the change of light."""
    saliency = [_saliency(image) for image in (source, edited)]
    warp = np.eye(3, dtype=np.float32)
    for side in _ECC_LEVELS:
        scale = np.diag(np.array([side / SIDE, side / SIDE, 1], np.float32))
        first, second = (cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in saliency)
        rows, motion = (3, cv2.MOTION_HOMOGRAPHY) if side == _ECC_LEVELS[-1] else (2, cv2.MOTION_AFFINE)
        small = scale @ warp @ np.linalg.inv(scale)
        with contextlib.suppress(cv2.error):  # Where it does not converge, the last estimate stands.
            small[:rows] = cv2.findTransformECC(first, second, small[:rows].copy(), motion, _ECC_STOP)[1]
            warp = np.linalg.inv(scale) @ small @ scale
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = as_uint8(cv2.warpPerspective(edited, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    ratios = (source[::4, ::4] + 1.0) / (warped[::4, ::4] + 1.0)
    balanced = cv2.transform(warped, np.diag(np.median(ratios, axis=(0, 1))))
    covered = cv2.warpPerspective(np.full((SIDE, SIDE), 255, np.uint8), warp, (SIDE, SIDE), flags=flags)
    return as_uint8(cv2.copyTo(balanced, as_uint8(covered == 255), source.copy()))


def _saliency(image: Image) -> NDArray[np.float32]:
    """Measure how far each pixel is from the median colour, which a change of light or of hue hardly affects."""
    colours = _opponent(image)
    median = np.median(colours[::4, ::4], axis=(0, 1))
    return np.minimum(_largest_channel(cv2.absdiff(colours, np.array([[*median, 0]]).T)), 50).astype(np.float32)


def _beyond_parallax(first: Image, second: Image) -> Mask:
    """Measure how far each pixel lies outside the range of the other image's pixels near it."""
    nearby = np.ones((2 * PARALLAX_PX + 1,) * 2, np.uint8)
    excess = [
        cv2.max(cv2.subtract(one, cv2.dilate(other, nearby)), cv2.subtract(cv2.erode(other, nearby), one))
        for one, other in ((first, second), (second, first))
    ]
    return _largest_channel(cv2.max(*excess))


def _blobs(difference: Mask, threshold: int, weights: Mask) -> list[Mask]:
    changed = as_uint8(difference >= min(threshold, int(difference.max())))
    # Both ends of a move belong to one blob, so small gaps are bridged.
    count, labels = cv2.connectedComponents(cv2.dilate(changed, np.ones((7, 7), np.uint8)))
    totals = np.bincount(labels.ravel(), (weights.astype(np.float64) ** 2 + 1).ravel() * changed.ravel(), count)
    strongest = np.argsort(-totals)[:MAX_CHANGES]
    return [changed & (labels == label) for label in strongest if totals[label] >= MIN_RUNNER_UP * totals.max()]
