"""The grid of supports and operations."""

from dataclasses import dataclass
from functools import cached_property

from compbench.utils.errors import CompbenchError, unknown_name_message


@dataclass(frozen=True)
class Grid:
    """A grid has a row for each support, a column for each operation, and a cell for each combination.

    Cells are numbered row by row: `support * len(operations) + operation`.
    """

    supports: tuple[str, ...]
    operations: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of supports and the number of operations."""
        return len(self.supports), len(self.operations)

    @cached_property
    def cells(self) -> tuple[str, ...]:
        """The name of each cell, such as "floor-hue"."""
        return tuple(f"{support}-{operation}" for support in self.supports for operation in self.operations)

    def cell_index(self, name: str) -> int:
        """Return the index of the cell with this name, ignoring letter case and surrounding spaces."""
        try:
            return self.cells.index(name.strip().casefold())
        except ValueError:
            raise CompbenchError(unknown_name_message("cell", name, self.cells)) from None

    def axes_of(self, cell: int) -> tuple[int, int]:
        """Return the support index and the operation index of a cell."""
        return divmod(cell, len(self.operations))
