"""These functions say which pixels an edit may change, and where it must be visible.

Generation and the audit both use them, so that they apply the same rules.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image, Mask, as_uint8, outline_mask, region_mask
from compbench.generators.editing.thresholds import MIN_SHARE_AFTER_EDIT, dilate_for_rendering, region_share
from compbench.generators.operations import Remove
from compbench.generators.sources.interface import Edit, Frame, Geometry


def edit_reach(edit: Edit, region: Mask, geometry: Geometry | None) -> Mask:
    """Return the mask of the pixels that an edit may change, seen from the source image's camera."""
    if edit.kind == "pixel":
        return region
    size = len(region)
    if geometry and edit.rearrangement:
        outlines = (geometry.outline(edit.region, change, shadow=True) for change in (None, edit.rearrangement))
        before, after = (outline_mask(outline, size) for outline in outlines)
        return dilate_for_rendering(before | after, edit.kind)
    if geometry and not geometry.is_convex:  # A part thinner than a pixel is visible, but is in no region.
        region = region | outline_mask(geometry.outline(edit.region), size)
    return dilate_for_rendering(region, edit.kind)


def visible_area(edit: Edit, before: Mask, after: Mask, geometry: Geometry | None) -> Mask:
    """Return the mask over which an edit's visibility is measured: its region before and after the edit."""
    if geometry and geometry.is_convex and edit.rearrangement:
        after = outline_mask(geometry.outline(edit.region, edit.rearrangement), len(before))
    return before | after


def stays_in_view(edit: Edit, after: Mask, min_region_share: float) -> bool:
    """Return whether enough of an edit's region is left in the edited image. A removal always passes."""
    return isinstance(edit.operation, Remove) or region_share(after) >= MIN_SHARE_AFTER_EDIT * min_region_share


def confine(
    image: Image, source: Frame, edits: Sequence[Edit], names: Sequence[str], geometry: Geometry | None
) -> Image:
    """Restore the source image's pixels wherever no edit may reach. `names` lists the source's regions.

    A part that is thinner than a pixel belongs to no region, yet changes with its material. A source that cannot bound
    such parts needs this to keep its edits local.
    """
    changed = np.zeros_like(source.regions)
    for edit in edits:
        changed |= edit_reach(edit, region_mask(source.regions, names.index(edit.region)), geometry)
    return as_uint8(cv2.copyTo(image, changed, source.image.copy()))
