"""Whether an edit is local, visible, and the one that its label names."""

from collections.abc import Iterator
from typing import Any

import cv2
import msgspec
import numpy as np

from compbench.benchmark.images import Image, Mask, Regions, outline_mask, region_mask
from compbench.benchmark.manifest import Manifest
from compbench.benchmark.promises import (
    MIN_CHANGE,
    MIN_REGION_SHARE,
    EditKind,
    mean_change,
    region_share,
    rendered_reach,
)
from compbench.generators.edits import edit_pixels, footprint
from compbench.generators.operations import OPERATIONS, Operation, Rearrangement
from compbench.generators.recipe import edit_kind
from compbench.generators.sources.mujoco.objects import Arrangement, Outlines

REPLAY_TOLERANCE = 2  # Of 255: another machine may round differently.

Fault = tuple[str, str]
"""The check, and what is wrong."""


class RecordedEdit(msgspec.Struct, kw_only=True):
    operation: str
    edit: EditKind
    parameters: dict[str, Any]
    layout: msgspec.Raw = msgspec.Raw(b"null")


def edit_faults(
    source: Image, edited: Image, regions: Regions, support: int, recorded: RecordedEdit, manifest: Manifest
) -> Iterator[Fault]:
    """A plugin's operation is not replayed: a dataset must not be able to have its own choice of code run."""
    built_in = OPERATIONS.get(recorded.operation)
    operation = msgspec.convert(recorded.parameters, built_in) if built_in else Operation()
    kind = edit_kind(type(operation), recorded.operation in manifest.recipe.get("material_operations", ()))
    if kind != recorded.edit:
        yield "labels", f"it is a {recorded.edit} edit, and the recipe says otherwise"
    region, objects = region_mask(regions, support), None
    if isinstance(operation, Rearrangement):
        objects = Outlines(msgspec.json.decode(recorded.layout, type=Arrangement), manifest.supports, manifest.size)
        yield from _object_faults(objects, region, support, operation)
    shows, reach = footprint(kind, region, support, operation, objects)
    if cv2.norm(source, edited, cv2.NORM_INF, (reach == 0).view(np.uint8)):
        strays = np.count_nonzero((source != edited).any(axis=2) & (reach == 0))
        yield "local", f"{strays:,} pixels change outside its region"
    if region_share(region) < MIN_REGION_SHARE:
        yield "visible", f"its region covers {region_share(region):.2%} of the image"
        return
    if (change := mean_change(source, edited, shows)) < MIN_CHANGE:
        yield "visible", f"it changes its region by {change:.1f} of 255"
    if built_in and kind == "pixel":
        replayed = edit_pixels(source, region, operation)
        if cv2.norm(replayed, edited, cv2.NORM_INF, region) > REPLAY_TOLERANCE:
            yield "labels", f"its edit is not the {recorded.operation} that its json records"


def _object_faults(objects: Outlines, region: Mask, support: int, change: Rearrangement) -> Iterator[Fault]:
    outline = outline_mask(objects.outline(support, None), len(region))
    if any((one > rendered_reach(other, "material")).any() for one, other in ((region, outline), (outline, region))):
        yield "labels", "its region is not where its json puts the object"
    if not objects.allows(support, change):
        yield "local", "its object ends up out of view, or on another"
