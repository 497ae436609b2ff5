"""Choosing test pairs that a submission got wrong, to show on its page."""

from typing import NamedTuple

import numpy as np

from compbench.benchmark.scoring import ScoredFits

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


def find_mistakes(scored: ScoredFits, per_fold: int) -> list[FoldMistakes]:
    """Pick up to `per_fold` mistakes of each fold's first seed, those on held-out cells first."""
    dataset = scored.submission.dataset
    grid, cells = dataset.grid, dataset.answers.cells
    names = (*grid.supports, NO_VALUE), (*grid.operations, NO_VALUE)
    folds: dict[str, FoldMistakes] = {}
    for fit, (readings, _) in zip(scored.submission.fits, scored.details, strict=True):
        if fit.fold in folds:
            continue
        wrong = (np.array(readings) != np.unravel_index(cells, grid.shape)).any(axis=0)
        is_held = np.isin(cells, fit.held_out)
        # Test shards follow the order of the scenes, so without shuffling every fold would show the same few.
        rng = np.random.default_rng(len(folds))
        held, seen = (rng.permutation(np.flatnonzero(wrong & part)).tolist() for part in (is_held, ~is_held))
        shown = []
        for position in (held + seen)[:per_fold]:
            said = "-".join(axis[reading[position]] for axis, reading in zip(names, readings, strict=True))
            shown.append(Mistake(position, grid.cells[cells[position]], said, bool(is_held[position])))
        folds[fit.fold] = FoldMistakes(fit.fold, fit.seed, len(held), len(seen), shown)
    return list(folds.values())
