"""The training losses.

Each loss has the shape (fits,), and depends only on the pairs that the fit has labels for. The arguments are:

    log_cells  (fits, scenes, pairs, supports, operations)  the log-posterior over cells
    log_q      (fits, labels, cells)                        log Q, the assignment of flat labels to cells
    log_prior  (fits, 1, cells)                             the log-prior over cells
    labels     (fits, scenes, pairs)                        flat labels, or `UNLABELLED`
    routing    (fits, scenes, supports, patches)            each patch's distribution over the support slots
"""

import math

import torch
from torch import Tensor

from compbench.baselines.readouts.batches import EPS, UNLABELLED

USAGE_WEIGHT = 0.1
ENHANCED_WEIGHT = 0.1


def cell_log_prior(log_q: Tensor, unseen_weight: float) -> Tensor:
    """Return the unnormalised log-prior over cells: the mass that Q gives each, or `unseen_weight` if it has none.

    This is logit adjustment. Without it, the model would learn never to predict the held-out cell.
    """
    mass = log_q.exp().sum(dim=1, keepdim=True)
    return (mass + unseen_weight * (1 - mass).relu()).log()


def cell_log_posterior(logits: Tensor, log_prior: Tensor) -> Tensor:
    """Return `log_cells`, from a head's logits of the same shape. The prior is used only in training."""
    return (logits.flatten(-2) + log_prior[:, None]).log_softmax(dim=-1).view_as(logits)


def base_loss(log_cells: Tensor, log_q: Tensor, log_prior: Tensor, labels: Tensor, routing: Tensor | None) -> Tensor:
    """Return the cross-entropy of the flat labels, plus a term that keeps a router using all its support slots."""
    log_label_given_cell = log_q - log_prior  # Labels that Q assigns to one cell split its probability.
    rows = log_label_given_cell.take_along_dim(labels.clamp(min=0).flatten(1)[..., None], dim=1)
    log_likelihood = (log_cells.flatten(1, 2).flatten(2) + rows).logsumexp(dim=-1).view_as(labels)
    loss = -_mean_over_labelled(log_likelihood, labels)
    return loss if routing is None else loss + USAGE_WEIGHT * _imbalance(routing.mean(dim=(1, 3)))


def enhanced_loss(log_cells: Tensor, log_q: Tensor, labels: Tensor, label_operations: Tensor) -> Tensor:
    """Return the paper's four auxiliary losses, added up and weighted.

    Localisation is the entropy over support slots. Assignment balance penalises cells that hold more than one label.
    Axis balance keeps every slot in use. Injectivity penalises two operations that share a slot, so it needs axis
    labels: `label_operations` is the true operation of each flat label, of shape (fits, labels).
    """
    cells = log_cells.exp()
    supports, operations = cells.sum(dim=-1), cells.sum(dim=-2)
    localisation = _mean_over_labelled(-(supports * (supports + EPS).log()).sum(dim=-1), labels)
    assignment_balance = (log_q.exp().sum(dim=1) - 1).relu().square().sum(dim=-1)
    axis_balance = _imbalance(_mean_over_labelled(supports, labels))
    axis_balance = axis_balance + _imbalance(_mean_over_labelled(operations, labels))

    true_operations = label_operations.take_along_dim(labels.clamp(min=0).flatten(1), dim=1).view_as(labels)
    one_hot = torch.nn.functional.one_hot(true_operations, operations.shape[-1]) * (labels != UNLABELLED)[..., None]
    # The mean distribution over operation slots for each true operation t: (fits, operations, operations).
    confusion = torch.einsum("fbpt,fbpo->fto", one_hot.float(), operations) / one_hot.sum(dim=(1, 2))[..., None]
    injectivity = (confusion @ confusion.transpose(1, 2)).triu(diagonal=1).sum(dim=(1, 2))
    return ENHANCED_WEIGHT * (localisation + assignment_balance + axis_balance + injectivity)


def _mean_over_labelled(values: Tensor, labels: Tensor) -> Tensor:
    """Average (fits, scenes, pairs, …) over the pairs that each fit has labels for, to (fits, …)."""
    is_labelled = (labels != UNLABELLED).view(*labels.shape, *[1] * (values.ndim - 3))
    return values.where(is_labelled, 0).sum(dim=(1, 2)) / is_labelled.sum(dim=(1, 2))


def _imbalance(shares: Tensor) -> Tensor:
    """Return KL(uniform ‖ shares) over the last dimension, which grows without bound as any share nears zero."""
    return -(shares + EPS).log().mean(dim=-1) - math.log(shares.shape[-1])
