"""What an edit does."""

from compbench.generators.operations.looks import Blur, Darken, Desaturate, Hue, Invert, Pattern
from compbench.generators.operations.operation import Operation
from compbench.generators.operations.rearrangements import Move, Rearrangement, Remove, Resize

__all__ = ["OPERATIONS", "Operation", "Rearrangement"]

OPERATIONS: dict[str, type[Operation]] = {
    "hue": Hue,
    "invert": Invert,
    "pattern": Pattern,
    "blur": Blur,
    "desaturate": Desaturate,
    "darken": Darken,
    "move": Move,
    "resize": Resize,
    "recolour": Hue,
    "remove": Remove,
}
