"""This module maps annotation categories to the recipe's regions."""

from typing import Literal

import msgspec

from compbench.generators.sources.coco.annotations import AnnotatedImage, Categories
from compbench.generators.sources.coco.masks import Segment
from compbench.generators.sources.coco.schema import Category, id_text
from compbench.generators.sources.interface import UnusableError
from compbench.utils.errors import CompbenchError, unknown_name_message


class Selector(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The categories that make up one region, as `[source.regions]` lists them."""

    categories: tuple[str, ...] = ()
    supercategories: tuple[str, ...] = ()
    rest: Literal["things", "background"] | None = None
    """Adds every thing that no other region names, or every pixel that no thing and no other region covers."""


def _normalised(name: str | None) -> str:
    return (name or "").strip().casefold()


class CategoryMap:
    """A map from each category to the value of its region, which is k + 1 for region k and 0 for none."""

    def __init__(self, selectors: dict[str, Selector], categories: Categories, file_names: str) -> None:
        self._selectors = selectors
        self._labels = {name: label for label, name in enumerate(selectors, 1)}
        self.background = self._only([name for name in selectors if selectors[name].rest == "background"], "background")
        self._meanings = [
            {key: (self._label(category), bool(category.isthing)) for key, category in table.items()}
            for table in categories
        ]
        used = {label for table in self._meanings for label, _ in table.values()} | {self.background}
        for name, label in self._labels.items():
            if label not in used:
                known = sorted({_normalised(category.name) for table in categories for category in table.values()})
                wanted = (*selectors[name].categories, *selectors[name].supercategories, name)[0]
                raise CompbenchError(
                    f"no category in {file_names} belongs to the support {name}: "
                    f"{unknown_name_message('category', wanted, known)}\n"
                    "Use the file's categories in the recipe, or pass --input a file that has the missing one. "
                    "In COCO, instances files have objects, stuff files floors and walls, and panoptic files both."
                )

    def segments(self, image: AnnotatedImage) -> list[Segment]:
        """Return the masks that affect an image's regions, or raise `UnusableError` if a region has none."""
        segments = []
        lacks_mask = False
        for file, annotations in image.annotations.items():
            for annotation in annotations:
                parts = annotation.segments_info
                masks = (
                    [(part.category_id, part.id) for part in parts]
                    if parts is not None
                    else [(annotation.category_id, -1)]
                )
                for category, panoptic_id in masks:
                    meaning = self._meanings[file].get(id_text(category))
                    if meaning is None:
                        raise UnusableError("an annotation has a category that the file does not list")
                    if any(meaning):  # A thing of no support still hides what is behind it.
                        lacks_mask |= not annotation.has_mask
                        segments.append(
                            Segment(*meaning, bytes(annotation.segmentation) if parts is None else panoptic_id)
                        )
        present = {segment.label for segment in segments} | {self.background}
        for name, label in self._labels.items():
            if label not in present:
                raise UnusableError(f"it has no {name}")
        if lacks_mask:
            raise UnusableError("an annotation has no mask")  # Its pixels would be put in the wrong region.
        return segments

    def _label(self, category: Category) -> int:
        """Return the value of a category's region, matching its name first, then its supercategory, then `rest`."""
        chosen = self._selectors.items()
        claims = (
            [name for name, selector in chosen if _normalised(category.name) in map(_normalised, selector.categories)]
            or [
                name
                for name, selector in chosen
                if _normalised(category.supercategory) in map(_normalised, selector.supercategories)
            ]
            or [name for name, selector in chosen if selector.rest == "things" and category.isthing]
        )
        return self._only(claims, f"category {category.name!r}")

    def _only(self, claims: list[str], what: str) -> int:
        if len(claims) > 1:
            raise CompbenchError(f"the recipe assigns the {what} to both {claims[0]} and {claims[1]}. Choose one.")
        return self._labels[claims[0]] if claims else 0
