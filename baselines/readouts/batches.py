"""Batches of whole scenes, which all the fits that are trained together share."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import layer_norm

from compbench.baselines.readouts.task import Examples, LabelledExamples, Task

PAIRS_PER_BATCH = 72
UNLABELLED = -1
EPS = 1e-12


class Batch:
    """The features of some scenes' pairs that no trained weight affects, each computed once on first use.

    The features of a pair depend on that pair alone, so a held-out pair cannot leak into a fit that shares its batch.

    Args:
        scenes: The number of each scene within its split.
        source: The source images' tokens, of shape (scenes, patches, channels).
        edited: The edited images' tokens, of shape (scenes, pairs, patches, channels).
    """

    def __init__(self, scenes: list[int], source: Tensor, edited: Tensor) -> None:
        self.scenes = scenes
        self._source = source.float()
        self._change = edited.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        self._change -= self._source[:, :, None]

    @cached_property
    def source(self) -> Tensor:
        """LayerNorm of the source's tokens, of shape (scenes, patches, channels)."""
        return layer_norm(self._source, self._source.shape[-1:])

    @cached_property
    def salience(self) -> Tensor:
        """Each patch's share of the pair's ‖Δz‖², of shape (scenes, patches, pairs)."""
        return self._energy / self._total_energy

    @cached_property
    def direction(self) -> Tensor:
        """LayerNorm(Δz), of shape (scenes, patches, pairs, channels)."""
        return layer_norm(self._change, self._change.shape[-1:])

    @cached_property
    def salient_direction(self) -> Tensor:
        """The product of `salience` and `direction`, of shape (scenes, patches, pairs, channels)."""
        return layer_norm(self._change, self._change.shape[-1:]).mul_(self.salience[..., None])

    @cached_property
    def channel_salience(self) -> Tensor:
        """Each patch's and channel's share of the pair's ‖Δz‖², of shape (scenes, patches, pairs, channels)."""
        return self._change.square().div_(self._total_energy[..., None])

    @cached_property
    def summary(self) -> Tensor:
        """The salience-weighted means of `source` and `direction`, joined to (scenes, pairs, 2 × channels)."""
        return torch.cat([self.salience.transpose(1, 2) @ self.source, self.salient_direction.sum(dim=1)], dim=-1)

    @cached_property
    def _energy(self) -> Tensor:
        energy: Tensor = torch.linalg.vector_norm(self._change, dim=-1).square()
        return energy

    @cached_property
    def _total_energy(self) -> Tensor:
        return self._energy.sum(dim=1, keepdim=True).clamp(min=EPS)


def scenes_per_batch(task: Task) -> int:
    """Return the number of scenes in a batch.

    It depends on the grid and not on the pairs at hand, so a fit gets the same batches alone as with other fits.
    """
    return max(1, PAIRS_PER_BATCH // (task.shape[0] * task.shape[1]))


class SceneTable:
    """The pairs of one split that any of the fits uses, arranged with one row for each scene.

    Args:
        examples: Each fit's pairs.
        task: Any of the fits' tasks, for its grid and its device.

    Attributes:
        positions: Each pair's position in the split, of shape (scenes, pairs).
    """

    def __init__(self, examples: Sequence[Examples], task: Task) -> None:
        self._features, self._device = examples[0].features, task.device
        is_used = np.zeros(len(self._features.source_rows), np.bool_)
        for each in examples:
            is_used[each.positions] = True
        positions = np.flatnonzero(is_used)
        scenes = self._features.scenes[positions]
        self.positions = positions[np.argsort(scenes, kind="stable")].reshape(len(np.unique(scenes)), -1)
        self.scenes_per_batch = scenes_per_batch(task)

    def __len__(self) -> int:
        return len(self.positions)

    def labels(self, examples: Sequence[LabelledExamples]) -> Tensor:
        """Return flat labels of shape (fits, scenes, pairs), with `UNLABELLED` for a pair that a fit may not see."""
        labels = np.full((len(examples), len(self._features.source_rows)), UNLABELLED, np.int16)
        for row, each in zip(labels, examples, strict=True):
            row[each.positions] = each.labels
        return torch.from_numpy(labels[:, self.positions]).to(self._device)

    def tokens(self, rows: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """Read the sources, (scenes, patches, channels), and their edits, (scenes, pairs, patches, channels)."""
        features, positions = self._features, self.positions[rows]
        return features.read(features.source_rows[positions[:, 0]]), features.read(features.edited_rows[positions])

    def batch(self, rows: NDArray[np.intp]) -> Batch:
        """Read some rows of the table as a `Batch`."""
        return Batch(self._features.scenes[self.positions[rows, 0]].tolist(), *self.tokens(rows))

    def in_order(self, limit: int | None = None) -> Iterator[NDArray[np.intp]]:
        """Yield the rows of each batch in order, up to `limit` rows in all."""
        rows = np.arange(len(self))[:limit]
        return (rows[start : start + self.scenes_per_batch] for start in range(0, len(rows), self.scenes_per_batch))

    def shuffled_forever(self) -> Iterator[NDArray[np.intp]]:
        """Yield the rows of each batch, epoch after epoch, in a random order that is the same for every seed."""
        rng = np.random.default_rng(0)
        while True:
            yield from np.array_split(rng.permutation(len(self)), max(1, round(len(self) / self.scenes_per_batch)))
