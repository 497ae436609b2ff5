"""Rendering the user's model."""

from pathlib import Path
from random import Random

import mujoco
import numpy as np

from compbench.benchmark.images import Image, Regions
from compbench.generators.operations import Operation
from compbench.generators.sources.mujoco.mjcf import MjcfSource, unloadable
from compbench.generators.sources.mujoco.mjcf.parts import Parts, label_geoms
from compbench.generators.sources.mujoco.mjcf.shots import Shot, draw_shot
from compbench.generators.sources.mujoco.view import View, edited_colours

# MuJoCo's defaults suit a full screen, and would take most of the time of a small frame.
MOST_PER_PIXEL = {"shadowsize": 4, "numslices": 1 / 14, "numstacks": 1 / 28}
LEAST = 8


class ModelRenderer:
    """Shows one shot at a time: the one last staged."""

    def __init__(self, path: Path, settings: MjcfSource, supports: dict[str, Parts], size: int) -> None:
        try:
            spec = mujoco.MjSpec.from_file(str(path))
            original = spec.compile()
        except ValueError as error:
            raise unloadable(path, error) from None
        self._settings, self._labels = settings, label_geoms(original, supports)
        self._spares = _add_spare_textures(spec, original, self._labels)
        self._model = spec.compile() if self._spares else original
        quality = self._model.vis.quality
        for setting, per_pixel in MOST_PER_PIXEL.items():
            setattr(quality, setting, min(getattr(quality, setting), max(LEAST, round(per_pixel * size))))
        self._data = mujoco.MjData(self._model)
        self._view = View(self._model, size)
        self._camera = mujoco.MjvCamera()
        self._colours: list[tuple[int, int, int]] = []

    def stage(self, rng: Random) -> tuple[Image, Regions, Shot]:
        shot = draw_shot(rng, self._model, self._data, self._settings, self._labels)
        camera, self._colours = self._camera, shot.colours
        camera.azimuth, camera.elevation = shot.azimuth_deg, -shot.elevation_deg
        camera.distance, camera.lookat[:] = shot.distance, shot.target
        self._show()
        return self._view.frame(), self._view.regions(self._labels), shot

    def render_edit(self, support: int, operation: Operation) -> Image:
        """What the eye sees is the texture times its tint, so that product is what the operation is done to."""
        filled = set()
        for number, geom in self._show().items():
            if self._labels.get(number) != support + 1:
                continue
            if number not in self._spares:
                geom.rgba[:3] = edited_colours(255 * geom.rgba[:3], operation) / 255
                continue
            if (spare := self._spares[number]) not in filled:
                filled.add(spare)
                tinted = self._model.texture(geom.texid).data[..., :3] * geom.rgba[:3]
                self._view.upload(spare, edited_colours(tinted, operation))
            self._view.paint(geom, spare)
        return self._view.frame()

    def _show(self) -> dict[int, mujoco.MjvGeom]:
        geoms = self._view.show(self._data, self._camera)
        for number in geoms.keys() & self._labels.keys() if self._colours else ():
            geoms[number].rgba[:3] = np.array(self._colours[self._labels[number] - 1]) / 255
        return geoms


def _add_spare_textures(spec: mujoco.MjSpec, model: mujoco.MjModel, labels: dict[int, int]) -> dict[int, int]:
    """Give each textured geom of a support a texture for its edits, as its own may be another support's too."""
    spares: dict[tuple[int, bytes], int] = {}
    by_geom = {}
    for geom in labels:
        material = int(model.geom_matid[geom])
        if material < 0 or (original := int(model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB])) < 0:
            continue
        look = material, model.geom_rgba[geom].tobytes()
        if look not in spares:
            spares[look] = len(spec.textures)
            texels = model.texture(original).data
            spare = spec.add_texture(name=f"compbench spare {len(spares)}", type=int(model.tex_type[original]))
            spare.colorspace = int(model.tex_colorspace[original])
            if texels.shape[2] < 3:
                texels = texels[..., [0, 0, 0]]
            spare.height, spare.width, spare.nchannel = texels.shape
            spare.data = texels.tobytes()
        by_geom[geom] = spares[look]
    return by_geom
