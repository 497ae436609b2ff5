"""The paper's comparison readouts that have no router."""

import torch
from torch import Tensor

from compbench.baselines.readouts.batches import Batch
from compbench.baselines.readouts.layers import POSITION_GAIN, Head, Initialiser, Linear, Mlp

HIDDEN_UNITS = 128
BILINEAR_RANK = 8
N_QUERIES = 4


class AxisProbes(Head):
    """The `linear` readout: a linear probe for each axis, on `Batch.summary`.

    A cell's logit is the sum of its support's and its operation's.
    """

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.support = Linear(init, 2 * init.n_channels, init.n_supports, gain=0.1)
        self.operation = Linear(init, 2 * init.n_channels, init.n_operations, gain=0.1)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        summary = batch.summary[None]
        return self.support(summary)[..., :, None] + self.operation(summary)[..., None, :], None


class Bilinear(Head):
    """The `bilinear` readout: a cell's logit is the dot product of a support vector and an operation vector.

    Both vectors are linear in `Batch.summary`.
    """

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.support = Linear(init, 2 * init.n_channels, init.n_supports * BILINEAR_RANK, gain=0.3)
        self.operation = Linear(init, 2 * init.n_channels, init.n_operations * BILINEAR_RANK, gain=0.3)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        support, operation = (
            layer(batch.summary[None]).unflatten(-1, (-1, BILINEAR_RANK)) for layer in (self.support, self.operation)
        )
        return support @ operation.transpose(-1, -2) / BILINEAR_RANK**0.5, None


class FlatMlp(Head):
    """The `mlp` readout: an MLP on `Batch.summary`, with an independent output for each cell."""

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.shape = init.n_supports, init.n_operations
        self.cells = Mlp(init, 2 * init.n_channels, HIDDEN_UNITS, init.n_supports * init.n_operations)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        return self.cells(batch.summary[None]).unflatten(-1, self.shape), None


class AttentionProbe(Head):
    """The `attention` readout: attention pooling of LayerNorm(Δz), then a linear output for each cell.

    Each learned query has its own bias for each patch position.
    """

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.shape = init.n_supports, init.n_operations
        self.queries = init.normal(N_QUERIES, init.n_channels, std=init.n_channels**-0.5)
        self.position_biases = init.zeros(N_QUERIES, init.n_patches)
        self.cells = Linear(init, N_QUERIES * init.n_channels, init.n_supports * init.n_operations, gain=0.1)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, None]:
        tokens = batch.direction.transpose(1, 2).contiguous()  # (scenes, pairs, patches, channels)
        logits = torch.einsum("fqd,bpnd->bpfqn", self.queries, tokens) + POSITION_GAIN * self.position_biases
        pooled = torch.einsum("bpfqn,bpnd->fbpqd", logits.softmax(dim=-1), tokens)
        return self.cells(pooled.flatten(-2)).unflatten(-1, self.shape), None
