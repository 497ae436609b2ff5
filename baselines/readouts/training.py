"""Training many fits as one model, in which their weights are stacked and they share every batch."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from compbench.baselines.readouts.assignment import Assignment, AssignmentKind, true_cells
from compbench.baselines.readouts.batches import SceneTable, scenes_per_batch
from compbench.baselines.readouts.layers import Head, Initialiser
from compbench.baselines.readouts.losses import base_loss, cell_log_posterior, cell_log_prior, enhanced_loss
from compbench.baselines.readouts.task import Prediction, Supervision, Task
from compbench.utils.progress import progress_bar

MAX_STACKED_VALUES = 2**25  # Bounds the memory of a step, which grows as fits × scenes × cells × supports × channels.


BatchReader = Callable[[NDArray[np.intp]], Any]
"""Returns a head's input for some rows of a `SceneTable`."""


@dataclass(frozen=True)
class TrainingSettings:
    """The hyperparameters of training, which uses AdamW with cosine decay.

    Attributes:
        learning_rate: The initial learning rate.
        weight_decay: The weight decay of the head. Q has none.
        min_steps: Training lasts at least this many steps.
        min_epochs: Training lasts at least this many epochs.
        unseen_weight: The prior of a cell that has no label, relative to a cell that has one.
    """

    learning_rate: float = 2e-3
    weight_decay: float = 2.0
    min_steps: int = 300
    min_epochs: int = 6
    unseen_weight: float = 0.1

    def steps(self, table: SceneTable) -> int:
        """Return the number of training steps for these scenes."""
        return max(self.min_steps, self.min_epochs * len(table) // table.scenes_per_batch)


@dataclass(frozen=True)
class TrainedReadout:
    """A readout that trains a `Head` by gradient descent, and predicts the cell with the highest logit.

    Attributes:
        name: The readout's name.
        head: Creates the head for a stack of fits.
        assignment: How flat labels are assigned to cells. See `Assignment`.
        enhanced: Whether to add the auxiliary losses of `enhanced_loss`.
        batches: Given the table of a split, returns the function that reads the head's input.
        settings: The hyperparameters.
        depth: How far through the encoder tokens are read when no layer is chosen, from 0 to 1.
        is_control: Whether its entries are marked as controls.
    """

    name: str
    head: Callable[[Initialiser], Head]
    assignment: AssignmentKind = "true"
    enhanced: bool = False
    batches: Callable[[SceneTable], BatchReader] = attrgetter("batch")
    settings: TrainingSettings = TrainingSettings()
    depth: float = 1.0
    is_control: bool = False

    @property
    def supervision(self) -> Supervision:
        """The labels that training uses. Only a learned Q without the auxiliary losses needs no axis labels."""
        return "flat labels" if self.assignment.startswith("learned") and not self.enhanced else "axis labels"

    def predict(self, tasks: Sequence[Task]) -> list[Prediction]:
        """Train the tasks' fits in stacks that fit in memory, and predict the test pairs."""
        (n_supports, n_operations), n_channels = tasks[0].shape, tasks[0].train.features.token_shape[1]
        values_per_fit = scenes_per_batch(tasks[0]) * n_supports**2 * n_operations * n_channels
        stack_size = max(1, MAX_STACKED_VALUES // values_per_fit)
        runs = (run for _, run in itertools.groupby(tasks, lambda task: task.label_count))
        stacks = [stack for run in runs for stack in itertools.batched(run, stack_size, strict=False)]
        return [prediction for stack in stacks for prediction in self._predict(self._train(stack), stack)]

    def _train(self, tasks: Sequence[Task]) -> Head:
        """Train one stack of fits, which must have the same number of labels."""
        init, device = Initialiser(tasks), tasks[0].device
        head, assignment = self.head(init).to(device), Assignment(self.assignment, init).to(device)
        table = SceneTable([task.train for task in tasks], tasks[0])
        labels = table.labels([task.train for task in tasks])
        batches, settings, steps = self.batches(table), self.settings, self.settings.steps(table)
        # Adam updates each weight separately, so summing the fits' losses leaves them independent.
        groups: list[dict[str, Any]] = [
            {"params": head.parameters()},
            {"params": assignment.parameters(), "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: (1 + math.cos(math.pi * step / steps)) / 2)
        if self.enhanced:
            label_cells = torch.tensor(np.array([true_cells(task) for task in tasks]), device=device)
            label_operations = label_cells % init.n_operations
        with progress_bar(f"training {self.name}, {len(tasks)} fits", steps, "steps") as bar:
            for step, rows in enumerate(itertools.islice(table.shuffled_forever(), steps)):
                logits, routing = head(batches(rows), step / steps)
                log_q, batch_labels = assignment(), labels[:, rows].long()
                log_prior = cell_log_prior(log_q, settings.unseen_weight)
                log_cells = cell_log_posterior(logits, log_prior)
                loss = base_loss(log_cells, log_q, log_prior, batch_labels, routing)
                if self.enhanced:
                    loss = loss + enhanced_loss(log_cells, log_q, batch_labels, label_operations)
                optimiser.zero_grad()
                torch.autograd.backward(loss.sum())
                optimiser.step()
                schedule.step()
                bar.update()
        return head

    @torch.no_grad()
    def _predict(self, head: Head, tasks: Sequence[Task]) -> list[Prediction]:
        """Predict the cell with the highest logit for each test pair."""
        table = SceneTable([task.test for task in tasks], tasks[0])
        batches = self.batches(table)
        cells = np.empty((len(tasks), table.positions.max() + 1), np.uint8)
        for rows in table.in_order():
            logits, _ = head(batches(rows), 1.0)
            cells[:, table.positions[rows]] = logits.flatten(-2).argmax(dim=-1).cpu().numpy()
        return [
            Prediction(*np.divmod(row[task.test.positions], task.shape[1]))
            for row, task in zip(cells, tasks, strict=True)
        ]
