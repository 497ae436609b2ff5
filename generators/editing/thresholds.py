"""The thresholds that make an edit "local" and "visible". The generator enforces them, and the audit checks them."""

from typing import Literal

import cv2

from compbench.benchmark.datasets.images import Image, Mask, as_uint8

MIN_REGION_SHARE = 0.01  # The default for the share of the image that a support must cover.
MIN_SHARE_AFTER_EDIT = 0.25  # A fraction of the minimum region share, as an edit may shrink its object.
MIN_CHANGE = 8.0  # The smallest `mean_change` of a visible edit, on a scale of 0 to 255.
ANTIALIASING_PX = 2
SHADOW_BLUR = 0.012  # The width of a shadow's soft edge, as a fraction of the image's side.

EditKind = Literal["pixel", "material", "geometry"]

_DILATION_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def region_share(region: Mask) -> float:
    """Return the fraction of the image that a region covers."""
    return cv2.countNonZero(region) / region.size


def mean_change(source: Image, edited: Image, region: Mask) -> float:
    """Return the mean, over a region's pixels, of the largest absolute difference in any channel."""
    red, green, blue = cv2.split(cv2.absdiff(source, edited))
    return cv2.mean(cv2.max(cv2.max(red, green), blue), region)[0]


def dilate_for_rendering(mask: Mask, kind: EditKind) -> Mask:
    """Dilate a mask to cover every pixel that may change when its surface is edited and rendered again.

    Anti-aliasing blends a surface into its neighbours, and a geometry edit also moves the soft edges of shadows.
    """
    steps = ANTIALIASING_PX + (round(SHADOW_BLUR * len(mask)) if kind == "geometry" else 0)
    return as_uint8(cv2.dilate(mask, _DILATION_KERNEL, iterations=steps))


def format_percent(share: float) -> str:
    """Format a fraction as a percentage, for example 0.015 as "1.5%"."""
    return f"{100 * share:g}%"
