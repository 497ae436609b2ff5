"""This module computes where the objects of a furnished room are, from its description and not from pixels."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Outline
from compbench.generators.operations import Rearrangement
from compbench.generators.operations.geometric import Transform
from compbench.generators.sources.interface import Edit
from compbench.generators.sources.mujoco.furniture.categories import DISTRACTORS, SUPPORTS
from compbench.generators.sources.mujoco.furniture.parts import Shape, build_shape
from compbench.generators.sources.mujoco.furniture.placement import HEIGHT, RADIUS
from compbench.generators.sources.mujoco.furniture.room import FurnishedRoom, Piece, TintedViewpoint
from compbench.generators.sources.mujoco.room import yaw_matrix

MIN_SHARE_IN_VIEW = 0.75
ROUNDING_METRES = 0.001

_SCREEN = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)


class Placed(NamedTuple):
    """An object's shape, with its position, size and rotation in the room."""

    shape: Shape
    position: tuple[float, float]
    size: float
    matrix: NDArray[np.float64]

    @classmethod
    def of(cls, piece: Piece, change: Rearrangement | None) -> Self | None:
        """Return an object as it stands after a change, or None if the change removes it."""
        x, y, scale, yaw_deg = change.transform if change else Transform()
        size, position = scale * piece.sizes[0], (piece.places[0][0] + x, piece.places[0][1] + y)
        matrix = size * yaw_matrix(piece.yaws_deg[0] + yaw_deg)
        return cls(_shape(piece.category, piece.shape_seed), position, size, matrix) if scale else None

    @classmethod
    def after(cls, piece: Piece, edits: Sequence[Edit]) -> Self | None:
        """Return an object as it stands after whichever of these edits concerns it, or None if it is removed."""
        return cls.of(piece, next((edit.rearrangement for edit in edits if edit.region == piece.category), None))

    def to_room(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert points from the object's own coordinates to the room's."""
        return np.asarray(points @ self.matrix.T + np.array([*self.position, 0]))


@dataclass(frozen=True)
class FurnitureGeometry:
    """The `Geometry` of a furnished room, in images of `size` pixels a side."""

    room: FurnishedRoom
    size: int
    is_convex = False

    @property
    def objects(self) -> Sequence[str]:
        """The categories of the objects in the room."""
        return tuple(self.room.pieces)

    def allows(self, edits: Sequence[Edit], shift: TintedViewpoint | None = None) -> bool:
        """Return whether the objects are mostly in view and clear of each other after these edits."""
        present = [placed for piece in self.room.pieces.values() if (placed := Placed.after(piece, edits))]
        are_apart = all(
            math.dist(one.position, other.position) + ROUNDING_METRES >= RADIUS * (one.size + other.size)
            for one, other in itertools.combinations(present, 2)
        )
        camera = (shift or self.room.viewpoint).camera
        return are_apart and all(
            _share_in_view(camera.project(each.to_room(each.shape.hull))) >= MIN_SHARE_IN_VIEW for each in present
        )

    def outline(
        self,
        name: str,
        change: Rearrangement | None = None,
        shift: TintedViewpoint | None = None,
        *,
        shadow: bool = False,
    ) -> Outline:
        """Return the convex outline of an object after `change`, and with `shadow` that of its shadow too."""
        if not (placed := Placed.of(self.room.pieces[name], change)):
            return []
        viewpoint, points = shift or self.room.viewpoint, placed.to_room(placed.shape.hull)
        return viewpoint.camera.outline(viewpoint.light.with_shadow(points) if shadow else points, self.size)


@lru_cache(maxsize=32)
def _shape(category: str, shape_seed: int) -> Shape:
    return build_shape((SUPPORTS | DISTRACTORS)[category](Random(shape_seed)), RADIUS, HEIGHT)


def _share_in_view(on_screen: NDArray[np.float64]) -> float:
    if np.abs(on_screen).max() <= 1:
        return 1.0
    hull = cv2.convexHull(on_screen.astype(np.float32))
    return cv2.intersectConvexConvex(hull, _SCREEN)[0] / cv2.contourArea(hull)
