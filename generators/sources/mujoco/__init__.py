"""Rooms rendered with MuJoCo."""

from dataclasses import dataclass
from typing import ClassVar

import msgspec

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import digest
from compbench.generators.operations import OPERATIONS
from compbench.generators.recipe import Recipe
from compbench.generators.scene import Input, Scene, Source, Supply, seeded
from compbench.generators.sources.mujoco.gl import choose_backend
from compbench.generators.sources.mujoco.layout import SURFACES, Layout, draw_layout

SPARE_SCENES = 100  # Rooms are drawn so that none is left out; this only ends a recipe that fails on all.


@dataclass(frozen=True)
class Room:
    key: str
    layout: Layout
    supports: tuple[str, ...]
    size: int
    textured: bool

    def digest(self) -> str:
        return digest(self.layout)

    def load(self) -> Scene:
        driver = choose_backend()  # MuJoCo reads the choice when it is imported.
        from compbench.generators.sources.mujoco.renderer import room_renderer

        renderer = room_renderer(self.size, self.textured)
        renderer.stage(self.layout, self.supports)
        return Scene(
            renderer.render(),
            renderer.render_regions(),
            group=self.key,
            license="CC BY 4.0",
            details={"layout": msgspec.to_builtins(self.layout)},
            materials=renderer,
            versions={"gl": driver},
        )


class MujocoSource(Source, frozen=True):
    libraries: ClassVar[tuple[str, ...]] = ("mujoco",)
    has_materials: ClassVar[bool] = True

    def supports(self) -> tuple[str, ...]:
        return SURFACES

    def open(self, recipe: Recipe, given: Input) -> Supply:
        if recipe.scenes is None:
            raise CompbenchError(f"{recipe.name} can render any number of rooms. Say how many, with `scenes`.")
        textured = any(OPERATIONS[name].needs_texture for name in recipe.operations)
        keys = (f"room-{number}" for number in range(2 * recipe.scenes + SPARE_SCENES))
        rooms = (
            Room(key, draw_layout(seeded(recipe.seed, key)), recipe.supports, recipe.size, textured) for key in keys
        )
        return Supply("rooms drawn at random and rendered with MuJoCo", rooms)
