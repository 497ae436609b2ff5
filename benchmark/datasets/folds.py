"""Which cells each fold holds out."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.grid import Grid
from compbench.utils.errors import CompbenchError

FoldCells = dict[str, tuple[int, ...]]
"""Each fold's held-out cells, in the grid's order, by the fold's name."""


def named_folds(grid: Grid, held_out: Iterable[Iterable[int]]) -> FoldCells:
    """A fold of one cell has that cell's name, and the others are numbered."""
    folds: FoldCells = {}
    for number, given in enumerate(held_out, 1):
        cells = tuple(sorted(set(given)))
        if not cells:
            raise CompbenchError(f"fold {number} holds no cell out.")
        if cells in folds.values():
            raise CompbenchError(f"fold {number} holds out the same cells as an earlier one.")
        if obstacle := _obstacle(grid, cells):
            raise CompbenchError(f"fold {number} {obstacle}")
        folds[grid.cells[cells[0]] if len(cells) == 1 else f"fold-{number}"] = cells
    return folds


def even_folds(grid: Grid, count: int) -> FoldCells:
    """Folds of `count` cells that hold every cell out equally often: one pattern, shifted all round the grid."""
    supports, operations = grid.shape
    most = (supports - 1) * (operations - 1)
    if count > most:
        raise CompbenchError(
            f"a fold of a {supports} × {operations} grid can hold out at most {most} cells, not {count}: "
            f"it takes {supports + operations - 1} to connect every support and operation."
        )
    pattern = _spread_pattern(grid, count)
    shifts = (
        tuple(np.flatnonzero(np.roll(pattern, grid.axes_of(shift), axis=(0, 1))).tolist())
        for shift in range(len(grid.cells))
    )
    return named_folds(grid, dict.fromkeys(shifts))


def _spread_pattern(grid: Grid, count: int) -> NDArray[np.bool_]:
    """Each next cell comes from the row and column that have lost least, unless that would disconnect the rest."""
    held = np.zeros(grid.shape, np.bool_)
    for _ in range(count):
        lost = held.sum(axis=1, keepdims=True) * grid.shape[0] + held.sum(axis=0) * grid.shape[1]
        taken = np.flatnonzero(held).tolist()
        free = (cell for cell in np.argsort(lost, axis=None, kind="stable").tolist() if cell not in taken)
        held.flat[next(cell for cell in free if not _obstacle(grid, [*taken, cell]))] = True
    return held


def _obstacle(grid: Grid, held_out: Collection[int]) -> str | None:
    """Why the held-out cells could not be composed from the others, if they could not."""
    seen = np.ones(grid.shape, np.bool_)
    seen.flat[list(held_out)] = False
    for kind, names, axis in (("support", grid.supports, 1), ("operation", grid.operations, 0)):
        if not (is_seen := seen.any(axis=axis)).all():
            return f"leaves the {kind} {names[is_seen.argmin()]} unseen. Keep one of its cells in training."
    linked = np.linalg.matrix_power(seen @ seen.T, len(grid.supports))[0]
    if not linked.all():
        return (
            f"leaves no chain of seen cells from {grid.supports[0]} to {grid.supports[linked.argmin()]}, "
            "so nothing would tell a support from an operation. Hold fewer cells out."
        )
    return None
