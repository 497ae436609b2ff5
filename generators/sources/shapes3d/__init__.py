"""This source reads DeepMind's 3D Shapes, or any subset of its file."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image, Regions, as_uint8
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.downloads import fetch_official
from compbench.generators.sources.interface import Candidate, Input, Scene, Source, Supply, UnusableError
from compbench.generators.sources.shapes3d.archive import FILE_NAME, read_images, read_labels
from compbench.generators.sources.shapes3d.factors import FACTORS, Factors
from compbench.generators.sources.shapes3d.masks import SURFACES, derive_regions, enlarge_regions
from compbench.utils.files import digest

# The least and the most images that one pass over the file reads. The most take 400 MB.
WINDOW_IMAGES = (2_048, 32_768)
NO_MASKS = "its masks cannot be derived, as no image of its geometry has three distinct hues"


@dataclass(frozen=True)
class ShapesCandidate:
    """A candidate scene that is made from one image of 3D Shapes."""

    factors: dict[str, float]
    image: Image
    regions: Regions
    supports: tuple[str, ...]
    size: int

    @property
    def key(self) -> str:
        """A name that is made from the image's six factors."""
        return "shapes_" + "_".join(f"{value:g}" for value in self.factors.values())

    def digest(self) -> str:
        """Return a digest of the factors, the image and its regions."""
        return digest(self.factors, self.image.tobytes(), self.regions.tobytes())

    def load(self) -> Scene:
        """Resize the image and its regions to the recipe's size."""
        shrinking = self.size < len(self.image)
        image = cv2.resize(
            self.image, (self.size, self.size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR_EXACT
        )
        labels = [0] + [self.supports.index(name) + 1 if name in self.supports else 0 for name in SURFACES]
        return Scene(
            as_uint8(image),
            enlarge_regions(np.array(labels, np.uint8)[self.regions], self.size),
            group="hues_" + "_".join(f"{self.factors[name]:g}" for name in FACTORS[:3]),
            license="Apache-2.0",
            details={"factors": self.factors},
        )


class Shapes3dSource(Source, frozen=True):
    """The `shapes3d` source, whose regions are the floor, the wall and the object."""

    libraries: ClassVar[tuple[str, ...]] = ("h5py",)

    def supports(self) -> tuple[str, ...]:
        return SURFACES

    def open(self, recipe: Recipe, given: Input) -> Supply:
        path = given.path or fetch_official([FILE_NAME], f"pass it with --input {FILE_NAME}")[0]
        if path.is_dir():
            path /= FILE_NAME
        factors = Factors(read_labels(path))
        return Supply(f"{len(factors.labels):,} images of 3D Shapes", _candidates(path, factors, recipe), "shapes3d")


def _candidates(path: Path, factors: Factors, recipe: Recipe) -> Iterator[Candidate | UnusableError]:
    order = factors.order(recipe.seed)
    yield from itertools.repeat(UnusableError("its factors repeat another image's"), len(factors.labels) - len(order))
    references = factors.references()
    masks: dict[int, Regions | None] = {}
    window = int(np.clip(2 * (recipe.scenes or len(order)), *WINDOW_IMAGES))
    for start in range(0, len(order), window):
        rows = order[start : start + window].tolist()
        geometries = factors.geometries[rows].tolist()
        needed = {references[geometry] for geometry in set(geometries) - set(masks) if geometry in references}
        images = read_images(path, {*rows, *needed})
        for reference in needed:
            geometry = int(factors.geometries[reference])
            masks[geometry] = derive_regions(images[reference], factors.labels[reference, :3])
        for row, geometry in zip(rows, geometries, strict=True):
            regions = masks.get(geometry)
            if regions is None:
                yield UnusableError("its image does not show the hues of its labels" if geometry in masks else NO_MASKS)
            else:
                named = dict(zip(FACTORS, factors.labels[row].tolist(), strict=True))
                yield ShapesCandidate(named, images[row].copy(), regions, recipe.regions, recipe.size)
        del images  # Free the memory before the next window is read.
