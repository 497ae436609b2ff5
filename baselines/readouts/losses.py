"""Each loss has a value for each fit, and depends only on the pairs that the fit has labels for."""

import math

import torch
from torch import Tensor

from compbench.baselines.readouts.batches import TINY, UNLABELLED

USAGE_WEIGHT = 0.1
ENHANCED_WEIGHT = 0.1


def log_prior(log_link: Tensor, unseen_weight: float) -> Tensor:
    """A cell is as frequent as labels claim it, and one that none claims is rare: (fits, 1, cells).

    Otherwise the model would have to explain that cell's absence itself, and would learn never to name it.
    """
    claimed = log_link.exp().sum(dim=1, keepdim=True)
    return (claimed + unseen_weight * (1 - claimed).relu()).log()


def cell_posterior(logits: Tensor, prior: Tensor) -> Tensor:
    """Log-probabilities of the cells, for training: (fits, b, p, supports, operations)."""
    return (logits.flatten(-2) + prior[:, None]).log_softmax(dim=-1).view_as(logits)


def core_loss(log_cells: Tensor, log_link: Tensor, prior: Tensor, labels: Tensor, routing: Tensor | None) -> Tensor:
    """Cross-entropy on the flat label, and a term that keeps every support slot in use."""
    label_given_cell = log_link - prior  # Labels that crowd into one cell have to share it.
    rows = label_given_cell.take_along_dim(labels.clamp(min=0).flatten(1)[..., None], dim=1)
    log_label = (log_cells.flatten(1, 2).flatten(2) + rows).logsumexp(dim=-1).view_as(labels)
    loss = -_mean_over_seen(log_label, labels)
    return loss if routing is None else loss + USAGE_WEIGHT * _unevenness(routing.mean(dim=(1, 3)))


def enhanced_loss(log_cells: Tensor, log_link: Tensor, labels: Tensor, label_operations: Tensor) -> Tensor:
    """Localisation, assignment balance, axis balance and operation injectivity. The last uses axis labels."""
    cells = log_cells.exp()
    supports, operations = cells.sum(dim=-1), cells.sum(dim=-2)
    localisation = _mean_over_seen(-(supports * (supports + TINY).log()).sum(dim=-1), labels)
    assignment_balance = (log_link.exp().sum(dim=1) - 1).relu().square().sum(dim=-1)
    axis_balance = _unevenness(_mean_over_seen(supports, labels)) + _unevenness(_mean_over_seen(operations, labels))

    true = label_operations.take_along_dim(labels.clamp(min=0).flatten(1), dim=1).view_as(labels)
    members = torch.nn.functional.one_hot(true, operations.shape[-1]) * (labels != UNLABELLED)[..., None]
    profiles = torch.einsum("fbpt,fbpo->fto", members.float(), operations) / members.sum(dim=(1, 2))[..., None]
    injectivity = (profiles @ profiles.transpose(1, 2)).triu(diagonal=1).sum(dim=(1, 2))
    return ENHANCED_WEIGHT * (localisation + assignment_balance + axis_balance + injectivity)


def _mean_over_seen(values: Tensor, labels: Tensor) -> Tensor:
    """(fits, b, p, …) to (fits, …)."""
    seen = (labels != UNLABELLED).view(*labels.shape, *[1] * (values.ndim - 3))
    return values.where(seen, 0).sum(dim=(1, 2)) / seen.sum(dim=(1, 2))


def _unevenness(shares: Tensor) -> Tensor:
    """KL(uniform ‖ shares): it grows without bound as any share nears zero."""
    return -(shares + TINY).log().mean(dim=-1) - math.log(shares.shape[-1])
