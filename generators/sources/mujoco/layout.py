"""A room's description, apart from its renderer. Lengths are in metres.

The ranges keep every region large and every edit visible, so that rooms are chosen by their
parameters alone and the same ones go in under any GL driver.
"""

import colorsys
import itertools
import math
from random import Random

import msgspec
import numpy as np
from numpy.typing import NDArray

SURFACES = ("floor", "wall", "object")
SHAPES = ("box", "sphere", "ellipsoid", "cylinder", "capsule", "lying cylinder", "lying capsule")
SATURATION = (0.38, 0.78)
VALUE = (0.62, 0.95)
MIN_COLOUR_DISTANCE = 60  # Between two surfaces, in 8-bit RGB, so that the eye can tell them apart.
FRAME_MARGIN = 0.06  # Of the half-width: an object that touched the edge would leave slivers beside it.
WALL_CLEARANCE = 0.3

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


class Light(msgspec.Struct, frozen=True):
    azimuth_deg: float
    elevation_deg: float
    strength: float


class Layout(msgspec.Struct, frozen=True):
    colours: dict[str, Colour]
    left_wall: float
    right_wall: float
    back_wall: float
    body: Body
    camera: Camera
    light: Light


def towards(azimuth_deg: float, elevation_deg: float) -> NDArray[np.float64]:
    """A unit vector from the room's middle. Azimuth 0 is the open side, opposite the back wall."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.sin(azimuth), -level * math.cos(azimuth), math.sin(elevation)])


def yaw_matrix(yaw_deg: float) -> NDArray[np.float64]:
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def draw_layout(rng: Random) -> Layout:
    # Drawn once, so that large shapes, which fit less often, are no rarer than small ones.
    colours, shape = _draw_colours(rng), SHAPES[int(rng.random() * len(SHAPES))]
    while True:
        azimuth = _between(rng, -38, 38)
        target = _between(rng, -0.2, 0.2), 0.0, _between(rng, 0.35, 0.7)
        layout = Layout(
            colours,
            left_wall=-_between(rng, 1.5, 3.0),
            right_wall=_between(rng, 1.5, 3.0),
            back_wall=_between(rng, 1.3, 2.4),
            body=Body(
                shape, _draw_size(rng, shape), _between(rng, -0.7, 0.7), _between(rng, -0.5, 0.5), _between(rng, 0, 180)
            ),
            camera=Camera(azimuth, _between(rng, 10, 27), _between(rng, 3.2, 4.2), _between(rng, 38, 50), target),
            light=Light(round(azimuth + _between(rng, -70, 70), 3), _between(rng, 35, 62), _between(rng, 0.33, 0.44)),
        )
        if _is_well_framed(layout):
            return layout


def _between(rng: Random, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)


def _draw_colours(rng: Random) -> dict[str, Colour]:
    def draw() -> Colour:
        red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*SATURATION), rng.uniform(*VALUE))
        return round(255 * red), round(255 * green), round(255 * blue)

    while True:
        colours = {surface: draw() for surface in SURFACES}
        if all(math.dist(*pair) >= MIN_COLOUR_DISTANCE for pair in itertools.combinations(colours.values(), 2)):
            return colours


def _draw_size(rng: Random, shape: str) -> Vector:
    if shape == "box":
        return _between(rng, 0.27, 0.5), _between(rng, 0.27, 0.5), _between(rng, 0.28, 0.6)
    if shape == "ellipsoid":
        return _between(rng, 0.45, 0.7), _between(rng, 0.32, 0.45), _between(rng, 0.35, 0.7)
    if shape == "sphere":
        return _between(rng, 0.36, 0.62), 0.0, 0.0
    if shape.endswith("cylinder"):
        return _between(rng, 0.3, 0.48), _between(rng, 0.32, 0.62), 0.0
    return _between(rng, 0.3, 0.4), _between(rng, 0.2, 0.4), 0.0


def _is_well_framed(layout: Layout) -> bool:
    """The camera and the body are clear of the walls, and the body is wholly in view."""
    body, camera = layout.body, layout.camera
    signs = np.array(list(itertools.product((-1, 1), repeat=3)))
    corners = body.centre + (signs * body.half_extents) @ yaw_matrix(body.yaw_deg).T
    points = np.vstack([corners, camera.position])
    inside = (
        points[:, 0].min() > layout.left_wall + WALL_CLEARANCE
        and points[:, 0].max() < layout.right_wall - WALL_CLEARANCE
        and points[:, 1].max() < layout.back_wall - WALL_CLEARANCE
    )
    seen = (corners - camera.position) @ camera.axes
    on_screen = seen[:, :2] / (-seen[:, 2:] * math.tan(math.radians(camera.fov_deg / 2)))
    return bool(inside and np.abs(on_screen).max() < 1 - FRAME_MARGIN)
