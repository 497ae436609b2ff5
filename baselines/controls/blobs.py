"""What a control is trained on: a few arrays for each blob of change in each pair."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from compbench.baselines.controls.changes import MAX_CHANGES, Changes, find_changes
from compbench.benchmark.datasets.images import Mask
from compbench.benchmark.datasets.pairs import Pairs

Labels = NDArray[np.intp]
Describe = Callable[[Changes, Mask], tuple[NDArray[Any], ...]]


class Blobs(NamedTuple):
    """Every array starts with the shape (pairs, MAX_CHANGES), and is 0 where a pair has fewer blobs."""

    is_present: NDArray[np.bool_]
    features: tuple[NDArray[Any], ...]

    @classmethod
    def of(cls, pairs: Pairs, describe: Describe) -> Self:
        """Find and describe each pair's blobs, from its two images alone."""
        is_present, rows = np.zeros((len(pairs), MAX_CHANGES), np.bool_), []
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
    def joined(cls, parts: Sequence[Self]) -> Self:
        masks, features = zip(*parts, strict=True)
        return cls(np.concatenate(masks), tuple(map(np.concatenate, zip(*features, strict=True))))

    def select(self, which: NDArray[np.bool_]) -> Self:
        return type(self)(self.is_present[which], tuple(each[which] for each in self.features))
