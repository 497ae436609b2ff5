"""These checks confirm that a pair's edits are local, visible, and the same as its metadata records."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np

from compbench.benchmark.datasets.images import Image, Mask, Regions, as_uint8, outline_mask, region_mask
from compbench.benchmark.datasets.manifest import Manifest
from compbench.benchmark.datasets.storage import IN_EDITED, IN_SOURCE
from compbench.generators.audit.findings import Fault
from compbench.generators.editing.edits import edit_pixels
from compbench.generators.editing.footprints import edit_reach, stays_in_view, visible_area
from compbench.generators.editing.image_shift import ImageShift
from compbench.generators.editing.thresholds import (
    MIN_CHANGE,
    EditKind,
    dilate_for_rendering,
    mean_change,
    region_share,
)
from compbench.generators.operations import OPERATIONS, Operation
from compbench.generators.recipes.recipe import edit_kind
from compbench.generators.sources import SOURCES, source_type
from compbench.generators.sources.interface import Edit, Frame, Geometry, Shift, Source

REPLAY_TOLERANCE = 2  # Out of 255. Another machine may round differently.
WARP_TOLERANCE = 12  # Out of 255. Some versions of OpenCV interpolate in steps of 1/32 of a pixel.
MAX_WARP_MISMATCH = 0.005  # The share of a warped mask's pixels that those steps may move.
MIN_OUTLINE_FILL = 0.25  # The least share of a concave object's outline that its region's convex hull must cover.


class RecordedEdit(msgspec.Struct, kw_only=True):
    """An edit as a pair's `json` records it."""

    operation: str
    edit: EditKind
    parameters: dict[str, Any]


class RecordedDistractor(RecordedEdit, kw_only=True):
    """A distractor edit as a pair's `json` records it."""

    region: str


class RecordedChanges(RecordedEdit, kw_only=True):
    """The part of a pair's `json` that says what changed.

    The optional fields stay undecoded, because a plugin may use the same keys for details of its own.
    """

    layout: msgspec.Raw = msgspec.Raw(b"null")
    distractor: msgspec.Raw = msgspec.Raw(b"null")
    shift: msgspec.Raw = msgspec.Raw(b"null")


class PairImages(NamedTuple):
    """The decoded images and masks of one pair."""

    source: Image
    edited: Image
    regions: Regions
    edited_regions: Regions | None = None
    distractor: Mask | None = None


class _Change(NamedTuple):
    """An edit, with the mask of its region before and after it."""

    title: str
    recorded: RecordedEdit
    edit: Edit
    before: Mask
    after: Mask

    @property
    def is_replayable(self) -> bool:
        """Whether the audit can apply the edit again, which needs a built-in pixel operation."""
        return self.edit.kind == "pixel" and self.recorded.operation in OPERATIONS


def built_in_source(manifest: Manifest) -> type[Source]:
    """Return the class of a dataset's source, or the base class if the source is a plugin.

    A plugin is never imported here, because a dataset must not be able to choose code to run.
    """
    kind = manifest.recipe["source"]["kind"]
    return source_type(kind) if kind in SOURCES else Source


def edit_faults(images: PairImages, support: int, recorded: RecordedChanges, manifest: Manifest) -> Iterator[Fault]:
    """Yield each way in which a pair's edits are not local, not visible, or not as recorded."""
    source = built_in_source(manifest)
    geometry = source.geometry(bytes(recorded.layout), manifest.size) if source.has_objects else None
    shift = (
        msgspec.json.decode(recorded.shift, type=source.shift_type or ImageShift)
        if manifest.has_viewpoint_shifts
        else None
    )
    changes = list(_changes(images, support, recorded, manifest))
    has_edited_regions = images.edited_regions is not None
    for change in changes:
        if change.edit.kind != change.recorded.edit or change.recorded.operation not in manifest.operations:
            yield "labels", f"{change.title} is a {change.recorded.edit} edit, and the recipe says otherwise"
        if region_share(change.before) < source.min_region_share:
            yield "visible", f"the region of {change.title} covers {region_share(change.before):.2%} of the image"
        if not stays_in_view(change.edit, change.after, source.min_region_share):
            yield "visible", f"the region of {change.title} covers {region_share(change.after):.2%} afterwards"
        if geometry and change.edit.region in geometry.objects:
            yield from _outline_faults(change, geometry, shift, has_edited_regions)
    for distractor in changes[1:]:
        if distractor.edit.region in manifest.supports or images.regions[distractor.before > 0].any():
            yield "labels", "its distractor is one of the supports"
    if geometry and not geometry.allows([change.edit for change in changes], shift):
        yield "local", "an object ends up out of view, or overlaps another"
    if shift is None:
        yield from _same_view_faults(images, changes, geometry)
    elif isinstance(shift, ImageShift):
        yield from _image_shift_faults(images, changes, shift)
    elif not _count_differences(images.source, images.edited, _combined_reach(changes, geometry, manifest.size), 0):
        yield "labels", "it records a shift, but the image changes only where it is edited"


def _changes(images: PairImages, support: int, recorded: RecordedChanges, manifest: Manifest) -> Iterator[_Change]:
    edited_regions = images.regions if images.edited_regions is None else images.edited_regions
    masks = region_mask(images.regions, support), region_mask(edited_regions, support)
    yield _Change("its edit", recorded, _edit(manifest.supports[support], recorded, manifest), *masks)
    if images.distractor is not None:
        distractor = msgspec.json.decode(recorded.distractor, type=RecordedDistractor)
        before, after = (as_uint8(images.distractor & bit > 0) for bit in (IN_SOURCE, IN_EDITED))
        yield _Change("its distractor edit", distractor, _edit(distractor.region, distractor, manifest), before, after)


def _edit(region: str, recorded: RecordedEdit, manifest: Manifest) -> Edit:
    """Rebuild a recorded edit.

    A plugin's operation is replaced by a blank one, so that its code is never run.
    """
    built_in = OPERATIONS.get(recorded.operation)
    operation = msgspec.convert(recorded.parameters, built_in) if built_in else Operation()
    on_material = recorded.operation in manifest.recipe.get("material_operations", ())
    return Edit(region, operation, edit_kind(type(operation), on_material))


def _outline_faults(change: _Change, geometry: Geometry, shift: Shift, has_edited_regions: bool) -> Iterator[Fault]:
    name, size = change.edit.region, len(change.before)
    if not _matches_outline(change.before, outline_mask(geometry.outline(name), size), geometry.is_convex):
        yield "labels", f"the {name} region is not where its json puts the object"
    outline = outline_mask(geometry.outline(name, change.edit.rearrangement, shift), size)
    if has_edited_regions and not _matches_outline(change.after, outline, fills=False):
        yield "labels", f"the edited {name} region is not where its json puts the object"


def _matches_outline(region: Mask, outline: Mask, fills: bool) -> bool:
    """Return whether a region lies within an outline, and either fills it or spans a fair part of it."""
    if (region > dilate_for_rendering(outline, "material")).any():
        return False
    if fills:
        return not (outline > dilate_for_rendering(region, "material")).any()
    points = cv2.findNonZero(dilate_for_rendering(region, "material"))
    spanned = 0.0 if points is None else cv2.contourArea(cv2.convexHull(points))
    return spanned >= MIN_OUTLINE_FILL * cv2.countNonZero(outline)


def _same_view_faults(images: PairImages, changes: Sequence[_Change], geometry: Geometry | None) -> Iterator[Fault]:
    """Check a pair with no viewpoint shift, whose two images can be compared pixel by pixel."""
    if n_different := _count_differences(
        images.source, images.edited, _combined_reach(changes, geometry, len(images.source)), 0
    ):
        yield "local", f"{n_different:,} pixels change outside its region"
    rearranged = _combined_reach(
        [change for change in changes if change.edit.rearrangement], geometry, len(images.source)
    )
    if images.edited_regions is not None and _count_differences(images.regions, images.edited_regions, rearranged, 0):
        yield "labels", "its edited regions differ from the source's where no object moved"
    yield from _visibility_faults(images.source, images.edited, changes, geometry)
    rendered = _combined_reach(
        [change for change in changes if change.edit.kind != "pixel"], geometry, len(images.source)
    )
    for change in changes:
        # A blur spreads whatever a rendered edit changed next to it.
        if change.is_replayable and not (change.edit.operation.needs_texture and rendered.any()):
            replayed = edit_pixels(images.source, change.after, change.edit.operation)
            if _count_differences(replayed, images.edited, rendered | (change.after == 0), REPLAY_TOLERANCE):
                yield "labels", f"{change.title} is not the {change.recorded.operation} that its json records"


def _image_shift_faults(images: PairImages, changes: Sequence[_Change], shift: ImageShift) -> Iterator[Fault]:
    """Apply the edits and then the shift to the source image, and compare the result with the edited image."""
    if not shift.is_inside:
        yield "labels", "its shift crops beyond the image's border"
    changes = [change._replace(after=change.before) for change in changes]  # The regions before the shift.
    replayable = [change for change in changes if change.is_replayable]
    unshifted = images.source
    for change in replayable:
        unshifted = edit_pixels(unshifted, change.before, change.edit.operation)
    yield from _visibility_faults(images.source, unshifted, replayable, None)
    expected = shift.apply(Frame(unshifted, images.regions))
    if np.mean(expected.regions != images.edited_regions) > MAX_WARP_MISMATCH:
        yield "labels", "its edited regions do not match the shifted source regions"

    def count_differences_outside(ignored: Sequence[_Change]) -> int:
        blended = dilate_for_rendering(_combined_reach(ignored, None, len(unshifted)), "material")
        return _count_differences(expected.image, images.edited, shift.warp_mask(blended), WARP_TOLERANCE)

    if n_different := count_differences_outside(changes):
        yield "local", f"{n_different:,} pixels outside its region do not match the shifted source image"
    elif count_differences_outside([change for change in changes if not change.is_replayable]):
        yield "labels", "its edited image does not match the edit and the shift that its json records"


def _visibility_faults(
    source: Image, edited: Image, changes: Sequence[_Change], geometry: Geometry | None
) -> Iterator[Fault]:
    for change in changes:
        area = visible_area(change.edit, change.before, change.after, geometry)
        if area.any() and (amount := mean_change(source, edited, area)) < MIN_CHANGE:
            yield "visible", f"{change.title} changes its region by {amount:.1f} of 255"


def _combined_reach(changes: Sequence[_Change], geometry: Geometry | None, size: int) -> Mask:
    mask = np.zeros((size, size), np.uint8)
    for change in changes:
        mask |= edit_reach(change.edit, change.before | change.after, geometry)
    return mask


def _count_differences(first: Image, second: Image, ignored: Mask, tolerance: int) -> int:
    """Count the pixels outside `ignored` in which two images differ by more than `tolerance`."""
    if cv2.norm(first, second, cv2.NORM_INF, (ignored == 0).view(np.uint8)) <= tolerance:
        return 0
    return int(np.count_nonzero((np.atleast_3d(cv2.absdiff(first, second)) > tolerance).any(axis=2) & (ignored == 0)))
