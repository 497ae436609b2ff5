"""Q: the link from flat training labels to the cells of the grid."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from compbench.baselines.readouts.arrangement import guess_cells
from compbench.baselines.readouts.layers import Initialiser
from compbench.baselines.readouts.task import Task

LinkKind = Literal["factorial", "identity", "learned", "learned-cold"]

CERTAIN_LOGIT = 30.0
GUESSED_LOGIT = 4.0  # A guess starts with 87% of its row on a 3 × 3 grid, and training may move it.
LEARNING_GAIN = 15.0  # Q has far to move, at a learning rate that is set for the head.


class Link(nn.Module):
    def __init__(self, kind: LinkKind, tasks: Sequence[Task], draw: Initialiser) -> None:
        super().__init__()
        cell_count = draw.supports * draw.operations
        self.logits = draw.normal(tasks[0].label_count, cell_count, std=0.1 / LEARNING_GAIN)
        self.logits.requires_grad_(kind.startswith("learned"))
        if kind == "learned-cold":
            return
        if kind == "learned":
            cells, strength = guess_cells(tasks), GUESSED_LOGIT
        else:
            cells, strength = [true_cells(task) for task in tasks], CERTAIN_LOGIT
        if kind == "identity":
            cells = [each.argsort().argsort() for each in cells]
        self.logits.data += strength / LEARNING_GAIN * nn.functional.one_hot(torch.tensor(np.array(cells)), cell_count)

    def forward(self) -> Tensor:
        """log Q, of shape (fits, labels, cells)."""
        return (LEARNING_GAIN * self.logits).log_softmax(dim=-1)


def true_cells(task: Task) -> NDArray[np.intp]:
    assert task.label_axes is not None, "only a readout with axis labels may ask"
    return task.label_axes[:, 0] * task.shape[1] + task.label_axes[:, 1]
