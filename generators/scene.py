"""The interface between a source and the rest of generation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.images import Image, Outline, Regions
from compbench.generators.operations import Operation, Rearrangement

if TYPE_CHECKING:
    from compbench.generators.recipe import Recipe


class UnusableError(Exception):
    """A scene is left out. The message is the reason that it is counted under."""


class Stage(Protocol):
    def render_edit(self, support: int, operation: Operation) -> Image:
        """Render the scene again, with the operation done to the support's material or geometry."""


class Objects(Protocol):
    """Where a scene's objects are, worked out from its description and not from any rendered pixel."""

    def allows(self, support: int, change: Rearrangement) -> bool:
        """Whether the object would still be in view, and clear of the others."""

    def outline(self, support: int, change: Rearrangement | None, *, shadow: bool = False) -> Outline:
        """Of the object as it is, or after a change. With `shadow`, of all that it shades too."""


@dataclass(frozen=True)
class Scene:
    image: Image
    regions: Regions
    group: str
    """Scenes of one group always land in one split."""
    license: str
    details: dict[str, Any] = field(default_factory=dict)
    """Recorded with each of the scene's pairs."""
    stage: Stage | None = None
    objects: Objects | None = None
    is_photograph: bool = False
    """Photographs are compared by their looks, to find the same one saved twice."""
    versions: dict[str, str] = field(default_factory=dict)
    """What drew the pixels, where that is more than the installed libraries."""

    def check(self, key: str, recipe: "Recipe") -> None:
        """A user's source may get these wrong."""
        side = recipe.size
        for name, array, shape in (("image", self.image, (side, side, 3)), ("regions", self.regions, (side, side))):
            if not (isinstance(array, np.ndarray) and array.shape == shape and array.dtype == np.uint8):
                raise CompbenchError(f"a scene's {name} must be a uint8 array of shape {shape}.")
        if self.regions.max() > len(recipe.supports):
            raise CompbenchError("a scene's regions must be 0 for none, and k + 1 for the recipe's k-th support.")
        if not all(text and isinstance(text, str) for text in (key, self.group, self.license)):
            raise CompbenchError("a scene's key, group and license must each be a string, and not empty.")


class Candidate(Protocol):
    """A scene that is not loaded yet. It is small, and is pickled to a worker."""

    @property
    def key(self) -> str:
        """The scene's identity within its source."""

    def digest(self) -> str:
        """Covers all the input that the scene is made from, and is the same on every machine."""

    def load(self) -> Scene:
        """Raises `UnusableError` if the scene has to be left out."""


class Input(NamedTuple):
    """Where the user's copy of the source's files is, if they have one."""

    path: Path | None = None
    fetch_images: bool = False


class Supply(NamedTuple):
    origin: str
    """What the scenes come from, in words and without any local path."""
    candidates: Iterator[Candidate | UnusableError]
    """In an order that depends only on the seed and on the scenes' identities."""
    datasheet: str = "own"
    """Which file of `data_cards` describes such scenes."""
    is_drawn: bool = False
    """Scenes that are drawn at random are all alike, so if the first few hundred fail, the rest are not tried."""


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The `[source]` table of a recipe, and the code that turns it into scenes."""

    version: ClassVar[int] = 1
    """Part of the fingerprint: raise it whenever the same recipe would give other scenes."""

    libraries: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions the manifest records."""

    has_objects: ClassVar[bool] = False

    def material_obstacle(self, operation: type[Operation], recipe: "Recipe") -> str | None:
        """Why the operation cannot be done to a material, if it cannot."""
        return "this source has no materials"

    def supports(self) -> tuple[str, ...]:
        """The regions that a recipe may list."""
        raise NotImplementedError

    def open(self, recipe: "Recipe", given: Input) -> Supply:
        raise NotImplementedError


def seeded(*identity: object) -> Random:
    """A generator for one purpose. Unlike numpy's, its `random` and `uniform` never change between releases."""
    return Random("/".join(map(str, identity)))
