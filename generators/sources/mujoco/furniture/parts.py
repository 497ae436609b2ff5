"""This module makes the simple solids that furniture is built from.

An object is built in its own coordinates: x runs along its width, its front faces −y, and it stands on z = 0.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compbench.generators.sources.mujoco.room import Vector

Solid = Literal["box", "cushion", "cylinder", "cone", "ball"]
Material = Literal["main", "trim", "accent", "foliage", "glass"]
"""What a part is made of. Each object has its own main, trim and accent colours. `recolour` changes the main one."""

_CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_SIDE = math.tan(math.pi / 8)
_PRISM = np.concatenate([_CUBE * (1, _SIDE, 1), _CUBE * (_SIDE, 1, 1)])  # An octagon around the circle.
_HULLS: dict[Solid, NDArray[np.float64]] = {
    **dict.fromkeys(("box", "cushion"), _CUBE),
    **dict.fromkeys(("cylinder", "cone", "ball"), _PRISM),
}


class Part(NamedTuple):
    """A solid that fills the cube from −1 to 1, stretched by `axes` and put at `centre`."""

    solid: Solid
    centre: NDArray[np.float64]
    axes: NDArray[np.float64]
    material: Material


def block(centre: Vector, size: Vector, material: Material = "main", solid: Solid = "box", lean_deg: float = 0) -> Part:
    """Make a solid of the given width, depth and height, whose top may lean backwards."""
    cos, sin = math.cos(math.radians(lean_deg)), math.sin(math.radians(lean_deg))
    leaning = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    return Part(solid, np.array(centre, np.float64), leaning * size / 2, material)


def rod(
    start: Vector,
    end: Vector,
    thickness: float,
    material: Material = "trim",
    solid: Solid = "cylinder",
    flatness: float = 1,
) -> Part:
    """Make a long solid between two points. A flatness above 1 makes it thinner one way, like a leaf."""
    along = np.subtract(end, start) / 2
    heading = math.atan2(along[1], along[0])
    side = np.array([-math.sin(heading), math.cos(heading), 0])
    across = np.cross(side, along) / np.linalg.norm(along)
    axes = np.column_stack([across * thickness / 2 / flatness, side * thickness / 2, along])
    return Part(solid, np.add(start, end) / 2, axes, material)


def legs(
    width: float,
    depth: float,
    height: float,
    thickness: float,
    material: Material = "trim",
    solid: Solid = "box",
    splay: float = 0,
) -> list[Part]:
    """Make four legs under the corners of a rectangle. `splay` sets their tops in by that share."""
    x, y = (width - thickness) / 2, (depth - thickness) / 2
    if not splay:
        corners = [(i * x, j * y, height / 2) for i in (-1, 1) for j in (-1, 1)]
        return [block(corner, (thickness, thickness, height), material, solid) for corner in corners]
    top = 1 - splay
    return [
        rod((i * x, j * y, 0), (i * x * top, j * y * top, height), thickness, material)
        for i in (-1, 1)
        for j in (-1, 1)
    ]


def spaced(count: int, length: float) -> list[float]:
    """Return the midpoints of `count` equal segments of a length that is centred on 0."""
    return [length * ((number + 0.5) / count - 0.5) for number in range(count)]


class Shape(NamedTuple):
    """The parts of one object, as arrays with a row for each part."""

    solids: tuple[Solid, ...]
    materials: tuple[Material, ...]
    centres: NDArray[np.float64]
    axes: NDArray[np.float64]
    hull: NDArray[np.float64]
    """Points whose convex hull contains the object."""


def build_shape(parts: Sequence[Part], radius: float, height: float) -> Shape:
    """Centre an object's parts, and scale them to the largest size that fits in an upright cylinder."""
    solids, centres, axes, materials = zip(*parts, strict=True)
    hull = np.concatenate([part.centre + _HULLS[part.solid] @ part.axes.T for part in parts])
    middle = (hull.min(axis=0) + hull.max(axis=0)) * (0.5, 0.5, 0)
    hull -= middle
    scale = min(radius / np.hypot(hull[:, 0], hull[:, 1]).max(), height / hull[:, 2].max())
    return Shape(solids, materials, (np.array(centres) - middle) * scale, np.array(axes) * scale, hull * scale)
