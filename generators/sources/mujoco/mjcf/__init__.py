"""This source renders the user's own MJCF or URDF model from random viewpoints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec

from compbench.benchmark.datasets.manifest import ValueName
from compbench.generators.operations import Operation
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import seeded_rng
from compbench.generators.sources.interface import Input, Scene, Source, Supply
from compbench.generators.sources.mujoco import scene_keys
from compbench.generators.sources.mujoco.gl import choose_backend
from compbench.generators.sources.mujoco.mjcf.parts import PartSelector
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

TRIES_PER_SCENE = 10  # From many viewpoints a support is hidden.

Angle = Annotated[float, msgspec.Meta(ge=-720, le=720)]
GeomGroup = Annotated[int, msgspec.Meta(ge=0, le=5)]
Metres = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class ModelShift(msgspec.Struct, frozen=True):
    """A viewpoint shift, which gives the edited image's camera and the change to the model's lights."""

    azimuth_deg: float
    elevation_deg: float
    distance: float
    light_turn_deg: float
    """The rotation of the lights about the vertical axis through the camera's target."""
    light_gain: float


class MjcfSource(Source, frozen=True):
    """The `mjcf` source, whose regions are chosen by the names of geoms and bodies."""

    regions: dict[ValueName, PartSelector]
    license: Annotated[str, msgspec.Meta(min_length=1, max_length=200)] = "none stated"
    azimuth_deg: tuple[Angle, Angle] | None = None
    elevation_deg: tuple[Angle, Angle] | None = None
    """The range of the camera's angle above the horizontal."""
    distance: tuple[Metres, Metres] | None = None
    """The range of the camera's distance. By default the supports roughly fill the frame."""
    look_at: str | None = None
    """The body that the camera looks at. By default it looks at the middle of the supports."""
    keyframe: str | None = None
    pose_variation: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    """The fraction of the way that each limited joint moves towards a random position in its range."""
    random_colours: bool = False
    geom_groups: Annotated[tuple[GeomGroup, ...], msgspec.Meta(min_length=1)] | None = None
    """The geom groups to render. The default is 0 to 2, without collision geoms that duplicate visual ones."""

    libraries: ClassVar[tuple[str, ...]] = ("mujoco",)
    shift_type: ClassVar[type[msgspec.Struct] | None] = ModelShift

    def supports(self) -> tuple[str, ...]:
        return tuple(self.regions)

    def material_obstacle(self, operation: type[Operation], recipe: Recipe) -> str | None:
        return None if operation.pointwise else "only the colours can change in a model's materials"

    def open(self, recipe: Recipe, given: Input) -> Supply:
        if given.path is None or not given.path.is_file():
            raise CompbenchError(f'{recipe.name} needs an MJCF file. Name it with input = "model.xml", or --input.')
        content = _model_digest(given.path, self)
        views = (
            ModelCandidate(key, given.path, content, self, recipe)
            for key in scene_keys(recipe, "view", TRIES_PER_SCENE)
        )
        return Supply(f"views of {given.path.name}, rendered with MuJoCo", views, "mjcf", is_procedural=True)


@dataclass(frozen=True)
class ModelCandidate:
    """A candidate scene, which is one random view of the model."""

    key: str
    path: Path
    content: str
    settings: MjcfSource
    recipe: Recipe

    def digest(self) -> str:
        """Return the digest of the model's files."""
        return self.content

    def load(self) -> Scene:
        """Draw a pose and a viewpoint, and render the source image."""
        driver = choose_backend()  # This comes first, because importing MuJoCo opens a back end.
        from compbench.generators.sources.mujoco.mjcf.renderer import ModelRenderer
        from compbench.generators.sources.mujoco.view import cached_renderer

        parts = {name: self.settings.regions[name] for name in self.recipe.regions}
        renderer = cached_renderer(
            digest(self.content, self.settings, self.recipe.regions, self.recipe.size),
            lambda: ModelRenderer(self.path, self.settings, parts, self.recipe.size),
        )
        frame, shot = renderer.render_source(seeded_rng(self.recipe.seed, self.key))
        return Scene(
            *frame,
            group=digest(shot)[:16],  # Narrow ranges can give the same shot twice.
            license=self.settings.license,
            details={"shot": msgspec.to_builtins(shot)},
            renderer=renderer,
            versions={"gl": driver},
        )


def _model_digest(path: Path, settings: MjcfSource) -> str:
    """Return a digest of the model's files, and of the collision geoms that are hidden by default."""
    from compbench.generators.sources.mujoco.mjcf.files import content_digest, load_model
    from compbench.generators.sources.mujoco.mjcf.visibility import redundant_collision_geoms

    model = load_model(path)
    content, hidden = content_digest(path, model), redundant_collision_geoms(model).nonzero()[0].tolist()
    return digest(content, hidden) if hidden and settings.geom_groups is None else content
