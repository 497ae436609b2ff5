"""Guessing how flat labels lie on the grid, from a fit's training pairs alone.

Two edits of one scene that share a support change the same patches, and two that share an operation change
them in the same direction. So labels are placed with the first kind in rows, and the second in columns.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.readouts.batches import Scenes
from compbench.baselines.readouts.task import Task

MAX_SCENES = 200
RESTARTS = 20

Affinities = NDArray[np.float64]
"""(2, labels, labels): how alike two labels are in where they change the tokens, and in how."""


def guess_cells(tasks: Sequence[Task]) -> list[NDArray[np.intp]]:
    """For each task, a cell of its own for each label."""
    scenes = Scenes([task.train for task in tasks], tasks[0])
    batches = (scenes.batch(which) for which in scenes.in_order(MAX_SCENES))
    described = [(batch.salience.sqrt().transpose(1, 2), batch.salient_direction.sum(dim=1)) for batch in batches]
    where, how = (torch.cat(parts).cpu() for parts in zip(*described, strict=True))
    labels = scenes.labels([task.train for task in tasks])[:, : len(where)].cpu()
    return [
        _best_arrangement(np.array([_affinity(part, own, task.label_count) for part in (where, how)]), task)
        for task, own in zip(tasks, labels, strict=True)
    ]


def _affinity(descriptions: Tensor, labels: Tensor, count: int) -> NDArray[np.float64]:
    """The mean cosine between two labels' pairs within a scene, less what all of the scene's pairs share."""
    has_label = (labels[:, None] == torch.arange(count)[:, None]).double()
    present, seen = has_label.sum(dim=-1, keepdim=True), has_label @ descriptions.double()
    shared = seen.sum(dim=1, keepdim=True) / present.sum(dim=1, keepdim=True)
    unit = torch.nn.functional.normalize(seen - shared, dim=-1) * present
    together = (present @ present.transpose(1, 2)).sum(dim=0).clamp(min=1)
    return ((unit @ unit.transpose(1, 2)).sum(dim=0) / together).numpy()


def _best_arrangement(affinities: Affinities, task: Task) -> NDArray[np.intp]:
    """A quadratic assignment, solved by swapping two cells' labels for as long as it helps."""
    count = task.shape[0] * task.shape[1]
    off_diagonal = 1 - np.eye(count)
    spare = count - task.label_count
    affinities = np.pad(affinities, ((0, 0), (0, spare), (0, spare))) * off_diagonal
    aligned = np.array([axis[:, None] == axis for axis in np.unravel_index(np.arange(count), task.shape)])
    rng = np.random.default_rng(task.seed)
    found = []
    for _ in range(RESTARTS):
        cells = rng.permutation(count)
        while True:
            together = aligned[:, cells][:, :, cells] * off_diagonal
            in_place_of = (affinities @ together).sum(axis=0)
            moving = in_place_of - np.diag(in_place_of)[:, None]
            gains = moving + moving.T + 2 * (affinities * together).sum(axis=0)
            if gains.max() < 1e-9:
                break
            first, second = np.unravel_index(gains.argmax(), gains.shape)
            cells[[first, second]] = cells[[second, first]]
        found.append((np.trace(in_place_of), cells))
    return max(found, key=lambda each: each[0])[1][: task.label_count]
