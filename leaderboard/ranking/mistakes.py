"""Choosing test pairs that a submission got wrong, to show on its page."""

from typing import NamedTuple

import numpy as np

from compbench.benchmark.scoring.by_name import ScoredAnswers
from compbench.benchmark.scoring.score import ScoredFits

NO_VALUE = "(none)"


class Mistake(NamedTuple):
    position: int
    """The position of the pair in the test split."""
    truth: str
    prediction: str
    is_held_out: bool


class FoldMistakes(NamedTuple):
    held_out: str
    seed: int
    wrong_held_out: int
    wrong_seen: int
    shown: list[Mistake]


def find_mistakes(scored: ScoredFits | ScoredAnswers, per_fold: int) -> list[FoldMistakes]:
    """Pick up to `per_fold` mistakes of each fold's first seed, those on held-out cells first."""
    dataset, positions = scored.submission.dataset, scored.submission.positions
    grid, cells = dataset.grid, dataset.test_labels.cells[positions]
    names = (*grid.supports, NO_VALUE), (*grid.operations, NO_VALUE)
    folds: dict[str, FoldMistakes] = {}
    for fit, readings in zip(scored.submission.fits, scored.readings, strict=True):
        if fit.fold in folds:
            continue
        wrong = (np.array(readings) != np.unravel_index(cells, grid.shape)).any(axis=0)
        is_held = np.isin(cells, fit.held_out_cells)
        # Test shards follow the order of the scenes, so without shuffling every fold would show the same few.
        rng = np.random.default_rng(len(folds))
        held, seen = (rng.permutation(np.flatnonzero(wrong & part)).tolist() for part in (is_held, ~is_held))
        shown = []
        for pair in (held + seen)[:per_fold]:
            said = "-".join(axis[reading[pair]] for axis, reading in zip(names, readings, strict=True))
            shown.append(Mistake(int(positions[pair]), grid.cells[cells[pair]], said, bool(is_held[pair])))
        folds[fit.fold] = FoldMistakes(fit.fold, fit.seed, len(held), len(seen), shown)
    return list(folds.values())


def sample_mistakes(scored: ScoredFits | ScoredAnswers, count: int) -> list[Mistake]:
    """Pick up to `count` mistakes on different pairs, spread over the folds, those on held-out cells first."""
    folds = find_mistakes(scored, count)
    order = np.random.default_rng(0).permutation(len(folds)).tolist()
    in_turn = [mistake for turn in range(count) for fold in order for mistake in folds[fold].shown[turn : turn + 1]]
    distinct: dict[int, Mistake] = {}
    for mistake in sorted(in_turn, key=lambda mistake: not mistake.is_held_out):
        distinct.setdefault(mistake.position, mistake)
    return list(distinct.values())[:count]
