"""Finding what changed between two images without learning: register them, subtract, and keep the largest blobs."""

import contextlib
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, Mask, as_uint8

SIDE = 224  # Images are resized to this, so that the lengths below hold for any dataset.
MAX_BLOBS = 2
MIN_UNCHANGED_SHARE = 0.02  # With this share of identical pixels, the camera did not move.
ALIGNED_THRESHOLD, REGISTERED_THRESHOLD = 12, 16  # The least difference, out of 255, that counts as a change.
PARALLAX_PX = 3  # How far registration may be off, because objects lie at different depths.
BRIDGE_PX = 7  # Changed pixels up to this far apart belong to one blob.
MIN_WINDOW_PX = 24
MAX_CONTRAST = 50
MIN_BLOB_WEIGHT = 0.08  # A blob with less than this share of the largest one's weight is noise.

_ECC_LEVELS = (28, 56, 112)  # The image sizes in the registration's pyramid.
_ECC_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3


class Changes(NamedTuple):
    """Two aligned images of `SIDE` pixels, and where they differ.

    Attributes:
        source: The source image.
        edited: The edited image, warped to the source's viewpoint and matched to its exposure.
        blobs: One or more connected regions of change, the strongest first.
    """

    source: Image
    edited: Image
    blobs: list[Mask]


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
    """Return the centre and the side of a square that is `margin` times the size of a blob."""
    left, top, width, height = cv2.boundingRect(blob)
    return (left + (width - 1) / 2, top + (height - 1) / 2), max(MIN_WINDOW_PX, round(margin * max(width, height)))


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
    """Measure the difference at each pixel in opponent colours, which discounts shadows."""
    return _largest_channel(cv2.absdiff(_opponent(source), _opponent(edited)))


def _registered(source: Image, edited: Image) -> Image:
    """Fit a homography from coarse to fine, and then a colour transform that undoes the change of light."""
    contrasts = [_colour_contrast(image) for image in (source, edited)]
    warp = np.eye(3, dtype=np.float32)
    for side in _ECC_LEVELS:
        scale = np.diag(np.array([side / SIDE, side / SIDE, 1], np.float32))
        first, second = (cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in contrasts)
        rows, motion = (3, cv2.MOTION_HOMOGRAPHY) if side == _ECC_LEVELS[-1] else (2, cv2.MOTION_AFFINE)
        small = scale @ warp @ np.linalg.inv(scale)
        with contextlib.suppress(cv2.error):  # If it does not converge, keep the previous estimate.
            small[:rows] = cv2.findTransformECC(first, second, small[:rows].copy(), motion, _ECC_STOP)[1]
            warp = np.linalg.inv(scale) @ small @ scale
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = as_uint8(cv2.warpPerspective(edited, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    ratios = (source[::4, ::4] + 1.0) / (warped[::4, ::4] + 1.0)
    balanced = cv2.transform(warped, np.diag(np.median(ratios, axis=(0, 1))))
    covered = cv2.warpPerspective(np.full((SIDE, SIDE), 255, np.uint8), warp, (SIDE, SIDE), flags=flags)
    return as_uint8(cv2.copyTo(balanced, as_uint8(covered == 255), source.copy()))


def _colour_contrast(image: Image) -> NDArray[np.float32]:
    """Measure how far each pixel is from the median colour, which a change of light or of hue hardly affects."""
    colours = _opponent(image)
    median = np.median(colours[::4, ::4], axis=(0, 1))
    distance = _largest_channel(cv2.absdiff(colours, np.array([[*median, 0]]).T))
    return np.minimum(distance, MAX_CONTRAST).astype(np.float32)


def _beyond_parallax(first: Image, second: Image) -> Mask:
    """Measure how far each pixel lies outside the range of the other image's pixels near it."""
    nearby = np.ones((2 * PARALLAX_PX + 1,) * 2, np.uint8)
    excess = [
        cv2.max(cv2.subtract(one, cv2.dilate(other, nearby)), cv2.subtract(cv2.erode(other, nearby), one))
        for one, other in ((first, second), (second, first))
    ]
    return _largest_channel(cv2.max(*excess))


def _blobs(difference: Mask, threshold: int, weights: Mask) -> list[Mask]:
    """Return the connected regions whose difference reaches the threshold, ranked by their total squared weight."""
    changed = as_uint8(difference >= min(threshold, int(difference.max())))
    # Both ends of a move belong to one blob, so small gaps are bridged.
    n_components, components = cv2.connectedComponents(cv2.dilate(changed, np.ones((BRIDGE_PX, BRIDGE_PX), np.uint8)))
    energy = (weights.astype(np.float64) ** 2 + 1) * changed
    totals = np.bincount(components.astype(np.intp).ravel(), energy.ravel(), n_components)
    strongest = np.argsort(-totals)[:MAX_BLOBS]
    return [
        changed & (components == component)
        for component in strongest
        if totals[component] >= MIN_BLOB_WEIGHT * totals.max()
    ]
