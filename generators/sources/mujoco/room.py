"""These classes describe a room, independently of its renderer. Lengths are in metres."""

import colorsys
import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import ClassVar, Self

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Outline
from compbench.generators.operations import Rearrangement
from compbench.generators.seeding import between
from compbench.generators.sources.interface import Edit, UnusableError

FRAME_MARGIN = 0.06  # A share of the screen's half-width. An object at the edge would leave slivers beside it.
WALL_CLEARANCE = 0.3
SHIFT_AZIMUTH_DEG = (5, 20)  # In either direction.
MAX_SHIFT_DRAWS = 200
STEPS_PER_PIXEL = 16  # Outlines are rounded to this sub-pixel grid.
_SIGNS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float64)

Colour = tuple[int, int, int]
Vector = tuple[float, float, float]


class Body(msgspec.Struct, frozen=True):
    """A simple shape that rests on the floor."""

    shape: str
    size: Vector
    """The shape's size, as in MuJoCo's `geom/size`."""
    x: float
    y: float
    yaw_deg: float

    @property
    def is_lying(self) -> bool:
        """Whether the body is a cylinder or capsule that lies on its side."""
        return self.shape.startswith("lying")

    @property
    def geom_type(self) -> str:
        """The name of MuJoCo's geom type for the shape."""
        return self.shape.split()[-1]

    @property
    def half_extents(self) -> Vector:
        """Half of the body's length along each of its own axes, with z up."""
        if self.geom_type in ("box", "ellipsoid"):
            return self.size
        radius, half_length, _ = self.size
        half_length += radius if self.geom_type != "cylinder" else 0
        return (half_length, radius, radius) if self.is_lying else (radius, radius, half_length)

    @property
    def centre(self) -> NDArray[np.float64]:
        """The position of the body's centre in the room."""
        return np.array([self.x, self.y, self.half_extents[2]])  # It rests on the floor.

    @property
    def corners(self) -> NDArray[np.float64]:
        """The eight corners of the body's bounding box, in the room's coordinates."""
        return self.placed(_SIGNS * self.half_extents)

    def placed(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert points from the body's own coordinates to the room's."""
        return np.asarray(self.centre + points @ yaw_matrix(self.yaw_deg).T)

    def changed(self, change: Rearrangement | None) -> Self | None:
        """Return the body after a change, or None if the change removes it."""
        if change is None:
            return self
        x_metres, y_metres, scale, yaw_deg = change.transform
        size = tuple(scale * length for length in self.size)
        moved = {"x": self.x + x_metres, "y": self.y + y_metres, "yaw_deg": self.yaw_deg + yaw_deg}
        return msgspec.structs.replace(self, size=size, **moved) if scale else None


class Camera(msgspec.Struct, frozen=True):
    """A perspective camera that looks at a target."""

    azimuth_deg: float
    elevation_deg: float
    distance: float
    fov_deg: float
    target: Vector

    @property
    def position(self) -> NDArray[np.float64]:
        """The camera's position in the room."""
        return self.distance * unit_vector(self.azimuth_deg, self.elevation_deg) + np.array(self.target, np.float64)

    @property
    def axes(self) -> NDArray[np.float64]:
        """A matrix whose columns are the camera's right, up and backward directions."""
        right = unit_vector(self.azimuth_deg + 90, 0)
        up = unit_vector(self.azimuth_deg, self.elevation_deg + 90)
        return np.array([right, up, unit_vector(self.azimuth_deg, self.elevation_deg)]).T

    def project(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Project points to the screen, whose coordinates run from -1 to 1, rightwards and upwards."""
        seen: NDArray[np.float64] = (points - self.position) @ self.axes
        return seen[:, :2] / (-seen[:, 2:] * math.tan(math.radians(self.fov_deg / 2)))

    def outline(self, points: NDArray[np.float64], size: int) -> Outline:
        """Return the convex hull of some points in an image of `size` pixels a side."""
        pixels = (1 + self.project(points) * (1, -1)) * size / 2 - 0.5
        hull = cv2.convexHull((pixels * STEPS_PER_PIXEL).round().astype(np.int32))
        outline: Outline = (hull.reshape(-1, 2) / STEPS_PER_PIXEL).tolist()
        return outline


class Light(msgspec.Struct, frozen=True):
    """A directional light that casts shadows."""

    azimuth_deg: float
    elevation_deg: float
    strength: float

    @property
    def direction(self) -> NDArray[np.float64]:
        """The unit vector that points unit_vector the light."""
        return unit_vector(self.azimuth_deg, self.elevation_deg)

    def with_shadow(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the points, followed by their shadows on the floor.

        The convex hull of the result contains everything that the points' own hull can shade.
        """
        to_light = self.direction
        return np.vstack([points, points - points[:, 2:] * to_light / to_light[2]])


class Viewpoint(msgspec.Struct, frozen=True):
    """A camera and a light. A viewpoint shift gives the edited image its own."""

    camera: Camera
    light: Light


class Room(msgspec.Struct, frozen=True):
    """The base class of rooms of simple shapes."""

    colours: dict[str, Colour]
    """The colours of the floor, the wall and each body, by name."""
    left_wall: float
    right_wall: float
    back_wall: float
    camera: Camera
    light: Light

    # The shadow map covers only the bodies, which keeps a small map sharp.
    shadow_radius: ClassVar[float]
    shadow_texels_per_pixel: ClassVar[float]

    @property
    def shadow_centre(self) -> NDArray[np.float64]:
        """The point that the shadow map is centred on."""
        raise NotImplementedError

    @property
    def bodies(self) -> dict[str, Body]:
        """The room's objects, by name."""
        raise NotImplementedError

    def seen_from(self, shift: Viewpoint | None) -> Self:
        """Return the room with the camera and light of a shift, if there is one."""
        return msgspec.structs.replace(self, camera=shift.camera, light=shift.light) if shift else self

    def shows_edit(self, edit: Edit) -> bool:
        """Return whether all the bodies are in view, before and after an edit."""
        raise NotImplementedError

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> Viewpoint:
        """Draw another camera and light, from which each of the edits is still in view."""
        for _ in range(MAX_SHIFT_DRAWS):
            shift = _draw_viewpoint(rng, self.camera, self.light)
            if all(map(self.seen_from(shift).shows_edit, edits)):
                return shift
        raise UnusableError("no shifted viewpoint shows all its edits")

    def is_in_view(self, points: NDArray[np.float64]) -> bool:
        """Return whether some points are in view, and both they and the camera are clear of the walls."""
        everything = np.vstack([points, self.camera.position])
        left, (right, back, _) = everything[:, 0].min(), everything.max(axis=0)
        inside = (
            left > self.left_wall + WALL_CLEARANCE
            and right < self.right_wall - WALL_CLEARANCE
            and back < self.back_wall - WALL_CLEARANCE
        )
        return bool(inside and np.abs(self.camera.project(points)).max() < 1 - FRAME_MARGIN)


def _draw_viewpoint(rng: Random, camera: Camera, light: Light) -> Viewpoint:
    azimuth = camera.azimuth_deg + rng.uniform(*SHIFT_AZIMUTH_DEG) * (1 if rng.random() < 0.5 else -1)
    moved = msgspec.structs.replace(
        camera,
        azimuth_deg=round(azimuth, 3),
        elevation_deg=between(rng, camera.elevation_deg - 3, camera.elevation_deg + 5),
        distance=between(rng, 0.95 * camera.distance, 1.15 * camera.distance),
    )
    strength = between(rng, 0.75 * light.strength, 1.25 * light.strength)
    return Viewpoint(moved, Light(between(rng, azimuth - 70, azimuth + 70), between(rng, 40, 65), strength))


def unit_vector(azimuth_deg: float, elevation_deg: float) -> NDArray[np.float64]:
    """Return the unit vector of a direction. Azimuth 0 points to the room's open side, opposite the back wall."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.sin(azimuth), -level * math.cos(azimuth), math.sin(elevation)])


def yaw_matrix(yaw_deg: float) -> NDArray[np.float64]:
    """Return the matrix of an anticlockwise rotation about the vertical axis."""
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def draw_colour(rng: Random, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
    """Draw a colour of any hue, with a saturation and a value from the given ranges."""
    return hsv_colour(rng.random(), rng.uniform(*saturation), rng.uniform(*value))


def hsv_colour(hue: float, saturation: float, value: float) -> Colour:
    """Convert a hue, saturation and value, each from 0 to 1, to 8-bit RGB."""
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)
