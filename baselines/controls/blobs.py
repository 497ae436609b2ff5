"""The input of a control: feature arrays for each blob, which is a connected region of changed pixels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from compbench.baselines.controls.changes import MAX_BLOBS, Changes, find_changes
from compbench.benchmark.datasets.images import Mask
from compbench.benchmark.datasets.pairs import Pairs

Classes = NDArray[np.intp]
"""One class on one axis for each pair, whether it is a label or a prediction."""
Describe = Callable[[Changes, Mask], tuple[NDArray[Any], ...]]


class Blobs(NamedTuple):
    """The blobs of some pairs.

    Attributes:
        is_present: Which blobs exist, of shape (pairs, MAX_BLOBS).
        features: Arrays of shape (pairs, MAX_BLOBS, …), which are 0 for a blob that does not exist.
    """

    is_present: NDArray[np.bool_]
    features: tuple[NDArray[Any], ...]

    @classmethod
    def of(cls, pairs: Pairs, describe: Describe) -> Self:
        """Find and describe each pair's blobs, from its two images alone."""
        is_present, rows = np.zeros((len(pairs), MAX_BLOBS), np.bool_), []
        for position in range(len(pairs)):
            pair = pairs[position]
            changes = find_changes(pair.source, pair.edited)
            is_present[position, : len(changes.blobs)] = True
            rows += [describe(changes, blob) for blob in changes.blobs]
        features = []
        for values in map(np.array, zip(*rows, strict=True)):
            features.append(np.zeros((*is_present.shape, *values.shape[1:]), values.dtype))
            features[-1][is_present] = values
        return cls(is_present, tuple(features))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the blobs of several sets of pairs, in order."""
        masks, features = zip(*parts, strict=True)
        return cls(np.concatenate(masks), tuple(map(np.concatenate, zip(*features, strict=True))))

    def select(self, is_selected: NDArray[np.bool_]) -> Self:
        """Return the blobs of the selected pairs."""
        return type(self)(self.is_present[is_selected], tuple(each[is_selected] for each in self.features))
