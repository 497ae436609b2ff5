"""This module renders a room of simple shapes. Call `gl.choose_backend` before importing it."""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

import mujoco
import numpy as np

from compbench.benchmark.datasets.images import Image
from compbench.generators.editing.footprints import confine
from compbench.generators.operations import Operation
from compbench.generators.operations.operation import apply_checked
from compbench.generators.sources.interface import Edit, Frame, Geometry
from compbench.generators.sources.mujoco.room import Body, Room, Viewpoint, yaw_matrix
from compbench.generators.sources.mujoco.view import HIDDEN_GROUP, View, edited_colours

KEY_LIGHT_DISTANCE = 3.0
PATCHES_PER_FACE = 6
EDITS_PER_FRAME = 2
# Texture sizes, relative to the image's side. A sheet must cover a wall with no seam in view, and a face of a cube
# texture must cover one side of an object.
SHEET_SIDE, FACE_SIDE = 512 / 224, 64 / 224
_ON_ITS_SIDE = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])


def room_model(room: Room, size: int, textured: bool) -> mujoco.MjModel:
    """Compile a model that can be posed as any room of the same class as `room`."""
    spec = mujoco.MjSpec.from_string(Path(__file__).with_name("room.xml").read_text())
    for name in room.bodies:
        spec.worldbody.add_geom(name=name, size=[1, 1, 1], material="object")
    for edit_number in range(EDITS_PER_FRAME):
        spec.texture(f"sheet {edit_number}").width = spec.texture(f"sheet {edit_number}").height = round(
            SHEET_SIDE * size
        )
        spec.texture(f"faces {edit_number}").width = round(FACE_SIDE * size)
    spec.visual.map.shadowclip = room.shadow_radius
    spec.visual.quality.shadowsize = round(room.shadow_texels_per_pixel * size)
    model = spec.compile()
    if textured:
        patches = model.texture("patches")
        width = int(patches.width[0])
        rows, columns = np.indices((int(patches.height[0]), width)) * PATCHES_PER_FACE // width
        patches.data[:] = np.where((rows + columns) % 2, 255, 128)[..., None]
    else:
        model.mat_texid[:] = -1
    return model


def pose_room(model: mujoco.MjModel, data: mujoco.MjData, room: Room) -> None:
    """Set the walls, objects, camera and light of a room.

    Nothing is simulated, so the poses that the renderer reads are set directly.
    """
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)
    data.geom("left").xpos[0], data.geom("right").xpos[0] = room.left_wall, room.right_wall
    data.geom("back").xpos[1] = room.back_wall
    for name, body in room.bodies.items():
        pose_body(model, data, name, body)

    model.camera("view").fovy[:] = room.camera.fov_deg
    data.camera("view").xpos[:] = room.camera.position
    data.camera("view").xmat[:] = room.camera.axes.ravel()

    to_light = room.light.direction
    model.light("key").diffuse[:] = room.light.strength
    data.light("key").xpos[:] = room.shadow_centre + KEY_LIGHT_DISTANCE * to_light
    data.light("key").xdir[:] = -to_light


def pose_body(model: mujoco.MjModel, data: mujoco.MjData, name: str, body: Body | None) -> None:
    """Set the shape and pose of one object, or hide it if `body` is None."""
    model.geom(name).group[:] = 0 if body else HIDDEN_GROUP
    if body:
        model.geom(name).type[:] = getattr(mujoco.mjtGeom, f"mjGEOM_{body.geom_type.upper()}")
        model.geom(name).size[:] = body.size
        data.geom(name).xpos[:] = body.centre
        data.geom(name).xmat[:] = (yaw_matrix(body.yaw_deg) @ (_ON_ITS_SIDE if body.is_lying else np.eye(3))).ravel()


class RoomRenderer:
    """A `Renderer` for the room that was last passed to `render_source`."""

    def __init__(self, room: Room, size: int, textured: bool) -> None:
        self._model, self._size = room_model(room, size, textured), size
        self._data = mujoco.MjData(self._model)
        self._view = View(self._model, size)
        self._camera = mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        names = [self._model.geom(number).name for number in range(self._model.ngeom)]
        self._surfaces = [name if name in room.colours else "wall" for name in names]

    def render_source(self, room: Room, regions: Sequence[str], geometry: Geometry | None) -> Frame:
        """Make a room the current one, and render its source image with the named regions marked."""
        self._room, self._names, self._geometry = room, regions, geometry
        self._labels = {geom: regions.index(name) + 1 for geom, name in enumerate(self._surfaces) if name in regions}
        pose_room(self._model, self._data, room)
        self._show()
        self._source = Frame(self._view.frame(), self._view.regions(self._labels))
        return self._source

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> Viewpoint:
        """Draw another camera and light, from which each of the edits is in view."""
        return self._room.draw_shift(rng, edits)

    def render(self, edits: Sequence[Edit], shift: Viewpoint | None) -> Frame:
        """Render the edited room. Without a shift, pixels that no edit may reach come from the source image."""
        image = self.render_unconfined(edits, shift)
        keeps_regions = shift is None and not any(edit.rearrangement for edit in edits)
        regions = self._source.regions if keeps_regions else self._view.regions(self._labels)
        return Frame(image if shift else confine(image, self._source, edits, self._names, self._geometry), regions)

    def render_unconfined(self, edits: Sequence[Edit], shift: Viewpoint | None) -> Image:
        """Render the edited room, without restoring any of the source image's pixels."""
        pose_room(self._model, self._data, self._room.seen_from(shift))
        for edit in edits:
            if change := edit.rearrangement:
                pose_body(self._model, self._data, edit.region, self._room.bodies[edit.region].changed(change))
        shown = self._show()
        for edit_number, (surface, operation, kind) in enumerate(edits):
            if kind == "geometry":
                continue
            geoms = [geom for number, geom in shown.items() if self._surfaces[number] == surface]
            if operation.pointwise:
                colour = edited_colours(np.array(self._room.colours[surface], np.float32), operation)
                for geom in geoms:
                    geom.rgba[:3] = colour / 255
            else:
                texture = "faces" if surface in self._room.bodies else "sheet"
                self._texture(geoms, f"{texture} {edit_number}", surface, operation)
        return self._view.frame()

    def _show(self) -> dict[int, mujoco.MjvGeom]:
        geoms = self._view.show(self._data, self._camera)
        for number, geom in geoms.items():
            geom.rgba[:3] = np.array(self._room.colours[self._surfaces[number]]) / 255
            if self._surfaces[number] not in self._room.bodies:
                # Decor receives shadows and casts none, so the floor cannot speckle itself.
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR
        return geoms

    def _texture(self, geoms: list[mujoco.MjvGeom], name: str, surface: str, operation: Operation) -> None:
        """Apply an operation to a plain surface by giving the surface a texture.

        A texel is about a pixel wide at the camera's target, so parameters in pixels keep their meaning.
        """
        texture, camera = self._model.texture(name), self._room.camera
        plain = np.broadcast_to(np.array(self._room.colours[surface], np.uint8), texture.data.shape)
        self._view.upload(texture.id, apply_checked(operation, plain, np.ones(plain.shape[:2], np.uint8)))
        pixels_per_metre = self._size / (2 * camera.distance * math.tan(math.radians(camera.fov_deg / 2)))
        for geom in geoms:
            self._view.paint(geom, texture.id)
            geom.texrepeat[:] = 2 * pixels_per_metre / texture.width[0]  # MuJoCo counts repeats per two metres.
