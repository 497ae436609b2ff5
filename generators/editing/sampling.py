"""This module draws the random changes of each of a scene's pairs.

A distractor edit or a shift must be compatible with the edits of all the scene's cells, and not only with that of its
own pair. So neither its parameters nor the scenes that are left out because of it can depend on the pair's label.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from compbench.benchmark.datasets.images import region_mask
from compbench.generators.editing.image_shift import draw_image_shift
from compbench.generators.editing.thresholds import region_share
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import pick, seeded_rng
from compbench.generators.sources.interface import Edit, Scene, Shift, UnusableError

MAX_DRAWS = 200


class Changes(NamedTuple):
    """Everything that differs between a pair's two images."""

    edits: dict[str, Edit]
    """The edits by `region-operation` name. The labelled edit is first, and any distractor edit is second."""
    shift: Shift | None


def draw_changes(scene: Scene, key: str, recipe: Recipe) -> list[Changes]:
    """Draw the changes of each cell's pair, in cell order.

    Raises:
        UnusableError: The scene has no space for an edit, no distractor, or no shift that keeps it in view.
    """
    labelled = {
        cell: _draw_edit(scene, recipe, cell, seeded_rng(recipe.seed, key, cell), others=())
        for cell in recipe.grid.cells
    }
    every_edit = list(labelled.values())
    distractors = _distractors_in(scene, recipe)
    drawn = []
    for cell, edit in labelled.items():
        extra = {}
        if distractors:
            rng = seeded_rng(recipe.seed, key, cell, "distractor")
            name = f"{pick(rng, distractors)}-{pick(rng, recipe.operations)}"
            extra[name] = _draw_edit(scene, recipe, name, rng, others=every_edit)
        shift = None
        if recipe.viewpoint_shift:
            shift = _draw_shift(
                scene, recipe, seeded_rng(recipe.seed, key, cell, "shift"), [*every_edit, *extra.values()]
            )
        drawn.append(Changes({cell: edit} | extra, shift))
    return drawn


def _draw_edit(scene: Scene, recipe: Recipe, cell: str, rng: Random, others: Sequence[Edit]) -> Edit:
    """Draw an edit that is possible by itself, and together with any one of `others`."""
    region, _, name = cell.rpartition("-")
    kind = recipe.edit_kind(name)
    if name in recipe.settings.own_operations:
        return Edit(region, scene.own_operations[region][name], kind)
    companions = [[], *([other] for other in others if other.rearrangement)]
    for _ in range(MAX_DRAWS):
        edit = Edit(region, recipe.draw_operation(name, rng), kind)
        if kind != "geometry" or all(scene.geometry and scene.geometry.allows([*each, edit]) for each in companions):
            return edit
    raise UnusableError(f"there is no room for {cell}")


def _distractors_in(scene: Scene, recipe: Recipe) -> list[str]:
    if scene.geometry:
        found = [name for name in recipe.distractors if name in scene.geometry.objects]
    else:
        masks = {name: region_mask(scene.regions, recipe.regions.index(name)) for name in recipe.distractors}
        found = [name for name, mask in masks.items() if region_share(mask) >= recipe.settings.min_region_share]
    if recipe.distractor_edits and not found:
        raise UnusableError(f"it has no distractor region that is large enough ({', '.join(recipe.distractors)})")
    return found


def _draw_shift(scene: Scene, recipe: Recipe, rng: Random, edits: Sequence[Edit]) -> Shift:
    if recipe.settings.shift_type and scene.renderer:
        return scene.renderer.draw_shift(rng, edits)
    masks = [region_mask(scene.regions, recipe.regions.index(name)) for name in {edit.region for edit in edits}]
    return draw_image_shift(rng, masks, recipe.settings.min_region_share)
