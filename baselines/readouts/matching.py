"""Matching the patch tokens of two images, and keeping those that changed most. Nothing here is learned.

In shapes, p is the pair, n the patch, k a kept token and d the channel.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, layer_norm, normalize

from compbench.baselines.features.patches import grid_side
from compbench.baselines.readouts.batches import TINY

MAX_GRID_SIDE = 32  # Matching is quadratic in the number of patches, so finer grids are pooled to this.
KEPT_SHARE = 3 / 16
NEAREST_TEMPERATURE, LOCAL_TEMPERATURE = 0.03, 0.1
LOCAL_RADIUS = 0.5  # Lengths are in patches.
FIT_RADII = 2.4, 1.6, 0.8, 0.8, 0.5, 0.5  # Matches that lie further from the fitted motion than this lose their say.
MAX_DISPLACEMENT = 0.25  # Of the image's side.
STATISTIC_GAIN = 20.0  # Lets the four statistics count against hundreds of channels.
N_STATISTICS = 4
_MIN_LOGIT = -40.0  # Below this, softmax gives denormal numbers, which are very slow on a CPU.


class SalientTokens(NamedTuple):
    """The tokens of a pair that a readout looks at."""

    tokens: Tensor
    """Standardised tokens, which say what is there: (…, k, d)."""
    evidence: Tensor
    """What happened to each: (…, k, d + N_STATISTICS)."""
    salience: Tensor
    """How much each one changed, as shares that add up to 1: (…, k)."""


class _Tokens(NamedTuple):
    directions: Tensor
    """Unit vectors: (p, n, d)."""
    distinctness: Tensor
    """How far each token is from the image's mean, relative to the others: (p, n). Objects are further than floors."""


def changed_tokens(source: Tensor, edited: Tensor, *, match: bool = True) -> SalientTokens:
    """Compare a source image's tokens, (1, n, d), with those of its edits, (p, n, d), in both directions.

    Without `match`, a token is simply compared with the one in the same place.
    """
    first, second = _standardised(source), _standardised(edited)
    first = _Tokens(*(each.expand_as(other) for each, other in zip(first, second, strict=True)))
    similarity = first.directions @ second.directions.mT
    forward, backward = _softmax(similarity / NEAREST_TEMPERATURE), _softmax(similarity.mT / NEAREST_TEMPERATURE)
    mutual = forward * backward.mT
    sides = (
        _one_direction(first, second, similarity, forward, mutual.sum(dim=2), match),
        _one_direction(second, first, similarity.mT, backward, mutual.sum(dim=1), match),
    )
    tokens, evidence, salience = (torch.cat(parts, dim=1) for parts in zip(*sides, strict=True))
    return SalientTokens(tokens, evidence, normalize(salience, p=1, dim=1, eps=TINY))


def single_image_tokens(tokens: Tensor) -> SalientTokens:
    """Keep as many of one image's most distinct tokens as a pair would have, each as its own evidence."""
    directions, distinctness = _standardised(tokens)
    salience, kept = distinctness.square().topk(2 * math.ceil(KEPT_SHARE * directions.shape[1]))
    standardised = _take(directions, kept) * directions.shape[-1] ** 0.5
    evidence = torch.nn.functional.pad(standardised, (0, N_STATISTICS))
    return SalientTokens(standardised, evidence, normalize(salience, p=1, dim=1, eps=TINY))


def _standardised(tokens: Tensor) -> _Tokens:
    """Normalise each token, and then each channel within its image, so that no encoder's scale or outliers matter."""
    side = grid_side(tokens.shape[1], "the encoder")
    if side > MAX_GRID_SIDE:
        tokens = adaptive_avg_pool2d(tokens.mT.reshape(len(tokens), -1, side, side), MAX_GRID_SIDE).flatten(2).mT
    tokens = layer_norm(tokens, tokens.shape[-1:])
    tokens -= tokens.mean(dim=1, keepdim=True)
    variance = tokens.square().mean(dim=1, keepdim=True)
    tokens *= (variance + 1e-3 * variance.mean(dim=2, keepdim=True) + TINY).rsqrt()
    norms = tokens.norm(dim=-1).clamp(min=TINY)
    return _Tokens(tokens.div_(norms[..., None]), norms / norms.mean(dim=1, keepdim=True))


def _one_direction(
    own: _Tokens, other: _Tokens, similarity: Tensor, nearest: Tensor, confidence: Tensor, match: bool
) -> SalientTokens:
    """Find each token's counterpart in the other image, near where the camera's motion would take it."""
    patches, channels = own.directions.shape[1:]
    side = math.isqrt(patches)
    axis = torch.arange(side, device=similarity.device) - (side - 1) / 2
    places = torch.cartesian_prod(axis, axis)
    found = nearest @ places
    if match:
        expected = _fit_motion(places, found, confidence * own.distinctness**4)
        # The squared distance to each place, apart from a term that softmax ignores.
        closeness = (expected @ places.T - places.square().sum(dim=1) / 2) / LOCAL_RADIUS**2
        counterparts = normalize(
            _softmax(closeness.add_(similarity, alpha=1 / LOCAL_TEMPERATURE)) @ other.directions, dim=-1
        )
    else:
        expected, counterparts = places.expand_as(found), other.directions
    change = counterparts - own.directions
    energy = change.norm(dim=-1).square() * own.distinctness.square() * (expected.abs().amax(dim=-1) < side / 2)
    # An edit changes neighbouring tokens together, and a chance mismatch does not.
    salience, kept = (
        (energy * avg_pool2d(energy.view(-1, side, side), 3, 1, 1).flatten(1))
        .sqrt()
        .topk(math.ceil(KEPT_SHARE * patches))
    )
    # Which way a channel changes depends on the direction of the edit, so only its size is evidence.
    sizes = normalize(_take(change, kept), dim=-1).abs_().mul_(1.6 * channels**0.5).sub_(1.3)
    mismatch = (2 - 2 * similarity.amax(dim=-1)).clamp(min=0).gather(1, kept)
    displacement = (_take(found - expected, kept).norm(dim=-1) / side).clamp(max=MAX_DISPLACEMENT)
    statistics = torch.stack([salience.sqrt(), mismatch.sqrt(), mismatch / (salience + 0.01), 6 * displacement], dim=-1)
    evidence = torch.cat([sizes, match * STATISTIC_GAIN * (statistics.clamp(max=2) - 0.5)], dim=-1)
    return SalientTokens(_take(own.directions, kept) * channels**0.5, evidence, salience)


def _fit_motion(places: Tensor, found: Tensor, confidence: Tensor) -> Tensor:
    """Fit an affine motion to the matches by iteratively reweighted least squares, and apply it to the places."""
    design = torch.nn.functional.pad(places / places.max(), (0, 1), value=1)
    ridge, shifts, weights = 1e-3 * torch.eye(3, device=places.device), found - places, confidence
    for radius in FIT_RADII:
        weighted = (design * weights[..., None]).mT
        fitted = design @ torch.linalg.solve(weighted @ design + ridge, weighted @ shifts)
        weights = confidence / (1 + (shifts - fitted).square().sum(dim=-1) / radius**2) ** 2
    moved: Tensor = places + fitted
    return moved


def _softmax(logits: Tensor) -> Tensor:
    """Take the softmax over the last dimension, in place."""
    weights = logits.sub_(logits.amax(dim=-1, keepdim=True)).clamp_(min=_MIN_LOGIT).exp_()
    return weights.div_(weights.sum(dim=-1, keepdim=True))


def _take(values: Tensor, kept: Tensor) -> Tensor:
    return values[torch.arange(len(kept), device=kept.device)[:, None], kept]
