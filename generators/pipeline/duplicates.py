"""Detection of near-duplicate photographs, such as copies that were saved at another size or quality."""

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image

MAX_DIFFERING_BITS = 6

_THUMBNAIL_SIZE = 32, 32
_N_FREQUENCIES = 8  # Along each axis, which gives 64 bits.
_INITIAL_CAPACITY = 1024


def perceptual_hash(image: Image) -> int:
    """Return the 64-bit pHash of an image.

    Each bit says whether one of the lowest DCT coefficients is above their median.
    """
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    lowest = cv2.dct(grey.astype(np.float32))[:_N_FREQUENCIES, :_N_FREQUENCIES].astype(np.float64)
    return int.from_bytes(np.packbits(lowest > np.median(lowest)).tobytes())


class DuplicateIndex:
    """An index of perceptual hashes, in which near-duplicates are found by Hamming distance."""

    def __init__(self) -> None:
        self._hashes = np.zeros(_INITIAL_CAPACITY, np.uint64)
        self._n_hashes = 0

    def find(self, image_hash: int) -> int | None:
        """Return the position of the first added hash that is close to this one, or None if there is none."""
        distances = np.bitwise_count(self._hashes[: self._n_hashes] ^ np.uint64(image_hash))
        close = np.flatnonzero(distances <= MAX_DIFFERING_BITS)
        return int(close[0]) if len(close) else None

    def add(self, image_hash: int) -> None:
        """Append a hash to the index."""
        if self._n_hashes == len(self._hashes):
            self._hashes = np.resize(self._hashes, 2 * self._n_hashes)
        self._hashes[self._n_hashes] = image_hash
        self._n_hashes += 1
