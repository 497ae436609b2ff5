"""SO-OPF, and the dense carrier that it is compared with. In subscripts, f is the fit and s the support slot."""

import torch
from torch import Tensor, nn

from compbench.baselines.readouts.batches import TINY, Batch
from compbench.baselines.readouts.layers import POSITION_GAIN, Head, Initialiser, Mlp

HIDDEN_UNITS = 64
FIRST_TEMPERATURE = 2.0
SHARPNESS = 3.0  # A ViT spreads an edit over all its patches, so even the right slot has only a modest share.


class Router(nn.Module):
    """Shares each patch out among the support slots, from the source's token and its position. It sees no mask."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.queries = draw.normal(draw.supports, draw.channels, std=0.1 * draw.channels**-0.5)
        self.positions = draw.zeros(draw.supports, draw.patches)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(batch).softmax(dim=2)

    def logits(self, batch: Batch) -> Tensor:
        return torch.einsum("fsd,bnd->bfsn", self.queries, batch.source) + POSITION_GAIN * self.positions


def _pool(routing: Tensor, values: Tensor) -> Tensor:
    """Sum (b, n, p, …) over each slot's patches, to (f, b, s, p, …), in one product for all fits."""
    pooled = routing.flatten(1, 2) @ values.flatten(2)
    return pooled.view(*routing.shape[:3], *values.shape[2:]).transpose(0, 1)


class SoOpf(Head):
    """Energy = the slot's share of the salience, sharpened, × the posterior over operations within the slot."""

    def __init__(self, draw: Initialiser, router: type[Router] = Router) -> None:
        super().__init__()
        self.router = router(draw)
        self.operation = Mlp(draw, draw.channels, HIDDEN_UNITS, draw.operations)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Tensor]:
        routing = self.router(batch)
        salience = _pool(routing, batch.salience)[..., None] + 1e-6
        direction = _pool(routing, batch.salient_direction) / salience
        temperature = FIRST_TEMPERATURE ** (1 - progress)
        log_posterior = (self.operation(direction) / temperature).log_softmax(dim=-1)
        return (SHARPNESS * salience.log() + log_posterior).transpose(2, 3), routing.transpose(0, 1)


class Dense(Head):
    """Each operation pools its own weighting of the squared channels, with no competition between them."""

    GAIN = 60.0  # Weights must spread far for a few channels to outweigh the rest.

    def __init__(self, draw: Initialiser) -> None:
        super().__init__()
        self.router = Router(draw)
        self.channels = draw.normal(draw.channels, draw.operations, std=0.01)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Tensor]:
        routing = self.router(batch)
        weights = nn.functional.softplus(self.GAIN * self.channels)
        energy = torch.einsum("fbspd,fdo->fbpso", _pool(routing, batch.channel_salience), weights)
        return SHARPNESS * (energy + TINY).log(), routing.transpose(0, 1)
