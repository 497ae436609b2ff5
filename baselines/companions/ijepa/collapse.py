"""Measuring whether an encoder's tokens have collapsed."""

import msgspec
import torch
from torch import Tensor


class CollapseMetrics(msgspec.Struct, frozen=True):
    """Three measures of representation collapse.

    Attributes:
        effective_rank: The exponential of the entropy of the centred tokens' singular values. Full collapse gives 1.
        mean_cosine: The mean cosine between two tokens. Full collapse gives 1.
        image_share: The share of the variance that position does not explain. Tokens that ignore the image give 0.
    """

    effective_rank: float
    mean_cosine: float
    image_share: float


def measure_collapse(tokens: Tensor) -> CollapseMetrics:
    """Measure the collapse of tokens of shape (images, patches, channels)."""
    tokens = tokens.cpu().double()
    flat = tokens.flatten(0, 1)
    values = torch.linalg.svdvals(flat - flat.mean(dim=0))
    total = flat.var(dim=0, correction=0).sum().clamp(min=1e-12)
    return CollapseMetrics(
        float(torch.special.entr(values / values.sum().clamp(min=1e-6)).sum().exp()),
        float(torch.nn.functional.normalize(flat).mean(dim=0).square().sum()),
        float(tokens.var(dim=0, correction=0).mean(dim=0).sum() / total),
    )
