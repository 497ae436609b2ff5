"""SO-OPF, and the `dense` readout, which keeps SO-OPF's router and replaces its posterior over operations."""

import torch
from torch import Tensor, nn

from compbench.baselines.readouts.batches import EPS, Batch
from compbench.baselines.readouts.layers import MIN_SHARE, POSITION_GAIN, SUPPORT_EXPONENT, Head, Initialiser, Mlp

HIDDEN_UNITS = 64
INITIAL_TEMPERATURE = 2.0  # The temperature of the operation's softmax is annealed from this to 1.


class Router(nn.Module):
    """Softly assigns each patch to a support slot, from the source's token and its position. It sees no mask."""

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.queries = init.normal(init.n_supports, init.n_channels, std=0.1 * init.n_channels**-0.5)
        self.position_biases = init.zeros(init.n_supports, init.n_patches)

    def forward(self, batch: Batch) -> Tensor:
        """Return each patch's distribution over the support slots, of shape (scenes, fits, supports, patches)."""
        return self.logits(batch).softmax(dim=2)

    def logits(self, batch: Batch) -> Tensor:
        """Return the routing before its softmax over the supports."""
        return torch.einsum("fsd,bnd->bfsn", self.queries, batch.source) + POSITION_GAIN * self.position_biases


def _pool(routing: Tensor, values: Tensor) -> Tensor:
    """Sum values over the patches of each support slot, in one matrix product for all fits.

    `values` is (scenes, patches, pairs, …), and the result is (fits, scenes, supports, pairs, …).
    """
    pooled = routing.flatten(1, 2) @ values.flatten(2)
    return pooled.view(*routing.shape[:3], *values.shape[2:]).transpose(0, 1)


class SoOpf(Head):
    """The paper's readout, in which one factor says where the change is and another says what it is.

    A cell's energy is its support slot's share of ‖Δz‖², raised to `SUPPORT_EXPONENT`, times the posterior of its
    operation. An MLP that all support slots share computes that posterior from the slot's mean LayerNorm(Δz).
    """

    def __init__(self, init: Initialiser, router: type[Router] = Router) -> None:
        super().__init__()
        self.router = router(init)
        self.operation = Mlp(init, init.n_channels, HIDDEN_UNITS, init.n_operations)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Tensor]:
        routing = self.router(batch)
        shares = _pool(routing, batch.salience)[..., None] + MIN_SHARE  # (fits, scenes, supports, pairs, 1)
        direction = _pool(routing, batch.salient_direction) / shares  # (fits, scenes, supports, pairs, channels)
        temperature = INITIAL_TEMPERATURE ** (1 - progress)
        log_posterior = (self.operation(direction) / temperature).log_softmax(dim=-1)
        return (SUPPORT_EXPONENT * shares.log() + log_posterior).transpose(2, 3), routing.transpose(0, 1)


class Dense(Head):
    """The `dense` readout: a cell's energy is a weighted sum of Δz² over its support slot's patches and channels.

    Each operation has its own non-negative channel weights. Unlike in SO-OPF, no softmax makes the operations compete.
    """

    GAIN = 60.0  # The weights must grow far apart for a few channels to outweigh the rest.

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.router = Router(init)
        self.channel_weights = init.normal(init.n_channels, init.n_operations, std=0.01)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Tensor]:
        routing = self.router(batch)
        weights = nn.functional.softplus(self.GAIN * self.channel_weights)
        energy = torch.einsum("fbspd,fdo->fbpso", _pool(routing, batch.channel_salience), weights)
        return SUPPORT_EXPONENT * (energy + EPS).log(), routing.transpose(0, 1)
