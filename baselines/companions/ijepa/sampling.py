"""Sampling the input of one step: random crops, and the context and target masks."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, as_uint8

N_TARGET_BLOCKS = 4
TARGET_SHARE, TARGET_ASPECT = (0.15, 0.2), (0.75, 1.5)
CONTEXT_SHARE = (0.85, 1.0)
CROP_SHARE, CROP_ASPECT = (0.3, 1.0), (0.75, 4 / 3)

Patches = NDArray[np.intp]


def random_crop(rng: np.random.Generator, image: Image, size: int) -> Image:
    """Crop a random rectangle from a square image, and resize it to `size` × `size`."""
    height, width = _block_shape(rng, len(image), CROP_SHARE, CROP_ASPECT)
    top, left = rng.integers(len(image) - np.array([height, width]) + 1)
    return as_uint8(cv2.resize(image[top : top + height, left : left + width], (size, size)))


def draw_masks(rng: np.random.Generator, side: int, n_images: int) -> tuple[Patches, Patches]:
    """Return patch indices for the context, (images, patches), and the targets, (images, blocks, patches).

    The context never overlaps the targets. All images share the blocks' shapes, and each context is randomly
    subsampled to the size of the smallest.
    """
    target, context = (
        _block_shape(rng, side, TARGET_SHARE, TARGET_ASPECT),
        _block_shape(rng, side, CONTEXT_SHARE, (1, 1)),
    )
    contexts: list[Patches] = []
    targets = []
    while len(contexts) < n_images:
        blocks = [_block(rng, side, target) for _ in range(N_TARGET_BLOCKS)]
        if len(visible := np.setdiff1d(_block(rng, side, context), blocks)):
            contexts.append(rng.permutation(visible))
            targets.append(blocks)
    n_kept = min(map(len, contexts))
    return np.array([visible[:n_kept] for visible in contexts]), np.array(targets)


def _block_shape(
    rng: np.random.Generator, side: int, shares: tuple[float, float], aspects: tuple[float, float]
) -> tuple[int, int]:
    area, aspect = rng.uniform(*shares) * side**2, rng.uniform(*aspects)
    return min(side, max(1, round(math.sqrt(area * aspect)))), min(side, max(1, round(math.sqrt(area / aspect))))


def _block(rng: np.random.Generator, side: int, shape: tuple[int, int]) -> Patches:
    top, left = rng.integers(side - np.array(shape) + 1)
    patches: Patches = ((top + np.arange(shape[0]))[:, None] * side + left + np.arange(shape[1])).ravel()
    return patches
