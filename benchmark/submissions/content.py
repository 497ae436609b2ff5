"""What a submission file says, before it is checked against a dataset."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compbench.benchmark.submissions.predictions import Place, canonical
from compbench.benchmark.submissions.submission import Kind
from compbench.utils.errors import CompbenchError, quoted

Cell = int | float | str | None
"""A value as JSON has it."""


class RawFit(NamedTuple):
    held_out: str | None
    seed: int
    ids: list[str]
    support: list[Any]
    operation: list[Any]
    place: Place


@dataclass(frozen=True)
class Content:
    fits: list[RawFit]
    method: str | None = None
    dataset: str | None = None
    fingerprint: str | None = None
    about: dict[str, Any] = field(default_factory=dict)
    kind: Kind | None = None
    is_sample: bool = False


def parse_seed(value: Cell, where: str) -> int:
    seed = canonical(str(value))
    if not isinstance(seed, int):
        raise CompbenchError(f"the seed at {where} is {quoted(value)}. Give a whole number.")
    return seed
