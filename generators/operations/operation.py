"""This module defines the base class of all operations."""

from random import Random
from typing import ClassVar, Self

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import Image, Mask
from compbench.utils.errors import CompbenchError


class Operation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base class of an operation, which is the *what* of a label.

    Subclass it to define your own, and name the subclass in a recipe's `[plugins]` table. The subclass's fields are
    the parameters of one edit, and are recorded with the pair.

    Attributes:
        summary: What the operation does, as a phrase for the dataset card.
        pointwise: Whether it maps each colour independently of the others, so that it can be applied to any material.
        needs_texture: Whether it would leave a plain surface unchanged, as a blur does.

    Example:
        >>> import numpy as np
        >>> class Posterise(compbench.Operation):
        ...     levels: int
        ...
        ...     @classmethod
        ...     def draw(cls, rng, size):
        ...         return cls(rng.choice([2, 4]))
        ...
        ...     def apply(self, image, region):
        ...         return image - image % (256 // self.levels)
        >>> pixel = np.array([[[10, 130, 250]]], np.uint8)
        >>> Posterise(levels=2).apply(pixel, np.ones((1, 1), np.uint8)).tolist()
        [[[0, 128, 128]]]
    """

    summary: ClassVar[str] = "is defined by the dataset's author"

    pointwise: ClassVar[bool] = False

    needs_texture: ClassVar[bool] = False

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        """Draw the parameters of one edit.

        Args:
            rng: The random generator. Use no other, or the dataset will not be reproducible.
            size: The side of the image, in pixels.

        Returns:
            An instance with those parameters.
        """
        return cls()

    def apply(self, image: Image, region: Mask) -> Image:
        """Apply the operation to an image.

        Args:
            image: The RGB `uint8` pixels of the region's bounding box, of shape (height, width, 3).
            region: A `uint8` mask of shape (height, width), which is nonzero inside the region.

        Returns:
            An image of the same shape and type. Only its pixels inside the region are used.
        """
        raise NotImplementedError

    def weakened(self, strength: float) -> Self | None:
        """Return a weaker copy of the edit, for recipes that set `strength`.

        Args:
            strength: The fraction of the full effect, between 0 and 1.

        Returns:
            The weaker edit, or None if `strength` does not apply to this operation, which is the default.
        """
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
