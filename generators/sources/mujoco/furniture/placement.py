"""This module finds positions for the objects of a room.

Every object is represented by the same bounding shape, so its position says nothing about its category. An object has
two positions and two sizes, and a layout must be valid for every combination of them.
"""

import math
from random import Random
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from compbench.generators.sources.mujoco.room import Camera

# An object of size 1 fits in an upright cylinder of this radius and height.
RADIUS, HEIGHT = 0.66, 1.0
SMALL, LARGE = (0.67, 0.7), (0.97, 1.0)
MOVE_METRES = (0.55, 0.8)
MIN_MOVE_ON_SCREEN = 0.23  # The screen runs from -1 to 1.
SCREEN_RADIUS, SCREEN_CENTRE = 0.56, 0.4  # The disc that represents an object when occlusion is judged.
MAX_HIDDEN = 0.22  # The share of the disc's diameter that another may cover.
FRAME_LIMIT = 0.98  # How far from the centre of the screen a disc may reach.
SHIFT_TOLERANCE = 0.08  # The `view_penalty` that is accepted for a shifted camera.
N_CANDIDATES = 2048
MAX_SWEEPS = 20
SEARCH_NOISE = 0.05

Places = NDArray[np.float64]
"""The x and y of each object's two positions, as an array of shape (objects, 2, 2)."""


class _States(NamedTuple):
    """The four combinations of each object's positions and sizes, as discs on the screen.

    The centres are complex numbers. They and the radii have the shape (4, objects).
    """

    places: Places
    centres: NDArray[np.complex128]
    radii: NDArray[np.float64]

    @classmethod
    def of(cls, places: Places, camera: Camera) -> Self:
        """Project the objects at these positions to a camera's screen."""
        sizes = np.repeat([SMALL[0], LARGE[1]], 2)[:, None]
        points = np.empty((4, len(places), 3))
        points[..., :2], points[..., 2] = np.tile(places.swapaxes(0, 1), (2, 1, 1)), SCREEN_CENTRE * sizes
        seen = (points - camera.position) @ camera.axes
        scale = -seen[..., 2] * math.tan(math.radians(camera.fov_deg / 2))
        return cls(
            places, np.asarray((seen[..., 0] + 1j * seen[..., 1]) / scale, np.complex128), SCREEN_RADIUS * sizes / scale
        )

    def out_of_frame(self) -> NDArray[np.float64]:
        """Measure how far each object can extend beyond the frame."""
        reach = np.maximum(np.abs(self.centres.real), np.abs(self.centres.imag)) + self.radii
        excess: NDArray[np.float64] = reach.max(axis=0) - FRAME_LIMIT
        return excess.clip(min=0)

    def conflicts_with(self, other: int) -> NDArray[np.float64]:
        """Measure how far each object can intersect the object `other` on the floor, or overlap it on the screen."""
        centres, radii = self.centres[:, other, None, None], self.radii[:, other, None, None]
        covered = (self.radii + radii - np.abs(self.centres - centres)) / (2 * np.minimum(self.radii, radii))
        floor = self.places[..., 0].T + 1j * self.places[..., 1].T
        intersection = 1 - np.abs(floor - floor[:, other, None, None]) / (2 * RADIUS * LARGE[1])
        penalties: NDArray[np.float64] = np.maximum(
            covered.max(axis=(0, 1)) - MAX_HIDDEN, intersection.max(axis=(0, 1))
        )
        return penalties.clip(min=0)


def place_objects(rng: Random, n_objects: int, camera: Camera, walls: tuple[float, float, float]) -> Places | None:
    """Choose positions among random candidates by min-conflicts search, or return None if none is valid."""
    candidates = _States.of(_candidates(rng, camera, walls), camera)
    chosen = [int(rng.random() * len(candidates.places)) for _ in range(n_objects)]
    conflicts = np.array([candidates.conflicts_with(number) for number in chosen])
    for step in range(MAX_SWEEPS * n_objects):
        moved = step % n_objects
        conflicts[moved] = 0
        # A little noise lets the search leave a local minimum.
        noise = SEARCH_NOISE * np.frombuffer(rng.randbytes(conflicts.shape[1]), np.uint8) / 255
        chosen[moved] = int((conflicts.sum(axis=0) + noise).round(6).argmin())
        conflicts[moved] = candidates.conflicts_with(chosen[moved])
        if not np.triu(conflicts[:, chosen], 1).any():
            return candidates.places[chosen]
    return None


def view_penalty(places: Places, camera: Camera) -> float:
    """Measure how far a camera is from showing every object whole and unoccluded. A good view gives 0."""
    states = _States.of(places, camera)
    conflicts = np.triu([states.conflicts_with(number) for number in range(len(places))], 1)
    return float(max(conflicts.max(), states.out_of_frame().max()))


def _candidates(rng: Random, camera: Camera, walls: tuple[float, float, float]) -> Places:
    """Draw pairs of positions that are inside the room, in view, and clearly apart on the screen."""
    left, right, back = walls
    x, y, heading, length = np.frombuffer(rng.randbytes(8 * N_CANDIDATES), "<u2").reshape(4, -1) / 2**16
    middles = np.column_stack([left + x * (right - left), back * (2 * y - 1)])
    steps = np.column_stack([np.cos(math.tau * heading), np.sin(math.tau * heading)])
    steps *= np.interp(length, (0, 1), MOVE_METRES)[:, None] / 2
    places: Places = np.stack([middles - steps, middles + steps], axis=1).round(3)
    reach = RADIUS * LARGE[1] + 0.1
    inside = ((places >= (left + reach, -np.inf)) & (places <= (right - reach, back - reach))).all(axis=(1, 2))
    states = _States.of(places, camera)
    plainly_moves = np.abs(states.centres[0] - states.centres[1]) >= MIN_MOVE_ON_SCREEN
    is_good: NDArray[np.bool_] = inside & plainly_moves & (states.out_of_frame() == 0)
    return places[is_good]
