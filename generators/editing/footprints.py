"""Which pixels an edit may change, and where it has to be visible. Generation and the audit share these."""

from collections.abc import Sequence

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image, Mask, as_uint8, outline_mask, region_mask
from compbench.benchmark.datasets.promises import MIN_SHARE_AFTER_EDIT, region_share, rendered_reach
from compbench.generators.operations import Remove
from compbench.generators.sources.interface import Edit, Frame, Geometry


def edit_reach(edit: Edit, region: Mask, geometry: Geometry | None) -> Mask:
    """The pixels that an edit may change, seen from the source image's camera."""
    if edit.kind == "pixel":
        return region
    size = len(region)
    if geometry and edit.rearrangement:
        outlines = (geometry.outline(edit.region, change, shadow=True) for change in (None, edit.rearrangement))
        before, after = (outline_mask(outline, size) for outline in outlines)
        return rendered_reach(before | after, edit.kind)
    if geometry and not geometry.is_convex:  # A part thinner than a pixel is visible, but is in no region.
        region = region | outline_mask(geometry.outline(edit.region), size)
    return rendered_reach(region, edit.kind)


def visible_area(edit: Edit, before: Mask, after: Mask, geometry: Geometry | None) -> Mask:
    """The pixels over which an edit's visibility is measured: its region before and after it."""
    if geometry and geometry.is_convex and edit.rearrangement:
        after = outline_mask(geometry.outline(edit.region, edit.rearrangement), len(before))
    return before | after


def stays_in_view(edit: Edit, after: Mask, min_region_share: float) -> bool:
    """Whether enough of an edit's region is left in the edited image, unless the edit removes it."""
    return isinstance(edit.operation, Remove) or region_share(after) >= MIN_SHARE_AFTER_EDIT * min_region_share


def confine(
    image: Image, source: Frame, edits: Sequence[Edit], names: Sequence[str], geometry: Geometry | None
) -> Image:
    """Keep the source's pixels wherever no edit reaches. `names` are those of the source's regions.

    A source needs this if it cannot bound its thinnest parts: they are in no region, yet change with their material.
    """
    changed = np.zeros_like(source.regions)
    for edit in edits:
        changed |= edit_reach(edit, region_mask(source.regions, names.index(edit.region)), geometry)
    return as_uint8(cv2.copyTo(image, changed, source.image.copy()))
