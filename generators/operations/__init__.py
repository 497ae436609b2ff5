"""Operations define what an edit does, and `OPERATIONS` lists the built-in ones by name."""

from compbench.generators.operations.appearance import Blur, Darken, Desaturate, Hue, Invert, Pattern
from compbench.generators.operations.geometric import Move, Rearrangement, Remove, Resize, Turn
from compbench.generators.operations.operation import Operation

__all__ = ["OPERATIONS", "Hue", "Move", "Operation", "Rearrangement", "Remove", "Resize", "Turn"]

OPERATIONS: dict[str, type[Operation]] = {
    "hue": Hue,
    "invert": Invert,
    "pattern": Pattern,
    "blur": Blur,
    "desaturate": Desaturate,
    "darken": Darken,
    "move": Move,
    "resize": Resize,
    "turn": Turn,
    "recolour": Hue,
    "remove": Remove,
}
