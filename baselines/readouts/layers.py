"""Layers that hold a separate set of weights for each fit, along their first dimension."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from compbench.baselines.readouts.task import Task

POSITION_GAIN = 10.0
"""Scales position biases. Adam moves all weights about equally, and one bias competes with hundreds of channels."""
SUPPORT_EXPONENT = 3.0
"""Sharpens each support slot's share of the change. A ViT spreads an edit widely, so even the right share is modest."""
MIN_SHARE = 1e-6
"""Keeps the logarithm of a support slot's share finite."""


class Initialiser:
    """Creates the parameters of a stack of fits, and holds the sizes that their layers need.

    Each fit's weights are drawn from its own seed, so they do not depend on which other fits are in the stack.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self._generators = [torch.Generator().manual_seed(task.seed) for task in tasks]
        self.n_supports, self.n_operations = tasks[0].shape
        self.n_patches, self.n_channels = tasks[0].train.features.token_shape

    def normal(self, *shape: int, std: float) -> nn.Parameter:
        """Return a parameter of shape (fits, *shape), drawn from a normal distribution."""
        return nn.Parameter(torch.stack([std * torch.randn(shape, generator=each) for each in self._generators]))

    def zeros(self, *shape: int) -> nn.Parameter:
        """Return a parameter of shape (fits, *shape), filled with zeros."""
        return nn.Parameter(torch.zeros(len(self._generators), *shape))


class Linear(nn.Module):
    """A linear layer for each fit. Its weights start with a standard deviation of `gain / sqrt(n_inputs)`."""

    def __init__(self, init: Initialiser, n_inputs: int, n_outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = init.normal(n_inputs, n_outputs, std=gain * n_inputs**-0.5)
        self.bias = init.zeros(1, n_outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (fits, …, n_inputs) to (fits, …, n_outputs). An input that all fits share has 1 in place of `fits`."""
        rows = inputs.flatten(1, -2).expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias, rows, self.weight).view(len(rows), *inputs.shape[1:-1], -1)


class Mlp(nn.Sequential):
    """An MLP with one hidden layer for each fit."""

    def __init__(self, init: Initialiser, n_inputs: int, n_hidden: int, n_outputs: int) -> None:
        super().__init__(Linear(init, n_inputs, n_hidden), nn.GELU(), Linear(init, n_hidden, n_outputs, gain=0.1))


class Head(nn.Module):
    """The trained part of a readout, which gives each pair a logit for each cell of the grid."""

    def forward(self, batch: Any, progress: float) -> tuple[Tensor, Tensor | None]:
        """Compute the logits of a batch, for all fits.

        Args:
            batch: Whatever the readout's `batches` returns, by default a `Batch`.
            progress: The fraction of training that is done. It is 1 at test time.

        Returns:
            Logits of shape (fits, scenes, pairs, supports, operations), and either None or a routing of shape
            (fits, scenes, supports, patches), which the loss encourages to use every support slot.
        """
        raise NotImplementedError
