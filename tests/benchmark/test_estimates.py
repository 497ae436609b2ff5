"""Simulations that check the coverage of intervals, the false positive rate of comparisons, and their power."""

import functools
import itertools
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

import compbench
from compbench.benchmark.datasets.folds import balanced_folds
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.labels import Labels
from compbench.benchmark.scoring.estimates import (
    FoldResamples,
    difference,
    mean_over_datasets,
    mean_over_folds,
    mean_over_scenes,
    resample_weights,
    significance,
)
from compbench.leaderboard.ranking.boards import rank_entries
from compbench.leaderboard.ranking.entries import BaseEntry
from helpers import noisy, predicted

N_SCENES, N_FOLDS, SKILL = 100, 3, 0.6
# The standard deviations, in probits, of scene difficulty, of a seed's effect on all folds, and of one fit's effect.
REGIMES = {
    "noise alone": (0, 0, 0),
    "scenes": (1, 0, 0),
    "fits": (0.5, 0, 0.4),
    "seeds": (0.5, 0.3, 0),
    "all": (1, 0.1, 0.2),
}


def true_accuracy(spreads, skill=SKILL):
    return ndtr(skill / np.sqrt(1 + np.square(spreads).sum()))


@functools.cache
def scene_shares(origin):
    weights = resample_weights([f"{origin}/{scene}" for scene in range(N_SCENES)])
    return (weights / weights.sum(axis=0)).astype(np.float32)


def simulate_folds(rng, difficulty, spreads, n_seeds, skill=SKILL, origin="", by_seed=None):
    by_seed = rng.normal(size=(n_seeds, 1)) if by_seed is None else by_seed
    seed_effect = spreads[1] * by_seed + spreads[2] * rng.normal(size=(N_FOLDS, n_seeds, 1))
    right = rng.random((N_FOLDS, n_seeds, N_SCENES)) < ndtr(skill + seed_effect - difficulty)
    resamples = (right.reshape(-1, N_SCENES).astype(np.float32) @ scene_shares(origin)).astype(np.float64)
    return [FoldResamples(fold.mean(axis=0), fold) for fold in resamples.reshape(N_FOLDS, n_seeds, -1)]


def simulate(*arguments, **options):
    return mean_over_folds(simulate_folds(*arguments, **options), N_SCENES)


def covers(interval, truth):
    return interval[0] < truth < interval[1]


def width(result, metric="score"):
    return np.ptp(result.intervals[metric])


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("regime", REGIMES)
def test_coverage_of_a_score_and_of_a_paired_difference(regime, seeds):
    rng, spreads, covered = np.random.default_rng(0), REGIMES[regime], []
    truth, lead = true_accuracy(spreads), true_accuracy(spreads) - true_accuracy(spreads, 0.4)
    for _ in range(2000):
        difficulty = spreads[0] * rng.normal(size=N_SCENES)
        first, second = (simulate(rng, difficulty, spreads, seeds, skill) for skill in (SKILL, 0.4))
        covered.append((covers(first.interval(), truth), covers(difference(first, second).interval, lead)))
    print(regime, seeds, np.mean(covered, axis=0))
    # The floor that stops shuffled seeds from cancelling makes intervals from three seeds a little conservative.
    assert all(0.93 <= share <= (0.985 if seeds == 3 else 0.97) for share in np.mean(covered, axis=0))


@pytest.mark.parametrize("is_related", [True, False])
def test_coverage_of_a_suite_whose_datasets_share_their_scenes_and_seeds_or_do_not(is_related):
    rng, spreads, covered = np.random.default_rng(0), REGIMES["all"], []
    origins = "aaa" if is_related else "abc"
    for _ in range(1000):
        drawn = {origin: (rng.normal(size=N_SCENES), rng.normal(size=(3, 1))) for origin in origins}
        datasets = [
            (each, simulate_folds(rng, drawn[each][0], spreads, 3, origin=each, by_seed=drawn[each][1]), N_SCENES)
            for each in origins
        ]
        covered.append(covers(mean_over_datasets(datasets).interval(), true_accuracy(spreads)))
    print("suite", is_related, np.mean(covered))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@dataclass(eq=False)
class SimulatedDataset:
    """The labels of a 2 × 2 grid, in which each group has `copies` scenes."""

    copies: int
    grid: Grid = field(default_factory=lambda: Grid(("a", "b"), ("c", "d")))
    name = fingerprint = ""
    fold_name = str

    def __post_init__(self):
        scenes, cells = np.divmod(np.arange(4 * N_SCENES * self.copies), 4)
        names = [str(scene) for scene in range(N_SCENES * self.copies)]
        self.test_labels = Labels(self.grid, [str(number) for number in range(len(cells))], scenes, cells, names)
        self.test_ids, self.fold_cells = self.test_labels.ids, balanced_folds(self.grid, 1)
        self.manifest = SimpleNamespace(is_random_split=False, is_private=True, recipe={}, has_distractors=False)

    def answer_key(self):
        return SimpleNamespace(groups={name: str(int(name) // self.copies) for name in self.test_labels.scene_names})


@pytest.mark.parametrize("copies", [1, 3])
def test_coverage_through_the_whole_scorer(copies):
    """The maps are worked out anew in each resample. Copies of a scene have the same outcomes."""
    rng, dataset, covered = np.random.default_rng(0), SimulatedDataset(copies), []
    scenes, cells = np.divmod(np.arange(4 * N_SCENES), 4)
    held_out_accuracy, seen_accuracy = true_accuracy([1], 0.4), true_accuracy([1], 1.2)
    for _ in range(800):
        difficulty, submission = rng.normal(size=N_SCENES)[scenes], compbench.Submission(dataset, "m")
        for held_out_cell, name in enumerate(dataset.grid.cells):
            right = rng.random(len(cells)) < ndtr(np.where(cells == held_out_cell, 0.4, 1.2) - difficulty)
            predictions = np.where(right, cells, (cells + rng.integers(1, 4, len(cells))) % 4)
            submission.add(
                name, dataset.test_ids, *np.divmod(predictions.reshape(-1, 4).repeat(copies, axis=0).ravel(), 2)
            )
        intervals = compbench.score(submission).intervals
        truths = {
            "injective": held_out_accuracy,
            "seen": seen_accuracy,
            "score": 2 * held_out_accuracy * seen_accuracy / (held_out_accuracy + seen_accuracy),
        }
        covered.append([covers(intervals[metric], truth) for metric, truth in truths.items()])
    print("scorer", copies, np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


def ranked(bootstraps):
    fields = {"seeds": 3, "repeats": 3, "is_private": False, "about": {}}
    return rank_entries(
        [
            BaseEntry(
                method=str(number), score=each.value, interval=each.interval(), bootstrap=each, kind="trained", **fields
            )
            for number, each in enumerate(bootstraps)
        ]
    )


@pytest.mark.parametrize("regime", REGIMES)
def test_equals_are_seldom_told_apart(regime):
    rng, spreads, split = np.random.default_rng(1), REGIMES[regime], []
    for _ in range(100):
        difficulty = spreads[0] * rng.normal(size=N_SCENES)
        board = ranked([simulate(rng, difficulty, spreads, 3) for _ in range(10)])
        split.append(sum(len(entry.beaten_by) for entry in board) / 45)
    print(regime, np.mean(split))
    assert np.mean(split) <= 0.06


@pytest.mark.parametrize("regime", ["scenes", "all"])
def test_a_large_board_separates_its_entries_and_its_ranges_hold_their_true_ranks(regime):
    rng, spreads, skills = np.random.default_rng(3), REGIMES[regime], np.linspace(2.5, -1, 40)
    truths, separated, covered = true_accuracy(spreads, skills), [], []
    for _ in range(10):
        difficulty = spreads[0] * rng.normal(size=N_SCENES)
        board = ranked([simulate(rng, difficulty, spreads, 3, skill) for skill in skills])
        assert [entry.rank for entry in board] == sorted(entry.rank for entry in board)
        for entry in board:
            own = int(entry.method)
            assert entry.rank_range[0] <= entry.rank <= entry.rank_range[1]
            covered.append(entry.rank_range[0] <= own + 1 <= entry.rank_range[1])
            separated += [str(other) in entry.beaten_by for other in np.flatnonzero(truths > truths[own] + 0.15)]
    print(regime, "separated", np.mean(separated), "true rank in range", np.mean(covered))
    assert np.mean(separated) > 0.95
    assert np.mean(covered) > 0.95


def test_pairing_tells_apart_methods_whose_own_intervals_overlap():
    rng, spreads = np.random.default_rng(2), (2, 0, 0)
    difficulty = 2 * rng.normal(size=N_SCENES)
    better, worse = (simulate(rng, difficulty, spreads, 10, skill) for skill in (0.8, 0.6))
    assert better.interval()[0] < worse.value
    assert significance(difference(better, worse).interval) == 1


def resubmitted(submission, seeds_of):
    """Give each fit the seeds `seeds_of(fold's number, seed)`, and other names for its slots under each."""
    copy, dataset = compbench.Submission(submission.dataset, "copy"), submission.dataset
    for fit in submission.fits:
        for seed in seeds_of(list(dataset.fold_cells).index(fit.fold), fit.seed):
            copy.add(fit.fold, dataset.test_ids, (fit.support.codes + seed) % 3, fit.operation.codes, seed=seed)
    return compbench.score(copy)


@pytest.fixture(scope="module")
def unstable(dataset):
    """Each seed has its own accuracy, in all the folds."""
    accuracies = itertools.cycle([0.98, 0.9, 0.45])
    return predicted(dataset, lambda *given: noisy(next(accuracies))(*given), seeds=range(3))


def test_copies_of_fits_are_not_new_repeats(unstable):
    original, copied = compbench.score(unstable), resubmitted(unstable, lambda _, seed: range(seed * 5, seed * 5 + 5))
    assert (copied.repeats, len(copied.seeds["wall-hue"])) == (3, 15)
    assert copied.intervals["score"] == pytest.approx(original.intervals["score"])


@pytest.mark.parametrize("renumber", [lambda fold, seed: 10 * fold + seed, lambda fold, seed: (fold + seed) % 3])
def test_renumbering_seeds_does_not_narrow_an_interval(unstable, renumber):
    renumbered = resubmitted(unstable, lambda *fit: [renumber(*fit)])
    for metric in ("score", "seen"):
        assert width(renumbered, metric) == pytest.approx(width(compbench.score(unstable), metric))


def test_no_order_of_seeds_makes_their_noise_cancel():
    rng = np.random.default_rng(4)
    folds = simulate_folds(rng, 0, (0, 0, 1), 3)
    alone = sum(fold.repeats[:, 0].var(ddof=1) / 3 for fold in folds) / N_FOLDS**2
    for orders in itertools.product(itertools.permutations(range(3)), repeat=N_FOLDS):
        shuffled = [
            FoldResamples(fold.mean, fold.repeats[list(order)]) for fold, order in zip(folds, orders, strict=True)
        ]
        assert mean_over_folds(shuffled, N_SCENES).margin > 2 * np.sqrt(alone)


def test_a_perfect_score_on_six_scenes_is_not_certain():
    assert mean_over_scenes(np.ones(6)).interval == pytest.approx((0.5407, 1), abs=1e-4)
    assert mean_over_scenes(np.zeros(6)).interval == pytest.approx((0, 0.4593), abs=1e-4)
    assert mean_over_scenes(np.ones(18), list("abcdef") * 3) == mean_over_scenes(np.ones(6))
