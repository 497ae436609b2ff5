"""The interface between a source and the rest of generation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import Image, Outline, Regions
from compbench.benchmark.datasets.promises import MIN_REGION_SHARE, EditKind
from compbench.generators.operations import Operation, Rearrangement
from compbench.utils.errors import CompbenchError

if TYPE_CHECKING:
    from compbench.generators.recipes.recipe import Recipe


class UnusableError(Exception):
    """A scene is left out. The message is the reason that it is counted under."""


class Edit(NamedTuple):
    """An operation, with its parameters, on one of a scene's regions."""

    region: str
    operation: Operation
    kind: EditKind

    @property
    def rearrangement(self) -> Rearrangement | None:
        """The operation, if it changes geometry."""
        return self.operation if isinstance(self.operation, Rearrangement) else None


class Frame(NamedTuple):
    """An image, and its regions: 0 for none, and k + 1 for the k-th name of `Recipe.regions`."""

    image: Image
    regions: Regions


Shift = Any
"""A change of viewpoint and lighting: an instance of the source's `shift_type`."""


class Renderer(Protocol):
    """Renders a scene again. Only sources that have a renderer provide one."""

    def render(self, edits: Sequence[Edit], shift: Shift | None) -> Frame:
        """Render the scene after material and geometry edits, from its own viewpoint or from a shifted one."""

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> Shift:
        """Draw a shift that keeps every region in view, before and after any one of `edits`.

        `edits` holds the edits of all the scene's cells, so the shift cannot depend on a pair's label.
        """


class Geometry(Protocol):
    """Where a scene's objects are, computed from its description and not from rendered pixels."""

    @property
    def objects(self) -> Sequence[str]:
        """The names of the objects in the scene."""

    @property
    def is_convex(self) -> bool:
        """Whether each object fills its outline, and is not hidden by another in the source image."""

    def allows(self, edits: Sequence[Edit], shift: Shift | None = None) -> bool:
        """Whether the objects are in view and clear of each other after all these edits together."""

    def outline(
        self, name: str, change: Rearrangement | None = None, shift: Shift | None = None, *, shadow: bool = False
    ) -> Outline:
        """A convex polygon that contains the object after `change`. With `shadow`, it contains its shadow too."""


@dataclass(frozen=True)
class Scene:
    """A source image with its regions: 0 for none, and k + 1 for the k-th name of `Recipe.regions`."""

    image: Image
    regions: Regions
    group: str
    """Scenes of one group always land in one split."""
    license: str
    details: dict[str, Any] = field(default_factory=dict)
    """Recorded with each of the scene's pairs."""
    renderer: Renderer | None = None
    geometry: Geometry | None = None
    is_photograph: bool = False
    """Photographs are compared by their looks, to find the same one saved twice."""
    versions: dict[str, str] = field(default_factory=dict)
    """What drew the pixels, where that is more than the installed libraries."""
    own_operations: Mapping[str, Mapping[str, Operation]] = field(default_factory=dict)
    """The parameters of each of `Source.own_operations`, by region and then by the operation's name."""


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
    is_procedural: bool = False
    """Scenes that are drawn at random are all alike, so if the first few hundred fail, the rest are not tried."""


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The `[source]` table of a recipe, and the code that turns it into scenes."""

    version: ClassVar[int] = 1
    """Part of the fingerprint: raise it whenever the same recipe would give other scenes."""

    libraries: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions the manifest records."""

    has_objects: ClassVar[bool] = False
    """Whether its scenes have a `Geometry`, which operations such as `move` need."""

    shift_type: ClassVar[type[msgspec.Struct] | None] = None
    """The viewpoint shifts that its stage renders. With none, the image itself is cropped, turned and exposed anew."""

    own_operations: ClassVar[Mapping[str, str]] = {}
    """The operations whose parameters each scene fixes, with a summary of each for the card.

    The source vouches that any two of them can be done together. `strength` does not apply to them.
    """

    min_region_share: ClassVar[float] = MIN_REGION_SHARE
    """The least share of the image that a region covers."""

    filter_by_pixels: ClassVar[bool] = True
    """Whether generation leaves out scenes whose pixels show too small a region or too faint an edit.

    A source whose parameters guarantee visibility turns this off, so that its scenes do not depend on the GL driver.
    `verify` checks the pixels either way.
    """

    @classmethod
    def geometry(cls, layout: bytes, size: int) -> Geometry:
        """Rebuild a scene's geometry from the JSON of its `layout` detail, for images of `size` pixels a side."""
        raise NotImplementedError

    def material_obstacle(self, operation: type[Operation], recipe: "Recipe") -> str | None:
        """Why the operation cannot be done to a material, if it cannot."""
        return "this source has no materials"

    def supports(self) -> tuple[str, ...]:
        """The regions that a recipe may list."""
        raise NotImplementedError

    def distractors(self) -> tuple[str, ...]:
        """Further regions, which only distractor edits may change. A scene need not have them all."""
        return ()

    def open(self, recipe: "Recipe", given: Input) -> Supply:
        raise NotImplementedError


def check_scene(scene: Scene, key: str, recipe: "Recipe") -> None:
    """Raise `CompbenchError` if a scene is malformed, as one from a plugin may be."""
    side = recipe.size
    for name, array, shape in (("image", scene.image, (side, side, 3)), ("regions", scene.regions, (side, side))):
        if not (isinstance(array, np.ndarray) and array.shape == shape and array.dtype == np.uint8):
            raise CompbenchError(f"a scene's {name} must be a uint8 array of shape {shape}.")
    if scene.regions.max() > len(recipe.regions):
        raise CompbenchError("a scene's regions must be k + 1 where `recipe.regions[k]` is, and 0 elsewhere.")
    if not all(text and isinstance(text, str) for text in (key, scene.group, scene.license)):
        raise CompbenchError("a scene's key, group and license must each be a string that is not empty.")
