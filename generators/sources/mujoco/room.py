"""A room's description, apart from its renderer. Lengths are in metres."""

import colorsys
import itertools
import math
from random import Random
from typing import ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.generators.operations import Rearrangement

FRAME_MARGIN = 0.06  # Of the half-width: an object that touched the edge would leave slivers beside it.
WALL_CLEARANCE = 0.3
_SIGNS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float64)

Colour = tuple[int, int, int]
Vector = tuple[float, float, float]


class Body(msgspec.Struct, frozen=True):
    shape: str
    size: Vector
    """As MuJoCo's `geom/size` has it for the shape."""
    x: float
    y: float
    yaw_deg: float

    @property
    def is_lying(self) -> bool:
        return self.shape.startswith("lying")

    @property
    def geom_type(self) -> str:
        return self.shape.split()[-1]

    @property
    def half_extents(self) -> Vector:
        """Along the body's own axes, with z up."""
        if self.geom_type in ("box", "ellipsoid"):
            return self.size
        radius, half_length, _ = self.size
        half_length += radius if self.geom_type != "cylinder" else 0
        return (half_length, radius, radius) if self.is_lying else (radius, radius, half_length)

    @property
    def centre(self) -> NDArray[np.float64]:
        return np.array([self.x, self.y, self.half_extents[2]])  # It rests on the floor.

    @property
    def corners(self) -> NDArray[np.float64]:
        return self.placed(_SIGNS * self.half_extents)

    def placed(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the body's own axes to the room's."""
        return self.centre + points @ yaw_matrix(self.yaw_deg).T

    def changed(self, change: Rearrangement | None) -> Self | None:
        """None if the change removes it."""
        along_x, along_y, factor = change.effect() if change else (0, 0, 1)
        size = tuple(factor * length for length in self.size)
        return msgspec.structs.replace(self, size=size, x=self.x + along_x, y=self.y + along_y) if factor else None


class Camera(msgspec.Struct, frozen=True):
    azimuth_deg: float
    elevation_deg: float
    distance: float
    fov_deg: float
    target: Vector

    @property
    def position(self) -> NDArray[np.float64]:
        return self.distance * towards(self.azimuth_deg, self.elevation_deg) + np.array(self.target, np.float64)

    @property
    def axes(self) -> NDArray[np.float64]:
        """Its right, up and backward directions, as columns."""
        right = towards(self.azimuth_deg + 90, 0)
        up = towards(self.azimuth_deg, self.elevation_deg + 90)
        return np.array([right, up, towards(self.azimuth_deg, self.elevation_deg)]).T

    def project(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """To the screen, which runs from -1 to 1, rightwards and upwards."""
        seen = (points - self.position) @ self.axes
        return seen[:, :2] / (-seen[:, 2:] * math.tan(math.radians(self.fov_deg / 2)))


class Light(msgspec.Struct, frozen=True):
    azimuth_deg: float
    elevation_deg: float
    strength: float


class Room(msgspec.Struct, frozen=True):
    colours: dict[str, Colour]
    """Of the floor, the wall and each body."""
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
        raise NotImplementedError

    @property
    def bodies(self) -> dict[str, Body]:
        raise NotImplementedError

    def frames(self, points: NDArray[np.float64]) -> bool:
        """Whether the camera and these points are clear of the walls, and the points are in view."""
        everything = np.vstack([points, self.camera.position])
        left, (right, back, _) = everything[:, 0].min(), everything.max(axis=0)
        inside = (
            left > self.left_wall + WALL_CLEARANCE
            and right < self.right_wall - WALL_CLEARANCE
            and back < self.back_wall - WALL_CLEARANCE
        )
        return bool(inside and np.abs(self.camera.project(points)).max() < 1 - FRAME_MARGIN)


def towards(azimuth_deg: float, elevation_deg: float) -> NDArray[np.float64]:
    """A unit vector from the room's middle. Azimuth 0 is the open side, opposite the back wall."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.sin(azimuth), -level * math.cos(azimuth), math.sin(elevation)])


def yaw_matrix(yaw_deg: float) -> NDArray[np.float64]:
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def between(rng: Random, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)


def draw_colour(rng: Random, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return round(255 * red), round(255 * green), round(255 * blue)
