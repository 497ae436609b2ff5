"""Four probes of what information a token holds."""

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

RIDGE = 1e-2
MIN_TOKENS = 10


class Probes(msgspec.Struct, frozen=True):
    """The probes' results on one kind of token, normal or outlier.

    Attributes:
        tokens: The number of test tokens.
        neighbour_cosine: The mean cosine between a token's patch embedding and those of its neighbours.
        position_accuracy: How often a linear probe predicts the token's position.
        position_distance: That probe's mean error, in patches.
        pixel_error: The root mean square error of a linear reconstruction of the patch, on a scale of 0 to 255.
        cell_accuracy: How often a linear probe predicts the pair's cell from the token.
    """

    tokens: int
    neighbour_cosine: float
    position_accuracy: float
    position_distance: float
    pixel_error: float
    cell_accuracy: float


def run_probes(
    tokens: Tensor, patch_embeddings: Tensor, pixels: Tensor, cells: Tensor, kinds: dict[str, Tensor], side: int
) -> dict[str, Probes | None]:
    """Fit the probes on the first two thirds of the images, and test them on the rest.

    As in the paper, all tokens share the probes for position and pixels, and each kind has its own for the class.

    Args:
        tokens: The tokens, of shape (images, patches, channels).
        patch_embeddings: The embedding of each patch before the first block.
        pixels: The pixels of each patch, of shape (images, patches, values).
        cells: The cell of each image, which serves as its class.
        kinds: For each kind of token, a mask of shape (images, patches).
        side: The side of the grid of patches.

    Returns:
        The results for each kind, or None if it has too few training or test tokens.
    """
    is_train = (torch.arange(len(tokens)) < 2 * len(tokens) // 3)[:, None].expand(tokens.shape[:2])
    positions, classes = torch.arange(side**2).expand(tokens.shape[:2]), cells[:, None].expand(tokens.shape[:2])
    predicted = _ridge(tokens, one_hot(positions[is_train]), is_train).argmax(dim=-1)
    distance = torch.hypot(
        (predicted // side - positions // side).float(), (predicted % side - positions % side).float()
    )
    error = (_ridge(tokens, pixels[is_train], is_train) - pixels).square().mean(dim=-1)
    cosine = _neighbour_cosine(patch_embeddings, side)

    def probes_of(kind: Tensor) -> Probes | None:
        train, test = kind & is_train, kind & ~is_train
        if min(train.sum(), test.sum()) < MIN_TOKENS:
            return None
        is_correct = _ridge(tokens, one_hot(classes[train]), train).argmax(dim=-1) == classes
        means = (float(each[test].float().mean()) for each in (cosine, distance == 0, distance, error, is_correct))
        neighbour_cosine, position_accuracy, position_distance, squared_error, cell_accuracy = means
        return Probes(
            int(test.sum()), neighbour_cosine, position_accuracy, position_distance, squared_error**0.5, cell_accuracy
        )

    return {name: probes_of(kind) for name, kind in kinds.items()}


def _ridge(tokens: Tensor, targets: Tensor, train: Tensor) -> Tensor:
    """Fit a ridge regression on the tokens that the mask `train` selects, and return its predictions for all tokens."""
    inputs, targets = tokens[train], targets.float()
    mean, offset = inputs.mean(dim=0), targets.mean(dim=0)
    inputs = inputs - mean
    gram = (inputs.T @ inputs).double()
    penalty = (RIDGE * gram.diagonal().mean() + torch.finfo(torch.float32).tiny) * torch.eye(len(gram))
    weights: Tensor = torch.linalg.solve(gram + penalty, (inputs.T @ (targets - offset)).double()).float()
    return tokens @ weights + (offset - mean @ weights)


def _neighbour_cosine(embeddings: Tensor, side: int) -> Tensor:
    """Return each patch's mean cosine with its four neighbours, of shape (images, patches)."""
    unit = normalize(embeddings.float(), dim=-1).reshape(len(embeddings), side, side, -1)
    across, down = (unit[:, :, 1:] * unit[:, :, :-1]).sum(dim=-1), (unit[:, 1:] * unit[:, :-1]).sum(dim=-1)
    total, count = torch.zeros(2, len(unit), side, side)
    for cosines, *ends in ((across, np.s_[..., 1:], np.s_[..., :-1]), (down, np.s_[:, 1:], np.s_[:, :-1])):
        for end in ends:
            total[end] += cosines
            count[end] += 1
    return torch.flatten(total / count, 1)
