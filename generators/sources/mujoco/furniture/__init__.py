"""This source renders rooms of procedurally built furniture with MuJoCo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import ClassVar

import msgspec

from compbench.generators.operations import Operation
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import seeded_rng
from compbench.generators.sources.interface import Edit, Frame, Geometry, Input, Scene, Source, Supply
from compbench.generators.sources.mujoco import scene_keys
from compbench.generators.sources.mujoco.furniture.categories import DISTRACTORS, SUPPORTS
from compbench.generators.sources.mujoco.furniture.geometry import FurnitureGeometry
from compbench.generators.sources.mujoco.furniture.room import FurnishedRoom, TintedViewpoint, draw_room, draw_shift
from compbench.generators.sources.mujoco.gl import choose_backend
from compbench.utils.files import digest


class FurnitureSource(Source, frozen=True):
    """The `furniture` source, whose rooms have a chair, a table, a sofa, a shelf and two distractors."""

    libraries: ClassVar[tuple[str, ...]] = ("mujoco",)
    has_objects: ClassVar[bool] = True
    shift_type: ClassVar[type[msgspec.Struct] | None] = TintedViewpoint
    min_region_share: ClassVar[float] = 0.003
    filter_by_pixels: ClassVar[bool] = False
    own_operations: ClassVar[Mapping[str, str]] = {
        "recolour": "changes the hue of the object's main material by 75° or more",
        "resize": "makes the object 1.4 to 1.5 times larger or smaller",
        "move": "slides the object 0.55 to 0.8 m along the floor, which is at least a ninth of the image's side",
        "turn": "turns the object about the vertical axis by 66° to 100°, in either direction",
    }

    @classmethod
    def geometry(cls, layout: bytes, size: int) -> Geometry:
        return FurnitureGeometry(msgspec.json.decode(layout, type=FurnishedRoom), size)

    def supports(self) -> tuple[str, ...]:
        return tuple(SUPPORTS)

    def distractors(self) -> tuple[str, ...]:
        return tuple(DISTRACTORS)

    def material_obstacle(self, operation: type[Operation], recipe: Recipe) -> str | None:
        return None if operation.pointwise else "only the colours can change in the furniture's materials"

    def open(self, recipe: Recipe, given: Input) -> Supply:
        rooms = (FurnitureCandidate(key, recipe) for key in scene_keys(recipe, "room"))
        return Supply(
            "furnished rooms drawn at random and rendered with MuJoCo", rooms, "furniture", is_procedural=True
        )


@dataclass(frozen=True)
class FurnitureCandidate:
    """A candidate scene, which is also the scene's `Renderer`."""

    key: str
    recipe: Recipe

    @cached_property
    def room(self) -> FurnishedRoom:
        """The room's description, generated from the recipe's seed and the key."""
        return draw_room(seeded_rng(self.recipe.seed, "furniture", self.key))

    def digest(self) -> str:
        """Return a digest of the room's description."""
        return digest(self.room)

    def load(self) -> Scene:
        """Render the room's source image."""
        driver = choose_backend()
        return Scene(
            *self.render((), None),
            group=self.key,
            license="CC BY 4.0",
            details={"layout": msgspec.to_builtins(self.room)},
            renderer=self,
            geometry=FurnitureGeometry(self.room, self.recipe.size),
            versions={"gl": driver},
            own_operations={name: piece.operations for name, piece in self.room.pieces.items()},
        )

    def render(self, edits: Sequence[Edit], shift: TintedViewpoint | None) -> Frame:
        """Render the room after some edits, from its own viewpoint or from a shifted one."""
        # Imported only now, as MuJoCo opens a GL back end when it is imported.
        from compbench.generators.sources.mujoco.furniture.renderer import FurnitureRenderer
        from compbench.generators.sources.mujoco.view import cached_renderer

        renderer = cached_renderer((FurnitureRenderer, self.recipe.size), lambda: FurnitureRenderer(self.recipe.size))
        return renderer.render(self.room, edits, shift or self.room.viewpoint, self.recipe.regions)

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> TintedViewpoint:
        """Draw a shift that suits every edit that the room allows, so `edits` is not needed."""
        return draw_shift(rng, self.room)
