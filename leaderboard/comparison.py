"""The paired difference between two submissions."""

from collections.abc import Iterable

import msgspec

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import difference
from compbench.benchmark.files import PathLike
from compbench.benchmark.scoring import as_submission, judge
from compbench.benchmark.submission import Submission

COMPARED = ("score", "injective", "many_to_one", "seen")


class Difference(msgspec.Struct, frozen=True):
    first: float
    second: float
    difference: float
    interval: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


class Comparison(msgspec.Struct, frozen=True):
    """The first method less the second, by metric."""

    first: str
    second: str
    dataset: str
    overall: dict[str, Difference]
    cells: dict[str, dict[str, Difference]]
    missing_folds: list[str]
    """Those that either lacks. They are in no figure."""


def compare(first: Submission | PathLike, second: Submission | PathLike, data: PathLike = "data") -> Comparison:
    one, other = as_submission(first, data), as_submission(second, data)
    if one.dataset.fingerprint != other.dataset.fingerprint:
        tasks = " and ".join(f"{each.dataset.name} ({each.dataset.fingerprint[:12]})" for each in (one, other))
        raise CompbenchError(f"the two submissions are for different datasets: {tasks}.")
    judged = judge(one), judge(other)
    shared = [cell for cell in judged[0].folds if cell in judged[1].folds]
    if not shared:
        raise CompbenchError("the two submissions have no fold in common.")

    def differences(cells: Iterable[str]) -> dict[str, Difference]:
        left, right = (each.estimates(cells) for each in judged)
        gaps = {metric: difference(left[metric], right[metric]) for metric in COMPARED}
        return {
            name: Difference(left[name].value, right[name].value, gap.value, gap.interval())
            for name, gap in gaps.items()
        }

    missing = [cell for cell in one.dataset.grid.cells if cell not in shared]
    by_cell = {cell: differences([cell]) for cell in shared}
    return Comparison(one.method, other.method, one.dataset.name, differences(shared), by_cell, missing)
