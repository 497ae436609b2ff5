"""Simulations: intervals cover the truth 93% to 97% of the time, and equals are seldom ranked apart."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

import compbench
from compbench.benchmark.answers import Answers
from compbench.benchmark.estimates import difference, mean_of_folds, scene_draws
from compbench.benchmark.folds import even_folds
from compbench.benchmark.grid import Grid
from compbench.leaderboard.ranking import tied_ranks

SCENES, FOLDS, SKILL = 100, 3, 0.6
# The spread, in probits, of scenes' difficulty, of a seed's luck in all its folds, and of one fit's luck.
REGIMES = {
    "noise alone": (0, 0, 0),
    "scenes": (1, 0, 0),
    "fits": (0.5, 0, 0.4),
    "seeds": (0.5, 0.3, 0),
    "all": (1, 0.1, 0.2),
}


def true_accuracy(spreads, skill=SKILL):
    return ndtr(skill / np.sqrt(1 + np.square(spreads).sum()))


def simulate(rng, difficulty, spreads, seeds, skill=SKILL):
    _, by_seed, by_fit = spreads
    luck = by_seed * rng.normal(size=(seeds, 1)) + by_fit * rng.normal(size=(FOLDS, seeds, 1))
    right = rng.random((FOLDS, seeds, SCENES)) < ndtr(skill + luck - difficulty)
    draws = right.reshape(-1, SCENES).astype(np.float32) @ scene_draws(SCENES).astype(np.float32) / SCENES
    return mean_of_folds([dict(enumerate(fold)) for fold in draws.reshape(FOLDS, seeds, 1, -1)], SCENES)[0]


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("regime", REGIMES)
def test_coverage_of_a_figure_and_of_a_paired_difference(regime, seeds):
    rng, spreads, covered = np.random.default_rng(0), REGIMES[regime], []
    truth, lead = true_accuracy(spreads), true_accuracy(spreads) - true_accuracy(spreads, 0.4)
    for _ in range(2000):
        difficulty = spreads[0] * rng.normal(size=SCENES)
        first, second = (simulate(rng, difficulty, spreads, seeds, skill) for skill in (SKILL, 0.4))
        gap = difference(first, second)
        covered.append((abs(first.value - truth) < first.margin(), abs(gap.value - lead) < gap.margin()))
    print(regime, seeds, np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


def test_coverage_through_the_whole_scorer():
    """With the maps worked out anew in each draw, and the harmonic mean."""
    rng, grid, covered = np.random.default_rng(0), Grid(("a", "b"), ("c", "d")), []
    scenes, cells = np.divmod(np.arange(4 * SCENES), 4)
    answers = Answers(grid, [str(number) for number in range(len(cells))], scenes, cells, [])
    dataset = SimpleNamespace(grid=grid, answers=answers, test_ids=answers.ids, name="", fingerprint="")
    dataset.held_out, dataset.fold_name = even_folds(grid, 1), str
    dataset.manifest = SimpleNamespace(is_random_split=False)
    held, seen = true_accuracy([1], 0.4), true_accuracy([1], 1.2)
    for _ in range(1500):
        difficulty, submission = rng.normal(size=SCENES)[scenes], compbench.Submission(dataset, "m")
        for held_out, name in enumerate(grid.cells):
            right = rng.random(len(cells)) < ndtr(np.where(cells == held_out, 0.4, 1.2) - difficulty)
            submission.add(
                name, answers.ids, *np.divmod(np.where(right, cells, (cells + rng.integers(1, 4, len(cells))) % 4), 2)
            )
        intervals = compbench.score(submission).intervals
        truths = {"injective": held, "seen": seen, "score": 2 * held * seen / (held + seen)}
        covered.append([intervals[metric][0] < truth < intervals[metric][1] for metric, truth in truths.items()])
    print("scorer", np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


@pytest.mark.parametrize("entries", [2, 20])
@pytest.mark.parametrize("regime", REGIMES)
def test_a_board_of_equals_is_seldom_split(regime, entries):
    rng, spreads, split = np.random.default_rng(1), REGIMES[regime], []
    for _ in range(4000 // entries):
        difficulty = spreads[0] * rng.normal(size=SCENES)
        split.append(max(tied_ranks([simulate(rng, difficulty, spreads, 3) for _ in range(entries)])) > 1)
    print(regime, entries, np.mean(split))
    assert np.mean(split) <= 0.07


def test_pairing_tells_apart_methods_whose_own_intervals_overlap():
    rng, spreads = np.random.default_rng(2), (2, 0, 0)
    difficulty = 2 * rng.normal(size=SCENES)
    better, worse = (simulate(rng, difficulty, spreads, 10, skill) for skill in (0.8, 0.6))
    assert better.interval()[0] < worse.value
    assert tied_ranks([worse, better]) == [2, 1]
