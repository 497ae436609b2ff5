"""Point estimates, with 95% confidence intervals that cover the sampling of both test scenes and training seeds.

An interval is `value ± margin`, clipped to the metric's range, where

    margin² = t(n − 1)² · B + t(dof)² · max(0, V − S)

- t(k) is the 97.5th percentile of Student's t with k degrees of freedom, and n is the number of groups of scenes.
- B is the bootstrap mean squared error of the estimate. Whole groups are resampled, and the fits are held fixed.
- V is the estimated variance of the mean over seeds, with `dof` degrees of freedom.
- S is the part of V that is due to the interaction of seeds and scenes. B contains it already, so it is subtracted.

A bootstrap of both seeds and scenes would count that interaction three times, and yet be too narrow with few seeds.
`tests/benchmark/test_estimates.py` checks the coverage by simulation.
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
TOLERANCE = 1e-12  # Scores that differ only by floating-point rounding count as equal.

_N_UNIFORM_LEVELS = 2**16  # Each Poisson count is drawn from 16 bits of a hash.
_MAX_POISSON_COUNT = 16
_N_NULL_SIMULATIONS = 1_000
_NULL_QUANTILE = 0.99

Resamples = NDArray[np.float64]
"""Values of a metric. Along the last axis, 0 is the test set itself and 1 to `N_RESAMPLES` are the resamples."""


class Estimate(msgspec.Struct, frozen=True):
    """A point estimate and its 95% confidence interval."""

    value: float
    interval: tuple[float, float]


def resample_weights(groups: Sequence[str]) -> NDArray[np.uint8]:
    """Return how often each group occurs in each resample, as an array of shape (groups, 1 + N_RESAMPLES).

    This is a Poisson bootstrap: each count is an independent Poisson(1) draw. The draws are seeded by the group's name
    alone, so any two results are paired on the groups that they share, and independent on the others. The first column
    is all 1, and stands for the test set itself.
    """
    uniform = (np.arange(_N_UNIFORM_LEVELS) + 0.5) / _N_UNIFORM_LEVELS
    inverse_cdf = np.searchsorted(pdtr(np.arange(_MAX_POISSON_COUNT), 1.0), uniform).astype(np.uint8)
    weights = np.ones((len(groups), 1 + N_RESAMPLES), np.uint8)
    for row, name in zip(weights, groups, strict=True):
        row[1:] = inverse_cdf[np.frombuffer(hashlib.shake_128(name.encode()).digest(2 * N_RESAMPLES), "<u2")]
    return weights


class SeedNoise(NamedTuple):
    """The variance that the choice of training seeds adds to an estimate.

    Attributes:
        variance: The estimated variance of the mean over seeds, on this test set (V in the module's docstring).
        shared: The part of `variance` that is due to the interaction of seeds and scenes (S).
        dof: The degrees of freedom of `variance`.
    """

    variance: float = 0.0
    shared: float = 0.0
    dof: float = 1.0

    @property
    def squared_margin(self) -> float:
        """The seeds' contribution to the squared margin, t(dof)² · max(0, V − S)."""
        return _t_quantile(self.dof) ** 2 * max(0.0, self.variance - self.shared)

    def scaled(self, weight: float) -> SeedNoise:
        """Return the seed noise of the estimate multiplied by `weight`."""
        return SeedNoise(weight**2 * self.variance, weight**2 * self.shared, self.dof)


@dataclass(frozen=True, eq=False)
class FoldResamples:
    """The resampled values of one metric on one fold.

    Attributes:
        mean: The mean over all the fold's fits.
        repeats: A row for each distinct fit, in the order of their seeds. Identical fits are one repeat.
    """

    mean: Resamples
    repeats: Resamples


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The estimated sampling distribution of one metric.

    Attributes:
        resamples: The metric on the test set, and then on each resample.
        n_groups: The number of groups of scenes that were resampled.
        seed_noise: The variance that is due to the training seeds.
    """

    resamples: Resamples
    n_groups: int
    seed_noise: SeedNoise

    @property
    def value(self) -> float:
        """The point estimate, which is the metric on the whole test set."""
        return float(self.resamples[0])

    @cached_property
    def margin(self) -> float:
        """Half the width of the interval before clipping. It is infinite with fewer than two groups.

        Deviations are taken from the point estimate and not from the resamples' mean, so the bootstrap's bias counts
        too. That matters when a slot map rests on a tie, which nearly every resample breaks.
        """
        if self.n_groups < 2:
            return math.inf
        deviations = self.resamples[1:] - self.resamples[0]
        scenes_squared_margin = _t_quantile(self.n_groups - 1) ** 2 * (deviations @ deviations) / len(deviations)
        return math.sqrt(scenes_squared_margin + self.seed_noise.squared_margin)

    def interval(self, lowest: float = 0.0) -> tuple[float, float]:
        """Return the confidence interval of a metric that lies between `lowest` and 1.

        The bootstrap finds no variance when all n groups agree, but n groups cannot rule out a rarer kind of scene. So
        on a range of 0 to 1 the lower end is at most (ALPHA / 2)^(1 / n), which is the Clopper–Pearson bound for n
        successes in n trials, and the upper end is at least 1 minus that. For another range the bounds are rescaled.
        """
        bound = (1 - lowest) * (1 - (ALPHA / 2) ** (1 / self.n_groups))
        low, high = min(self.value - self.margin, 1 - bound), max(self.value + self.margin, lowest + bound)
        return max(lowest, low), min(1.0, high)

    def estimate(self, lowest: float = 0.0) -> Estimate:
        """Return the value and the confidence interval of a metric that lies between `lowest` and 1."""
        return Estimate(self.value, self.interval(lowest))


def mean_over_folds(folds: Sequence[FoldResamples], n_groups: int) -> Bootstrap:
    """Return the distribution of a metric's unweighted mean over folds that share one test set.

    Repeats are matched across folds by the order of their seeds. A fold with a single repeat adds no seed noise.
    """
    noise = _seed_noise([fold.repeats for fold in folds if len(fold.repeats) > 1]).scaled(1 / len(folds))
    return Bootstrap(np.mean([fold.mean for fold in folds], axis=0), n_groups, noise)


def mean_over_datasets(datasets: Sequence[tuple[Hashable, Sequence[FoldResamples], int]]) -> Bootstrap:
    """Return the distribution of a metric's unweighted mean over datasets.

    Each dataset is given as the origin of its scenes, its folds and its number of groups. Repeats are matched across
    datasets of the same origin, as they are across folds, and are otherwise independent. The smallest number of groups
    sets the bootstrap's degrees of freedom, which is conservative.
    """
    repeats_by_origin: defaultdict[Hashable, list[Resamples]] = defaultdict(list)
    for origin, folds, _ in datasets:
        repeats_by_origin[origin] += [fold.repeats / len(folds) for fold in folds if len(fold.repeats) > 1]
    return Bootstrap(
        np.mean([np.mean([fold.mean for fold in folds], axis=0) for _, folds, _ in datasets], axis=0),
        min(n_groups for *_, n_groups in datasets),
        _independent_sum(map(_seed_noise, repeats_by_origin.values())).scaled(1 / len(datasets)),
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
    weights[:, ~weights.any(axis=0)] = 1  # An empty resample is replaced by the whole sample.
    resamples = by_seed @ weights / weights.sum(axis=0)
    return mean_over_folds([FoldResamples(resamples.mean(axis=0), resamples)], len(set(groups))).estimate(lowest)


def difference(first: Bootstrap, second: Bootstrap) -> Estimate:
    """Estimate `first` − `second`, for metrics between 0 and 1.

    The difference is taken within each resample, so it is paired by group of scenes. The seeds of the two methods are
    treated as independent.
    """
    noise = _independent_sum([first.seed_noise, second.seed_noise])
    return Bootstrap(first.resamples - second.resamples, min(first.n_groups, second.n_groups), noise).estimate(-1.0)


def significance(interval: tuple[float, float]) -> int:
    """Return 1 if the interval of a difference lies above 0, −1 if it lies below, and otherwise 0."""
    return (interval[0] > TOLERANCE) - (interval[1] < -TOLERANCE)


def _seed_noise(folds: Sequence[Resamples]) -> SeedNoise:
    """Estimate the seed noise of a sum of fold means. Each fold has a row for each of its R ≥ 2 repeats.

    The effect of a repeat is its deviation from the fold's mean divided by √(R(R − 1)), so that a fold's squared
    effects add up to the usual estimate s² / R of the variance of its mean. Of these estimates for the sum, the one
    with the widest margin is returned:

    1. The folds are independent, so their variances are added.
    2. Fits with the same seed are correlated, as when they share a randomly initialised encoder. The effects of each
       repeat are added over the folds before they are squared.
    3. As in 2, but with repeats matched by rank within each fold. Sorting inflates the variance even for independent
       fits, so this counts only if the inflation exceeds `_inflation_threshold`.

    Estimates 1 and 3 ignore the seeds' numbers, so renumbering seeds until their effects cancel in 2 gains nothing
    over them. For 2 and 3, the degrees of freedom are the variance-weighted harmonic mean of the folds' R − 1.
    """
    if not folds:
        return SeedNoise()
    effects = [(fold - fold.mean(axis=0)) / math.sqrt(len(fold) * (len(fold) - 1)) for fold in folds]
    by_fold = [_noise_from_effects(each, len(each) - 1) for each in effects]
    variances, dofs = np.array([(noise.variance, noise.dof) for noise in by_fold]).T
    dof = float(1 / np.average(1 / dofs, weights=variances if variances.any() else None))
    candidates = [_independent_sum(by_fold), _noise_from_effects(_sum_by_repeat(effects), dof)]

    by_rank = _sum_by_repeat([each[np.argsort(each[:, 0])] for each in effects])
    if by_rank[:, 0] @ by_rank[:, 0] > _inflation_threshold(tuple(map(len, folds))) * variances.sum() + TOLERANCE:
        candidates.append(_noise_from_effects(by_rank, dof))
    return max(candidates, key=lambda noise: noise.squared_margin)


def _sum_by_repeat(effects: Sequence[Resamples]) -> Resamples:
    """Add the folds' effects row by row. A fold with fewer repeats is padded with zeros."""
    total = np.zeros((max(map(len, effects)), effects[0].shape[1]))
    for each in effects:
        total[: len(each)] += each
    return total


def _noise_from_effects(effects: Resamples, dof: float) -> SeedNoise:
    """Return V as the sum of squared effects on the test set, and S as their summed bootstrap variances."""
    return SeedNoise(float(effects[:, 0] @ effects[:, 0]), float(effects[:, 1:].var(axis=1).sum()), dof)


@cache
def _inflation_threshold(n_repeats: tuple[int, ...]) -> float:
    """Return the 99th percentile of the factor by which matching repeats by rank inflates the variance.

    It is simulated under the null hypothesis of independent normal fits of equal variance, for folds with these numbers
    of repeats.
    """
    rng = np.random.default_rng(0)
    fits = [np.sort(rng.normal(size=(count, _N_NULL_SIMULATIONS)), axis=0) for count in n_repeats]
    effects = [(each - each.mean(axis=0)) / math.sqrt(len(each) * (len(each) - 1)) for each in fits]
    independent = sum(np.square(each).sum(axis=0) for each in effects)
    return float(np.quantile(np.square(_sum_by_repeat(effects)).sum(axis=0) / independent, _NULL_QUANTILE))


def _independent_sum(noises: Iterable[SeedNoise]) -> SeedNoise:
    """Return the seed noise of a sum of independent estimates, with Satterthwaite's degrees of freedom."""
    variance = shared = denominator = 0.0
    for noise in noises:
        variance, shared = variance + noise.variance, shared + noise.shared
        denominator += noise.variance**2 / noise.dof
    return SeedNoise(variance, shared, variance**2 / denominator if denominator else 1.0)


def _t_quantile(dof: float) -> float:
    """Return the 1 − ALPHA / 2 quantile of Student's t."""
    return float(stdtrit(dof, 1 - ALPHA / 2))
