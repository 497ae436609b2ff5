"""The parts of COCO's format that are used. Whatever real exports leave out is optional."""

import re
from pathlib import PurePosixPath

import msgspec

NO_LICENSE = "none stated"

Id = int | float | str
_NO_EDITS = re.compile(r"[-\s/_]nd\b|no[-\s_]?deriv|all rights reserved", re.IGNORECASE)
_NO_MASK = re.compile(rb"null|\{\s*\}|\"\"|[\[\],\s]*")


def id_text(value: Id | None) -> str:
    """Ids 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def posix_path(file_name: str | None) -> PurePosixPath:
    return PurePosixPath((file_name or "").strip().replace("\\", "/"))


class License(msgspec.Struct, frozen=True, gc=False):
    id: Id | None = None
    name: str | None = None
    url: str | None = None

    @property
    def label(self) -> str:
        return self.url or self.name or NO_LICENSE

    @property
    def forbids_edits(self) -> bool:
        return bool(_NO_EDITS.search(f"{self.url} {self.name}"))


class Category(msgspec.Struct, frozen=True):
    id: Id
    name: str
    supercategory: str | None = None
    isthing: bool | None = None


class ImageEntry(msgspec.Struct, frozen=True, gc=False):
    id: Id
    file_name: str | None = None
    width: int | None = None
    height: int | None = None
    license: Id | None = None
    coco_url: str | None = None
    flickr_url: str | None = None

    @property
    def key(self) -> str:
        return id_text(self.id)


class PanopticSegment(msgspec.Struct, frozen=True, gc=False):
    id: int
    category_id: Id


class Annotation(msgspec.Struct, frozen=True, gc=False):
    """One instance, or in a panoptic file all of an image's segments. Masks stay undecoded until needed."""

    image_id: Id
    category_id: Id | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    file_name: str | None = None
    segments_info: list[PanopticSegment] | None = None

    @property
    def has_mask(self) -> bool:
        return bool(self.segments_info) or not _NO_MASK.fullmatch(memoryview(self.segmentation))


class AnnotationFile(msgspec.Struct):
    images: list[ImageEntry]
    annotations: list[Annotation]
    categories: list[Category]
    licenses: list[License] | None = None


class Rle(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


Segmentation = list[list[float] | float] | Rle
"""Polygons, one polygon without the outer list, or run lengths."""
