"""Recognising a photograph that was saved again, at another size or quality."""

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image

MAX_DIFFERING_BITS = 6


def perceptual_hash(image: Image) -> int:
    """64 bits: whether each of the lowest spatial frequencies is above their median."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (32, 32), interpolation=cv2.INTER_AREA)
    lowest = cv2.dct(grey.astype(np.float32))[:8, :8].astype(np.float64)
    return int.from_bytes(np.packbits(lowest > np.median(lowest)).tobytes())


class Lookalikes:
    """The photographs seen so far."""

    def __init__(self) -> None:
        self._hashes = np.zeros(1024, np.uint64)
        self._count = 0

    def find(self, photograph: int) -> int | None:
        """The number, in order of adding, of a photograph that looks the same."""
        distances = np.bitwise_count(self._hashes[: self._count] ^ np.uint64(photograph))
        close = np.flatnonzero(distances <= MAX_DIFFERING_BITS)
        return int(close[0]) if len(close) else None

    def add(self, photograph: int) -> None:
        if self._count == len(self._hashes):
            self._hashes = np.resize(self._hashes, 2 * self._count)
        self._hashes[self._count] = photograph
        self._count += 1
