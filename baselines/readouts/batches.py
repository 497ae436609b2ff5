"""Batches of whole scenes, shared by many fits."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import layer_norm

from compbench.baselines.readouts.task import Examples, Labelled, Task

PAIRS_PER_BATCH = 72
UNLABELLED = -1
TINY = 1e-12


class Batch:
    """What no fit's parameters affect, worked out once. Each value depends on its own pair alone.

    In shapes, b is the scene, p the pair within it, n the patch and d the channel.
    """

    def __init__(self, scenes: list[int], source: Tensor, edited: Tensor) -> None:
        self.scenes = scenes
        self._source = source.float()
        self._change = edited.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        self._change -= self._source[:, :, None]

    @cached_property
    def source(self) -> Tensor:
        """The source's tokens, each normalised: (b, n, d)."""
        return layer_norm(self._source, self._source.shape[-1:])

    @cached_property
    def salience(self) -> Tensor:
        """Each patch's share of the pair's ‖Δz‖²: (b, n, p)."""
        return self._energy / self._total_energy

    @cached_property
    def direction(self) -> Tensor:
        """LayerNorm(Δz): (b, n, p, d)."""
        return layer_norm(self._change, self._change.shape[-1:])

    @cached_property
    def salient_direction(self) -> Tensor:
        return layer_norm(self._change, self._change.shape[-1:]).mul_(self.salience[..., None])

    @cached_property
    def channel_salience(self) -> Tensor:
        """Each patch's and channel's share of the pair's ‖Δz‖²: (b, n, p, d)."""
        return self._change.square().div_(self._total_energy[..., None])

    @cached_property
    def summary(self) -> Tensor:
        """What changed and how, as salience-weighted means of the source and of the direction: (b, p, 2d)."""
        return torch.cat([self.salience.transpose(1, 2) @ self.source, self.salient_direction.sum(dim=1)], dim=-1)

    @cached_property
    def _energy(self) -> Tensor:
        energy: Tensor = torch.linalg.vector_norm(self._change, dim=-1).square()
        return energy

    @cached_property
    def _total_energy(self) -> Tensor:
        return self._energy.sum(dim=1, keepdim=True).clamp(min=TINY)


def scenes_per_batch(task: Task) -> int:
    """By the grid, not by the pairs at hand, so that a fit has the same batches alone as with others."""
    return max(1, PAIRS_PER_BATCH // (task.shape[0] * task.shape[1]))


class Scenes:
    """The pairs that any of the fits has, as a table with a row for each scene."""

    def __init__(self, examples: Sequence[Examples], task: Task) -> None:
        self._features, self._device = examples[0].features, task.device
        used = np.zeros(len(self._features.source_rows), np.bool_)
        for each in examples:
            used[each.positions] = True
        positions = np.flatnonzero(used)
        scenes = self._features.scenes[positions]
        self.positions = positions[np.argsort(scenes, kind="stable")].reshape(len(np.unique(scenes)), -1)
        self.per_batch = scenes_per_batch(task)

    def __len__(self) -> int:
        return len(self.positions)

    def labels(self, examples: Sequence[Labelled]) -> Tensor:
        """(fits, scenes, p), with `UNLABELLED` for a pair that is not the fit's to see."""
        labels = np.full((len(examples), len(self._features.source_rows)), UNLABELLED, np.int16)
        for row, each in zip(labels, examples, strict=True):
            row[each.positions] = each.labels
        return torch.from_numpy(labels[:, self.positions]).to(self._device)

    def tokens(self, scenes: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """Read the tokens of the source images, (b, n, d), and of their edits, (b, p, n, d)."""
        features, positions = self._features, self.positions[scenes]
        return features.read(features.source_rows[positions[:, 0]]), features.read(features.edited_rows[positions])

    def batch(self, scenes: NDArray[np.intp]) -> Batch:
        return Batch(self._features.scenes[self.positions[scenes, 0]].tolist(), *self.tokens(scenes))

    def in_order(self, limit: int | None = None) -> Iterator[NDArray[np.intp]]:
        scenes = np.arange(len(self))[:limit]
        return (scenes[start : start + self.per_batch] for start in range(0, len(scenes), self.per_batch))

    def shuffled_forever(self) -> Iterator[NDArray[np.intp]]:
        rng = np.random.default_rng(0)
        while True:
            yield from np.array_split(rng.permutation(len(self)), max(1, round(len(self) / self.per_batch)))
