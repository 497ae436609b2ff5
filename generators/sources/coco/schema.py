"""These structs hold the parts of COCO's format that are used. A field is optional if real exports omit it."""

import re
from pathlib import PurePosixPath

import msgspec

NO_LICENSE = "none stated"

Id = int | float | str
_NO_EDITS = re.compile(r"[-\s/_]nd\b|no[-\s_]?deriv|all rights reserved", re.IGNORECASE)
_NO_MASK = re.compile(rb"null|\{\s*\}|\"\"|[\[\],\s]*")


def id_text(value: Id | None) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def posix_path(file_name: str | None) -> PurePosixPath:
    """Convert a file name from any operating system to a POSIX path."""
    return PurePosixPath((file_name or "").strip().replace("\\", "/"))


class License(msgspec.Struct, frozen=True, gc=False):
    """An entry of the `licenses` list."""

    id: Id | None = None
    name: str | None = None
    url: str | None = None

    @property
    def label(self) -> str:
        """The text that identifies the licence in a dataset: its URL, or else its name."""
        return self.url or self.name or NO_LICENSE

    @property
    def forbids_edits(self) -> bool:
        """Whether the licence is NoDerivs, or reserves all rights."""
        return bool(_NO_EDITS.search(f"{self.url} {self.name}"))


class Category(msgspec.Struct, frozen=True):
    """An entry of the `categories` list."""

    id: Id
    name: str
    supercategory: str | None = None
    isthing: bool | None = None


class ImageEntry(msgspec.Struct, frozen=True, gc=False):
    """An entry of the `images` list."""

    id: Id
    file_name: str | None = None
    width: int | None = None
    height: int | None = None
    license: Id | None = None
    coco_url: str | None = None
    flickr_url: str | None = None

    @property
    def key(self) -> str:
        """The image's id as text."""
        return id_text(self.id)


class PanopticSegment(msgspec.Struct, frozen=True, gc=False):
    """One segment of a panoptic annotation."""

    id: int
    category_id: Id


class Annotation(msgspec.Struct, frozen=True, gc=False):
    """One instance, or in a panoptic file all the segments of an image. Masks are decoded only when needed."""

    image_id: Id
    category_id: Id | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    file_name: str | None = None
    segments_info: list[PanopticSegment] | None = None

    @property
    def has_mask(self) -> bool:
        """Whether the annotation has a mask, and not only a box."""
        return bool(self.segments_info) or not _NO_MASK.fullmatch(memoryview(self.segmentation))


class AnnotationFile(msgspec.Struct):
    """The content of an annotation file."""

    images: list[ImageEntry]
    annotations: list[Annotation]
    categories: list[Category]
    licenses: list[License] | None = None


class Rle(msgspec.Struct):
    """A run-length encoded mask."""

    size: tuple[int, int]
    counts: list[int] | str


Segmentation = list[list[float] | float] | Rle
"""A list of polygons, one polygon without the outer list, or a run-length encoding."""
