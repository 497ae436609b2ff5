"""This module makes a scene's edited images, one for each cell."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2

from compbench.benchmark.datasets.images import Image, Mask, region_mask
from compbench.generators.editing.footprints import stays_in_view, visible_area
from compbench.generators.editing.image_shift import ImageShift
from compbench.generators.editing.sampling import Changes, draw_changes
from compbench.generators.editing.thresholds import MIN_CHANGE, format_percent, mean_change, region_share
from compbench.generators.operations import Operation
from compbench.generators.operations.operation import apply_checked
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.interface import Edit, Frame, Scene, Shift, UnusableError


class EditedPair(NamedTuple):
    """The edited image of a pair, with the changes that produced it."""

    changes: Changes
    frame: Frame


def edit_scene(scene: Scene, key: str, recipe: Recipe) -> Iterator[EditedPair]:
    """Yield a scene's pairs in cell order.

    Raises:
        UnusableError: A region is too small, or an edit is impossible or would not be visible.
    """
    filtered, min_share = recipe.settings.filter_by_pixels, recipe.settings.min_region_share
    for support, name in enumerate(recipe.supports):
        if filtered and region_share(region_mask(scene.regions, support)) < min_share:
            raise UnusableError(f"the {name} region covers less than {format_percent(min_share)} of the image")
    for changes in draw_changes(scene, key, recipe):
        edits, shift = list(changes.edits.values()), changes.shift
        if shift is None or isinstance(shift, ImageShift):
            unshifted = _edited_frame(scene, recipe, edits, None)
            frame = shift.apply(unshifted) if shift else unshifted
        else:
            frame = _edited_frame(scene, recipe, edits, shift)
            unshifted = _edited_frame(scene, recipe, edits, None) if filtered else frame
        if filtered:
            _require_visible(scene, recipe, changes, unshifted, frame)
        yield EditedPair(changes, frame)


def _edited_frame(scene: Scene, recipe: Recipe, edits: Sequence[Edit], shift: Shift | None) -> Frame:
    """Render the material and geometry edits and the shift, and then apply the pixel edits to the result."""
    image, regions = scene.image, scene.regions
    if (rendered := [edit for edit in edits if edit.kind != "pixel"]) or shift:
        assert scene.renderer is not None
        image, regions = scene.renderer.render(rendered, shift)
    for edit in edits:
        if edit.kind == "pixel":
            image = edit_pixels(image, region_mask(regions, recipe.regions.index(edit.region)), edit.operation)
    return Frame(image, regions)


def _require_visible(scene: Scene, recipe: Recipe, changes: Changes, unshifted: Frame, frame: Frame) -> None:
    """Raise `UnusableError` if an edit is too faint, or the shift takes its region out of view.

    A shift changes every pixel, so the amount of change is measured without it.
    """
    min_share = recipe.settings.min_region_share
    for cell, edit in changes.edits.items():
        number = recipe.regions.index(edit.region)
        before, after = region_mask(scene.regions, number), region_mask(unshifted.regions, number)
        if mean_change(scene.image, unshifted.image, visible_area(edit, before, after, scene.geometry)) < MIN_CHANGE:
            raise UnusableError(f"{cell} changes its region by less than {MIN_CHANGE:g} of 255")
        if changes.shift and not stays_in_view(edit, region_mask(frame.regions, number), min_share):
            raise UnusableError(f"{cell} leaves too little of its region in view")


def edit_pixels(image: Image, region: Mask, operation: Operation) -> Image:
    """Return a copy of an image with an operation applied to one region.

    The operation sees only the region's bounding box.
    """
    left, top, width, height = cv2.boundingRect(region)
    box = slice(top, top + height), slice(left, left + width)
    edited = image.copy()
    if width:
        cv2.copyTo(apply_checked(operation, image[box], region[box]), region[box], edited[box])
    return edited
