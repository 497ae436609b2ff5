"""This module defines the interface between a source and the rest of generation."""

from __future__ import annotations  # Otherwise inspect.signature fails on names imported only for type checking.

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import Image, Outline, Regions
from compbench.generators.editing.thresholds import MIN_REGION_SHARE, EditKind
from compbench.generators.operations import Operation, Rearrangement
from compbench.utils.errors import CompbenchError

if TYPE_CHECKING:
    from compbench.generators.recipes.recipe import Recipe


class UnusableError(Exception):
    """An error that leaves one scene out of a dataset, without stopping generation.

    Raise it in a candidate's `load`. Its message is the reason under which the manifest and the card count the scene.
    """


class Edit(NamedTuple):
    """An operation, with its parameters, on one of a scene's regions."""

    region: str
    operation: Operation
    kind: EditKind

    @property
    def rearrangement(self) -> Rearrangement | None:
        """The operation if it changes geometry, and otherwise None."""
        return self.operation if isinstance(self.operation, Rearrangement) else None


class Frame(NamedTuple):
    """An image with its regions, which are k + 1 where `Recipe.regions[k]` is and 0 elsewhere."""

    image: Image
    regions: Regions


Shift = Any
"""A change of viewpoint and lighting, which is an instance of the source's `shift_type`."""


class Renderer(Protocol):
    """An object that can render a scene again after edits. Only rendered sources provide one."""

    def render(self, edits: Sequence[Edit], shift: Shift | None) -> Frame:
        """Render the scene after material and geometry edits, from its own viewpoint or from a shifted one."""

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> Shift:
        """Draw a shift that keeps every region in view, before and after any one of `edits`.

        `edits` holds the edits of all the scene's cells, so the shift cannot depend on a pair's label.
        """


class Geometry(Protocol):
    """The positions of a scene's objects, computed from its description and not from rendered pixels."""

    @property
    def objects(self) -> Sequence[str]:
        """The names of the objects in the scene."""

    @property
    def is_convex(self) -> bool:
        """Whether each object fills its outline, and is not hidden by another in the source image."""

    def allows(self, edits: Sequence[Edit], shift: Shift | None = None) -> bool:
        """Return whether the objects are in view and clear of each other after all these edits together."""

    def outline(
        self, name: str, change: Rearrangement | None = None, shift: Shift | None = None, *, shadow: bool = False
    ) -> Outline:
        """Return a convex polygon that contains an object after `change`, and with `shadow` its shadow too."""


@dataclass(frozen=True)
class Scene:
    """A source image with its regions, from which one pair is made for each cell.

    Attributes:
        image: The RGB `uint8` image, of shape (size, size, 3).
        regions: A `uint8` array of shape (size, size), which is k + 1 where `Recipe.regions[k]` is and 0 elsewhere.
        group: A name that related scenes share. The scenes of one group always go into the same split.
        license: The image's licence.
        details: Further metadata, which is recorded with each of the scene's pairs.
        renderer: What renders the scene again, for material edits, geometry edits and rendered viewpoint shifts.
        geometry: The positions of the scene's objects, for operations such as `move`.
        is_photograph: Whether to compare the image with others by perceptual hash, in order to drop duplicates.
        versions: The versions of anything besides the installed libraries that made the pixels, such as a GL driver.
        own_operations: The parameters of each of `Source.own_operations`, by region and then by the operation's name.
    """

    image: Image
    regions: Regions
    group: str
    license: str
    details: dict[str, Any] = field(default_factory=dict)
    renderer: Renderer | None = None
    geometry: Geometry | None = None
    is_photograph: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    own_operations: Mapping[str, Mapping[str, Operation]] = field(default_factory=dict)


class Candidate(Protocol):
    """A scene that is not loaded yet. It should be small, because it is pickled and sent to a worker."""

    @property
    def key(self) -> str:
        """The scene's name, which is unique within its source."""

    def digest(self) -> str:
        """Return a string that identifies all the scene's input, and is the same on every machine."""

    def load(self) -> Scene:
        """Load or render the scene, or raise `UnusableError` if it must be left out."""


class Input(NamedTuple):
    """The user's local copy of a source's files.

    Attributes:
        path: The file or folder that the recipe's `input` or `--input` names, or None if there is none.
        fetch_images: Whether photographs that are missing there may be downloaded.
    """

    path: Path | None = None
    fetch_images: bool = False


class Supply(NamedTuple):
    """The candidate scenes that `Source.open` returns.

    Attributes:
        origin: A phrase for the card that says where the scenes come from. It must not contain a local path.
        candidates: The scenes, in an order that depends only on the seed and on the scenes themselves. Each is a
            picklable object with a unique `key`, a `digest()` that identifies all its input, and a `load()` that
            returns a `Scene`. An `UnusableError` in its place counts as a scene that is left out.
        datasheet: The name of the built-in text that describes such scenes in the card. "own" is for plugins.
        is_procedural: Whether the scenes are generated at random. Such scenes are all alike, so generation gives up
            if the first few hundred are all unusable.
    """

    origin: str
    candidates: Iterator[Candidate | UnusableError]
    datasheet: str = "own"
    is_procedural: bool = False


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base class of a source of scenes.

    Subclass it to use your own scenes, and give `module:attribute` as the `kind` in a recipe's `[source]` table. The
    subclass's fields are the other keys of that table. Only `supports` and `open` must be defined.

    Attributes:
        version: A number that is part of the fingerprint. Raise it whenever the same recipe would give other scenes.
        libraries: The names of the installed packages whose versions the manifest records.
        has_objects: Whether its scenes have a `geometry`, which operations such as `move` need.
        shift_type: The class of the viewpoint shifts that its scenes' renderer can render. If it is None, a shift
            crops and rotates the image and changes its exposure and white balance.
        own_operations: The operations whose parameters each scene fixes, with a summary of each for the card. The
            source must ensure that any two of them can be applied together. `strength` does not apply to them.
        min_region_share: The smallest fraction of the image that a region may cover.
        filter_by_pixels: Whether to leave out scenes whose pixels show too small a region or too faint an edit. A
            source whose parameters guarantee visibility turns this off, so that its scenes do not depend on the GL
            driver. `verify` checks the pixels either way.
    """

    version: ClassVar[int] = 1

    libraries: ClassVar[tuple[str, ...]] = ()

    has_objects: ClassVar[bool] = False

    shift_type: ClassVar[type[msgspec.Struct] | None] = None

    own_operations: ClassVar[Mapping[str, str]] = {}

    min_region_share: ClassVar[float] = MIN_REGION_SHARE

    filter_by_pixels: ClassVar[bool] = True

    @classmethod
    def geometry(cls, layout: bytes, size: int) -> Geometry:
        """Rebuild a scene's geometry from its metadata, for `verify`. Only built-in sources with objects need this.

        Args:
            layout: The `layout` entry of the scene's details, as JSON.
            size: The side of the images, in pixels.

        Returns:
            The positions of the scene's objects.
        """
        raise NotImplementedError

    def material_obstacle(self, operation: type[Operation], recipe: Recipe) -> str | None:
        """Say why an operation cannot be applied to this source's materials.

        Args:
            operation: The operation's class.
            recipe: The recipe that asks for it.

        Returns:
            The reason, as a phrase for an error message, or None if the operation can be applied.
        """
        return "this source has no materials"

    def supports(self) -> tuple[str, ...]:
        """List the regions that can be supports.

        Returns:
            The names that a recipe may list in `supports`.
        """
        raise NotImplementedError

    def distractors(self) -> tuple[str, ...]:
        """List further regions, which only distractor edits may change.

        Returns:
            Their names. A scene need not have them all.
        """
        return ()

    def open(self, recipe: Recipe, given: Input) -> Supply:
        """Find the source's scenes, without loading them.

        Args:
            recipe: The recipe that is being generated.
            given: The user's copy of the source's files.

        Returns:
            The candidate scenes.
        """
        raise NotImplementedError


def check_scene(scene: Scene, key: str, recipe: Recipe) -> None:
    """Raise `CompbenchError` if a scene is malformed, as one from a plugin may be."""
    side = recipe.size
    for name, array, shape in (("image", scene.image, (side, side, 3)), ("regions", scene.regions, (side, side))):
        if not (isinstance(array, np.ndarray) and array.shape == shape and array.dtype == np.uint8):
            raise CompbenchError(f"a scene's {name} must be a uint8 array of shape {shape}.")
    if scene.regions.max() > len(recipe.regions):
        raise CompbenchError("a scene's regions must be k + 1 where `recipe.regions[k]` is, and 0 elsewhere.")
    if not all(text and isinstance(text, str) for text in (key, scene.group, scene.license)):
        raise CompbenchError("a scene's key, group and license must each be a string that is not empty.")
