"""The distinct images of a split, and the keys under which their tokens are stored."""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compbench.baselines.features.token_store import KEY_BYTES
from compbench.benchmark.datasets.images import Image, decode_image
from compbench.benchmark.datasets.pairs import Pairs
from compbench.benchmark.datasets.storage import Column
from compbench.utils.files import content_checksum


class _Index(NamedTuple):
    keys: list[bytes]
    locations: list[tuple[int, Column]]
    source_rows: NDArray[np.intp]
    edited_rows: NDArray[np.intp]


class SplitImages:
    """Numbers the distinct images of a split as rows, scene by scene, which is the order that training reads them in.

    Nothing is read until it is used.
    """

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs

    @property
    def keys(self) -> list[bytes]:
        """A digest of each row's PNG file."""
        return self._index.keys

    @property
    def source_rows(self) -> NDArray[np.intp]:
        """The row of each pair's source image."""
        return self._index.source_rows

    @property
    def edited_rows(self) -> NDArray[np.intp]:
        """The row of each pair's edited image."""
        return self._index.edited_rows

    def load(self, row: int) -> Image:
        """Decode the image of a row."""
        return decode_image(self.pairs.read_bytes(*self._index.locations[row])[0])

    @cached_property
    def _index(self) -> _Index:
        rows: dict[bytes, int] = {}
        locations: list[tuple[int, Column]] = []

        def row_of(position: int, column: Column) -> int:
            key = bytes.fromhex(content_checksum(self.pairs.read_bytes(position, column)[0]))[:KEY_BYTES]
            if key not in rows:
                rows[key] = len(locations)
                locations.append((position, column))
            return rows[key]

        scenes = self.pairs.scenes
        source_rows, edited_rows = np.empty((2, len(scenes)), np.intp)
        for _, group in itertools.groupby(np.argsort(scenes, kind="stable").tolist(), scenes.__getitem__):
            positions = list(group)
            source_rows[positions] = row_of(positions[0], "source.png")
            edited_rows[positions] = [row_of(position, "edited.png") for position in positions]
        return _Index(list(rows), locations, source_rows, edited_rows)
