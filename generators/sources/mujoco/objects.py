"""This module generates rooms with four objects, and computes which pixels a change to one of them can reach.

Everything is computed from the room's description, so the same scenes and edits are chosen under any GL driver.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Outline
from compbench.generators.operations import Rearrangement
from compbench.generators.seeding import between
from compbench.generators.sources.interface import Edit
from compbench.generators.sources.mujoco.room import (
    Body,
    Camera,
    Colour,
    Light,
    Room,
    Viewpoint,
    draw_colour,
    unit_vector,
)

# Each object's shape and the ranges of its `geom/size`, which make the objects about equally large.
_SHAPES = {
    "box": ("box", [(0.26, 0.32), (0.26, 0.32), (0.26, 0.34)]),
    "ball": ("sphere", [(0.36, 0.43)]),
    "cylinder": ("cylinder", [(0.27, 0.32), (0.33, 0.42)]),
    "capsule": ("lying capsule", [(0.26, 0.29), (0.2, 0.26)]),
}
OBJECTS = tuple(_SHAPES)
PALE, VIVID = ((0.05, 0.2), (0.6, 0.85)), ((0.55, 0.9), (0.65, 0.95))  # Ranges of saturation and of value.
MIN_COLOUR_DISTANCE = 50  # In 8-bit RGB, between any two surfaces, and twice that between an object and the room.
SPREAD = 1.6  # How far from the middle an object may start.
CLEARANCE = 0.05
MIN_SCREEN_SHARE = 0.022  # The least share for an object's bounding box, so that the object covers well over 1%.
MAX_OVERLAP = 0.15  # The share of the smaller of two boxes that may overlap after an edit. None may before it.
TRIES_PER_OBJECT = 20
SCREEN_AREA = 4  # The screen runs from -1 to 1 on both axes.

_SPHERE = np.array([unit_vector(azimuth, height) for azimuth in range(0, 360, 15) for height in range(-90, 91, 15)])
_RIMS = np.array([unit_vector(azimuth, 0) + np.array([0, 0, end]) for azimuth in range(0, 360, 15) for end in (-1, 1)])


class Arrangement(Room, frozen=True):
    """A room with several objects."""

    objects: dict[str, Body]

    shadow_radius = 2.6
    shadow_texels_per_pixel = 2.5

    @property
    def shadow_centre(self) -> NDArray[np.float64]:
        return np.array([0, 0.2, 0.3])

    @property
    def bodies(self) -> dict[str, Body]:
        return self.objects

    def rearranged(self, edits: Sequence[Edit]) -> Self:
        """Return the room after the geometry edits among `edits`."""
        changes = {edit.region: edit.rearrangement for edit in edits}
        bodies = {name: body.changed(changes.get(name)) for name, body in self.objects.items()}
        return msgspec.structs.replace(self, objects={name: body for name, body in bodies.items() if body})

    def shows_edit(self, edit: Edit) -> bool:
        return self.has_space_for_all(OBJECTS) and self.rearranged([edit]).has_space_for_all([edit.region])

    def has_space_for_all(self, names: Iterable[str]) -> bool:
        """Return whether each of the named objects is in view and clear of the others."""
        return all(self.has_space_for(name, self.objects[name], MAX_OVERLAP) for name in names if name in self.objects)

    def has_space_for(self, name: str, body: Body, max_overlap: float) -> bool:
        """Return whether `body`, in place of the named object, would be in view and clear of the others."""
        others = [other for other_name, other in self.objects.items() if other_name != name]
        if any(math.dist((body.x, body.y), (o.x, o.y)) < _radius(body) + _radius(o) + CLEARANCE for o in others):
            return False
        if math.hypot(body.x, body.y - self.shadow_centre[1]) + _radius(body) > self.shadow_radius:
            return False
        box = _screen_box(self.camera, body)
        return self.is_in_view(_surface(body)) and all(
            _overlap(box, _screen_box(self.camera, other)) <= max_overlap for other in others
        )


@dataclass(frozen=True)
class ArrangementGeometry:
    """The `Geometry` of an arrangement, in images of `size` pixels a side."""

    room: Arrangement
    size: int
    objects = OBJECTS
    is_convex = True

    def allows(self, edits: Sequence[Edit], shift: Viewpoint | None = None) -> bool:
        """Return whether the objects are in view and clear of each other after these edits."""
        room = self.room.seen_from(shift).rearranged(edits)
        return room.has_space_for_all(OBJECTS if shift else [edit.region for edit in edits])

    def outline(
        self, name: str, change: Rearrangement | None = None, shift: Viewpoint | None = None, *, shadow: bool = False
    ) -> Outline:
        """Return the convex outline of an object after `change`, and with `shadow` that of its shadow too."""
        room = self.room.seen_from(shift)
        if not (body := room.objects[name].changed(change)):
            return []
        points = _surface(body)
        return room.camera.outline(room.light.with_shadow(points) if shadow else points, self.size)


def draw_arrangement(rng: Random) -> Arrangement:
    """Draw a room with four objects.

    The objects are placed in a random order and from one distribution, so position does not reveal identity.
    """
    colours = _draw_colours(rng)
    while True:
        azimuth = between(rng, -25, 25)
        room = Arrangement(
            colours,
            left_wall=-between(rng, 2.7, 3.4),
            right_wall=between(rng, 2.7, 3.4),
            back_wall=between(rng, 2.1, 2.7),
            camera=Camera(azimuth, between(rng, 32, 46), between(rng, 5.2, 5.7), between(rng, 40, 44), (0, 0, 0.3)),
            light=Light(round(azimuth + between(rng, -70, 70), 3), between(rng, 45, 65), between(rng, 0.33, 0.44)),
            objects={},
        )
        if all(_place(rng, room, name) for name in sorted(OBJECTS, key=lambda _: rng.random())):
            return msgspec.structs.replace(room, objects={name: room.objects[name] for name in OBJECTS})


def _place(rng: Random, room: Arrangement, name: str) -> bool:
    """Try to add an object to the room, and return whether there was space for it.

    A position must suit all four shapes, or else the smaller ones would end up nearer the edges.
    """
    for _ in range(TRIES_PER_OBJECT):
        x, y = between(rng, -SPREAD, SPREAD), between(rng, -SPREAD, SPREAD)
        bodies = {each: _draw_body(rng, each, x, y) for each in OBJECTS}
        if all(
            room.has_space_for(name, body, 0)
            and _area(_screen_box(room.camera, body)) >= SCREEN_AREA * MIN_SCREEN_SHARE
            for body in bodies.values()
        ):
            room.objects[name] = bodies[name]
            return True
    return False


def _draw_body(rng: Random, name: str, x: float, y: float) -> Body:
    shape, ranges = _SHAPES[name]
    first, second, third = [between(rng, *lengths) for lengths in ranges] + [0.0] * (3 - len(ranges))
    return Body(shape, (first, second, third), x, y, between(rng, 0, 180))


def _draw_colours(rng: Random) -> dict[str, Colour]:
    while True:
        room = {name: draw_colour(rng, *PALE) for name in ("floor", "wall")}
        objects = {name: draw_colour(rng, *VIVID) for name in OBJECTS}
        apart = (math.dist(*pair) for pair in itertools.combinations((room | objects).values(), 2))
        contrast = (math.dist(*pair) for pair in itertools.product(room.values(), objects.values()))
        if min(apart) >= MIN_COLOUR_DISTANCE and min(contrast) >= 2 * MIN_COLOUR_DISTANCE:
            return room | objects


def _radius(body: Body) -> float:
    """Return the radius of the circle on the floor that contains the body."""
    length, width, _ = body.half_extents
    return math.hypot(length, width) if body.geom_type == "box" else length


@lru_cache(maxsize=64)
def _surface(body: Body) -> NDArray[np.float64]:
    """Return points whose convex hull is the body, to within 2% of its radius."""
    if body.geom_type == "box":
        return body.corners
    if body.geom_type == "cylinder":
        return body.placed(_RIMS * body.half_extents)
    radius, half_length, _ = body.size
    return body.placed(radius * _SPHERE + np.sign(_SPHERE) * (half_length, 0, 0))


@lru_cache(maxsize=64)
def _screen_box(camera: Camera, body: Body) -> NDArray[np.float64]:
    """Return the lower left and upper right corners of the body's bounding box on the screen."""
    on_screen = camera.project(_surface(body))
    return np.array([on_screen.min(axis=0), on_screen.max(axis=0)])


def _area(box: NDArray[np.float64]) -> float:
    width, height = (box[1] - box[0]).tolist()
    return max(0.0, float(width)) * max(0.0, float(height))


def _overlap(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    common = np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])
    return _area(common) / min(_area(first), _area(second))
