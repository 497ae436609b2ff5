"""Q, the assignment of flat training labels to the cells of the grid.

With axis labels, the true Q is known. With flat labels it is learned, starting from a guess that uses only the fit's
own training pairs. Two edits of one scene change the same patches if they share a support, and change them in the same
direction if they share an operation. The guess puts labels of the first kind in a row, and of the second in a column.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from compbench.baselines.readouts.batches import SceneTable
from compbench.baselines.readouts.layers import Initialiser
from compbench.baselines.readouts.task import Task

AssignmentKind = Literal["true", "identity", "learned", "learned-cold"]

FIXED_LOGIT = 30.0  # Makes a row of Q one-hot in effect.
GUESSED_LOGIT = 4.0  # A guessed cell starts with 87% of its row on a 3 × 3 grid, so training can still move it.
LEARNING_GAIN = 15.0  # Scales Q's logits, which have far to move at a learning rate that is tuned for the head.
MAX_GUESS_SCENES = 200
N_RESTARTS = 20
MIN_SWAP_GAIN = 1e-9


class Assignment(nn.Module):
    """Each fit's Q: a distribution over the cells for each flat label.

    Args:
        kind: "true" fixes each label to its own cell. "identity" is a control that fixes the y-th seen label, in the
            grid's order, to the y-th cell. "learned" trains Q from a guess, and "learned-cold" from a random start.
        init: Draws each fit's initial weights.
    """

    def __init__(self, kind: AssignmentKind, init: Initialiser) -> None:
        super().__init__()
        tasks, n_cells = init.tasks, init.n_supports * init.n_operations
        self.logits = init.normal(tasks[0].label_count, n_cells, std=0.1 / LEARNING_GAIN)
        self.logits.requires_grad_(kind.startswith("learned"))
        if kind == "learned-cold":
            return
        if kind == "learned":
            cells, logit = guess_cells(tasks), GUESSED_LOGIT
        else:
            cells, logit = [true_cells(task) for task in tasks], FIXED_LOGIT
        if kind == "identity":
            cells = [each.argsort().argsort() for each in cells]
        self.logits.data += logit / LEARNING_GAIN * nn.functional.one_hot(torch.tensor(np.array(cells)), n_cells)

    def forward(self) -> Tensor:
        """Return log Q, of shape (fits, labels, cells)."""
        return (LEARNING_GAIN * self.logits).log_softmax(dim=-1)


def true_cells(task: Task) -> NDArray[np.intp]:
    """Return the cell of each flat label."""
    assert task.label_axes is not None, "the true cells are given only to a readout that declares axis labels"
    return task.label_axes[:, 0] * task.shape[1] + task.label_axes[:, 1]


def guess_cells(tasks: Sequence[Task]) -> list[NDArray[np.intp]]:
    """Guess a distinct cell for each flat label of each task, without axis labels."""
    table = SceneTable([task.train for task in tasks], tasks[0])
    batches = (table.batch(rows) for rows in table.in_order(MAX_GUESS_SCENES))
    features = [(batch.salience.sqrt().transpose(1, 2), batch.salient_direction.sum(dim=1)) for batch in batches]
    # Where each pair changed, (scenes, pairs, patches), and in which direction, (scenes, pairs, channels).
    where, how = (torch.cat(parts).cpu() for parts in zip(*features, strict=True))
    labels = table.labels([task.train for task in tasks])[:, : len(where)].cpu()
    return [
        _place_labels(np.array([_label_affinity(part, task_labels, task.label_count) for part in (where, how)]), task)
        for task, task_labels in zip(tasks, labels, strict=True)
    ]


def _label_affinity(features: Tensor, labels: Tensor, n_labels: int) -> NDArray[np.float64]:
    """Return the mean cosine similarity of each two labels' features within a scene, of shape (labels, labels).

    `features` is (scenes, pairs, any width), and `labels` is (scenes, pairs). Each scene's mean is subtracted first.
    """
    has_label = (labels[:, None] == torch.arange(n_labels)[:, None]).double()  # (scenes, labels, pairs)
    is_present, by_label = has_label.sum(dim=-1, keepdim=True), has_label @ features.double()
    scene_mean = by_label.sum(dim=1, keepdim=True) / is_present.sum(dim=1, keepdim=True)
    unit = nn.functional.normalize(by_label - scene_mean, dim=-1) * is_present
    n_shared_scenes = (is_present @ is_present.transpose(1, 2)).sum(dim=0).clamp(min=1)
    return ((unit @ unit.transpose(1, 2)).sum(dim=0) / n_shared_scenes).numpy()


def _place_labels(affinities: NDArray[np.float64], task: Task) -> NDArray[np.intp]:
    """Return the cell of each label that maximises the total affinity within rows and within columns.

    `affinities` is (2, labels, labels): first for sharing a row, then for sharing a column. This is a quadratic
    assignment problem. It is solved by greedily swapping the cells of two labels, from several random starts.
    """
    n_cells = task.shape[0] * task.shape[1]
    off_diagonal = 1 - np.eye(n_cells)
    n_empty = n_cells - task.label_count  # Dummy labels with no affinities fill the cells that are left over.
    affinities = np.pad(affinities, ((0, 0), (0, n_empty), (0, n_empty))) * off_diagonal
    # Whether two cells share a row, and whether they share a column: (2, cells, cells).
    cells_in_line = np.array([axis[:, None] == axis for axis in np.unravel_index(np.arange(n_cells), task.shape)])
    rng = np.random.default_rng(task.seed)
    optima = []
    for _ in range(N_RESTARTS):
        cells = rng.permutation(n_cells)
        while True:
            labels_in_line = cells_in_line[:, cells][:, :, cells] * off_diagonal
            # scores[i, j] is the affinity that label i would have in the cell of label j.
            scores = (affinities @ labels_in_line).sum(axis=0)
            move_gains = scores - np.diag(scores)[:, None]
            swap_gains = move_gains + move_gains.T + 2 * (affinities * labels_in_line).sum(axis=0)
            if swap_gains.max() < MIN_SWAP_GAIN:
                break
            first, second = np.unravel_index(swap_gains.argmax(), swap_gains.shape)
            cells[[first, second]] = cells[[second, first]]
        optima.append((np.trace(scores), cells))
    return max(optima, key=lambda optimum: optimum[0])[1][: task.label_count]
