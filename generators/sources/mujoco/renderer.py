"""Rendering a room. Import it only after `gl.choose_backend`."""

import threading
from pathlib import Path

import mujoco
import numpy as np

from compbench.benchmark.images import Image, Regions
from compbench.generators.operations import Operation
from compbench.generators.sources.mujoco.layout import Colour, Layout, towards, yaw_matrix

SHADOW_TEXELS_PER_PIXEL = 1.5
KEY_LIGHT_DISTANCE = 3.0
PATCHES_PER_FACE = 6
_ON_ITS_SIDE = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])

_per_thread = threading.local()  # A GL context belongs to the thread that made it.


def room_renderer(size: int, textured: bool) -> "RoomRenderer":
    """Renderers are kept, never closed: closing one can turn another's frames to noise."""
    renderers: dict[tuple[int, bool], RoomRenderer] = vars(_per_thread).setdefault("renderers", {})
    if (size, textured) not in renderers:
        renderers[size, textured] = RoomRenderer(size, textured)
    return renderers[size, textured]


def room_model(size: int, textured: bool) -> mujoco.MjModel:
    model = mujoco.MjModel.from_xml_string(Path(__file__).with_name("room.xml").read_text())
    model.vis.global_.offwidth = model.vis.global_.offheight = size
    model.vis.quality.shadowsize = round(SHADOW_TEXELS_PER_PIXEL * size)
    if textured:
        patches = model.texture("patches")
        width = int(patches.width[0])
        rows, columns = np.indices((int(patches.height[0]), width)) * PATCHES_PER_FACE // width
        patches.data[:] = np.where((rows + columns) % 2, 255, 128)[..., None]
    else:
        model.mat_texid[:] = -1
    return model


def pose_room(model: mujoco.MjModel, data: mujoco.MjData, layout: Layout) -> None:
    """Nothing is simulated, so the poses that the renderer reads are set directly."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)
    for surface, colour in layout.colours.items():
        model.material(surface).rgba[:3] = np.array(colour) / 255
    data.geom("left").xpos[0], data.geom("right").xpos[0] = layout.left_wall, layout.right_wall
    data.geom("back").xpos[1] = layout.back_wall

    body = layout.body
    model.geom("object").type[:] = getattr(mujoco.mjtGeom, f"mjGEOM_{body.geom_type.upper()}")
    model.geom("object").size[:] = body.size
    data.geom("object").xpos[:] = body.centre
    data.geom("object").xmat[:] = (yaw_matrix(body.yaw_deg) @ (_ON_ITS_SIDE if body.is_lying else np.eye(3))).ravel()

    model.camera("view").fovy[:] = layout.camera.fov_deg
    data.camera("view").xpos[:] = layout.camera.position
    data.camera("view").xmat[:] = layout.camera.axes.ravel()

    to_light = towards(layout.light.azimuth_deg, layout.light.elevation_deg)
    model.light("key").diffuse[:] = layout.light.strength
    data.light("key").xpos[:] = body.centre + KEY_LIGHT_DISTANCE * to_light
    data.light("key").xdir[:] = -to_light


class RoomRenderer:
    """Shows one room at a time: the one last staged."""

    def __init__(self, size: int, textured: bool) -> None:
        self._model = room_model(size, textured)
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, size, size, max_geom=16)
        self._supports: tuple[str, ...] = ()
        self._colours: dict[str, Colour] = {}

    def stage(self, layout: Layout, supports: tuple[str, ...]) -> None:
        pose_room(self._model, self._data, layout)
        self._supports, self._colours = supports, layout.colours

    def render(self) -> Image:
        self._renderer.update_scene(self._data, "view")
        for geom in self._renderer.scene.geoms[: self._renderer.scene.ngeom]:
            if geom.objid != self._model.geom("object").id:
                # Decor takes shadows and casts none, so the floor cannot speckle itself.
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR
        frame: Image = self._renderer.render()
        return frame

    def render_regions(self) -> Regions:
        materials = [self._model.material(material).name for material in self._model.geom_matid]
        labels = [self._supports.index(name) + 1 if name in self._supports else 0 for name in materials]
        self._renderer.update_scene(self._data, "view")
        self._renderer.enable_segmentation_rendering()
        geoms = self._renderer.render()[..., 0]
        self._renderer.disable_segmentation_rendering()
        regions: Regions = np.array([*labels, 0], np.uint8)[geoms]  # Empty space is -1.
        return regions

    def render_edit(self, support: int, operation: Operation) -> Image:
        surface = self._supports[support]
        rgba = self._model.material(surface).rgba
        original = rgba.copy()
        swatch = np.array([[self._colours[surface]]], np.uint8)
        rgba[:3] = operation.apply(swatch, np.ones((1, 1), np.uint8))[0, 0] / 255
        try:
            return self.render()
        finally:
            rgba[:] = original
