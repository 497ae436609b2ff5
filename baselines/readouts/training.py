"""Training many fits as one model: their weights are stacked, and they share every batch."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from compbench.baselines.readouts.batches import Scenes, scenes_per_batch
from compbench.baselines.readouts.layers import Head, Initialiser
from compbench.baselines.readouts.links import Link, LinkKind, true_cells
from compbench.baselines.readouts.losses import cell_posterior, core_loss, enhanced_loss, log_prior
from compbench.baselines.readouts.task import Prediction, Supervision, Task
from compbench.utils.progress import progress_bar

MAX_STACKED_VALUES = 2**25  # Fits × cells × supports × channels × scenes: bounds the memory of a step.


Batches = Callable[[NDArray[np.intp]], Any]
"""Gives a head's input for some rows of a `Scenes` table."""


@dataclass(frozen=True)
class Settings:
    """How a head is trained: with AdamW and cosine decay, for the greater of `min_steps` and `min_epochs`."""

    learning_rate: float = 2e-3
    weight_decay: float = 2.0
    min_steps: int = 300
    min_epochs: int = 6
    unseen_weight: float = 0.1
    """How frequent training takes a cell to be that no label claims, relative to the others."""

    def steps(self, scenes: Scenes) -> int:
        return max(self.min_steps, self.min_epochs * len(scenes) // scenes.per_batch)


@dataclass(frozen=True)
class Trained:
    """A readout that is a `Head`, trained through a link Q."""

    name: str
    head: Callable[[Initialiser], Head]
    link: LinkKind = "factorial"
    enhanced: bool = False
    batches: Callable[[Scenes], Batches] = attrgetter("batch")
    settings: Settings = Settings()
    depth: float = 1.0
    is_control: bool = False

    @property
    def supervision(self) -> Supervision:
        return "flat labels" if self.link.startswith("learned") and not self.enhanced else "axis labels"

    def predict(self, tasks: Sequence[Task]) -> list[Prediction]:
        supports, operations = tasks[0].shape
        per_fit = scenes_per_batch(tasks[0]) * supports**2 * operations * tasks[0].train.features.token_shape[1]
        size = max(1, MAX_STACKED_VALUES // per_fit)
        alike = [list(run) for _, run in itertools.groupby(tasks, lambda task: task.label_count)]
        stacks = [run[start : start + size] for run in alike for start in range(0, len(run), size)]
        return [prediction for stack in stacks for prediction in self._predict(self._train(stack), stack)]

    def _train(self, tasks: Sequence[Task]) -> Head:
        draw, device = Initialiser(tasks), tasks[0].device
        head, link = self.head(draw).to(device), Link(self.link, tasks, draw).to(device)
        scenes = Scenes([task.train for task in tasks], tasks[0])
        labels = scenes.labels([task.train for task in tasks])
        batches, settings, steps = self.batches(scenes), self.settings, self.settings.steps(scenes)
        # Adam treats each weight by itself, so summing the fits' losses leaves them independent.
        groups: list[dict[str, Any]] = [{"params": head.parameters()}, {"params": link.parameters(), "weight_decay": 0}]
        optimiser = torch.optim.AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: (1 + math.cos(math.pi * step / steps)) / 2)
        if self.enhanced:
            operations = torch.tensor(np.array([true_cells(task) % draw.operations for task in tasks]), device=device)
        with progress_bar(f"training {self.name}, {len(tasks)} fits", steps, "steps") as bar:
            for step, which in enumerate(itertools.islice(scenes.shuffled_forever(), steps)):
                logits, routing = head(batches(which), step / steps)
                log_link, seen = link(), labels[:, which].long()
                prior = log_prior(log_link, settings.unseen_weight)
                log_cells = cell_posterior(logits, prior)
                loss = core_loss(log_cells, log_link, prior, seen, routing)
                if self.enhanced:
                    loss = loss + enhanced_loss(log_cells, log_link, seen, operations)
                optimiser.zero_grad()
                torch.autograd.backward(loss.sum())
                optimiser.step()
                schedule.step()
                bar.update()
        return head

    @torch.no_grad()
    def _predict(self, head: Head, tasks: Sequence[Task]) -> list[Prediction]:
        """The joint argmax."""
        scenes = Scenes([task.test for task in tasks], tasks[0])
        batches = self.batches(scenes)
        cells = np.empty((len(tasks), scenes.positions.max() + 1), np.uint8)
        for which in scenes.in_order():
            logits, _ = head(batches(which), 1.0)
            cells[:, scenes.positions[which]] = logits.flatten(-2).argmax(dim=-1).cpu().numpy()
        return [
            Prediction(*np.divmod(row[task.test.positions], task.shape[1]))
            for row, task in zip(cells, tasks, strict=True)
        ]
