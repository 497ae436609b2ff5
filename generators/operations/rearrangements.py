"""Operations on where an object is, and how large."""

import math
from random import Random
from typing import Self

from msgspec.structs import replace

from compbench.generators.operations.operation import Operation

MOVE_METRES = (0.7, 1.3)
SHRINKING, GROWTH = (0.55, 0.7), (1.35, 1.55)


class Rearrangement(Operation, frozen=True):
    """Changes an object's geometry, so only a source that has objects can do it."""

    def effect(self) -> tuple[float, float, float]:
        """How many metres it goes along x and y, and the factor on its size, where 0 removes it."""
        raise NotImplementedError


class Move(Rearrangement, frozen=True):
    metres: float
    heading_deg: float
    summary = "slides the object 0.7 to 1.3 m along the floor, to a free place"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*MOVE_METRES), 3), round(rng.uniform(0, 360), 1))

    def effect(self) -> tuple[float, float, float]:
        heading = math.radians(self.heading_deg)
        return self.metres * math.cos(heading), self.metres * math.sin(heading), 1.0

    def weakened(self, strength: float) -> Self:
        return replace(self, metres=round(strength * self.metres, 4))


class Resize(Rearrangement, frozen=True):
    factor: float
    summary = "shrinks the object to 55% to 70% of its size, or enlarges it to 135% to 155%"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*(SHRINKING if rng.random() < 0.5 else GROWTH)), 3))

    def effect(self) -> tuple[float, float, float]:
        return 0.0, 0.0, self.factor

    def weakened(self, strength: float) -> Self:
        return replace(self, factor=round(1 + strength * (self.factor - 1), 4))


class Remove(Rearrangement, frozen=True):
    summary = "takes the object away"

    def effect(self) -> tuple[float, float, float]:
        return 0.0, 0.0, 0.0
