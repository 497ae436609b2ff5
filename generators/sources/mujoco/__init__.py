"""These sources render rooms of simple shapes with MuJoCo."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import ClassVar

import msgspec

from compbench.generators.operations import Operation
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import seeded_rng
from compbench.generators.sources.interface import Geometry, Input, Scene, Source, Supply
from compbench.generators.sources.mujoco.gl import choose_backend
from compbench.generators.sources.mujoco.layout import SURFACES, draw_layout
from compbench.generators.sources.mujoco.objects import OBJECTS, Arrangement, ArrangementGeometry, draw_arrangement
from compbench.generators.sources.mujoco.room import Room, Viewpoint
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

SPARE_SCENES = 100


def scene_keys(recipe: Recipe, noun: str, tries_per_scene: int = 2) -> Iterator[str]:
    """Return the keys of the candidates that a procedural source may try.

    Their number is limited only so that a recipe that fails on every scene stops.
    """
    if recipe.scenes is None:
        raise CompbenchError(
            f"{recipe.name} can render any number of scenes. Set `scenes` in the recipe, or pass --scenes."
        )
    return (f"{noun}-{number}" for number in range(tries_per_scene * recipe.scenes + SPARE_SCENES))


@dataclass(frozen=True)
class RoomCandidate:
    """A candidate scene, which `draw` generates from the recipe's seed and the key."""

    key: str
    draw: Callable[[Random], Room]
    recipe: Recipe

    @cached_property
    def room(self) -> Room:
        """The room's description."""
        return self.draw(seeded_rng(self.recipe.seed, self.key))

    def digest(self) -> str:
        """Return a digest of the room's description."""
        return digest(self.room)

    def load(self) -> Scene:
        """Render the room's source image."""
        driver = choose_backend()  # This comes first, because importing MuJoCo opens a back end.
        from compbench.generators.sources.mujoco.renderer import RoomRenderer
        from compbench.generators.sources.mujoco.view import cached_renderer

        room, size, textured = self.room, self.recipe.size, _is_textured(self.recipe)
        renderer = cached_renderer((type(room), size, textured), lambda: RoomRenderer(room, size, textured))
        geometry = ArrangementGeometry(room, size) if isinstance(room, Arrangement) else None
        return Scene(
            *renderer.render_source(room, self.recipe.regions, geometry),
            group=self.key,
            license="CC BY 4.0",
            details={"layout": msgspec.to_builtins(room)},
            renderer=renderer,
            geometry=geometry,
            versions={"gl": driver},
        )


class MujocoSource(Source, frozen=True):
    """The `mujoco` source, whose rooms have a floor, walls and one object."""

    libraries: ClassVar[tuple[str, ...]] = ("mujoco",)
    shift_type: ClassVar[type[msgspec.Struct] | None] = Viewpoint
    draw: ClassVar[Callable[[Random], Room]] = staticmethod(draw_layout)

    def supports(self) -> tuple[str, ...]:
        return SURFACES

    def material_obstacle(self, operation: type[Operation], recipe: Recipe) -> str | None:
        if _is_textured(recipe) and not operation.pointwise:
            return "with blur the rooms have a chequered texture, and only its colours can change"
        return None

    def open(self, recipe: Recipe, given: Input) -> Supply:
        rooms = (RoomCandidate(key, type(self).draw, recipe) for key in scene_keys(recipe, "room"))
        return Supply(
            "rooms drawn at random and rendered with MuJoCo", rooms, recipe.source["kind"], is_procedural=True
        )


class ObjectsSource(MujocoSource, frozen=True):
    """The `mujoco-objects` source, whose rooms have four objects that can be rearranged."""

    has_objects: ClassVar[bool] = True
    draw: ClassVar[Callable[[Random], Room]] = staticmethod(draw_arrangement)

    def supports(self) -> tuple[str, ...]:
        return OBJECTS

    @classmethod
    def geometry(cls, layout: bytes, size: int) -> Geometry:
        return ArrangementGeometry(msgspec.json.decode(layout, type=Arrangement), size)


def _is_textured(recipe: Recipe) -> bool:
    return any(operation.needs_texture for operation in recipe.operation_types.values())
