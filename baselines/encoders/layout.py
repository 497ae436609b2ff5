"""The layout of tokens: a square grid, row by row, in which each token belongs to its own patch of the image."""

import math

import numpy as np
import torch
from torch import Tensor

from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError

MIN_CHECKED_SIDE = 4
MAX_EXTRA_TOKENS = 8  # The most register tokens that a model is expected to have.
MOSAIC_TILES = 32  # The number of tiles along each side of a probe image.
DECISIVE_SHARE = 0.6
"""A token follows a quadrant of the image if that quadrant causes this share of the token's change."""
MIN_AGREEMENT = 0.65
"""The fraction of tokens that must follow their own quadrant. It is 0.25 if shuffled, and 0.5 if transposed."""


def as_tokens(features: Tensor, channels_last: bool = False) -> Tensor:
    """Flatten a square feature map into (images, patches, channels), and leave tokens as they are.

    The map's shape shows where its channels are. `channels_last` decides only if they are as many as its rows.
    """
    if features.ndim != 4:
        return features
    _, first, second, third = features.shape
    return features.flatten(1, 2) if first == second and (second != third or channels_last) else features.flatten(2).mT


def is_square(n_patches: int) -> bool:
    """Return whether this many patches can form a square grid."""
    return math.isqrt(n_patches) ** 2 == n_patches


def grid_side(n_patches: int, name: str) -> int:
    """Return the side of a square grid of at least 2 × 2 patches, or raise an error that names the encoder."""
    side = math.isqrt(n_patches)
    if side**2 != n_patches or side < 2:
        raise CompbenchError(
            f"a square grid of patches, at least 2 × 2, is needed, but {name} returns {n_patches} tokens for an image."
        )
    return side


def probe_images(size: int) -> list[Image]:
    """Return a random mosaic, then four copies of it that each have one quadrant redrawn, row by row."""
    tiles = np.random.default_rng(0).integers(0, 256, (2, MOSAIC_TILES, MOSAIC_TILES, 3), np.uint8)
    tile_of = np.arange(size) * MOSAIC_TILES // size
    base, other = tiles[:, tile_of][:, :, tile_of]
    half = 2 * np.arange(size) // size
    quadrant = (2 * half[:, None] + half)[..., None]
    return [base] + [np.where(quadrant == each, other, base) for each in range(4)]


def check_order(tokens: Tensor, name: str) -> None:
    """Raise an error unless the tokens of `probe_images` form a square grid, row by row.

    When a quadrant of the image is redrawn, the tokens of that quadrant should change most. If all tokens respond to
    the whole image, as in a collapsed model, their order cannot be checked and they pass.
    """
    patches, channels = tokens.shape[1:]
    change = (tokens[1:].cpu().double() - tokens[0].cpu().double()).square()
    by_token = change.sum(dim=2)
    agreement = _agreement(by_token)
    if (agreement or 0) < MIN_AGREEMENT and (_agreement(change.sum(dim=1)) or 0) >= MIN_AGREEMENT:
        raise CompbenchError(
            f"{name} returned (images, channels, patches), with {patches} channels first. "
            "Return `tokens.transpose(1, 2)`, or the feature map itself."
        )
    side = math.isqrt(patches)
    if not is_square(patches):
        raise CompbenchError(
            f"{name} returned {patches} tokens of {channels} channels, which is not a square grid of patches. "
            f"If {patches - side**2} of them are class or register tokens, drop those, as in "
            f"`tokens[:, {patches - side**2}:]`. If patches are masked or merged, turn that off."
        )
    if agreement is None:
        return
    shifts = range(1, min(side // 4, MAX_EXTRA_TOKENS) + 1)
    best_shifted = max(_agreement(by_token.roll(-shift, dims=1)) or 0 for shift in shifts)
    # A shift by one token moves two of the columns into the wrong quadrant.
    if best_shifted > max(MIN_AGREEMENT, agreement + 1.25 / side):
        raise CompbenchError(
            f"the patch tokens of {name} are shifted, as if class or register tokens came first. "
            "Drop tokens from the start, not from the end."
        )
    if agreement < MIN_AGREEMENT:
        raise CompbenchError(
            f"the tokens of {name} are not in the order of the image's patches, row by row: only {agreement:.0%} "
            "respond to their own quarter of the image. Undo any shuffling, flipping or transposing."
        )


def _agreement(change: Tensor) -> float | None:
    """Return the fraction of tokens that follow their own quadrant, from changes of shape (4 quadrants, patches).

    It is None if the tokens are too few, do not form a square grid, or mostly follow no quadrant.
    """
    side = math.isqrt(change.shape[1])
    if side < MIN_CHECKED_SIDE or not is_square(change.shape[1]):
        return None
    change = change / change.sum(dim=1, keepdim=True)
    share, followed = (change / change.sum(dim=0)).nan_to_num().max(dim=0)
    offset = torch.arange(side) - (side - 1) / 2
    own = (2 * (offset[:, None] > 0) + (offset > 0)).flatten()
    counted = (share > DECISIVE_SHARE) & (offset[:, None] * offset != 0).flatten()
    return float((followed == own)[counted].float().mean()) if counted.sum() > side**2 / 3 else None
