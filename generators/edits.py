"""From a scene to its edits, one for each cell."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2

from compbench.benchmark.images import Image, Mask, Outline, as_uint8, outline_mask, region_mask
from compbench.benchmark.promises import (
    MIN_CHANGE,
    MIN_REGION_SHARE,
    EditKind,
    mean_change,
    region_share,
    rendered_reach,
)
from compbench.generators.operations import Operation, Rearrangement
from compbench.generators.recipe import Recipe
from compbench.generators.scene import Objects, Scene, UnusableError, seeded

MAX_DRAWS = 200


class Edit(NamedTuple):
    image: Image
    operation: Operation
    kind: EditKind
    outline: Outline | None
    """Where the object is afterwards, if its geometry changed."""


class Footprint(NamedTuple):
    shows: Mask
    """Where the edit has to be visible."""
    reach: Mask
    """All that it may change."""


def edit_scene(scene: Scene, key: str, recipe: Recipe) -> Iterator[Edit]:
    """Give the edits in cell order. Raises `UnusableError` at the first one that would not be visible."""
    regions = [region_mask(scene.regions, support) for support in range(len(recipe.supports))]
    for name, region in zip(recipe.supports, regions, strict=True):
        if region_share(region) < MIN_REGION_SHARE:
            raise UnusableError(f"the {name} region covers less than {MIN_REGION_SHARE:.0%} of the image")
    for cell, cell_name in enumerate(recipe.grid.cells):
        support, operation_index = recipe.grid.axes_of(cell)
        kind, region = recipe.edit_kind(recipe.operations[operation_index]), regions[support]
        operation = _draw(scene, key, cell, recipe)
        shows, reach = footprint(kind, region, support, operation, scene.objects)
        if kind == "pixel":
            edited = edit_pixels(scene.image, region, operation)
        else:
            assert scene.stage is not None
            # A sliver thinner than a pixel is in no mask, and would otherwise change far from the region.
            edited = as_uint8(cv2.copyTo(scene.stage.render_edit(support, operation), reach, scene.image.copy()))
        if mean_change(scene.image, edited, shows) < MIN_CHANGE:
            raise UnusableError(f"{cell_name} changes its region by less than {MIN_CHANGE:g} of 255")
        objects = scene.objects
        outline = objects.outline(support, operation) if objects and isinstance(operation, Rearrangement) else None
        yield Edit(edited, operation, kind, outline)


def _draw(scene: Scene, key: str, cell: int, recipe: Recipe) -> Operation:
    support, operation_index = recipe.grid.axes_of(cell)
    rng = seeded(recipe.seed, key, recipe.grid.cells[cell])
    for _ in range(MAX_DRAWS):
        operation = recipe.draw(recipe.operations[operation_index], rng)
        if not isinstance(operation, Rearrangement) or (scene.objects and scene.objects.allows(support, operation)):
            return operation
    raise UnusableError(f"there is no room for {recipe.grid.cells[cell]}")


def footprint(kind: EditKind, region: Mask, support: int, operation: Operation, objects: Objects | None) -> Footprint:
    if objects and isinstance(operation, Rearrangement):
        size = len(region)
        before, after = (outline_mask(objects.outline(support, each, shadow=True), size) for each in (None, operation))
        shows = region | outline_mask(objects.outline(support, operation), size)
        return Footprint(shows, rendered_reach(before | after, kind))
    return Footprint(region, region if kind == "pixel" else rendered_reach(region, kind))


def edit_pixels(image: Image, region: Mask, operation: Operation) -> Image:
    """The operation sees only the region's bounding box."""
    left, top, width, height = cv2.boundingRect(region)
    box = slice(top, top + height), slice(left, left + width)
    edited = image.copy()
    cv2.copyTo(operation.checked_apply(image[box], region[box]), region[box], edited[box])
    return edited
