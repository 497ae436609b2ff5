"""This module combines an image's masks into its regions."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
import pycocotools.mask

from compbench.benchmark.datasets.images import Image, Mask, Regions, as_uint8
from compbench.generators.sources.coco.schema import Rle, Segmentation
from compbench.generators.sources.interface import UnusableError

MIN_POLYGON_NUMBERS = 6
MAX_POLYGON_REACH = 3  # In image sizes from the origin. pycocotools' memory use grows with a polygon's length.
BAD_MASK = "an annotation has a malformed mask"

# pycocotools warns about its own use of numpy, once for each mask.
warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning, "pycocotools")


class Segment(NamedTuple):
    """One annotated mask, with the value of the region that it belongs to."""

    label: int
    is_thing: bool
    mask: bytes | int
    """The segmentation as JSON, or the segment's id in the panoptic PNG."""


class _Layer(NamedTuple):
    label: int
    is_thing: bool
    area: int
    mask: Any
    """A pycocotools run-length encoding, or an id in the panoptic PNG."""


def paint_regions(
    segments: Sequence[Segment], background: int, shape: tuple[int, int], panoptic: Image | None, size: int
) -> Regions:
    """Combine masks of the given `shape` into regions of `size` pixels a side.

    Where masks overlap, a thing wins over stuff, and then the smaller mask wins, so a tie covers its wearer.
    """
    if panoptic is not None:
        if panoptic.shape[:2] != shape:
            raise UnusableError("its panoptic PNG is of another size")
        panoptic_ids = _resize_mask(panoptic, size).astype(np.int32) @ (1, 256, 65536)
    layers = [_layer(segment, *shape) for segment in segments]
    layers.sort(key=lambda layer: (layer.is_thing, -layer.area, -layer.label))
    regions = np.full((size, size), background, np.uint8)
    # Decoding a mask is slow, so consecutive masks with the same label are merged first.
    for (label, is_id), run in itertools.groupby(layers, lambda layer: (layer.label, isinstance(layer.mask, int))):
        masks = [layer.mask for layer in run]
        if is_id:
            regions[np.isin(panoptic_ids, masks)] = label
        else:
            full = pycocotools.mask.decode(pycocotools.mask.merge(masks))
            np.copyto(regions, label, where=_resize_mask(full.T, size).T > 0)  # pycocotools' arrays are column-major.
    return regions


def _resize_mask(array: Mask, size: int) -> Mask:
    return as_uint8(cv2.resize(array, (size, size), interpolation=cv2.INTER_NEAREST_EXACT))


def _layer(segment: Segment, height: int, width: int) -> _Layer:
    if isinstance(segment.mask, int):
        return _Layer(segment.label, segment.is_thing, 0, segment.mask)
    try:
        segmentation = msgspec.json.decode(segment.mask, type=Segmentation)
        if isinstance(segmentation, Rle):
            rle = _from_runs(segmentation, height, width)
        else:
            rle = _from_polygons(segmentation, height, width)
    except msgspec.DecodeError, ValueError, TypeError:
        raise UnusableError(BAD_MASK) from None
    return _Layer(segment.label, segment.is_thing, int(pycocotools.mask.area(rle)), rle)


def _from_runs(rle: Rle, height: int, width: int) -> Any:
    if rle.size != (height, width):
        raise UnusableError("an annotation has a mask of another size")
    if isinstance(rle.counts, str):
        given = {"size": [height, width], "counts": rle.counts.encode()}
        # Where the runs stop short, pycocotools leaves the rest of the mask uninitialised.
        if pycocotools.mask.encode(pycocotools.mask.decode(given))["counts"] != given["counts"]:
            raise UnusableError(BAD_MASK)
        return given
    if sum(rle.counts) != height * width or min(rle.counts) < 0:
        raise UnusableError(BAD_MASK)
    return pycocotools.mask.frPyObjects({"size": [height, width], "counts": rle.counts}, height, width)


def _from_polygons(parts: list[Any], height: int, width: int) -> Any:
    polygons = parts if all(isinstance(part, list) for part in parts) else [parts]
    # Two points enclose nothing, and pycocotools would take their four numbers for a box.
    polygons = [polygon for polygon in polygons if len(polygon) >= MIN_POLYGON_NUMBERS]
    if not polygons:
        raise UnusableError("an annotation has no polygon of three points or more")
    reach = MAX_POLYGON_REACH * max(height, width)
    if any(len(polygon) % 2 or max(polygon) > reach or min(polygon) < -reach for polygon in polygons):
        raise UnusableError(BAD_MASK)
    return pycocotools.mask.merge(pycocotools.mask.frPyObjects(polygons, height, width))
