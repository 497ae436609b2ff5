"""This module encodes a scene and its pairs as the PNG and JSON columns that shards store."""

from typing import Any

import cv2
import msgspec

from compbench.benchmark.datasets.images import Regions, as_uint8, encode_png, region_mask
from compbench.benchmark.datasets.storage import IN_EDITED, IN_SOURCE
from compbench.generators.editing.edits import EditedPair
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.interface import Edit, Scene


def encode_source(scene: Scene, recipe: Recipe) -> tuple[memoryview, memoryview]:
    """Encode the source image and its regions, which all the scene's pairs share."""
    return memoryview(encode_png(scene.image)), memoryview(encode_png(_supports_only(scene.regions, recipe)))


def encode_pair(pair: EditedPair, scene: Scene, key: str, recipe: Recipe) -> dict[str, memoryview]:
    """Encode the columns that differ between a scene's pairs, apart from the labels."""
    columns = {
        "edited.png": encode_png(pair.frame.image),
        "json": msgspec.json.encode(_metadata(pair, scene, key)),
    }
    if "edited_regions.png" in recipe.columns:
        columns["edited_regions.png"] = encode_png(_supports_only(pair.frame.regions, recipe))
    if "distractor.png" in recipe.columns:
        _, distractor = pair.changes.edits.values()
        number = recipe.regions.index(distractor.region)
        before, after = region_mask(scene.regions, number), region_mask(pair.frame.regions, number)
        columns["distractor.png"] = encode_png(as_uint8(IN_SOURCE * before + IN_EDITED * after))
    return {name: memoryview(content) for name, content in columns.items()}


def _supports_only(regions: Regions, recipe: Recipe) -> Regions:
    """Return the regions with the distractors set to 0."""
    return as_uint8(cv2.threshold(regions, len(recipe.supports), 0, cv2.THRESH_TOZERO_INV)[1])


def _metadata(pair: EditedPair, scene: Scene, key: str) -> dict[str, Any]:
    (cell, edit), *distractors = pair.changes.edits.items()
    fields = {"scene": key, "support": edit.region, **_describe(cell, edit)}
    fields |= {"group": scene.group, "license": scene.license}
    if scene.geometry and edit.rearrangement:
        fields["outline"] = scene.geometry.outline(edit.region, edit.rearrangement, pair.changes.shift)
    for name, distractor in distractors:
        fields["distractor"] = {"region": distractor.region, **_describe(name, distractor)}
    if pair.changes.shift:
        fields["shift"] = pair.changes.shift
    return fields | scene.details | fields  # The labels come first, and no detail can replace one.


def _describe(cell: str, edit: Edit) -> dict[str, Any]:
    return {"operation": cell.rpartition("-")[2], "edit": edit.kind, "parameters": edit.operation}
