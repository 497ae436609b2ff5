"""The interface of an operation."""

from random import Random
from typing import ClassVar, Self

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import Image, Mask
from compbench.utils.errors import CompbenchError


class Operation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One edit. Its fields are the parameters that are recorded with the pair."""

    summary: ClassVar[str] = "is defined by the dataset's maker"
    """What it does, for the dataset card."""

    pointwise: ClassVar[bool] = False
    """Whether it maps each colour by itself, and so can be done to any material."""

    needs_texture: ClassVar[bool] = False
    """Whether it would leave a plain surface as it is."""

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        """Choose the parameters for one pair, with `rng` alone. `size` is the image's side in pixels."""
        return cls()

    def apply(self, image: Image, region: Mask) -> Image:
        """Give a new image. Only its pixels inside `region` are used."""
        raise NotImplementedError

    def weakened(self, strength: float) -> Self | None:
        """The same edit at a strength between 0 and 1, or None if it has no weaker form."""
        return None


def apply_checked(operation: Operation, image: Image, region: Mask) -> Image:
    """Apply an operation to copies of its arguments, and check the result.

    A plugin's `apply` may write to its arguments, or return an array of the wrong type or shape.
    """
    result = operation.apply(image.copy(), region.copy())
    if not (isinstance(result, np.ndarray) and result.shape == image.shape and result.dtype == np.uint8):
        raise CompbenchError(
            f"{type(operation).__name__}.apply must return a uint8 array of the same shape as its input."
        )
    return result
