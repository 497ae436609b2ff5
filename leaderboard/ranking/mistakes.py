"""Selection of test pairs that a submission got wrong, to show on its page."""

from typing import NamedTuple

import numpy as np

from compbench.benchmark.scoring.by_name import ScoredAnswers
from compbench.benchmark.scoring.by_slot import ScoredFits

NO_VALUE = "(none)"


class Mistake(NamedTuple):
    """A test pair that a fit got wrong.

    Attributes:
        position: The pair's index in the test split.
        label: The name of the true cell.
        prediction: The name of the predicted cell, with `NO_VALUE` for an axis on which no value was predicted.
        is_held_out: Whether the true cell is held out in the fit's fold.
    """

    position: int
    label: str
    prediction: str
    is_held_out: bool


class FoldMistakes(NamedTuple):
    """The mistakes of one fit.

    Attributes:
        held_out: The name of the fit's fold.
        seed: The fit's seed.
        n_wrong_held_out: The number of wrong predictions on held-out cells.
        n_wrong_seen: The number of wrong predictions on seen cells.
        shown: The mistakes that were picked to be shown.
    """

    held_out: str
    seed: int
    n_wrong_held_out: int
    n_wrong_seen: int
    shown: list[Mistake]


def find_mistakes(scored: ScoredFits | ScoredAnswers, n_per_fold: int) -> list[FoldMistakes]:
    """Pick up to `n_per_fold` mistakes of each fold's first seed, those on held-out cells first."""
    dataset, positions = scored.submission.dataset, scored.submission.positions
    grid, cells = dataset.grid, dataset.test_labels.cells[positions]
    names = (*grid.supports, NO_VALUE), (*grid.operations, NO_VALUE)
    folds: dict[str, FoldMistakes] = {}
    for fit, predictions in zip(scored.submission.fits, scored.mapped_predictions, strict=True):
        if fit.fold in folds:
            continue
        is_wrong = (np.array(predictions) != np.unravel_index(cells, grid.shape)).any(axis=0)
        is_held_out = np.isin(cells, fit.held_out_cells)
        # Test shards follow the order of the scenes, so without shuffling every fold would show the same few.
        rng = np.random.default_rng(len(folds))
        wrong_held_out = rng.permutation(np.flatnonzero(is_wrong & is_held_out)).tolist()
        wrong_seen = rng.permutation(np.flatnonzero(is_wrong & ~is_held_out)).tolist()
        shown = []
        for pair in (wrong_held_out + wrong_seen)[:n_per_fold]:
            prediction = "-".join(axis[predicted[pair]] for axis, predicted in zip(names, predictions, strict=True))
            shown.append(Mistake(int(positions[pair]), grid.cells[cells[pair]], prediction, bool(is_held_out[pair])))
        folds[fit.fold] = FoldMistakes(fit.fold, fit.seed, len(wrong_held_out), len(wrong_seen), shown)
    return list(folds.values())


def sample_mistakes(scored: ScoredFits | ScoredAnswers, n_mistakes: int) -> list[Mistake]:
    """Pick up to `n_mistakes` mistakes on different pairs, spread over the folds, those on held-out cells first."""
    folds = find_mistakes(scored, n_mistakes)
    order = np.random.default_rng(0).permutation(len(folds)).tolist()
    shown = [folds[index].shown for index in order]
    interleaved = [mistakes[turn] for turn in range(n_mistakes) for mistakes in shown if turn < len(mistakes)]
    distinct: dict[int, Mistake] = {}
    for mistake in sorted(interleaved, key=lambda mistake: not mistake.is_held_out):
        distinct.setdefault(mistake.position, mistake)
    return list(distinct.values())[:n_mistakes]
