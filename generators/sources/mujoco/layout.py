"""This module generates rooms with one object.

The ranges keep every region large and every edit visible. So rooms are chosen by their parameters alone, and a dataset
has the same rooms under any GL driver.
"""

import itertools
import math
from random import Random

import numpy as np
from numpy.typing import NDArray

from compbench.generators.seeding import between, pick
from compbench.generators.sources.interface import Edit
from compbench.generators.sources.mujoco.room import Body, Camera, Colour, Light, Room, Vector, draw_colour

SURFACES = ("floor", "wall", "object")
SHAPES = ("box", "sphere", "ellipsoid", "cylinder", "capsule", "lying cylinder", "lying capsule")
SATURATION = (0.38, 0.78)
VALUE = (0.62, 0.95)
MIN_COLOUR_DISTANCE = 60  # The least distance in 8-bit RGB between two surfaces, so that they look different.


class Layout(Room, frozen=True):
    """A room with one object."""

    body: Body

    shadow_radius = 1.0
    shadow_texels_per_pixel = 1.5

    @property
    def shadow_centre(self) -> NDArray[np.float64]:
        return self.body.centre

    @property
    def bodies(self) -> dict[str, Body]:
        return {"object": self.body}

    def shows_edit(self, edit: Edit) -> bool:
        return self.is_in_view(self.body.corners)


def draw_layout(rng: Random) -> Layout:
    """Draw a room whose object is wholly in view."""
    # The shape is drawn once, so that large shapes, which fit less often, are no rarer than small ones.
    colours, shape = _draw_colours(rng), pick(rng, SHAPES)
    while True:
        azimuth = between(rng, -38, 38)
        target = between(rng, -0.2, 0.2), 0.0, between(rng, 0.35, 0.7)
        layout = Layout(
            colours,
            left_wall=-between(rng, 1.5, 3.0),
            right_wall=between(rng, 1.5, 3.0),
            back_wall=between(rng, 1.3, 2.4),
            body=Body(
                shape, _draw_size(rng, shape), between(rng, -0.7, 0.7), between(rng, -0.5, 0.5), between(rng, 0, 180)
            ),
            camera=Camera(azimuth, between(rng, 10, 27), between(rng, 3.2, 4.2), between(rng, 38, 50), target),
            light=Light(round(azimuth + between(rng, -70, 70), 3), between(rng, 35, 62), between(rng, 0.33, 0.44)),
        )
        if layout.is_in_view(layout.body.corners):
            return layout


def _draw_colours(rng: Random) -> dict[str, Colour]:
    while True:
        colours = {surface: draw_colour(rng, SATURATION, VALUE) for surface in SURFACES}
        if all(math.dist(*pair) >= MIN_COLOUR_DISTANCE for pair in itertools.combinations(colours.values(), 2)):
            return colours


def _draw_size(rng: Random, shape: str) -> Vector:
    if shape == "box":
        return between(rng, 0.27, 0.5), between(rng, 0.27, 0.5), between(rng, 0.28, 0.6)
    if shape == "ellipsoid":
        return between(rng, 0.45, 0.7), between(rng, 0.32, 0.45), between(rng, 0.35, 0.7)
    if shape == "sphere":
        return between(rng, 0.36, 0.62), 0.0, 0.0
    if shape.endswith("cylinder"):
        return between(rng, 0.3, 0.48), between(rng, 0.32, 0.62), 0.0
    return between(rng, 0.3, 0.4), between(rng, 0.2, 0.4), 0.0
