"""Choosing the test pairs of a quick sample, and the examples of a few-shot prompt."""

import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pairs
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest


def balanced_order(pairs: Pairs, seed: int) -> NDArray[np.intp]:
    """Order the pairs so that the first n, for any n, are spread evenly over the cells and over the scenes."""
    n_supports, n_operations = pairs.grid.shape
    cells, scenes = pairs.cells.tolist(), pairs.scenes.tolist()
    ranks = np.argsort([digest(seed, scene) for scene in sorted(set(scenes))]).tolist()
    scene_rank = dict(zip(sorted(set(scenes)), ranks, strict=True))
    rows, columns = (
        np.argsort([digest(seed, axis, value) for value in range(count)]).tolist()
        for axis, count in (("support", n_supports), ("operation", n_operations))
    )
    # Going along the grid's diagonals balances each axis too, even before every cell has had a turn.
    diagonals = [
        rows[row] * n_operations + columns[(row + shift) % n_operations]
        for shift in range(n_operations)
        for row in range(n_supports)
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
    """Return each fold's examples: the first `shots` training pairs that it may see, in one balanced order.

    Folds that skip none of these pairs get the same examples, so they can share cached replies.
    """
    train = dataset.pairs("train")
    train = train.select(balanced_order(train, seed))
    examples = {}
    for held_out, held_out_cells in dataset.fold_cells.items():
        allowed = train.select(dataset.training_mask(held_out, train) & ~np.isin(train.cells, held_out_cells))
        if len(allowed) < shots:
            raise CompbenchError(f"--shots is {shots}, but the fold {held_out} has only {len(allowed)} training pairs.")
        examples[held_out] = allowed[:shots]
    return examples
