"""Layers that hold a separate set of weights for each fit, along their first dimension."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from compbench.baselines.readouts.task import Task

POSITION_GAIN = 10.0  # Adam moves each weight alike, and a patch has one for its place against hundreds for its token.


class Initialiser:
    """Draws each fit's weights from its own seed, so they do not depend on which other fits there are."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self._generators = [torch.Generator().manual_seed(task.seed) for task in tasks]
        self.supports, self.operations = tasks[0].shape
        self.patches, self.channels = tasks[0].train.features.token_shape

    def normal(self, *shape: int, std: float) -> nn.Parameter:
        return nn.Parameter(torch.stack([std * torch.randn(shape, generator=each) for each in self._generators]))

    def zeros(self, *shape: int) -> nn.Parameter:
        return nn.Parameter(torch.zeros(len(self._generators), *shape))


class Linear(nn.Module):
    def __init__(self, draw: Initialiser, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = draw.normal(inputs, outputs, std=gain * inputs**-0.5)
        self.bias = draw.zeros(1, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """(fits, …, inputs) to (fits, …, outputs). An input that all fits share has 1 for `fits`."""
        rows = inputs.flatten(1, -2).expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias, rows, self.weight).view(len(rows), *inputs.shape[1:-1], -1)


class Mlp(nn.Sequential):
    def __init__(self, draw: Initialiser, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(Linear(draw, inputs, hidden), nn.GELU(), Linear(draw, hidden, outputs, gain=0.1))


class Head(nn.Module):
    """Scores the cells of the grid."""

    def forward(self, batch: Any, progress: float) -> tuple[Tensor, Tensor | None]:
        """Give logits of shape (fits, b, p, supports, operations), and any routing: (fits, b, supports, n).

        `batch` is whatever the readout's `batches` gives. `progress` runs from 0 to 1 over training,
        and is 1 afterwards.
        """
        raise NotImplementedError
