"""Patch tokens as a square grid over the image."""

import math

from compbench.utils.errors import CompbenchError


def grid_side(patches: int, encoder: str) -> int:
    side = math.isqrt(patches)
    if side**2 != patches or side < 2:
        raise CompbenchError(f"this needs a square grid of patches, row by row, and {encoder} gives {patches} tokens.")
    return side
