"""This module renders a furnished room. Call `gl.choose_backend` before importing it.

One model with a pool of geoms is reused for every room. Nothing is simulated, so the geoms are posed directly, with
matrices that also stretch them.
"""

from collections.abc import Iterator, Sequence
from random import Random

import mujoco
import numpy as np
from numpy.typing import NDArray

from compbench.generators.sources.interface import Edit, Frame
from compbench.generators.sources.mujoco.furniture.geometry import Placed
from compbench.generators.sources.mujoco.furniture.parts import Solid
from compbench.generators.sources.mujoco.furniture.room import FurnishedRoom, Piece, Rug, TintedViewpoint
from compbench.generators.sources.mujoco.furniture.textures import FINISHES, FLOORS, SIDE, WALLS, rug, wood
from compbench.generators.sources.mujoco.room import Camera, Colour, Vector, yaw_matrix
from compbench.generators.sources.mujoco.view import HIDDEN_GROUP, View, edited_colours

MAX_GEOMS = 400
SHADOW_RADIUS, SHADOW_TEXELS_PER_PIXEL = 3.6, 2.5
LIGHT_DISTANCE = 6.0
WARMEST_TINT = np.array([0.08, 0.0, -0.12])
AMBIENT, HEADLIGHT = 0.46, 0.24
CANVAS = "plaster"  # The texture of the pictures on the wall.
FIXED_COLOURS: dict[str, Colour] = {"foliage": (74, 128, 66), "glass": (52, 58, 68), "woodwork": (240, 238, 232)}

_PLAIN = -1  # MuJoCo's id for no material, and for no mesh.
_GEOM_TYPES: dict[Solid, mujoco.mjtGeom] = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "ball": mujoco.mjtGeom.mjGEOM_ELLIPSOID,
    "cushion": mujoco.mjtGeom.mjGEOM_MESH,
    "cone": mujoco.mjtGeom.mjGEOM_MESH,
}
# The frames of a back, a left and a right wall. A texture lies across a box's z axis, so that axis faces the room.
_BACK = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_LEFT, _RIGHT = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]), np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])


class FurnitureRenderer:
    """A renderer of any furnished room, at one image size."""

    def __init__(self, size: int) -> None:
        self._model = _compile(size)
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        self._view = View(self._model, size)
        self._camera = mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self._meshes = {self._model.mesh(number).name: number for number in range(self._model.nmesh)}
        self._rug: Rug | None = None

    def render(
        self, room: FurnishedRoom, edits: Sequence[Edit], viewpoint: TintedViewpoint, regions: Sequence[str]
    ) -> Frame:
        """Render a room after some edits, and mark the pixels of the objects that `regions` names."""
        backdrop = end = self._pose_backdrop(room, viewpoint.camera)
        labels: dict[int, int] = {}
        for name, piece in room.pieces.items():
            if placed := Placed.after(piece, edits):
                start, end = end, self._pose_piece(end, piece, placed, _colour_after(piece, edits))
                labels |= dict.fromkeys(range(start, end), regions.index(name) + 1 if name in regions else 0)
        self._model.geom_group[:end], self._model.geom_group[end:] = 0, HIDDEN_GROUP
        self._pose_viewpoint(viewpoint)
        geoms = self._view.show(self._data, self._camera)
        for number in range(backdrop):
            geoms[number].category = mujoco.mjtCatBit.mjCAT_DECOR  # Decor receives shadows and casts none.
        return Frame(self._view.frame(), self._view.regions(labels))

    def _pose_backdrop(self, room: FurnishedRoom, camera: Camera) -> int:
        """Pose the first geoms as the empty room, and return the index of the next free geom."""
        model, data = self._model, self._data
        # Every material that is rendered is set, so that no frame depends on the room before it.
        for name, surface in ((room.floor.texture, room.floor), (room.wall.texture, room.wall), (CANVAS, room.wall)):
            model.material(name).texrepeat[:] = 2 / surface.repeat_metres  # MuJoCo counts repeats per two metres.
        if self._rug != room.rug:
            self._rug = room.rug
            self._view.upload(model.texture("rug").id, rug(room.rug.pattern, room.rug.pattern_seed, room.rug.colours))
        boxes = list(_backdrop(room, camera))
        for number, (centre, frame, half_size, colour, texture) in enumerate(boxes):
            model.geom_type[number], model.geom_size[number] = _GEOM_TYPES["box"], half_size
            model.geom_matid[number] = model.material(texture).id if texture else _PLAIN
            model.geom_rgba[number, :3] = np.array(colour) / 255
            data.geom_xpos[number], data.geom_xmat[number] = centre, frame.ravel()
        return len(boxes)

    def _pose_piece(self, start: int, piece: Piece, placed: Placed, colour: Colour) -> int:
        """Pose the geoms from `start` onwards as one object, and return the index of the next free geom."""
        model, data, shape = self._model, self._data, placed.shape
        rows = slice(start, start + len(shape.solids))
        colours = FIXED_COLOURS | {"main": colour, "trim": piece.trim, "accent": piece.accent}
        finish = model.material(piece.finish).id
        model.geom_type[rows] = [_GEOM_TYPES[solid] for solid in shape.solids]
        model.geom_dataid[rows] = [self._meshes.get(solid, _PLAIN) for solid in shape.solids]
        model.geom_size[rows] = 1
        model.geom_matid[rows] = [finish if material == "main" else _PLAIN for material in shape.materials]
        model.geom_rgba[rows, :3] = np.array([colours[material] for material in shape.materials]) / 255
        data.geom_xpos[rows] = placed.to_room(shape.centres)
        data.geom_xmat[rows] = (placed.matrix @ shape.axes).reshape(-1, 9)
        return rows.stop

    def _pose_viewpoint(self, viewpoint: TintedViewpoint) -> None:
        model, data, camera, light = self._model, self._data, viewpoint.camera, viewpoint.light
        model.cam_fovy[0], data.cam_xpos[0], data.cam_xmat[0] = camera.fov_deg, camera.position, camera.axes.ravel()
        tint, to_light = 1 + viewpoint.warmth * WARMEST_TINT, light.direction
        model.vis.headlight.ambient[:], model.light_diffuse[0] = AMBIENT * tint, light.strength * tint
        data.light_xpos[0], data.light_xdir[0] = LIGHT_DISTANCE * to_light, -to_light


def _colour_after(piece: Piece, edits: Sequence[Edit]) -> Colour:
    colour = np.array(piece.colour)
    for edit in edits:
        if edit.region == piece.category and edit.kind == "material":
            colour = edited_colours(colour.astype(np.float32), edit.operation)
    red, green, blue = colour.tolist()
    return red, green, blue


def _backdrop(
    room: FurnishedRoom, camera: Camera
) -> Iterator[tuple[Vector, NDArray[np.number], Vector, Colour, str | None]]:
    """Yield the centre, rotation, half size, colour and texture of each box of the empty room."""
    left, right, back = room.walls
    woodwork = FIXED_COLOURS["woodwork"]
    yield (*room.rug.centre, -0.005), yaw_matrix(room.rug.yaw_deg), (*room.rug.half_size, 0.005), (255, 255, 255), "rug"
    yield (0, 0, -0.015), np.eye(3), (9, 9, 0.005), room.floor.colour, room.floor.texture
    for (x, y), frame in (((0, back), _BACK), ((left, 0), _LEFT), ((right, 0), _RIGHT)):
        inward = frame[:, 2]
        if (camera.position - (x, y, 0)) @ inward < 0:  # The camera is behind this wall, which would block its view.
            continue
        yield (x, y, 2), frame, (9, 2, 0.01), room.wall.colour, room.wall.texture
        yield (x, y, 0.06), frame, (9, 0.06, 0.04), woodwork, None
    for each in room.hangings:
        centre = each.x, back, 0.45 + each.height / 2
        yield centre, _BACK, (each.width / 2, each.height / 2, 0.03), woodwork, None
        yield centre, _BACK, (each.width / 2 - 0.06, each.height / 2 - 0.06, 0.04), each.colour, CANVAS


def _compile(size: int) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.stat.extent, spec.stat.center = 1, (0, 0, 0)
    spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = 4, 24, SHADOW_RADIUS
    quality = spec.visual.quality
    quality.numslices, quality.numstacks, quality.numquads, quality.offsamples = 14, 4, 1, 4
    quality.shadowsize = round(SHADOW_TEXELS_PER_PIXEL * size)
    spec.visual.headlight.diffuse, spec.visual.headlight.specular = [HEADLIGHT] * 3, [0] * 3
    spec.worldbody.add_camera()
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, specular=[0] * 3)
    for _ in range(MAX_GEOMS):
        spec.worldbody.add_geom(size=[1, 1, 1], contype=0, conaffinity=0)
    for name, make in (FLOORS | WALLS | FINISHES | {"rug": wood}).items():
        texels = (255 * make(Random(name))).clip(0, 255).astype(np.uint8)
        is_finish = name in FINISHES
        kind = mujoco.mjtTexture.mjTEXTURE_CUBE if is_finish else mujoco.mjtTexture.mjTEXTURE_2D
        texture = spec.add_texture(name=name, type=kind, width=SIDE, height=SIDE, nchannel=3)
        texture.data = texels.repeat(3).tobytes()
        material = spec.add_material(name=name, texuniform=name in FLOORS | WALLS, specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.add_mesh(name="cushion", smoothnormal=True).make_supersphere(8, 0.3, 0.3)
    spec.add_mesh(name="cone").make_cone(14, 0.6)
    model = spec.compile()
    for number in range(model.nmesh):
        _undo_alignment(model, number)
    return model


def _undo_alignment(model: mujoco.MjModel, mesh: int) -> None:
    """Restore a mesh's original coordinates, because MuJoCo aligns it with its axes of inertia."""
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, model.mesh_quat[mesh])
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    normals = model.mesh_normal[model.mesh_normaladr[mesh] :][: model.mesh_normalnum[mesh]]
    vertices[:] = vertices @ rotation.reshape(3, 3).T + model.mesh_pos[mesh]
    normals[:] = normals @ rotation.reshape(3, 3).T
