"""The choice of the cells that each fold holds out."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.grid import Grid
from compbench.utils.errors import CompbenchError

FoldCells = dict[str, tuple[int, ...]]
"""A map from each fold's name to its held-out cells, which are in the grid's order."""


def name_folds(grid: Grid, held_out_cells: Iterable[Iterable[int]]) -> FoldCells:
    """Check each fold's held-out cells, and name the folds.

    A fold that holds out one cell has that cell's name. Any other is named by its position, as in "fold-2".
    """
    fold_cells: FoldCells = {}
    for number, given in enumerate(held_out_cells, 1):
        cells = tuple(sorted(set(given)))
        if not cells:
            raise CompbenchError(f"fold {number} holds no cell out.")
        if cells in fold_cells.values():
            raise CompbenchError(f"fold {number} holds out the same cells as an earlier one.")
        if problem := _fold_problem(grid, cells):
            raise CompbenchError(f"fold {number} {problem}")
        fold_cells[grid.cells[cells[0]] if len(cells) == 1 else f"fold-{number}"] = cells
    return fold_cells


def balanced_folds(grid: Grid, n_held_out: int) -> FoldCells:
    """Return folds of `n_held_out` cells each, which together hold every cell out equally often.

    The folds are the distinct cyclic shifts of one pattern along both axes of the grid.
    """
    n_supports, n_operations = grid.shape
    limit = (n_supports - 1) * (n_operations - 1)
    if n_held_out > limit:
        raise CompbenchError(
            f"a fold of a {n_supports} × {n_operations} grid can hold out at most {limit} cells, not {n_held_out}: "
            f"it takes {n_supports + n_operations - 1} seen cells to connect every support and operation."
        )
    pattern = _spread_pattern(grid, n_held_out)
    shifts = (
        tuple(np.flatnonzero(np.roll(pattern, grid.axes_of(shift), axis=(0, 1))).tolist())
        for shift in range(len(grid.cells))
    )
    return name_folds(grid, dict.fromkeys(shifts))


def _spread_pattern(grid: Grid, n_held_out: int) -> NDArray[np.bool_]:
    """Return a mask of held-out cells that are spread evenly over the rows and columns.

    The choice is greedy: each step takes the cell whose row and column have the smallest shares held out, and skips any
    cell that would make the fold invalid.
    """
    is_held_out = np.zeros(grid.shape, np.bool_)
    for _ in range(n_held_out):
        crowding = is_held_out.sum(axis=1, keepdims=True) * grid.shape[0] + is_held_out.sum(axis=0) * grid.shape[1]
        held_out_cells = np.flatnonzero(is_held_out).tolist()
        least_crowded_first = np.argsort(crowding, axis=None, kind="stable").tolist()
        candidates = (cell for cell in least_crowded_first if cell not in held_out_cells)
        chosen = next(cell for cell in candidates if not _fold_problem(grid, [*held_out_cells, cell]))
        is_held_out.flat[chosen] = True
    return is_held_out


def _fold_problem(grid: Grid, held_out_cells: Collection[int]) -> str | None:
    """Return why a fold is invalid, or None if it is valid.

    Take the supports and operations as the nodes of a bipartite graph, and the seen cells as its edges. The held-out
    cells can be composed from the seen ones only if that graph is connected.
    """
    is_seen = np.ones(grid.shape, np.bool_)
    is_seen.flat[list(held_out_cells)] = False
    for kind, names, axis in (("support", grid.supports, 1), ("operation", grid.operations, 0)):
        if not (has_seen_cell := is_seen.any(axis=axis)).all():
            return f"leaves the {kind} {names[has_seen_cell.argmin()]} unseen. Keep one of its cells in training."
    is_connected = np.linalg.matrix_power(is_seen @ is_seen.T, len(grid.supports))[0]
    if not is_connected.all():
        return (
            f"leaves no chain of seen cells from {grid.supports[0]} to {grid.supports[is_connected.argmin()]}, "
            "so a readout could not separate supports from operations. Hold fewer cells out."
        )
    return None
