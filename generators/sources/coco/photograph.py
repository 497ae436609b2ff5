"""This module loads one annotated photograph as a scene."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

from compbench.generators.sources.coco.location import Location
from compbench.generators.sources.coco.masks import Segment, paint_regions
from compbench.generators.sources.coco.pixels import decode_photograph
from compbench.generators.sources.coco.schema import ImageEntry, License, posix_path
from compbench.generators.sources.downloads import NotFoundError
from compbench.generators.sources.interface import Scene, UnusableError
from compbench.utils.files import digest

# Roboflow names each augmented copy of a photograph `<original>.rf.<hash>.jpg`.
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-f]{32}\.\w+")


@dataclass(frozen=True)
class Photograph:
    """A candidate scene that is made from a photograph and its masks."""

    entry: ImageEntry
    license: License
    file: Location
    panoptic_file: Location | None
    segments: list[Segment]
    background: int
    size: int

    @property
    def key(self) -> str:
        """The image's id."""
        return self.entry.key

    @property
    def group(self) -> str:
        """The name that all augmented copies of one photograph share."""
        copy = _ROBOFLOW_COPY.fullmatch(posix_path(self.entry.file_name).name)
        return copy[1] if copy else self.key

    def digest(self) -> str:
        """Return a digest of the image, its masks and its credit."""
        files = [hashlib.sha256(content).digest() for content in (self._image, self._panoptic) if content is not None]
        # The digest must not depend on the order of the annotations, or on the white space in them.
        masks = sorted(
            (label, is_thing, str(mask).encode() if isinstance(mask, int) else b"".join(mask.split()))
            for label, is_thing, mask in self.segments
        )
        return digest(files, masks, self.entry.width, self.entry.height, self.group, self._credit)

    def load(self) -> Scene:
        """Decode the image and its masks, at the recipe's size."""
        if self._image is None:
            raise UnusableError("its coco_url no longer exists")
        image, shape = decode_photograph(self._image, (self.entry.width, self.entry.height), self.size)
        panoptic = None if self._panoptic is None else decode_photograph(self._panoptic, (None, None), None).image
        return Scene(
            image,
            paint_regions(self.segments, self.background, shape, panoptic, self.size),
            self.group,
            self.license.label,
            self._credit,
            is_photograph=True,
        )

    @cached_property
    def _image(self) -> bytes | None:
        """The content of the image file, or None if its URL no longer exists.

        It is read once, so that the digest covers exactly the bytes that the scene is made from.
        """
        try:
            return self.file.read()
        except NotFoundError:
            return None

    @cached_property
    def _panoptic(self) -> bytes | None:
        return self.panoptic_file.read() if self.panoptic_file else None

    @property
    def _credit(self) -> dict[str, str | None]:
        # Some exports put a path on the annotator's disk in these fields.
        urls = (url for url in (self.entry.flickr_url, self.entry.coco_url) if url)
        return {
            "license": self.license.label,
            "license_name": self.license.name,
            "url": next((url for url in urls if url.startswith(("http://", "https://"))), None),
            "file_name": posix_path(self.entry.file_name).name,
        }
