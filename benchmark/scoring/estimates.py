"""Estimates with confidence intervals that cover two sources of noise: the test scenes and the training seeds.

Resampling seeds as well as scenes would count the noise that the two share three times, yet be too narrow with few
seeds. So groups of scenes are bootstrapped, and the variance between seeds beyond that is added with Student's t.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtr, stdtrit

N_RESAMPLES = 1_000
ALPHA = 0.05
TOLERANCE = 1e-12  # Scores that differ only by the order of a sum are equal.

Resamples = NDArray[np.float64]
"""Along its last axis: a metric on the whole test set, and then on each bootstrap resample."""


class Estimate(msgspec.Struct, frozen=True):
    """A value and its 95% confidence interval."""

    value: float
    interval: tuple[float, float]


def resample_weights(groups: Sequence[str]) -> NDArray[np.uint8]:
    """Return how often each group occurs in each resample, as an array of shape (groups, 1 + N_RESAMPLES).

    This is a Poisson bootstrap in which a group's counts depend only on its name. Any two results are therefore
    paired on the groups that they share, and independent on the others. The first column is the test set itself.
    """
    counts = np.searchsorted(pdtr(np.arange(16), 1.0), (np.arange(2**16) + 0.5) / 2**16).astype(np.uint8)
    weights = np.ones((len(groups), 1 + N_RESAMPLES), np.uint8)
    for row, name in zip(weights, groups, strict=True):
        row[1:] = counts[np.frombuffer(hashlib.shake_128(name.encode()).digest(2 * N_RESAMPLES), "<u2")]
    return weights


class SeedNoise(NamedTuple):
    """The variance that the choice of seeds gives an estimate."""

    variance: float = 0.0
    shared: float = 0.0
    """The part of `variance` that comes from which scenes were tested, and that the bootstrap already has."""
    dof: float = 1.0

    @property
    def squared_margin(self) -> float:
        return _t(self.dof) ** 2 * max(0.0, self.variance - self.shared)

    def scaled(self, weight: float) -> "SeedNoise":
        return SeedNoise(weight**2 * self.variance, weight**2 * self.shared, self.dof)


@dataclass(frozen=True, eq=False)
class FoldResamples:
    """One metric on one fold."""

    mean: Resamples
    """The mean over all the fold's fits."""
    repeats: Resamples
    """A row for each distinct fit, in the order of their seeds."""


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The sampling distribution of one metric."""

    resamples: Resamples
    n_groups: int
    seed_noise: SeedNoise

    @property
    def value(self) -> float:
        return float(self.resamples[0])

    @cached_property
    def margin(self) -> float:
        """Half the width of the confidence interval, before the metric's range is taken into account."""
        if self.n_groups < 2:
            return math.inf
        # Deviations are from the value, not from the resamples' mean: a map that rests on a tie shifts nearly all.
        shifts = self.resamples[1:] - self.resamples[0]
        return math.sqrt(_t(self.n_groups - 1) ** 2 * (shifts @ shifts) / len(shifts) + self.seed_noise.squared_margin)

    def interval(self, lowest: float = 0.0) -> tuple[float, float]:
        """Return the confidence interval of a metric that lies between `lowest` and 1."""
        # The bootstrap sees no variance when every group agrees, but n groups cannot rule out a kind of scene that
        # is rarer than about 4 in n. This is the Clopper-Pearson bound for n successes in n trials.
        unseen = (1 - lowest) * (1 - (ALPHA / 2) ** (1 / self.n_groups))
        low, high = min(self.value - self.margin, 1 - unseen), max(self.value + self.margin, lowest + unseen)
        return max(lowest, low), min(1.0, high)

    def estimate(self, lowest: float = 0.0) -> Estimate:
        return Estimate(self.value, self.interval(lowest))


def mean_over_folds(folds: Sequence[FoldResamples], n_groups: int) -> Bootstrap:
    """Average a metric over folds whose seeds correspond: the lowest seed of each is one repeat, and so on."""
    noise = _seed_noise([fold.repeats for fold in folds if len(fold.repeats) > 1]).scaled(1 / len(folds))
    return Bootstrap(np.mean([fold.mean for fold in folds], axis=0), n_groups, noise)


def mean_over_datasets(datasets: Sequence[tuple[Hashable, Sequence[FoldResamples], int]]) -> Bootstrap:
    """Average a metric over datasets, each given as the origin of its scenes, its folds and its number of groups.

    Seeds correspond between datasets of the same origin, as they do between folds, and are independent otherwise.
    """
    related: defaultdict[Hashable, list[Resamples]] = defaultdict(list)
    for origin, folds, _ in datasets:
        related[origin] += [fold.repeats / len(folds) for fold in folds if len(fold.repeats) > 1]
    return Bootstrap(
        np.mean([np.mean([fold.mean for fold in folds], axis=0) for _, folds, _ in datasets], axis=0),
        min(n_groups for *_, n_groups in datasets),
        _independent_sum(map(_seed_noise, related.values())).scaled(1 / len(datasets)),
    )


def mean_over_scenes(
    values: NDArray[np.floating | np.bool_], groups: Sequence[str] | None = None, lowest: float = 0.0
) -> Estimate:
    """Estimate the mean of a measurement that is made once on each scene.

    Args:
        values: An array of shape (scenes,) or (seeds, scenes).
        groups: The name of each scene's group. By default the scenes are independent.
        lowest: The lowest possible value. The highest is 1.
    """
    by_seed = np.atleast_2d(values).astype(np.float64)
    groups = groups or [str(scene) for scene in range(by_seed.shape[1])]
    weights = resample_weights(groups)
    weights[:, ~weights.any(axis=0)] = 1
    resamples = by_seed @ weights / weights.sum(axis=0)
    return mean_over_folds([FoldResamples(resamples.mean(axis=0), resamples)], len(set(groups))).estimate(lowest)


def difference(first: Bootstrap, second: Bootstrap) -> Estimate:
    """Estimate `first` − `second`. Their scenes are paired, and their seeds are not."""
    noise = _independent_sum([first.seed_noise, second.seed_noise])
    return Bootstrap(first.resamples - second.resamples, min(first.n_groups, second.n_groups), noise).estimate(-1.0)


def significance(interval: tuple[float, float]) -> int:
    """Return 1 if the interval of a difference lies above 0, −1 if it lies below, and otherwise 0."""
    return (interval[0] > TOLERANCE) - (interval[1] < -TOLERANCE)


def _seed_noise(folds: Sequence[Resamples]) -> SeedNoise:
    """Estimate the seed noise of a sum over folds, each of which has a row for each of its repeats.

    Fits with the same seed may share more than a number, such as a randomly initialised encoder, so a repeat's
    effects are added up over the folds before they are squared. Seeds are only labels, though, and could be shuffled
    until the effects cancel. Two estimates that ignore the labels guard against that, and the largest is used.
    """
    if not folds:
        return SeedNoise()
    effects = [(fold - fold.mean(axis=0)) / math.sqrt(len(fold) * (len(fold) - 1)) for fold in folds]
    alone = [_noise_of(each, len(each) - 1) for each in effects]
    variances, dofs = np.array([(noise.variance, noise.dof) for noise in alone]).T
    dof = float(1 / np.average(1 / dofs, weights=variances if variances.any() else None))
    candidates = [_independent_sum(alone), _noise_of(_add_by_repeat(effects), dof)]

    # If the folds' sorted effects agree far better than chance, the seeds share an effect whatever their labels.
    by_rank = _add_by_repeat([each[np.argsort(each[:, 0])] for each in effects])
    if by_rank[:, 0] @ by_rank[:, 0] > _chance_agreement(tuple(map(len, folds))) * variances.sum() + TOLERANCE:
        candidates.append(_noise_of(by_rank, dof))
    return max(candidates, key=lambda noise: noise.squared_margin)


def _add_by_repeat(effects: Sequence[Resamples]) -> Resamples:
    total = np.zeros((max(map(len, effects)), effects[0].shape[1]))
    for each in effects:
        total[: len(each)] += each
    return total


def _noise_of(effects: Resamples, dof: float) -> SeedNoise:
    return SeedNoise(float(effects[:, 0] @ effects[:, 0]), float(effects[:, 1:].var(axis=1).sum()), dof)


@cache
def _chance_agreement(repeats: tuple[int, ...]) -> float:
    """Return the 99th percentile, for independent fits, of how much adding their sorted effects inflates variance."""
    rng = np.random.default_rng(0)
    fits = [np.sort(rng.normal(size=(count, N_RESAMPLES)), axis=0) for count in repeats]
    effects = [(each - each.mean(axis=0)) / math.sqrt(len(each) * (len(each) - 1)) for each in fits]
    apart = sum(np.square(each).sum(axis=0) for each in effects)
    return float(np.quantile(np.square(_add_by_repeat(effects)).sum(axis=0) / apart, 0.99))


def _independent_sum(noises: Iterable[SeedNoise]) -> SeedNoise:
    variance = shared = spread = 0.0
    for noise in noises:
        variance, shared = variance + noise.variance, shared + noise.shared
        spread += noise.variance**2 / noise.dof
    return SeedNoise(variance, shared, variance**2 / spread if spread else 1.0)  # Satterthwaite's approximation.


def _t(dof: float) -> float:
    return float(stdtrit(dof, 1 - ALPHA / 2))
