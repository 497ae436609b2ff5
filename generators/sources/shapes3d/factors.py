"""This module uses the factors of 3D Shapes to find which images share their hues, and which their geometry."""

import numpy as np
from numpy.typing import NDArray

from compbench.utils.files import digest

FACTORS = ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation")
MIN_HUE_GAP = 0.09  # The hues are a tenth of a turn apart, so any two that differ will do.

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def hue_distance(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the distance between hues around the colour circle, as a fraction of a full turn."""
    distance: NDArray[np.float64] = np.abs((first - second + 0.5) % 1 - 0.5)
    return distance


class Factors:
    """The factors of every image.

    Attributes:
        labels: The six factors of each row of the file.
        triples: For each row, the index of its combination of floor, wall and object hues.
        geometries: For each row, the index of its combination of scale, shape and orientation.
    """

    def __init__(self, labels: NDArray[np.float64]) -> None:
        self.labels = labels
        self._triple_values, self.triples = _distinct(labels[:, :3])
        self._geometry_values, self.geometries = _distinct(labels[:, 3:])

    def order(self, seed: int) -> NDArray[np.intp]:
        """Return the distinct rows in a seeded random order.

        Every hue triple occurs once before any occurs twice, which keeps the splits even.
        """
        _, rows = np.unique(self.triples * len(self._geometry_values) + self.geometries, return_index=True)
        triple_keys = _sort_keys(seed, "hues", self._triple_values)[self.triples[rows]]
        row_keys = (triple_keys ^ _sort_keys(seed, "geometry", self._geometry_values)[self.geometries[rows]]) * _MIXER
        by_triple = np.lexsort((row_keys, triple_keys))
        rows, triple_keys = rows[by_triple], triple_keys[by_triple]
        repeat = np.arange(len(rows)) - np.searchsorted(triple_keys, triple_keys)
        return rows[np.argsort(repeat, kind="stable")]

    def references(self) -> dict[int, int]:
        """Return, for each geometry, the row whose three hues are furthest apart, provided that they all differ."""
        hues = self._triple_values
        gaps = hue_distance(hues, np.roll(hues, 1, axis=1)).min(axis=1).round(3)[self.triples]
        ranked = np.lexsort((self.triples, -gaps))
        ranked = ranked[gaps[ranked] >= MIN_HUE_GAP]
        geometries, best = np.unique(self.geometries[ranked], return_index=True)
        return dict(zip(geometries.tolist(), ranked[best].tolist(), strict=True))


def _distinct(columns: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the same as `np.unique(axis=0, return_inverse=True)`, which would take seconds on the whole file."""
    codes = np.zeros(len(columns), np.intp)
    for column in columns.T:
        values = np.unique(column)
        codes = codes * len(values) + np.searchsorted(values, column)
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return columns[first], inverse


def _sort_keys(seed: int, purpose: str, values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Return a pseudo-random key for each row of `values`, which does not depend on the other rows."""
    return np.array([int(digest(seed, purpose, row)[:16], 16) for row in values.tolist()], np.uint64)
