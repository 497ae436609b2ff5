"""The four probes of what a token holds. Tokens are (images, patches, channels), and the later images are tested."""

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

RIDGE = 1e-2
MIN_TOKENS = 10


class Probes(msgspec.Struct, frozen=True):
    """For one kind of token."""

    tokens: int
    neighbour_cosine: float
    position_accuracy: float
    position_distance: float
    """In patches."""
    pixel_error: float
    """The root mean square, of 255."""
    cell_accuracy: float


def run_probes(
    tokens: Tensor, patch_embeddings: Tensor, pixels: Tensor, cells: Tensor, kinds: dict[str, Tensor], side: int
) -> dict[str, Probes | None]:
    """As in the paper, position and pixels have one probe for all tokens, and the class one for each kind.

    A kind with too few tokens on either side of the split gets None.
    """
    is_train = (torch.arange(len(tokens)) < 2 * len(tokens) // 3)[:, None].expand(tokens.shape[:2])
    places, classes = torch.arange(side**2).expand(tokens.shape[:2]), cells[:, None].expand(tokens.shape[:2])
    guessed = _ridge(tokens, one_hot(places[is_train]), is_train).argmax(dim=-1)
    distance = torch.hypot((guessed // side - places // side).float(), (guessed % side - places % side).float())
    error = (_ridge(tokens, pixels[is_train], is_train) - pixels).square().mean(dim=-1)
    cosine = _neighbour_cosine(patch_embeddings, side)

    def probes_of(kind: Tensor) -> Probes | None:
        train, test = kind & is_train, kind & ~is_train
        if min(train.sum(), test.sum()) < MIN_TOKENS:
            return None
        right = _ridge(tokens, one_hot(classes[train]), train).argmax(dim=-1) == classes
        means = (float(each[test].float().mean()) for each in (cosine, distance == 0, distance, error, right))
        neighbours, placed, off_by, squared_error, classified = means
        return Probes(int(test.sum()), neighbours, placed, off_by, squared_error**0.5, classified)

    return {name: probes_of(kind) for name, kind in kinds.items()}


def _ridge(tokens: Tensor, targets: Tensor, train: Tensor) -> Tensor:
    """Fit on the training tokens, and predict for all."""
    inputs, targets = tokens[train], targets.float()
    mean, offset = inputs.mean(dim=0), targets.mean(dim=0)
    inputs = inputs - mean
    gram = (inputs.T @ inputs).double()
    penalty = (RIDGE * gram.diagonal().mean() + torch.finfo(torch.float32).tiny) * torch.eye(len(gram))
    weights: Tensor = torch.linalg.solve(gram + penalty, (inputs.T @ (targets - offset)).double()).float()
    return tokens @ weights + (offset - mean @ weights)


def _neighbour_cosine(embeddings: Tensor, side: int) -> Tensor:
    unit = normalize(embeddings.float(), dim=-1).reshape(len(embeddings), side, side, -1)
    across, down = (unit[:, :, 1:] * unit[:, :, :-1]).sum(dim=-1), (unit[:, 1:] * unit[:, :-1]).sum(dim=-1)
    total, count = torch.zeros(2, len(unit), side, side)
    for cosines, *ends in ((across, np.s_[..., 1:], np.s_[..., :-1]), (down, np.s_[:, 1:], np.s_[:, :-1])):
        for end in ends:
            total[end] += cosines
            count[end] += 1
    return torch.flatten(total / count, 1)
