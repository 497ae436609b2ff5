"""Readouts with no router, to compare with."""

import torch
from torch import Tensor

from compbench.baselines.readouts.batches import Batch
from compbench.baselines.readouts.layers import POSITION_GAIN, Head, Initialiser, Linear, Mlp

HIDDEN_UNITS = 128
BILINEAR_RANK = 8
ATTENTION_QUERIES = 4


class AxisProbes(Head):
    """A linear probe for each axis. Their logits add, so each is trained as if alone."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.support = Linear(draw, 2 * draw.channels, draw.supports, gain=0.1)
        self.operation = Linear(draw, 2 * draw.channels, draw.operations, gain=0.1)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        summary = batch.summary[None]
        return self.support(summary)[..., :, None] + self.operation(summary)[..., None, :], None


class Bilinear(Head):
    """A cell's logit is the product of a vector for its support and one for its operation."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.support = Linear(draw, 2 * draw.channels, draw.supports * BILINEAR_RANK, gain=0.3)
        self.operation = Linear(draw, 2 * draw.channels, draw.operations * BILINEAR_RANK, gain=0.3)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        support, operation = (
            layer(batch.summary[None]).unflatten(-1, (-1, BILINEAR_RANK)) for layer in (self.support, self.operation)
        )
        return support @ operation.transpose(-1, -2) / BILINEAR_RANK**0.5, None


class FlatMlp(Head):
    """An output for each cell, with nothing to tie the cells of a row or a column together."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.shape = draw.supports, draw.operations
        self.cells = Mlp(draw, 2 * draw.channels, HIDDEN_UNITS, draw.supports * draw.operations)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        return self.cells(batch.summary[None]).unflatten(-1, self.shape), None


class AttentionProbe(Head):
    """Learned queries attend to the patches of LayerNorm(Δz) and their positions; then an output for each cell."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.shape = draw.supports, draw.operations
        self.queries = draw.normal(ATTENTION_QUERIES, draw.channels, std=draw.channels**-0.5)
        self.positions = draw.zeros(ATTENTION_QUERIES, draw.patches)
        self.cells = Linear(draw, ATTENTION_QUERIES * draw.channels, draw.supports * draw.operations, gain=0.1)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        tokens = batch.direction.transpose(1, 2).contiguous()
        attention = (torch.einsum("fqd,bpnd->bpfqn", self.queries, tokens) + POSITION_GAIN * self.positions).softmax(
            dim=-1
        )
        pooled = torch.einsum("bpfqn,bpnd->fbpqd", attention, tokens)
        return self.cells(pooled.flatten(-2)).unflatten(-1, self.shape), None
