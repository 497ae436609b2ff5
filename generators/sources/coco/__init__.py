"""This source reads photographs with masks in COCO's format."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from compbench.benchmark.datasets.manifest import ValueName
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.coco.annotations import AnnotatedImage, read_annotations
from compbench.generators.sources.coco.categories import CategoryMap, Selector
from compbench.generators.sources.coco.layout import Layout, find_layout
from compbench.generators.sources.coco.photograph import Photograph
from compbench.generators.sources.interface import Candidate, Input, Source, Supply, UnusableError
from compbench.utils.files import digest


class CocoSource(Source, frozen=True):
    """The `coco` source, whose regions are chosen by category."""

    regions: dict[ValueName, Selector]
    subset: str = "val2017"
    stuff: bool = False
    """Whether the supports need masks of floors, walls and the like, which `instances_*.json` lacks."""
    licenses: Literal["derivatives", "all"] = "derivatives"
    """Which photographs to use: those whose licence allows edits, or all."""

    libraries: ClassVar[tuple[str, ...]] = ("pillow", "pycocotools")

    def supports(self) -> tuple[str, ...]:
        return tuple(self.regions)

    def open(self, recipe: Recipe, given: Input) -> Supply:
        layout = find_layout(given, self.subset, self.stuff)
        images, categories = read_annotations(layout.annotation_files)
        names = " and ".join(file.name for file in layout.annotation_files)
        category_map = CategoryMap({name: self.regions[name] for name in recipe.regions}, categories, names)
        images.sort(key=lambda image: digest(recipe.seed, image.entry.key))
        is_coco = any("cocodataset.org/" in (image.entry.coco_url or "") for image in images)
        return Supply(
            f"{len(images):,} photographs in {names}",
            self._candidates(images, layout, category_map, recipe),
            "coco" if is_coco else "photographs",
        )

    def _candidates(
        self, images: list[AnnotatedImage], layout: Layout, category_map: CategoryMap, recipe: Recipe
    ) -> Iterator[Candidate | UnusableError]:
        for image in images:
            try:
                if image.fault:
                    raise UnusableError(image.fault)
                if self.licenses != "all" and image.license.forbids_edits:
                    raise UnusableError("its licence forbids derivatives")
                segments = category_map.segments(image)
                yield Photograph(
                    image.entry,
                    image.license,
                    layout.image_file(image),
                    layout.panoptic_file(image),
                    segments,
                    category_map.background,
                    recipe.size,
                )
            except UnusableError as reason:
                yield reason
