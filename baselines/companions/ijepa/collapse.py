"""Whether an encoder's tokens have collapsed."""

import msgspec
import torch
from torch import Tensor


class Spread(msgspec.Struct, frozen=True):
    effective_rank: float
    """The exponential of the entropy of the centred tokens' singular values. Full collapse gives 1."""
    mean_cosine: float
    """Between any two tokens. Full collapse gives 1."""
    image_share: float
    """Of the variance, that which position does not explain. Tokens that ignore the image give 0."""


def spread_of(tokens: Tensor) -> Spread:
    """Of tokens of shape (images, patches, channels)."""
    tokens = tokens.cpu().double()
    flat = tokens.flatten(0, 1)
    values = torch.linalg.svdvals(flat - flat.mean(dim=0))
    total = flat.var(dim=0, correction=0).sum().clamp(min=1e-12)
    return Spread(
        float(torch.special.entr(values / values.sum().clamp(min=1e-6)).sum().exp()),
        float(torch.nn.functional.normalize(flat).mean(dim=0).square().sum()),
        float(tokens.var(dim=0, correction=0).mean(dim=0).sum() / total),
    )
