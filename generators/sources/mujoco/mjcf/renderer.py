"""This module renders the user's model. Call `gl.choose_backend` before importing it."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import mujoco
import numpy as np

from compbench.benchmark.datasets.images import region_mask
from compbench.generators.editing.footprints import confine
from compbench.generators.editing.thresholds import MIN_REGION_SHARE, region_share
from compbench.generators.sources.interface import Edit, Frame, UnusableError
from compbench.generators.sources.mujoco.mjcf import MjcfSource, ModelShift
from compbench.generators.sources.mujoco.mjcf.files import load_model, load_spec
from compbench.generators.sources.mujoco.mjcf.parts import PartSelector, label_geoms
from compbench.generators.sources.mujoco.mjcf.shots import Shot, draw_shift, draw_shot
from compbench.generators.sources.mujoco.mjcf.visibility import rendered_geoms
from compbench.generators.sources.mujoco.room import yaw_matrix
from compbench.generators.sources.mujoco.view import HIDDEN_GROUP, View, edited_colours
from compbench.utils.errors import CompbenchError

# MuJoCo's defaults suit a full screen, and would take most of the time of a small frame.
MAX_QUALITY_PER_PIXEL = {"shadowsize": 4, "numslices": 1 / 14, "numstacks": 1 / 28}
MIN_QUALITY = 8
MAX_SHIFT_DRAWS = 20


class ModelRenderer:
    """A `Renderer` for the shot that `render_source` last drew."""

    def __init__(self, path: Path, settings: MjcfSource, supports: dict[str, PartSelector], size: int) -> None:
        original = load_model(path)
        self._settings, self._labels = settings, label_geoms(original, supports)
        self._model, self._spares = _add_spare_textures(path, original, self._labels)
        is_rendered = rendered_geoms(original, settings.geom_groups)
        for label, name in enumerate(supports, 1):
            geoms = [geom for geom, owner in self._labels.items() if owner == label]
            if not is_rendered[geoms].any():
                groups = np.unique(original.geom_group[geoms]).tolist()
                raise CompbenchError(
                    f"no geom of {name} is rendered: they are in the groups {groups}. "
                    "Name its visual geoms, or list the groups to render with geom_groups in [source]."
                )
        self._model.geom_group[:] = np.where(is_rendered, 0, HIDDEN_GROUP)
        quality = self._model.vis.quality
        for setting, per_pixel in MAX_QUALITY_PER_PIXEL.items():
            setattr(quality, setting, min(getattr(quality, setting), max(MIN_QUALITY, round(per_pixel * size))))
        self._data = mujoco.MjData(self._model)
        self._view = View(self._model, size)
        self._camera = mujoco.MjvCamera()
        self._names = list(supports)

    def render_source(self, rng: Random) -> tuple[Frame, Shot]:
        """Draw a new shot, and return its source image together with the shot."""
        self._shot = draw_shot(rng, self._model, self._data, self._settings, self._labels)
        self._show(None)
        self._source = Frame(self._view.frame(), self._view.regions(self._labels))
        return self._source, self._shot

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> ModelShift:
        """Draw a shift from which the region of every edit is large enough."""
        labels = {self._names.index(edit.region) for edit in edits}
        for _ in range(MAX_SHIFT_DRAWS):
            self._show(shift := draw_shift(rng, self._shot, self._settings))
            regions = self._view.regions(self._labels)
            if all(region_share(region_mask(regions, label)) >= MIN_REGION_SHARE for label in labels):
                return shift
        raise UnusableError("no shifted viewpoint shows all its regions")

    def render(self, edits: Sequence[Edit], shift: ModelShift | None) -> Frame:
        """Render the edited model. Without a shift, pixels that no edit may reach come from the source image."""
        geoms = self._show(shift)
        for edit in edits:
            label = self._names.index(edit.region) + 1
            self._recolour({number: geoms[number] for number in geoms if self._labels.get(number) == label}, edit)
        if shift:
            return Frame(self._view.frame(), self._view.regions(self._labels))
        return Frame(confine(self._view.frame(), self._source, edits, self._names, None), self._source.regions)

    def _recolour(self, geoms: dict[int, mujoco.MjvGeom], edit: Edit) -> None:
        """Apply an edit to the colours of some geoms.

        A textured geom shows its texture times its tint, so the operation is applied to that product.
        """
        filled = set()
        for number, geom in geoms.items():
            if number not in self._spares:
                geom.rgba[:3] = edited_colours(255 * geom.rgba[:3], edit.operation) / 255
                continue
            if (spare := self._spares[number]) not in filled:
                filled.add(spare)
                tinted = self._model.texture(geom.texid).data[..., :3] * geom.rgba[:3]
                self._view.upload(spare, edited_colours(tinted, edit.operation))
            self._view.paint(geom, spare)

    def _show(self, shift: ModelShift | None) -> dict[int, mujoco.MjvGeom]:
        shot, camera = self._shot, self._camera
        seen_from = shift or shot
        camera.azimuth, camera.elevation = seen_from.azimuth_deg, -seen_from.elevation_deg
        camera.distance, camera.lookat[:] = seen_from.distance, shot.target
        geoms = self._view.show(self._data, camera)
        for number in geoms.keys() & self._labels.keys() if shot.colours else ():
            geoms[number].rgba[:3] = np.array(shot.colours[self._labels[number] - 1]) / 255
        if shift:
            turn = yaw_matrix(shift.light_turn_deg)
            for light in self._view.lights:
                light.pos, light.dir = shot.target + turn @ (light.pos - shot.target), turn @ light.dir
                light.diffuse = shift.light_gain * light.diffuse
        return geoms


def _add_spare_textures(
    path: Path, model: mujoco.MjModel, labels: dict[int, int]
) -> tuple[mujoco.MjModel, dict[int, int]]:
    """Return a model with a spare texture for each textured geom of a region, and those textures' ids by geom.

    Edits go into the spare, because another region may share the geom's own texture.
    """
    colour_textures = model.mat_texid[:, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)]
    materials = {geom: int(model.geom_matid[geom]) for geom in labels}
    textured = {
        geom: material for geom, material in materials.items() if material >= 0 and colour_textures[material] >= 0
    }
    if not textured:
        return model, {}
    spec, by_geom = load_spec(path), {}
    spares: dict[tuple[int, int, bytes], int] = {}
    for geom, material in textured.items():
        look = labels[geom], material, model.geom_rgba[geom].tobytes()
        if look not in spares:
            spares[look], original = len(spec.textures), int(colour_textures[material])
            texels = model.texture(original).data
            spare = spec.add_texture(name=f"compbench spare {len(spares)}", type=int(model.tex_type[original]))
            spare.colorspace = int(model.tex_colorspace[original])
            if texels.shape[2] < 3:
                texels = texels[..., [0, 0, 0]]
            spare.height, spare.width, spare.nchannel = texels.shape
            spare.data = texels.tobytes()
        by_geom[geom] = spares[look]
    return spec.compile(), by_geom
