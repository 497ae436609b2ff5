"""A room's description, apart from its renderer. Lengths are in metres."""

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

FRAME_MARGIN = 0.06  # Of the half-width: an object that touched the edge would leave slivers beside it.
WALL_CLEARANCE = 0.3
SHIFT_AZIMUTH_DEG = (5, 20)  # Either way.
MAX_SHIFT_DRAWS = 200
STEPS_PER_PIXEL = 16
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
        """The body after the change, or None if the change removes it."""
        if change is None:
            return self
        x_metres, y_metres, scale, yaw_deg = change.transform
        size = tuple(scale * length for length in self.size)
        moved = {"x": self.x + x_metres, "y": self.y + y_metres, "yaw_deg": self.yaw_deg + yaw_deg}
        return msgspec.structs.replace(self, size=size, **moved) if scale else None


class Camera(msgspec.Struct, frozen=True):
    azimuth_deg: float
    elevation_deg: float
    distance: float
    fov_deg: float
    target: Vector

    @property
    def position(self) -> NDArray[np.float64]:
        return self.distance * unit_vector(self.azimuth_deg, self.elevation_deg) + np.array(self.target, np.float64)

    @property
    def axes(self) -> NDArray[np.float64]:
        """Its right, up and backward directions, as columns."""
        right = unit_vector(self.azimuth_deg + 90, 0)
        up = unit_vector(self.azimuth_deg, self.elevation_deg + 90)
        return np.array([right, up, unit_vector(self.azimuth_deg, self.elevation_deg)]).T

    def project(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """To the screen, which runs from -1 to 1, rightwards and upwards."""
        seen = (points - self.position) @ self.axes
        return seen[:, :2] / (-seen[:, 2:] * math.tan(math.radians(self.fov_deg / 2)))

    def outline(self, points: NDArray[np.float64], size: int) -> Outline:
        """The convex hull of the points, in an image of `size` pixels a side."""
        pixels = (1 + self.project(points) * (1, -1)) * size / 2 - 0.5
        hull = cv2.convexHull((pixels * STEPS_PER_PIXEL).round().astype(np.int32))
        outline: Outline = (hull.reshape(-1, 2) / STEPS_PER_PIXEL).tolist()
        return outline


class Light(msgspec.Struct, frozen=True):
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
    """A viewpoint shift: the camera and the light of the edited image."""

    camera: Camera
    light: Light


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

    def seen_from(self, shift: Viewpoint | None) -> Self:
        return msgspec.structs.replace(self, camera=shift.camera, light=shift.light) if shift else self

    def shows_edit(self, edit: Edit) -> bool:
        """Whether all the bodies are in view, before and after the edit."""
        raise NotImplementedError

    def draw_shift(self, rng: Random, edits: Sequence[Edit]) -> Viewpoint:
        """Move the camera and the light, so that each of the edits is still in view."""
        for _ in range(MAX_SHIFT_DRAWS):
            shift = _draw_viewpoint(rng, self.camera, self.light)
            if all(map(self.seen_from(shift).shows_edit, edits)):
                return shift
        raise UnusableError("no shifted viewpoint shows all its edits")

    def is_in_view(self, points: NDArray[np.float64]) -> bool:
        """Whether the camera and these points are clear of the walls, and the points are in view."""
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
    """A unit vector from the room's middle. Azimuth 0 is the open side, opposite the back wall."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.sin(azimuth), -level * math.cos(azimuth), math.sin(elevation)])


def yaw_matrix(yaw_deg: float) -> NDArray[np.float64]:
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def draw_colour(rng: Random, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
    return hsv_colour(rng.random(), rng.uniform(*saturation), rng.uniform(*value))


def hsv_colour(hue: float, saturation: float, value: float) -> Colour:
    """Convert a hue, saturation and value, each from 0 to 1, to 8-bit RGB."""
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)
