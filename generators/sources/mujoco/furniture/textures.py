"""This module makes procedural textures.

A texture is a seamless square of brightness values from 0 to 1, which is tinted when it is rendered.
"""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image
from compbench.generators.sources.mujoco.room import Colour

SIDE = 256

Texture = NDArray[np.floating]

_ROWS, _COLUMNS = np.indices((SIDE, SIDE))


def _uniform(rng: Random, *shape: int) -> Texture:
    return np.frombuffer(rng.randbytes(int(np.prod(shape))), np.uint8).reshape(shape).astype(np.float32) / 255


def _noise(rng: Random, rows: int, columns: int) -> Texture:
    """Make smooth noise with about this many bumps along each axis."""
    tiled = cv2.resize(np.tile(_uniform(rng, rows, columns), (3, 3)), (3 * SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
    return np.asarray(tiled[SIDE:-SIDE, SIDE:-SIDE], np.float32).clip(0, 1)


def _blocks(rng: Random, rows: int, columns: int, stagger: float, joint: float, variety: float) -> Texture:
    """Make rows of blocks, each row offset by `stagger` of a block, with joints of the brightness `joint`."""
    row, down = np.divmod(_ROWS, SIDE // rows)
    column, along = np.divmod((_COLUMNS + (row * stagger * SIDE / columns).astype(int)) % SIDE, SIDE // columns)
    shade = 0.92 - variety * _uniform(rng, rows, columns)[row, column]
    return np.where((down < 2) | (along < 2), joint, shade).astype(np.float32)


def wood(rng: Random) -> Texture:
    """Make wood grain."""
    return np.asarray(0.55 + 0.35 * _noise(rng, 12, 2) + 0.1 * _noise(rng, 48, 4))


def planks(rng: Random) -> Texture:
    """Make long floorboards."""
    return _blocks(rng, 8, 1, 0.375, 0.6, 0.2) * (0.85 + 0.15 * _noise(rng, 64, 4)) * 1.08


def parquet(rng: Random) -> Texture:
    """Make squares of wooden strips in alternating directions."""
    strips = _blocks(rng, 16, 4, 0, 0.68, 0.18) * (0.9 + 0.1 * _noise(rng, 64, 8)) * 1.08
    return np.where((_ROWS * 4 // SIDE + _COLUMNS * 4 // SIDE) % 2, strips, strips.T)


def tiles(rng: Random) -> Texture:
    """Make square tiles."""
    return _blocks(rng, 4, 4, 0, 0.62, 0.1) * (0.9 + 0.1 * _noise(rng, 12, 12)) * 1.08


def checks(rng: Random) -> Texture:
    """Make a chequerboard."""
    dark = ((_ROWS * 4 // SIDE + _COLUMNS * 4 // SIDE) % 2).astype(np.float32)
    return np.asarray(0.93 - 0.18 * dark + 0.07 * _noise(rng, 12, 12))


def bricks(rng: Random) -> Texture:
    """Make a brick wall."""
    return _blocks(rng, 16, 4, 0.5, 1.0, 0.16) * (0.92 + 0.08 * _noise(rng, 32, 32))


def stripes(rng: Random, count: int = 8, contrast: float = 0.13) -> Texture:
    """Make `count` pairs of light and dark stripes."""
    dark = (_COLUMNS * 2 * count // SIDE % 2).astype(np.float32)
    return np.asarray(0.96 - contrast * dark + 0.04 * _noise(rng, 8, 8))


def panels(rng: Random) -> Texture:
    """Make upright wall panels."""
    return _blocks(rng, 8, 1, 0, 0.72, 0.06).T * (0.94 + 0.06 * _noise(rng, 4, 48)) * 1.08


def mottled(rng: Random, contrast: float) -> Texture:
    """Make a mottled surface, such as carpet, plaster or cloth."""
    return 1 - contrast * (0.6 * _noise(rng, 10, 10) + 0.4 * _noise(rng, 40, 40))


def plaid(rng: Random) -> Texture:
    """Make crossed stripes."""
    bands = stripes(rng, 3, 0.28)
    return bands * bands.T


def blotches(rng: Random) -> Texture:
    """Make large blotches with sharp edges."""
    return np.asarray(0.6 + 0.4 * (12 * (_noise(rng, 6, 6) - 0.45)).clip(0, 1))


def _frames(rng: Random) -> Texture:
    return np.asarray(np.maximum(np.abs(_ROWS - SIDE / 2), np.abs(_COLUMNS - SIDE / 2)).astype(np.float32) / (SIDE / 2))


def _diamonds(rng: Random) -> Texture:
    period = SIDE // 3
    return np.asarray(
        (np.abs(_ROWS % period - period / 2) + np.abs(_COLUMNS % period - period / 2)).astype(np.float32) / period
    )


def rug(pattern: str, seed: int, colours: Sequence[Colour]) -> Image:
    """Make a rug's RGB image by cycling through some colours along a pattern's levels.

    Unlike the other textures, it is not tinted afterwards.
    """
    rng = Random(seed)
    levels = (RUGS[pattern](rng) * 2 * len(colours)).astype(np.intp) % len(colours)
    return np.array(colours, np.uint8)[levels]


Maker = Callable[[Random], Texture]
FLOORS: dict[str, Maker] = {
    "planks": planks,
    "parquet": parquet,
    "tiles": tiles,
    "checks": checks,
    "carpet": partial(mottled, contrast=0.25),
}
WALLS: dict[str, Maker] = {
    "bricks": bricks,
    "wallpaper": stripes,
    "panels": panels,
    "plaster": partial(mottled, contrast=0.12),
}
RUGS: dict[str, Maker] = {
    "bordered": _frames,
    "kilim": _diamonds,
    "patchwork": lambda rng: _uniform(rng, 8, 8).repeat(SIDE // 8, axis=0).repeat(SIDE // 8, axis=1),
    "banded": lambda rng: _uniform(rng, 16, 1).repeat(SIDE // 16, axis=0).repeat(SIDE, axis=1),
    "marbled": lambda rng: _noise(rng, 4, 4),
}
FINISHES: dict[str, Maker] = {
    "grain": wood,
    "weave": partial(mottled, contrast=0.4),
    "striped": partial(stripes, count=4, contrast=0.36),
    "plaid": plaid,
    "blotches": blotches,
    "paint": partial(mottled, contrast=0.06),
}
