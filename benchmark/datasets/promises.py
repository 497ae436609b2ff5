"""What "local" and "visible" mean, for the generator that keeps them and the audit that checks them."""

from typing import Literal

import cv2

from compbench.benchmark.datasets.images import Image, Mask, as_uint8

MIN_REGION_SHARE = 0.01
MIN_SHARE_AFTER_EDIT = 0.25  # Of the least region share, as an edit may shrink its object.
MIN_CHANGE = 8.0  # of 255
MATERIAL_REACH_PX = 2
SHADOW_BLUR = 0.012  # Of the image's side: a shadow map has no sharp edge.

EditKind = Literal["pixel", "material", "geometry"]

_REACH = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def region_share(region: Mask) -> float:
    return cv2.countNonZero(region) / region.size


def mean_change(source: Image, edited: Image, region: Mask) -> float:
    """The mean, over the region, of the largest channel difference."""
    red, green, blue = cv2.split(cv2.absdiff(source, edited))
    return cv2.mean(cv2.max(cv2.max(red, green), blue), region)[0]


def rendered_reach(mask: Mask, kind: EditKind) -> Mask:
    """The pixels that rendering again may change: anti-aliasing mixes a surface into its neighbours."""
    steps = MATERIAL_REACH_PX + (round(SHADOW_BLUR * len(mask)) if kind == "geometry" else 0)
    return as_uint8(cv2.dilate(mask, _REACH, iterations=steps))


def percent(share: float) -> str:
    return f"{100 * share:g}%"
