"""Choosing the test pairs of a quick sample, and the examples of a few-shot prompt."""

import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pairs
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest


def balanced_order(pairs: Pairs, seed: int) -> NDArray[np.intp]:
    """Order the pairs so that the first n, for any n, are spread evenly over the cells and over the scenes."""
    supports, operations = pairs.grid.shape
    cells, scenes = pairs.cells.tolist(), pairs.scenes.tolist()
    ranks = np.argsort([digest(seed, scene) for scene in sorted(set(scenes))]).tolist()
    scene_rank = dict(zip(sorted(set(scenes)), ranks, strict=True))
    rows, columns = (
        np.argsort([digest(seed, axis, value) for value in range(count)]).tolist()
        for axis, count in (("support", supports), ("operation", operations))
    )
    # Going along the grid's diagonals balances each axis too, even before every cell has had a turn.
    diagonals = [
        rows[row] * operations + columns[(row + shift) % operations]
        for shift in range(operations)
        for row in range(supports)
    ]
    turn_of = {cell: turn for turn, cell in enumerate(diagonals)}
    by_cell: dict[int, list[int]] = {}
    for position, cell in enumerate(cells):
        by_cell.setdefault(cell, []).append(position)
    keys: dict[int, tuple[int, int]] = {}
    for cell, positions in by_cell.items():
        turn = turn_of.get(cell, 0)  # The cells of a private test are hidden.
        start = turn * len(scene_rank) // len(by_cell)
        positions.sort(key=lambda position: (scene_rank[scenes[position]] - start) % len(scene_rank))
        keys |= {position: (round_number, turn) for round_number, position in enumerate(positions)}
    return np.array(sorted(keys, key=keys.__getitem__), np.intp)


def choose_examples(dataset: Dataset, shots: int, seed: int) -> dict[str, Pairs]:
    """Give each fold the first `shots` training pairs, in one balanced order, that it may see.

    Folds that skip none of these pairs get the same examples, and so can share their replies.
    """
    train = dataset.pairs("train")
    train = train.select(balanced_order(train, seed))
    examples = {}
    for fold, held_out in dataset.fold_cells.items():
        allowed = train.select(dataset.trains_on(fold, train) & ~np.isin(train.cells, held_out))
        if len(allowed) < shots:
            raise CompbenchError(f"--shots is {shots}, and the fold {fold} has only {len(allowed)} training pairs.")
        examples[fold] = allowed[:shots]
    return examples
