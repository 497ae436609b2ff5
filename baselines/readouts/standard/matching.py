"""Matching the patch tokens of two images, and keeping those that changed most. Nothing here is learned.

In tensor shapes, `kept` is the number of tokens that are kept. Positions and distances are in patches.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, layer_norm, normalize

from compbench.baselines.encoders.layout import grid_side
from compbench.baselines.readouts.batches import EPS

MAX_GRID_SIDE = 32  # Matching is quadratic in the number of patches, so finer grids are pooled to this.
KEPT_SHARE = 3 / 16  # The fraction of each image's tokens that is kept.
VARIANCE_FLOOR = 1e-3  # This fraction of the mean variance is added to each channel's before standardising.

NEAREST_TEMPERATURE = 0.03  # The softmax temperature for matching over the whole image.
LOCAL_TEMPERATURE, LOCAL_RADIUS = 0.1, 0.5  # The same for matching near an expected position, and the window's radius.
MOTION_RADII = 2.4, 1.6, 0.8, 0.8, 0.5, 0.5  # In each round of the fit, matches with a larger residual count little.
MOTION_RIDGE = 1e-3

# |x| of a standard normal x has a mean of 0.8 and a deviation of 0.6, so these roughly standardise it.
MAGNITUDE_SCALE, MAGNITUDE_OFFSET = 1.6, 1.3
N_STATISTICS = 4
MAX_DISPLACEMENT, DISPLACEMENT_SCALE = 0.25, 6  # A fraction of the image's side, scaled to the other statistics' range.
SALIENCE_FLOOR = 0.01
MAX_STATISTIC, STATISTIC_CENTRE = 2, 0.5
STATISTIC_GAIN = 20.0  # Lets the four statistics compete with hundreds of channels.

_MIN_LOGIT = -40.0  # Below this, softmax gives denormal numbers, which are very slow on a CPU.


class SalientTokens(NamedTuple):
    """The tokens of a pair that the `standard` readout reads.

    Attributes:
        tokens: The standardised tokens, which the router reads, of shape (…, kept, channels).
        evidence: How each token changed, which the MLP reads: the magnitude of the change in each channel, then the
            match statistics. Its shape is (…, kept, channels + N_STATISTICS).
        salience: How much each token changed, as shares that add up to 1, of shape (…, kept).
    """

    tokens: Tensor
    evidence: Tensor
    salience: Tensor


class _Standardised(NamedTuple):
    """Standardised tokens, split into direction and length.

    Attributes:
        directions: Unit vectors, of shape (pairs, patches, channels).
        distinctness: Each token's distance from its image's mean token, relative to the average distance, of shape
            (pairs, patches). It is higher on objects than on the floor.
    """

    directions: Tensor
    distinctness: Tensor


def changed_tokens(source: Tensor, edited: Tensor, *, match: bool = True) -> SalientTokens:
    """Compare a source image with each of its edits in both directions, and keep the tokens that changed most.

    Args:
        source: The source image's tokens, of shape (1, patches, channels).
        edited: The edited images' tokens, of shape (pairs, patches, channels).
        match: If False, each token is compared with the one at the same position, and the match statistics are 0.

    Returns:
        For each pair, the tokens that are kept from the source, followed by as many from the edited image.
    """
    first, second = _standardise(source), _standardise(edited)
    first = _Standardised(*(each.expand_as(other) for each, other in zip(first, second, strict=True)))
    similarity = first.directions @ second.directions.mT
    forward, backward = _softmax(similarity / NEAREST_TEMPERATURE), _softmax(similarity.mT / NEAREST_TEMPERATURE)
    mutual = forward * backward.mT
    sides = (
        _changes_from(first, second, similarity, forward, mutual.sum(dim=2), match),
        _changes_from(second, first, similarity.mT, backward, mutual.sum(dim=1), match),
    )
    tokens, evidence, salience = (torch.cat(parts, dim=1) for parts in zip(*sides, strict=True))
    return SalientTokens(tokens, evidence, normalize(salience, p=1, dim=1, eps=EPS))


def single_image_tokens(tokens: Tensor) -> SalientTokens:
    """Keep the most distinct tokens of each image in (images, patches, channels), as many as a pair would have.

    With no change to describe, a token's evidence is the token itself, and its match statistics are 0.
    """
    directions, distinctness = _standardise(tokens)
    salience, kept = distinctness.square().topk(2 * math.ceil(KEPT_SHARE * directions.shape[1]))
    standardised = _take(directions, kept) * directions.shape[-1] ** 0.5
    evidence = torch.nn.functional.pad(standardised, (0, N_STATISTICS))
    return SalientTokens(standardised, evidence, normalize(salience, p=1, dim=1, eps=EPS))


def _standardise(tokens: Tensor) -> _Standardised:
    """Apply LayerNorm, then standardise each channel within its image, to remove an encoder's scale and outliers."""
    side = grid_side(tokens.shape[1], "the encoder")
    if side > MAX_GRID_SIDE:
        tokens = adaptive_avg_pool2d(tokens.mT.reshape(len(tokens), -1, side, side), MAX_GRID_SIDE).flatten(2).mT
    tokens = layer_norm(tokens, tokens.shape[-1:])
    tokens -= tokens.mean(dim=1, keepdim=True)
    variance = tokens.square().mean(dim=1, keepdim=True)
    tokens *= (variance + VARIANCE_FLOOR * variance.mean(dim=2, keepdim=True) + EPS).rsqrt()
    norms = tokens.norm(dim=-1).clamp(min=EPS)
    return _Standardised(tokens.div_(norms[..., None]), norms / norms.mean(dim=1, keepdim=True))


def _changes_from(
    own: _Standardised, other: _Standardised, similarity: Tensor, nearest: Tensor, confidence: Tensor, match: bool
) -> SalientTokens:
    """Find each token's counterpart in the other image, and keep the tokens that differ most from theirs.

    Args:
        own: The image whose tokens are kept.
        other: The other image of the pair.
        similarity: The cosine of each own token with each other token, of shape (pairs, patches, patches).
        nearest: The softmax of `similarity` over the other image, which gives soft nearest neighbours.
        confidence: How mutual each token's nearest neighbour is, of shape (pairs, patches).
        match: Whether to look for counterparts near where the camera's motion takes each token.
    """
    n_patches, n_channels = own.directions.shape[1:]
    side = math.isqrt(n_patches)
    axis = torch.arange(side, device=similarity.device) - (side - 1) / 2
    positions = torch.cartesian_prod(axis, axis)
    matched = nearest @ positions  # Where each token's nearest neighbours are: (pairs, patches, 2).
    if match:
        expected = _fit_motion(positions, matched, confidence * own.distinctness**4)
        # A Gaussian window around the expected position, up to a constant that softmax ignores.
        log_window = (expected @ positions.T - positions.square().sum(dim=1) / 2) / LOCAL_RADIUS**2
        counterparts = normalize(
            _softmax(log_window.add_(similarity, alpha=1 / LOCAL_TEMPERATURE)) @ other.directions, dim=-1
        )
    else:
        expected, counterparts = positions.expand_as(matched), other.directions
    change = counterparts - own.directions
    is_in_view = expected.abs().amax(dim=-1) < side / 2
    energy = change.norm(dim=-1).square() * own.distinctness.square() * is_in_view
    # An edit changes neighbouring tokens together, and a chance mismatch does not.
    neighbourhood_energy = avg_pool2d(energy.view(-1, side, side), 3, 1, 1).flatten(1)
    salience, kept = (energy * neighbourhood_energy).sqrt().topk(math.ceil(KEPT_SHARE * n_patches))

    # The sign of a channel's change flips with the direction of the edit, so only its magnitude is evidence.
    magnitudes = normalize(_take(change, kept), dim=-1).abs_()
    magnitudes.mul_(MAGNITUDE_SCALE * n_channels**0.5).sub_(MAGNITUDE_OFFSET)
    # The squared distance to the most similar token anywhere in the other image, which is small after a move.
    mismatch = (2 - 2 * similarity.amax(dim=-1)).clamp(min=0).gather(1, kept)
    displacement = (_take(matched - expected, kept).norm(dim=-1) / side).clamp(max=MAX_DISPLACEMENT)
    statistics = torch.stack(
        [salience.sqrt(), mismatch.sqrt(), mismatch / (salience + SALIENCE_FLOOR), DISPLACEMENT_SCALE * displacement],
        dim=-1,
    )
    statistics = match * STATISTIC_GAIN * (statistics.clamp(max=MAX_STATISTIC) - STATISTIC_CENTRE)
    evidence = torch.cat([magnitudes, statistics], dim=-1)
    return SalientTokens(_take(own.directions, kept) * n_channels**0.5, evidence, salience)


def _fit_motion(positions: Tensor, matched: Tensor, confidence: Tensor) -> Tensor:
    """Fit an affine motion to the matches by iteratively reweighted least squares, and return the moved positions.

    `positions` is (patches, 2), `confidence` is (pairs, patches), and `matched` and the result are (pairs, patches, 2).
    """
    design = torch.nn.functional.pad(positions / positions.max(), (0, 1), value=1)
    ridge, shifts, weights = MOTION_RIDGE * torch.eye(3, device=positions.device), matched - positions, confidence
    for radius in MOTION_RADII:
        weighted = (design * weights[..., None]).mT
        fitted = design @ torch.linalg.solve(weighted @ design + ridge, weighted @ shifts)
        weights = confidence / (1 + (shifts - fitted).square().sum(dim=-1) / radius**2) ** 2
    moved: Tensor = positions + fitted
    return moved


def _softmax(logits: Tensor) -> Tensor:
    """Take the softmax over the last dimension, in place."""
    weights = logits.sub_(logits.amax(dim=-1, keepdim=True)).clamp_(min=_MIN_LOGIT).exp_()
    return weights.div_(weights.sum(dim=-1, keepdim=True))


def _take(values: Tensor, kept: Tensor) -> Tensor:
    """Select the tokens at `kept`, (pairs, kept), from values of shape (pairs, patches, …)."""
    return values[torch.arange(len(kept), device=kept.device)[:, None], kept]
