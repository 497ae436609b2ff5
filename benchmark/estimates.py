"""Figures with their uncertainty, from the test scenes and from the seeds.

Resampling seeds as well as scenes counts the noise that the two share three times, yet is too narrow when a few
seeds differ. So scenes are bootstrapped, and what the seeds vary beyond that is added with Student's t.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

DRAWS = 1_000
MISS_RATE = 0.05

Draws = NDArray[np.float64]
"""Along its last axis: a figure on the test set as it is, and then on each draw of the scenes."""


@lru_cache(maxsize=8)
def scene_draws(scenes: int) -> NDArray[np.uint8]:
    """How often each scene is in each draw. All submissions get the same draws, which pairs their comparisons."""
    rng = np.random.default_rng(scenes)
    weights = np.ones((scenes, 1 + DRAWS), np.uint8)
    for draw in range(1, 1 + DRAWS):
        weights[:, draw] = np.bincount(rng.integers(scenes, size=scenes), minlength=scenes)
    return weights


class Figure(msgspec.Struct, frozen=True):
    value: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Estimate:
    draws: Draws
    scenes: int
    seed_variance: float
    shared_variance: float
    """The part of `seed_variance` that comes from which scenes were tested, and that the draws already have."""
    seed_freedom: float

    @property
    def value(self) -> float:
        return float(self.draws[0])

    def margin(self, miss_rate: float = MISS_RATE) -> float:
        """Half the width of an interval that misses the true figure at this rate."""
        if self.scenes < 2:
            return math.inf
        freedoms, rates = [self.scenes - 1, self.seed_freedom, self.seed_freedom], [miss_rate, miss_rate, MISS_RATE]
        scene_t, seed_t, usual_t = stdtrit(freedoms, 1 - np.array(rates) / 2)
        # A few seeds can agree by luck, so the allowance for the shared part does not grow at stricter rates.
        seeds = max(0.0, seed_t**2 * self.seed_variance - usual_t**2 * self.shared_variance)
        return math.sqrt(scene_t**2 * self._scene_variance + seeds)

    def interval(self, lowest: float = -1.0) -> tuple[float, float]:
        margin = self.margin()
        return max(lowest, self.value - margin), min(1.0, self.value + margin)

    def figure(self, lowest: float = -1.0) -> Figure:
        return Figure(self.value, self.interval(lowest))

    @cached_property
    def _scene_variance(self) -> float:
        # About the figure itself, not the draws' mean: a map that rests on a tie shifts nearly every draw.
        shifts = self.draws[1:] - self.draws[0]
        return float(shifts @ shifts) / DRAWS * self.scenes / (self.scenes - 1)


def mean_of_folds(folds: Sequence[Mapping[int, Draws]], scenes: int) -> list[Estimate]:
    """Each fold has the draws of every metric for each of its seeds. Give an estimate for each metric.

    Fits with the same seed may share more than a number, such as a randomly initialised encoder, so a seed's
    effects are added up over the folds before they are squared.
    """
    means = [np.mean(list(fold.values()), axis=0) for fold in folds]
    overall = np.mean(means, axis=0)
    effects: defaultdict[int, Draws] = defaultdict(lambda: np.zeros_like(overall))
    repeated = [(fold, mean) for fold, mean in zip(folds, means, strict=True) if len(fold) > 1]
    for fold, mean in repeated:
        for seed, draws in fold.items():
            effects[seed] += (draws - mean) / (len(folds) * math.sqrt(len(fold) * (len(fold) - 1)))
    spreads = np.reshape(list(effects.values()), (-1, *overall.shape))
    variances, shared = (spreads[..., 0] ** 2).sum(axis=0), spreads[..., 1:].var(axis=-1).sum(axis=0)
    freedom = max(1, len(effects) - len({frozenset(fold) for fold, _ in repeated}))
    return [Estimate(draws, scenes, variances[n], shared[n], freedom) for n, draws in enumerate(overall)]


def mean_of_scenes(shares: NDArray[np.floating | np.bool_]) -> Figure:
    """Of a share that has one value for each scene."""
    draws = shares.astype(np.float64) @ scene_draws(len(shares)) / len(shares)
    return Estimate(draws, len(shares), 0, 0, 1).figure(0)


def weighted_sum(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Scenes are paired between the terms, and seeds are not."""
    variances = [(weight**2 * term.seed_variance, term.seed_freedom) for weight, term in terms]
    variance = sum(part for part, _ in variances)
    spread = sum(part**2 / freedom for part, freedom in variances)
    return Estimate(
        np.add.reduce([weight * term.draws for weight, term in terms]),
        min(term.scenes for _, term in terms),
        variance,
        sum(weight**2 * term.shared_variance for weight, term in terms),
        variance**2 / spread if spread else 1,  # Satterthwaite's approximation.
    )


def difference(first: Estimate, second: Estimate) -> Estimate:
    return weighted_sum([(1, first), (-1, second)])
