"""These operations change an object's position, size or orientation."""

import math
from random import Random
from typing import NamedTuple, Self

from msgspec.structs import replace

from compbench.generators.operations.operation import Operation

MOVE_METRES = (0.7, 1.3)
SHRINKING, GROWTH = (0.55, 0.7), (1.35, 1.55)
TURN_DEG = (30, 60)  # A turn near 90° would leave a square object looking the same.


class Transform(NamedTuple):
    """What a rearrangement does to an object. Scaling and rotation are about the point that it stands on."""

    x_metres: float = 0.0
    y_metres: float = 0.0
    scale: float = 1.0
    """A scale of 0 removes the object."""
    yaw_deg: float = 0.0


class Rearrangement(Operation, frozen=True):
    """An operation that changes an object's geometry, and so needs a source that has objects."""

    @property
    def transform(self) -> Transform:
        """The translation, scale and rotation that the operation applies."""
        raise NotImplementedError


class Move(Rearrangement, frozen=True):
    """An operation that slides an object along the floor."""

    metres: float
    heading_deg: float
    summary = "slides the object 0.7 to 1.3 m along the floor, to a free place"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*MOVE_METRES), 3), round(rng.uniform(0, 360), 1))

    @property
    def transform(self) -> Transform:
        heading = math.radians(self.heading_deg)
        return Transform(self.metres * math.cos(heading), self.metres * math.sin(heading))

    def weakened(self, strength: float) -> Self:
        return replace(self, metres=round(strength * self.metres, 4))


class Resize(Rearrangement, frozen=True):
    """An operation that shrinks or enlarges an object."""

    factor: float
    summary = "shrinks the object to 55% to 70% of its size, or enlarges it to 135% to 155%"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*(SHRINKING if rng.random() < 0.5 else GROWTH)), 3))

    @property
    def transform(self) -> Transform:
        return Transform(scale=self.factor)

    def weakened(self, strength: float) -> Self:
        return replace(self, factor=round(1 + strength * (self.factor - 1), 4))


class Turn(Rearrangement, frozen=True):
    """An operation that rotates an object about the vertical axis."""

    degrees: float
    """The anticlockwise rotation, seen from above."""
    summary = "turns the object about the vertical axis by 30° to 60°, in either direction"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        degrees = round(rng.uniform(*TURN_DEG), 1)
        return cls(degrees if rng.random() < 0.5 else -degrees)

    @property
    def transform(self) -> Transform:
        return Transform(yaw_deg=self.degrees)

    def weakened(self, strength: float) -> Self:
        return replace(self, degrees=round(strength * self.degrees, 2))


class Remove(Rearrangement, frozen=True):
    """An operation that takes an object out of the scene."""

    summary = "removes the object"

    @property
    def transform(self) -> Transform:
        return Transform(scale=0.0)
