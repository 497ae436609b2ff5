"""From a scene to its edits, one for each cell."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2

from compbench.benchmark.images import Image, Mask, as_uint8, region_mask
from compbench.benchmark.promises import MIN_CHANGE, MIN_REGION_SHARE, material_reach, mean_change, region_share
from compbench.generators.operations import OPERATIONS, Operation
from compbench.generators.recipe import Recipe
from compbench.generators.scene import Scene, UnusableError, seeded


class Edit(NamedTuple):
    image: Image
    operation: Operation
    on_material: bool


def edit_scene(scene: Scene, key: str, recipe: Recipe) -> Iterator[Edit]:
    """Give the edits in cell order. Raises `UnusableError` at the first one that would not be visible."""
    regions = [region_mask(scene.regions, support) for support in range(len(recipe.supports))]
    for name, region in zip(recipe.supports, regions, strict=True):
        if region_share(region) < MIN_REGION_SHARE:
            raise UnusableError(f"the {name} region covers less than {MIN_REGION_SHARE:.0%} of the image")
    for cell, cell_name in enumerate(recipe.grid.cells):
        support, operation_index = recipe.grid.axes_of(cell)
        name, region = recipe.operations[operation_index], regions[support]
        operation = OPERATIONS[name].draw(seeded(recipe.seed, key, cell_name), recipe.size)
        on_material = name in recipe.material_operations
        if on_material:
            assert scene.materials is not None
            # A sliver thinner than a pixel is in no mask, and would otherwise change far from the region.
            rendered = scene.materials.render_edit(support, operation)
            edited = as_uint8(cv2.copyTo(rendered, material_reach(region), scene.image.copy()))
        else:
            edited = edit_pixels(scene.image, region, operation)
        if mean_change(scene.image, edited, region) < MIN_CHANGE:
            raise UnusableError(f"{cell_name} changes its region by less than {MIN_CHANGE:g} of 255")
        yield Edit(edited, operation, on_material)


def edit_pixels(image: Image, region: Mask, operation: Operation) -> Image:
    """The operation sees only the region's bounding box."""
    left, top, width, height = cv2.boundingRect(region)
    box = slice(top, top + height), slice(left, left + width)
    edited = image.copy()
    cv2.copyTo(operation.apply(image[box], region[box]), region[box], edited[box])
    return edited
